//! Usage from the output of Slurm's sacct. A job is cut at each midnight, and a running one gives
//! only its finished days, so a later export makes the same records and then more.

mod coverage;
mod table;
mod times;
mod tres;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use chargebook_engine::calendar::DAY;
use chargebook_engine::facts::MAX_LENGTH;
use chargebook_engine::rules::name_fault;
use chargebook_engine::words::{count, excerpt};

pub use self::coverage::{Coverage, MIN_MISSED};
use self::table::Cells;
use self::times::Run;
use self::tres::Gpus;
use super::{Row, Rows};
use crate::app::Listener;
use crate::book::collectors::Slurm;
use crate::error::{Error, Problem, Result};
use crate::import::{Report, gunzip_whole};

/// They are held in memory, at some 600 bytes each.
const MAX_JOBS: usize = 3_000_000;
const MAX_CLUSTERS: usize = 1000;
const LABELS: [&str; 4] = ["account", "user", "partition", "qos"];

/// A cluster and a job's id.
pub type JobKey = (String, String);

/// What one export of sacct says.
pub struct Export {
    pub rows: Rows,
    /// By cluster.
    pub coverage: BTreeMap<String, Coverage>,
    /// The runs of jobs with GPUs that have ended.
    pub ended: BTreeMap<JobKey, Vec<Range<i64>>>,
}

/// One run of a job. A job that is requeued or resized has several.
struct Attempt {
    run: Run,
    gpus: Vec<Gpus>,
    labels: [String; LABELS.len()],
    nodes: String,
}

struct Jobs<'a> {
    settings: &'a Slurm,
    attempts: BTreeMap<JobKey, Vec<Attempt>>,
    held: usize,
    /// The last time that the file tells of, so it was not written before.
    latest: i64,
    /// The job of the last row that was not a step's.
    last_job: String,
    /// For each job, a step with GPUs that did not follow the job's own row.
    stray_steps: BTreeMap<JobKey, Run>,
    coverage: BTreeMap<String, Coverage>,
    has_run_jobs: bool,
    has_gpus: bool,
}

fn check_name(field: &str, name: &str) -> Result<(), Problem> {
    match name_fault(name) {
        Some(cause) => Err(Problem::new(format!("it {cause}"), "correct the row").of_field(field)),
        None => Ok(()),
    }
}

impl Jobs<'_> {
    /// The row's cluster, which from now on has a coverage.
    fn cluster(&mut self, cells: &Cells<'_>) -> Result<String, Problem> {
        let cluster = match cells.get("cluster") {
            "" => self.settings.site.cluster.as_str(),
            named => check_name("Cluster", named).map(|()| named)?,
        };
        if !self.coverage.contains_key(cluster) {
            if self.coverage.len() == MAX_CLUSTERS {
                let cause = "the file has more than 1,000 clusters";
                return Err(Problem::new(cause, "export fewer at once with -M"));
            }
            self.coverage.insert(cluster.to_owned(), Coverage::default());
        }
        Ok(cluster.to_owned())
    }

    fn take(&mut self, cells: &Cells<'_>) -> Result<(), Problem> {
        let id = cells.either(["jobid", "jobidraw"]);
        let cluster = self.cluster(cells)?;
        self.has_gpus = self.has_gpus || tres::has_gpus(cells.get("alloctres"));
        if let Some((job, _)) = id.split_once('.') {
            let is_stray = job != self.last_job && tres::has_gpus(cells.get("alloctres"));
            if is_stray
                && self.stray_steps.len() < MAX_JOBS
                && let Some(run) = times::run(cells, &self.settings.zone)?
            {
                self.stray_steps.insert((cluster, excerpt(job, 256)), run);
            }
            return Ok(());
        }
        id.clone_into(&mut self.last_job);
        let gpus = tres::gpus(cells.get("alloctres"), cells.get("partition"), self.settings)?;
        let run = match times::run(cells, &self.settings.zone) {
            _ if cells.get("state") == "PENDING" => None,
            Err(_) if gpus.is_empty() => None,
            run => run?,
        };
        self.latest = self.latest.max(match &run {
            Some(Run::Ended(span)) => span.end,
            Some(Run::Running { start, reached }) => reached.unwrap_or(*start),
            None => 0,
        });
        self.has_run_jobs |= run.is_some();
        if let (Some(Run::Ended(span)), Some(coverage)) = (&run, self.coverage.get_mut(&cluster)) {
            coverage.ends.push(span.end);
        }
        let Some(run) = run.filter(|_| !gpus.is_empty()) else { return Ok(()) };
        check_name("JobID", id)?;
        if let Some(name) = LABELS.iter().find(|name| cells.get(name).contains('\u{fffd}')) {
            return Err(
                Problem::new("the text is not UTF-8", "save the file as UTF-8").of_field(*name)
            );
        }
        self.held += 1;
        if self.held > MAX_JOBS {
            let cause = "the file has more than 3 million jobs with GPUs";
            return Err(Problem::new(cause, "export a shorter time with -S and -E"));
        }
        let key = (cluster, id.to_owned());
        let labels = LABELS.map(|name| cells.get(name).to_owned());
        let attempts = self.attempts.entry(key).or_default();
        attempts.reserve_exact(usize::from(attempts.is_empty()));
        attempts.push(Attempt { run, gpus, labels, nodes: cells.get("nodelist").to_owned() });
        Ok(())
    }

    fn span(&self, run: &Run) -> Range<i64> {
        match run {
            Run::Ended(span) => span.clone(),
            Run::Running { start, reached } => {
                *start..reached.unwrap_or(self.latest.min(start + MAX_LENGTH))
            }
        }
    }

    fn days(&self, run: &Run) -> Vec<Range<i64>> {
        times::days(&self.span(run), &self.settings.site.zone, matches!(run, Run::Running { .. }))
    }

    /// A small file of long jobs can make gigabytes of records, so it is refused before they are made.
    fn fewest_rows(&self) -> u64 {
        let fewest = |attempt: &Attempt| {
            let span = self.span(&attempt.run);
            ((span.end - span.start) / DAY).max(0) as u64 * attempt.gpus.len() as u64
        };
        self.attempts.values().filter_map(|attempts| attempts.iter().map(fewest).max()).sum()
    }

    fn rows(&self) -> Result<Rows> {
        Rows::check_count(self.fewest_rows())?;
        let (site, mut rows) = (&self.settings.site, Rows::new()?);
        for ((cluster, job), attempts) in &self.attempts {
            // Exports that were joined repeat a job. Of one day's versions, the longest counts.
            let mut days: BTreeMap<String, (Range<i64>, &Attempt)> = BTreeMap::new();
            for attempt in attempts {
                for day in self.days(&attempt.run) {
                    let known = days
                        .entry(times::local(day.start, &site.zone))
                        .or_insert((day.clone(), attempt));
                    if day.end - day.start > known.0.end - known.0.start {
                        *known = (day, attempt);
                    }
                }
            }
            for (start, (day, attempt)) in days {
                for (place, gpus) in attempt.gpus.iter().enumerate() {
                    let mut row = self.record(attempt, gpus);
                    let parts =
                        ["slurm", cluster, job, &start].into_iter().filter(|part| !part.is_empty());
                    row.set_id(&parts.collect::<Vec<_>>().join("/"), place);
                    row.set_span(&day);
                    row.set("workload", job);
                    row.set("cluster", cluster);
                    rows.push(row)?;
                }
            }
        }
        Ok(rows)
    }

    /// Nothing here may change when the job ends, as its state does.
    fn record(&self, attempt: &Attempt, gpus: &Gpus) -> Row {
        let (site, mut row) = (&self.settings.site, Row::default());
        row.set("sku", &gpus.sku);
        row.set("gpu_count", gpus.count);
        row.set("gpu_fraction", gpus.share);
        row.set("compute_mode", gpus.mode);
        // sacct names no card. With this, a job that came under two ids is seen to overlap.
        row.set("device", &gpus.resource);
        row.set("node", &attempt.nodes);
        for (name, value) in LABELS.iter().zip(&attempt.labels) {
            row.set(&format!("label.{name}"), value);
        }
        let is_spot =
            |name: &String| [row.get("label.qos"), row.get("label.partition")].contains(&&**name);
        row.set("class", if site.spot.iter().any(is_spot) { "spot" } else { "on-demand" });
        row.charge_to(&site.cost_center);
        row
    }

    fn into_export(mut self) -> Result<Export> {
        let rows = self.rows()?;
        let mut coverage = std::mem::take(&mut self.coverage);
        let strays =
            || self.stray_steps.iter().filter(|(key, _)| !self.attempts.contains_key(*key));
        let stray_jobs = count(strays().count(), "job");
        for ((cluster, _), run) in strays() {
            let cause = format!(
                "steps are never billed, and the export has only the steps of {stray_jobs}; export with sacct -X"
            );
            let own = coverage.entry(cluster.clone()).or_default();
            own.doubts.entry(cause).or_default().push(self.span(run));
        }
        for ((cluster, _), attempts) in &self.attempts {
            let own = coverage.entry(cluster.clone()).or_default();
            for attempt in attempts {
                let span = self.span(&attempt.run);
                for cause in attempt.gpus.iter().filter_map(|gpus| Some(gpus.doubt?.cause(gpus))) {
                    own.doubts.entry(cause).or_default().push(span.clone());
                }
                own.runs.push(span);
            }
        }
        for coverage in coverage.values_mut() {
            coverage.conclude(self.latest);
        }
        let ended_runs = |attempts: Vec<Attempt>| {
            let runs = attempts.into_iter().filter_map(|attempt| match attempt.run {
                Run::Ended(span) => Some(span),
                Run::Running { .. } => None,
            });
            runs.collect()
        };
        let ended = self.attempts.into_iter().map(|(key, attempts)| (key, ended_runs(attempts)));
        Ok(Export { rows, coverage, ended: ended.collect() })
    }

    fn warn(&self, listener: &dyn Listener) {
        let tell = |is: fn(&Attempt) -> bool, what: &str| {
            let jobs = self.attempts.values().filter(|attempts| attempts.iter().any(is)).count();
            if jobs > 0 {
                listener.warn(&format!("{} {what}", count(jobs, "job")));
            }
        };
        tell(
            |attempt| matches!(attempt.run, Run::Running { reached: Some(_), .. }),
            "still running, and billed up to the last midnight; a later import adds the rest",
        );
        tell(
            |attempt| matches!(attempt.run, Run::Running { reached: None, .. }),
            "still running, and billed only up to the last midnight that the file tells of; add Elapsed to sacct's columns",
        );
        tell(
            |attempt| attempt.gpus.iter().any(|gpus| gpus.is_default),
            &format!(
                "with GPUs of no type, billed as `{}`; `sku` and `partitions` under [slurm] decide that",
                self.settings.site.sku
            ),
        );
    }
}

/// `name` is the input's, for messages. It may be compressed with gzip.
pub fn read(
    settings: &Slurm,
    name: &str,
    input: impl Read,
    listener: &dyn Listener,
) -> Result<Export> {
    let mut input = BufReader::new(input);
    let is_gzip =
        input.fill_buf().map_err(Error::io("read", name.as_ref()))?.starts_with(&[0x1f, 0x8b]);
    let plain: Box<dyn Read> =
        if is_gzip { Box::new(gunzip_whole(input)) } else { Box::new(input) };
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(plain);
    let mut jobs = Jobs {
        settings,
        attempts: BTreeMap::new(),
        held: 0,
        latest: 0,
        last_job: String::new(),
        stray_steps: BTreeMap::new(),
        coverage: BTreeMap::new(),
        has_run_jobs: false,
        has_gpus: false,
    };
    let mut report = Report::default();
    table::each_row(name, BufReader::new(text), &mut report, |cells| jobs.take(cells))?;
    report.check()?;
    if jobs.has_run_jobs && !jobs.has_gpus {
        let problem = Problem::new(
            "no job in it has a GPU, as when Slurm is not told to record them",
            "in slurm.conf, name gres/gpu, each gres/gpu:TYPE, and any gres/shard or gres/mps in AccountingStorageTRES. Jobs that ran before that have no GPUs on record. If only CPU jobs ran, there is nothing to import",
        );
        return Err(problem.in_file(name).of_field("AllocTRES").into());
    }
    jobs.warn(listener);
    jobs.into_export()
}

//! The jobs of one export, gathered row by row and then made into usage records.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_base::error::{Problem, Result};
use chargebook_base::progress::Progress;
use chargebook_format::calendar::DAY;
use chargebook_format::facts::MAX_LENGTH;
use chargebook_format::rules::name_fault;
use chargebook_format::words::{count, excerpt};

use super::coverage::Coverage;
use super::table::SacctRow;
use super::times::{self, JobRun, LastPart};
use super::tres::{self, Gpus};
use crate::collect::settings::Slurm;
use crate::collect::{Row, Rows};

/// Jobs are held in memory, at some 600 bytes each.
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

struct Labels {
    account: String,
    user: String,
    partition: String,
    qos: String,
}

/// One run of a job. A job that is requeued or resized has several.
struct JobAttempt {
    run: JobRun,
    gpus: Vec<Gpus>,
    labels: Labels,
    nodes: String,
}

pub struct Jobs<'a> {
    settings: &'a Slurm,
    attempts: BTreeMap<JobKey, Vec<JobAttempt>>,
    attempt_count: usize,
    /// The last time that the file tells of, so it was not written before.
    latest: i64,
    /// The job of the last row that was not a step's.
    last_job: String,
    /// For each job, a step with GPUs that did not follow the job's own row.
    stray_steps: BTreeMap<JobKey, JobRun>,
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

impl<'a> Jobs<'a> {
    pub fn new(settings: &'a Slurm) -> Self {
        Self {
            settings,
            attempts: BTreeMap::new(),
            attempt_count: 0,
            latest: 0,
            last_job: String::new(),
            stray_steps: BTreeMap::new(),
            coverage: BTreeMap::new(),
            has_run_jobs: false,
            has_gpus: false,
        }
    }

    /// Whether jobs ran, and no row has a GPU.
    pub fn ran_without_gpus(&self) -> bool {
        self.has_run_jobs && !self.has_gpus
    }

    /// The row's cluster, which from now on has a coverage.
    fn cluster(&mut self, cells: &SacctRow<'_>) -> Result<String, Problem> {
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

    pub fn take(&mut self, cells: &SacctRow<'_>) -> Result<(), Problem> {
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
        self.latest = self.latest.max(run.as_ref().map_or(0, JobRun::last_known));
        self.has_run_jobs |= run.is_some();
        if let (Some(JobRun::Ended(span)), Some(coverage)) = (&run, self.coverage.get_mut(&cluster))
        {
            coverage.ends.push(span.end);
        }
        let Some(run) = run.filter(|_| !gpus.is_empty()) else { return Ok(()) };
        check_name("JobID", id)?;
        if let Some(name) = LABELS.iter().find(|name| cells.get(name).contains('\u{fffd}')) {
            return Err(
                Problem::new("the text is not UTF-8", "save the file as UTF-8").of_field(*name)
            );
        }
        self.attempt_count += 1;
        if self.attempt_count > MAX_JOBS {
            let cause = "the file has more than 3 million jobs with GPUs";
            return Err(Problem::new(cause, "export a shorter time with -S and -E"));
        }
        let key = (cluster, id.to_owned());
        let [account, user, partition, qos] = LABELS.map(|name| cells.get(name).to_owned());
        let labels = Labels { account, user, partition, qos };
        let attempts = self.attempts.entry(key).or_default();
        attempts.reserve_exact(usize::from(attempts.is_empty()));
        attempts.push(JobAttempt { run, gpus, labels, nodes: cells.get("nodelist").to_owned() });
        Ok(())
    }

    fn span(&self, run: &JobRun) -> Range<i64> {
        match run {
            JobRun::Ended(span) => span.clone(),
            JobRun::Running { start, reached } => {
                *start..reached.unwrap_or(self.latest.min(start + MAX_LENGTH))
            }
        }
    }

    fn days(&self, run: &JobRun) -> Vec<Range<i64>> {
        let last_part = match run {
            JobRun::Ended(_) => LastPart::Kept,
            JobRun::Running { .. } => LastPart::LeftOut,
        };
        times::days(&self.span(run), &self.settings.site.zone, last_part)
    }

    /// A small file of long jobs can make gigabytes of records, so it is refused before they are
    /// made.
    fn fewest_rows(&self) -> u64 {
        let fewest = |attempt: &JobAttempt| {
            let span = self.span(&attempt.run);
            ((span.end - span.start) / DAY).max(0) as u64 * attempt.gpus.len() as u64
        };
        self.attempts.values().filter_map(|attempts| attempts.iter().map(fewest).max()).sum()
    }

    fn rows(&self) -> Result<Rows> {
        Rows::check_count(self.fewest_rows())?;
        let site = &self.settings.site;
        let mut rows = Rows::new()?;
        for ((cluster, job), attempts) in &self.attempts {
            // Exports that were joined repeat a job. Of one day's versions, the longest counts.
            let mut days: BTreeMap<String, (Range<i64>, &JobAttempt)> = BTreeMap::new();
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
    fn record(&self, attempt: &JobAttempt, gpus: &Gpus) -> Row {
        let site = &self.settings.site;
        let mut row = Row::default();
        row.set("sku", &gpus.sku);
        row.set("gpu_count", gpus.count);
        row.set("gpu_fraction", gpus.share);
        row.set("compute_mode", gpus.mode);
        // sacct names no card. With the resource as its device, a job that came under two ids is
        // seen to overlap.
        row.set("device", &gpus.resource);
        row.set("node", &attempt.nodes);
        row.set("label.account", &attempt.labels.account);
        row.set("label.user", &attempt.labels.user);
        row.set("label.partition", &attempt.labels.partition);
        row.set("label.qos", &attempt.labels.qos);
        let is_spot =
            |name: &String| [row.get("label.qos"), row.get("label.partition")].contains(&&**name);
        row.set("class", if site.spot.iter().any(is_spot) { "spot" } else { "on-demand" });
        row.charge_to(&site.cost_center);
        row
    }

    pub fn into_export(mut self) -> Result<Export> {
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
                for cause in
                    attempt.gpus.iter().filter_map(|gpus| Some(gpus.uncertainty?.cause(gpus)))
                {
                    own.doubts.entry(cause).or_default().push(span.clone());
                }
                own.runs.push(span);
            }
        }
        for coverage in coverage.values_mut() {
            coverage.conclude(self.latest);
        }
        let ended_runs = |attempts: Vec<JobAttempt>| {
            let runs = attempts.into_iter().filter_map(|attempt| match attempt.run {
                JobRun::Ended(span) => Some(span),
                JobRun::Running { .. } => None,
            });
            runs.collect()
        };
        let ended = self.attempts.into_iter().map(|(key, attempts)| (key, ended_runs(attempts)));
        Ok(Export { rows, coverage, ended: ended.collect() })
    }

    pub fn warn(&self, progress: &dyn Progress) {
        let tell = |applies: fn(&JobAttempt) -> bool, what: &str| {
            let jobs =
                self.attempts.values().filter(|attempts| attempts.iter().any(applies)).count();
            if jobs > 0 {
                progress.warn(&format!("{} {what}", count(jobs, "job")));
            }
        };
        tell(
            |attempt| matches!(attempt.run, JobRun::Running { reached: Some(_), .. }),
            "still running, and billed up to the last midnight; a later import adds the rest",
        );
        tell(
            |attempt| matches!(attempt.run, JobRun::Running { reached: None, .. }),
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

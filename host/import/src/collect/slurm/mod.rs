//! Usage from the output of Slurm's sacct. A job is cut at each midnight, and a running one gives
//! only its finished days, so a later export makes the same records and then more.

mod coverage;
mod jobs;
mod table;
mod time_cells;
mod times;
mod tres;

use std::io::Read;

use chargebook_base::error::{Problem, Result};
use chargebook_base::progress::Progress;

use self::jobs::Jobs;
use super::settings::Slurm;
use super::text::open_text;
use crate::files::Report;

pub use self::coverage::{Coverage, MIN_MISSED};
pub use self::jobs::{Export, JobKey};

/// `name` names the input in messages. The input may be compressed with gzip.
pub fn read(
    settings: &Slurm,
    name: &str,
    input: impl Read,
    progress: &dyn Progress,
) -> Result<Export> {
    let text = open_text(name, input)?;
    let mut jobs = Jobs::new(settings);
    let mut report = Report::default();
    table::each_row(name, text, &mut report, |cells| jobs.take(cells))?;
    report.check()?;
    if jobs.ran_without_gpus() {
        let problem = Problem::new(
            "no job in it has a GPU, as when Slurm is not told to record them",
            "in slurm.conf, name gres/gpu, each gres/gpu:TYPE, and any gres/shard or gres/mps in AccountingStorageTRES. Jobs that ran before that have no GPUs on record. If only CPU jobs ran, there is nothing to import",
        );
        return Err(problem.in_file(name).of_field("AllocTRES").into());
    }
    jobs.warn(progress);
    jobs.into_export()
}

//! Usage from the output of Slurm's sacct. A job is cut at each midnight, and a running one gives
//! only its finished days, so a later export makes the same records and then more.

mod coverage;
mod jobs;
mod table;
mod time_cells;
mod times;
mod tres;

use std::io::{BufRead, BufReader, Read};

use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::progress::Progress;
use encoding_rs_io::DecodeReaderBytesBuilder;

use self::jobs::Jobs;
use super::settings::Slurm;
use crate::files::{Report, gunzip_whole};

pub use self::coverage::{Coverage, MIN_MISSED};
pub use self::jobs::{Export, JobKey};

/// `name` names the input in messages. The input may be compressed with gzip.
pub fn read(
    settings: &Slurm,
    name: &str,
    input: impl Read,
    progress: &dyn Progress,
) -> Result<Export> {
    let mut input = BufReader::new(input);
    let is_gzip =
        input.fill_buf().map_err(Error::io("read", name.as_ref()))?.starts_with(&[0x1f, 0x8b]);
    let plain: Box<dyn Read> =
        if is_gzip { Box::new(gunzip_whole(input)) } else { Box::new(input) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
    let mut jobs = Jobs::new(settings);
    let mut report = Report::default();
    table::each_row(name, BufReader::new(text), &mut report, |cells| jobs.take(cells))?;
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

//! The time that an export is known to cover, and the parts of it whose amounts may be wrong.
//! sacct does not print the range that it was asked for, so the jobs' ends have to tell.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_format::calendar::HOUR;

/// With fewer ended jobs than this, an export says nothing of how busy its cluster is.
const MIN_JOBS: usize = 10;
/// A cluster may be idle for a night.
pub const MIN_MISSED: i64 = 12 * HOUR;

/// What an export covers of one cluster.
#[derive(Default)]
pub struct Coverage {
    /// When each job ended, with or without GPUs.
    pub(super) ends: Vec<i64>,
    /// From the first job's end to the last time in the file. An export has every job that ran in
    /// its range, so a job that started long before says nothing of that range.
    pub span: Option<Range<i64>>,
    /// The longest time in which no job ended, if enough did.
    longest_lull: Option<i64>,
    /// When jobs with GPUs ran.
    pub runs: Vec<Range<i64>>,
    /// Times whose amounts may be wrong, by cause.
    pub doubts: BTreeMap<String, Vec<Range<i64>>>,
}

impl Coverage {
    /// `latest` is the last time that the file tells of.
    pub(super) fn conclude(&mut self, latest: i64) {
        let mut ends = std::mem::take(&mut self.ends);
        let is_telling = ends.len() >= MIN_JOBS;
        ends.extend(Some(latest).filter(|latest| *latest > 0));
        ends.sort_unstable();
        self.span = ends.first().map(|first| *first..latest + 1);
        let lulls = ends.windows(2).map(|pair| pair[1] - pair[0]);
        self.longest_lull = lulls.max().filter(|_| is_telling);
    }

    /// Whether so long a time between this export and another is more than the cluster is idle for.
    pub fn is_missed(&self, length: i64) -> bool {
        length >= MIN_MISSED && self.longest_lull.is_some_and(|lull| length > 2 * lull)
    }
}

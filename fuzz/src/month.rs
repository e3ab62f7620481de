//! The close of the first golden bundle, ready to be computed again with other responses.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use chargebook_engine::run::{DayStore, RecordedRun};
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Day;
use chargebook_format::codec::Document;
use chargebook_format::facts::{DayUsage, Usage};

use crate::BENCH;
use crate::golden::PLAIN;

pub static MONTH: LazyLock<Month> = LazyLock::new(|| {
    let blobs = &PLAIN.blobs;
    let close = PLAIN.bundle.own().next().unwrap().1.run;
    let recorded = RecordedRun::open(close, &|hash, _| Ok(blobs[&hash].clone()), BENCH.compiler());
    Month { recorded: recorded.unwrap(), blobs }
});

pub struct Month {
    pub recorded: RecordedRun,
    /// By hash, the plain bytes.
    pub blobs: &'static BTreeMap<Hash, Vec<u8>>,
}

impl DayStore for Month {
    fn usage(&self, day: &Day) -> chargebook_format::Result<DayUsage> {
        let hash = self.recorded.run.usage[day.number() as usize - 1];
        Ok(DayUsage { records: Usage::decode(&self.blobs[&hash])?, ..DayUsage::default() })
    }
}

//! What is kept of a day once it has been computed.

use std::collections::BTreeMap;

use chargebook_format::blob::Hash;
use chargebook_format::canonical;
use chargebook_format::record::Call;

use super::activity::Activity;
use super::survey::Survey;
use crate::call::{Findings, Sum};
use crate::plan::Kinds;
use crate::stage::cells::Cells;

canonical! {
    /// All that the rest of a run needs of one day. The totals are a cache: no digest covers this encoding.
    pub struct DayTotals as "chargebook/day" {
        /// The hash of the day's canonical usage.
        pub usage: Hash,
        pub origins: Hash,
        pub calls: Vec<Call>,
        /// Whether every step ran to its end. Only such a day can be reused.
        pub whole: bool,
        pub kinds: Kinds,
        pub sums: Vec<Sum>,
        /// By pool, for the pools whose later steps need them.
        pub cells: BTreeMap<usize, Cells>,
        pub survey: Survey,
        pub activities: Vec<Activity>,
        pub findings: Findings,
        /// By step, what its policy did wrong.
        pub faults: BTreeMap<usize, String>,
        /// The hash of its `DayCosts`, if usage was traced.
        pub costs: Hash [since V2],
    }
}

impl DayTotals {
    /// The kinds and cells that joining the day to its period copies. Texts and list prices come on top.
    pub(super) fn bytes_to_join(&self) -> usize {
        let cell_bytes = self.cells.values().map(|cells| size_of_val(&cells.all[..]));
        size_of_val(&self.kinds.all[..]) + cell_bytes.sum::<usize>()
    }

    /// Frees the kinds and what was measured of them, once the period has taken them in.
    pub(super) fn drop_kinds(&mut self) {
        self.kinds = Kinds::default();
        self.cells.clear();
        self.survey.measured = Vec::new();
        self.survey.measures.clear();
    }
}

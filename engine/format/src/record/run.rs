//! The record of a run: every call's hashes, and all that followed from the responses.

use std::collections::BTreeMap;

use super::blocker::{Blocker, BlockerKind};
use crate::blob::Hash;
use crate::calendar::{Calendar, Period};
use crate::codec::{Canonical, Document};
use crate::facts::Carry;
use crate::ledger::Movements;
use crate::money::Money;
use crate::scaled::{Quantity, Weight};
use crate::{EngineVersion, Result, canonical};

canonical! {
    /// Which call of a run.
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub struct CallId {
        /// The day of the month, or 0 for the whole period.
        pub day: u32,
        /// The step's place in the book.
        pub step: usize,
        /// The batch for a price step, the cost center for an adjust step, else 0.
        pub part: u32,
    }

    pub struct Call {
        pub id: CallId,
        pub request: Hash,
        pub response: Hash,
        pub evaluations: u64,
    }

    /// What an allocate step shared.
    pub struct Sharing {
        pub step: usize,
        /// What was in the pool, or on the unit's bill.
        pub available: Money,
        pub amount: Money,
        /// The sum of the weights.
        pub weight: Weight,
    }

    /// The control totals of one source's usage in a period.
    #[derive(Copy, Default)]
    pub struct SourceTotal {
        pub records: u64,
        pub gpu_hours: Quantity,
        pub other_quantity: Quantity,
    }

    pub struct Run as "chargebook/run" {
        pub engine: EngineVersion,
        pub rules: Hash,
        pub calendar: Calendar,
        pub facts: Hash,
        /// Each day's canonical usage.
        pub usage: Vec<Hash>,
        /// Each step's response to its setup.
        pub setups: Vec<Hash>,
        /// In the order of their ids.
        pub calls: Vec<Call>,
        pub movements: Movements,
        // The digest ends here. What follows is derived, or is provenance.
        pub sharings: Vec<Sharing>,
        pub carry: Carry,
        pub blockers: Vec<Blocker>,
        /// For each day, where its records came from.
        pub origins: Vec<Hash>,
        pub sources: BTreeMap<String, SourceTotal>,
        /// How users spell the SKUs, by their lower case.
        pub spellings: BTreeMap<String, String>,
    }
}

impl SourceTotal {
    pub fn add(&mut self, more: &Self) {
        self.records += more.records;
        self.gpu_hours.add(more.gpu_hours);
        self.other_quantity.add(more.other_quantity);
    }
}

impl Run {
    /// Like `decode`, but an engine version that this release lacks is newer, and not damaged.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let (_, mut fields) = Self::split_tag(bytes)?;
        u32::get(&mut fields).map(EngineVersion::numbered).transpose()?;
        Self::decode(bytes)
    }

    pub fn period(&self) -> Period {
        self.calendar.period
    }

    pub fn digest(&self) -> Hash {
        let mut out = b"chargebook/digest/1\n".to_vec();
        self.engine.put(&mut out);
        self.rules.put(&mut out);
        self.calendar.hash().put(&mut out);
        self.facts.put(&mut out);
        self.usage.put(&mut out);
        self.setups.put(&mut out);
        self.calls.put(&mut out);
        let mut hasher = blake3::Hasher::new();
        hasher.update(&out);
        self.movements.put_in_pieces(self.engine.digest_layout(), |piece| _ = hasher.update(piece));
        hasher.finalize().into()
    }

    pub fn has_failed_step(&self) -> bool {
        self.blockers.iter().any(|blocker| blocker.kind == BlockerKind::PolicyFailed)
    }

    pub fn evaluations(&self) -> u64 {
        self.calls.iter().fold(0, |sum, call| call.evaluations.saturating_add(sum))
    }

    pub fn records(&self) -> u64 {
        self.sources.values().fold(0, |sum, source| source.records.saturating_add(sum))
    }

    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.calls.binary_search_by_key(&id, |call| call.id).ok().map(|index| &self.calls[index])
    }

    /// Every response that the run rests on.
    pub fn responses(&self) -> impl Iterator<Item = Hash> {
        self.setups.iter().copied().chain(self.calls.iter().map(|call| call.response))
    }
}

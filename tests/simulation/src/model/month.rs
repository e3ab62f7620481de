//! A month's hours, and where each team stands in them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, Range};

use chargebook_format::EngineVersion;

use super::Inputs;
use super::slices::Slice;
use crate::world::{Hour, Name, Parents, Step, hours};

pub struct Month<'a> {
    inputs: &'a Inputs,
    pub calendar: Vec<Hour>,
    /// The local hours at which a step starts or ends, or a team moves.
    changes: BTreeSet<i64>,
}

impl Deref for Month<'_> {
    type Target = Inputs;

    fn deref(&self) -> &Inputs {
        self.inputs
    }
}

impl<'a> Month<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        let terms = inputs.rules.steps.iter().filter_map(|step| step.term.as_ref());
        let moves = inputs.rules.tree.moves.iter().map(|it| it.from);
        let changes = terms.flat_map(|term| [term.start, term.end]).chain(moves).collect();
        Self { inputs, calendar: inputs.zone.calendar(inputs.month), changes }
    }

    /// Those that run in this month.
    pub fn steps(&self) -> impl Iterator<Item = &'a Step> + use<'a> {
        let Inputs { rules, month, version, .. } = self.inputs;
        rules.steps.iter().filter(|step| step.runs_in(*month, *version))
    }

    pub fn covers(&self, step: &Step, team: Name, hour: i64) -> bool {
        step.covers(team, hour, &self.rules.tree)
    }

    pub fn selects(&self, step: &Step, slice: &Slice<'_>) -> bool {
        self.covers(step, slice.team, slice.hour.local)
            && step.skus.as_ref().is_none_or(|skus| skus.contains(&slice.record.sku))
    }

    /// A local hour that stands for all those between the same two changes.
    pub fn era(&self, hour: i64) -> i64 {
        let change = self.changes.range(..=hour).next_back().copied();
        change.unwrap_or(0).max(hours(self.month).start)
    }

    /// The first local hour of the time for which the team has had the parents that it has then.
    pub fn stretch(&self, team: Name, hour: i64) -> i64 {
        let tree = &self.rules.tree;
        let mut moves = tree.moves.iter().map(|it| it.from).filter(|from| *from <= hour);
        let own = moves.rfind(|from| tree.parents(team, from - 1) != tree.parents(team, *from));
        own.unwrap_or(0).max(hours(self.month).start)
    }

    pub fn last_parents(&self, team: Name) -> Parents {
        self.rules.tree.parents(team, hours(self.month).end - 1)
    }

    /// The parents on whose bill an amount of that hour goes. Version 1 knows only the last.
    pub fn billed_parents(&self, team: Name, hour: i64) -> Parents {
        match self.version {
            EngineVersion::V1 => self.last_parents(team),
            EngineVersion::V2 => self.rules.tree.parents(team, hour),
        }
    }

    /// How many of the local hours the team spends under each list of parents.
    pub fn hours_by_parents(&self, team: Name, hours: Range<i64>) -> BTreeMap<Parents, i64> {
        let cuts = self.changes.range(hours.clone()).copied();
        let cuts: Vec<i64> = [hours.start].into_iter().chain(cuts).chain([hours.end]).collect();
        let mut counts = BTreeMap::new();
        for pair in cuts.windows(2) {
            *counts.entry(self.billed_parents(team, pair[0])).or_default() += pair[1] - pair[0];
        }
        counts
    }
}

//! Manual entries, and how the other teams bear what those leave in a pool.

use std::collections::BTreeMap;

use chargebook_format::EngineVersion;

use super::allocate::Sharing;
use super::month::Month;
use super::rounding::{Doubts, apportion, spread};
use super::{Books, LineKey, Parts};
use crate::world::{Name, name};

/// Each side is a team or a `pool:NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub debit: Name,
    pub credit: Name,
    pub cents: i64,
    /// Set for a dispute's credit, and for taking one back.
    pub dispute: Option<Disputed>,
}

/// A line, as it stood when it was credited.
#[derive(Clone, Debug, PartialEq)]
pub struct Disputed {
    pub month: usize,
    pub key: LineKey,
    pub parts: Parts,
    /// The sum of the lines on its usage.
    pub paid: i64,
}

pub fn entry_rule(number: usize, side: &str) -> Name {
    name(&format!("{number}-{side}"))
}

impl Books {
    /// The sum of the lines on the same usage as this one.
    pub fn paid_for(&self, key: LineKey) -> i64 {
        self.lines.sum(|other| other.usage() == key.usage())
    }

    pub(super) fn enter(&mut self, month: &Month<'_>) {
        let mut reductions = BTreeMap::<LineKey, i64>::new();
        for (entry, number) in month.facts.entries.iter().zip(1..) {
            let Entry { debit, credit, mut cents, ref dispute } = *entry;
            if let Some(disputed) = dispute.as_ref().filter(|it| it.month == month.month) {
                let reduced = reductions.entry(disputed.key.usage()).or_default();
                let fall = disputed.paid - self.paid_for(disputed.key) - *reduced;
                let reduction = fall.clamp(0, cents);
                *reduced += reduction;
                cents -= reduction;
                self.effects.extend((reduction > 0).then_some("dispute's credit reduced"));
            }
            self.effects.extend(dispute.as_ref().map(|_| "entry for a dispute"));
            for (team, other, side, cents) in
                [(debit, credit, "debit", cents), (credit, debit, "credit", -cents)]
            {
                if team.starts_with("pool:") {
                    continue;
                }
                let pool = other.strip_prefix("pool:").unwrap_or("");
                let rule = entry_rule(number, side);
                let parts = match dispute.as_ref().filter(|it| it.key.team == team) {
                    Some(disputed) => spread(cents, &disputed.parts),
                    None => [(month.last_parents(team), cents)].into(),
                };
                self.post(LineKey { team, step: "entry", rule, pool, ..LineKey::default() }, parts);
                if !pool.is_empty() && month.version != EngineVersion::V1 {
                    *self.entered.entry((pool, team)).or_default() -= cents;
                }
            }
        }
    }

    pub(super) fn share_entries(&mut self, month: &Month<'_>, doubts: &mut Doubts) {
        // By pool and team, the cents and the last step that gave some.
        let mut borne = BTreeMap::<(Name, Name), (i64, Sharing<'_>)>::new();
        // By pool, team and earlier month, how much of what it left the true-ups have shared.
        let mut settled = BTreeMap::<(Name, Name, usize), i64>::new();
        for sharing in Sharing::all(month).filter(|sharing| sharing.step.unit.is_none()) {
            let pool = sharing.step.pool;
            let mut left = self.entered.clone();
            for (key, cents) in sharing.earlier().flat_map(|(_, earlier)| &earlier.entered) {
                *left.entry(*key).or_default() += cents;
            }
            for ((own, team, _), cents) in
                settled.iter().filter(|(key, _)| sharing.leaves_out(key.2))
            {
                *left.entry((own, team)).or_default() += cents;
            }
            for ((_, team), cents) in left.into_iter().filter(|((own, _), _)| *own == pool) {
                let cents = sharing.share_of(cents);
                let mut weights = sharing.weights(self);
                weights.remove(team);
                if weights.is_empty() {
                    continue;
                }
                for (month, earlier) in sharing.earlier() {
                    let so_far = settled.entry((pool, team, *month)).or_default();
                    *so_far += sharing
                        .share_of(earlier.entered.get(&(pool, team)).unwrap_or(&0) - *so_far);
                }
                *self.entered.entry((pool, team)).or_default() -= cents;
                let parts = apportion(cents, &weights, doubts);
                for (target, cents) in parts.into_iter().filter(|(_, cents)| *cents != 0) {
                    if let Some(other) = target.strip_prefix("pool:") {
                        self.transfer(pool, other, cents);
                        *self.entered.entry((other, team)).or_default() += cents;
                    } else {
                        let so_far = borne.get(&(pool, target)).map_or(0, |(cents, _)| *cents);
                        borne.insert((pool, target), (so_far + cents, sharing));
                    }
                }
            }
        }
        for ((pool, team), (cents, sharing)) in borne {
            let rule = name(&format!("shared-{pool}"));
            let key = LineKey { team, step: "entry", rule, pool, ..LineKey::default() };
            self.post(key, spread(cents, &sharing.hours_in_unit(team)));
        }
    }
}

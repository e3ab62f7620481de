//! The allocate steps, which share out what is left in a pool or re-split a unit's bill.

use std::collections::BTreeMap;

use chargebook_format::EngineVersion;

use super::month::Month;
use super::number::Number;
use super::rounding::{Doubts, apportion, fraction_of, spread};
use super::weights::{self, Weights};
use super::{Books, LineKey, Parts};
use crate::world::{Allocate, Name, Parents, Policy, Step, hours_of};

/// One allocate step in one month.
#[derive(Clone, Copy)]
pub struct Sharing<'a> {
    month: &'a Month<'a>,
    pub step: &'a Step,
    policy: &'a Allocate,
}

impl<'a> Sharing<'a> {
    /// In the book's order.
    pub fn all(month: &'a Month<'a>) -> impl Iterator<Item = Self> {
        month.steps().filter_map(move |step| match &step.policy {
            Policy::Allocate(policy) => Some(Self { month, step, policy }),
            _ => None,
        })
    }

    /// The closed months of its window.
    pub fn earlier(self) -> impl Iterator<Item = (&'a usize, &'a Books)> {
        self.month.earlier.range(self.step.window(self.month.month).start..)
    }

    pub fn share_of(self, cents: i64) -> i64 {
        fraction_of(cents, self.step.share.unwrap_or(1000))
    }

    /// Whether that earlier month is before the step's window.
    pub fn leaves_out(self, month: usize) -> bool {
        self.month.version != EngineVersion::V1 && month < self.step.window(self.month.month).start
    }

    fn is_in_unit(self, team: Name, parents: &Parents) -> bool {
        self.step.unit.is_none_or(|unit| team == unit || parents.contains(&unit))
    }

    fn shared_hours(self) -> std::ops::Range<i64> {
        let first = self.earlier().next().map_or(self.month.month, |(month, _)| *month);
        hours_of(first..self.month.month + 1)
    }

    /// The team's hours in the step's unit, by its parents.
    pub fn hours_in_unit(self, team: Name) -> Parts {
        let mut hours = self.month.hours_by_parents(team, self.shared_hours());
        hours.retain(|parents, _| self.is_in_unit(team, parents));
        hours
    }

    pub fn weights(self, books: &Books) -> Weights {
        let mut drivers = books.drivers.clone();
        for (key, value) in self.earlier().flat_map(|(_, earlier)| &earlier.drivers) {
            drivers.entry(*key).or_default().add(value);
        }
        if self.step.unit.is_some() {
            let all = self.shared_hours().count() as i64;
            for ((_, target), value) in &mut drivers {
                let inside = self.hours_in_unit(target).values().sum();
                *value = value.times(&Number::ratio(inside, all));
            }
        }
        let mut weights = weights::of(self.step.pool, self.policy, &drivers);
        let passes_bills_on = self.month.version != EngineVersion::V1;
        weights.retain(|target, _| {
            (passes_bills_on && target.starts_with("pool:"))
                || !self.hours_in_unit(target).is_empty()
        });
        weights
    }
}

/// By pool and earlier month, how much of what it left this month's true-ups have shared.
type Settled = BTreeMap<(Name, usize), i64>;

impl Books {
    pub(super) fn allocate(&mut self, month: &Month<'_>, doubts: &mut Doubts) {
        let mut settled = Settled::new();
        for sharing in Sharing::all(month) {
            let pool = sharing.step.pool;
            let before = settled
                .iter()
                .filter(|((own, month), _)| *own == pool && sharing.leaves_out(*month));
            let before = before.map(|(_, cents)| cents).sum();
            if sharing.step.unit.is_none() && before != 0 {
                self.effects.insert("step after a longer true-up");
            }
            if self.share(sharing, before, doubts) && sharing.step.unit.is_none() {
                for (month, earlier) in sharing.earlier() {
                    let so_far = settled.entry((pool, *month)).or_default();
                    *so_far += sharing.share_of(earlier.left_in(pool) - *so_far);
                }
            }
        }
    }

    /// The residual, less what entries left.
    fn left_in(&self, pool: Name) -> i64 {
        let entered = self.entered.iter().filter(|((own, _), _)| *own == pool);
        self.residual(pool) - entered.map(|(_, cents)| cents).sum::<i64>()
    }

    /// What the unit's teams have been charged from the pool, for their time in it.
    fn bills(&self, sharing: Sharing<'_>) -> BTreeMap<(Name, Parents), i64> {
        let mut bills = BTreeMap::new();
        for (key, parents, cents) in self.lines.each_part() {
            // A true-up's share may have a part under the unit, from before the team left it.
            let is_member = !sharing.hours_in_unit(key.team).is_empty();
            if key.pool == sharing.step.pool && is_member && sharing.is_in_unit(key.team, parents) {
                *bills.entry((key.team, parents.clone())).or_default() += cents;
            }
        }
        bills
    }

    /// Returns false if it raised a blocker.
    fn share(&mut self, sharing: Sharing<'_>, settled_before: i64, doubts: &mut Doubts) -> bool {
        let Step { pool, unit, .. } = *sharing.step;
        let mut left = self.residual(pool) + settled_before;
        let mut is_funded = self.funded.contains(pool);
        for (_, earlier) in sharing.earlier() {
            left += earlier.left_in(pool);
            is_funded |= earlier.funded.contains(pool);
        }
        let bills = unit.map(|_| self.bills(sharing));
        let cents = sharing.share_of(bills.as_ref().map_or(left, |bills| bills.values().sum()));
        if cents == 0 {
            return true;
        }
        if unit.is_none() && cents < 0 && !is_funded {
            self.blockers.raise("no_cost");
            return false;
        }
        let weights = sharing.weights(self);
        if weights.is_empty() {
            self.blockers.raise("unallocated");
            return false;
        }
        let mut so_far = 0;
        for ((team, parents), bill) in bills.unwrap_or_default() {
            let credit = sharing.share_of(so_far) - sharing.share_of(so_far + bill);
            self.post(LineKey::of_step(team, sharing.step, "credit"), [(parents, credit)].into());
            so_far += bill;
        }
        for (target, cents) in apportion(cents, &weights, doubts) {
            match target.strip_prefix("pool:") {
                Some(other) => self.transfer(pool, other, cents),
                None => {
                    let parts = spread(cents, &sharing.hours_in_unit(target));
                    self.post(LineKey::of_step(target, sharing.step, "share"), parts);
                }
            }
        }
        true
    }
}

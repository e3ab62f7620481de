//! What a month should come to, in exact fractions. It is written from the documentation, and
//! shares no code with the engine or the policies.

mod adjust;
mod allocate;
mod assets;
mod auction;
mod books;
mod capacity;
mod charge;
mod credits;
pub mod disputes;
mod entries;
mod exchange;
mod facts;
pub mod invoices;
mod lines;
mod month;
mod number;
mod price;
mod rounding;
mod slices;
mod stored;
mod weights;

use std::collections::BTreeMap;

use chargebook_format::EngineVersion;

use self::books::Stage;
use self::charge::{Basis, Charge};
use self::month::Month;
use self::number::Number;
use self::rounding::Doubts;
use self::slices::Slice;
use self::weights::Drivers;
use super::world::{Name, Policy, Price, Rules, Zone};

pub use self::books::{Blockers, Books, Pool};
pub use self::entries::Entry;
pub use self::facts::Facts;
pub use self::lines::{LineKey, Lines, Parts};
pub use self::stored::{Settlement, Stored};

/// All that a month is computed from.
pub struct Inputs {
    pub month: usize,
    pub zone: Zone,
    pub version: EngineVersion,
    pub rules: Rules,
    pub facts: Facts,
    /// The closed months that the rules look back on, as corrected.
    pub earlier: BTreeMap<usize, Books>,
    /// What the other closed months have drawn on each of the month's credits, if anything.
    pub drawn: BTreeMap<Name, i64>,
}

impl Inputs {
    /// `engine` has the statement's lines. They decide only ties that are in doubt: see `rounding`.
    pub fn books(&self, engine: &Lines) -> Books {
        let month = Month::new(self);
        let priced = month.priced(engine);
        let mut doubts = Doubts::default();
        let own = month.settled(priced.clone(), &mut doubts);
        while own.lines != *engine && doubts.try_next() {
            let mut other = month.settled(priced.clone(), &mut doubts);
            if other.lines == *engine {
                other.ties.conceded += 1;
                return other;
            }
        }
        own
    }
}

impl<'a> Month<'a> {
    /// The books after the price and adjust steps.
    fn priced(&self, engine: &Lines) -> Books {
        let mut books = Books::default();
        let mut slices = slices::cut(self, &mut books);
        books.drivers = self.drivers(&slices);
        capacity::check(self, &slices, &mut books.blockers);
        books.add_costs(&self.facts);
        let mut charges = self.price(&mut slices, &mut books);
        let mut buckets = slices::buckets(slices);
        for step in self.steps() {
            if let Policy::Adjust(policy) = &step.policy {
                adjust::run(self, step, policy, &mut buckets, &mut charges, &mut books.blockers);
            }
        }
        books.round(self, charges, engine);
        books
    }

    fn settled(&self, mut books: Books, doubts: &mut Doubts) -> Books {
        let stages = match self.version {
            EngineVersion::V1 => &[Stage::Entries, Stage::Allocation][..],
            EngineVersion::V2 => {
                &[Stage::Allocation, Stage::Entries, Stage::SharingEntries, Stage::Credits]
            }
        };
        for stage in stages {
            match stage {
                Stage::Allocation => books.allocate(self, doubts),
                Stage::Entries => books.enter(self),
                Stage::SharingEntries => books.share_entries(self, doubts),
                Stage::Credits => books.draw_on_credits(self),
            }
        }
        let has_credit = |pool| self.facts.credits.values().any(|credit| credit.pool == pool);
        if books.funded.iter().any(|pool| !self.rules.has_pool(pool) && !has_credit(*pool)) {
            books.blockers.raise("unallocated");
        }
        invoices::block_without_rates(self, &mut books);
        books.pools.retain(|_, pool| *pool != Pool::default());
        for (key, parts) in books.lines.iter() {
            let has_moved = parts.keys().any(|parents| *parents != self.last_parents(key.team));
            books.effects.extend(has_moved.then_some("line under an old parent"));
            books.effects.extend((!key.project.is_empty()).then_some("line with a dimension"));
        }
        books
    }

    /// All but `charges`.
    fn drivers(&self, slices: &[Slice<'_>]) -> Drivers {
        let given = self.facts.sheet.drivers.iter();
        let mut drivers: Drivers =
            given.map(|(key, value)| (*key, Number::whole(*value))).collect();
        for slice in slices {
            let record = slice.record;
            let measured = [
                ("gpu_hours", Some(slice.quantity.clone())),
                ("energy_kwh", record.energy.map(|(kwh, _)| slice.portion(kwh, 1000))),
                ("tasks", record.tasks.map(|tasks| slice.portion(tasks, 1))),
            ];
            for (driver, value) in measured {
                drivers.entry((driver, slice.team)).or_default().add(&value.unwrap_or_default());
            }
        }
        drivers
    }

    fn price(&self, slices: &mut [Slice<'_>], books: &mut Books) -> Vec<Charge> {
        let mut charges = Vec::new();
        for step in self.steps() {
            let Policy::Price(policy) = &step.policy else { continue };
            for slice in slices.iter_mut().filter(|slice| self.selects(step, slice)) {
                let Some(amounts) = price::charges(policy, slice, &slice.amount(step.pool), self)
                else {
                    books.blockers.raise("unrated");
                    continue;
                };
                for (rule, amount) in amounts {
                    slice.amounts.entry(step.pool).or_default().add(&amount);
                    if matches!(policy, Price::RateCard { .. } | Price::TimeOfUse { .. }) {
                        slice.list_prices.entry(step.pool).or_default().add(&amount);
                    }
                    let key = slice.line(step, rule);
                    charges.push(Charge::new(key, Basis::Usage, slice.hour.local, amount));
                }
            }
        }
        charges
    }
}

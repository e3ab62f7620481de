//! What each cost center has spent so far, and its run rate to the month's end.
//!
//! What is charged by the hour goes on at its rate so far. A pool's cost is taken to be the whole
//! month's, so each further charge for it leaves that much less to be shared. Credits then pay for
//! as much as their balances cover.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::calendar::Day;
use chargebook_format::ledger::{Line, LineKind};
use chargebook_format::money::Money;
use chargebook_format::scaled::Amount;
use chargebook_sdk::abi::fold;

use crate::outlook::Outlook;
use crate::statement::Correction;

#[derive(Clone, Copy, Default)]
pub(crate) struct Spending {
    pub spent: Money,
    pub projected: Money,
}

impl Spending {
    pub fn add(&mut self, more: Self) {
        self.spent.add(more.spent);
        self.projected.add(more.projected);
    }

    pub fn negated(self) -> Self {
        Self { spent: self.spent.negated(), projected: self.projected.negated() }
    }
}

/// A cost center's amounts, before they are rounded.
#[derive(Clone, Copy, Default)]
struct Estimate {
    /// As the draft has it.
    bill: Amount,
    spent: Amount,
    projected: Amount,
}

impl Estimate {
    /// The same part of each amount as `amount` is of the bill.
    fn part(self, amount: Amount) -> Self {
        let part_of = |whole: Amount| whole.prorated(amount, self.bill).unwrap_or(amount);
        Self {
            bill: part_of(self.bill),
            spent: part_of(self.spent),
            projected: part_of(self.projected),
        }
    }

    fn add(&mut self, more: Self) {
        self.bill = self.bill.saturating_plus(more.bill);
        self.spent = self.spent.saturating_plus(more.spent);
        self.projected = self.projected.saturating_plus(more.projected);
    }

    fn negated(self) -> Self {
        Self {
            bill: self.bill.negated(),
            spent: self.spent.negated(),
            projected: self.projected.negated(),
        }
    }
}

#[derive(Default)]
struct PoolOutlook {
    /// What hourly charges will add in the rest of the month.
    still_to_charge: Amount,
    /// What there is to share as things stand.
    left_to_share: Amount,
}

/// A cost center's lines, without those of re-splits.
#[derive(Default)]
struct Bill {
    now: Amount,
    /// With each share as small as it will be once the rest of the month is charged.
    with_final_shares: Amount,
}

/// Amounts by day, carried forward.
struct Extension {
    so_far: Amount,
    whole_month: Amount,
}

impl Outlook<'_> {
    /// By cost center, its own lines and corrections.
    pub(crate) fn own_spending(&self, corrections: &[Correction]) -> BTreeMap<u32, Spending> {
        let rounded = |(center, estimate): (u32, Estimate)| {
            let spent = self.money(estimate.spent);
            (center, Spending { spent, projected: self.money(estimate.projected) })
        };
        let mut own: BTreeMap<u32, Spending> = self.estimates().into_iter().map(rounded).collect();
        self.draw_on_credits(&mut own);
        for line in corrections.iter().flat_map(|late| &late.movements.lines) {
            if let Some(center) = self.subtree.tree.find(&line.cost_center) {
                let correction = Spending { spent: line.amount, projected: line.amount };
                own.entry(center).or_default().add(correction);
            }
        }
        own
    }

    pub(crate) fn center_of(&self, line: &Line) -> u32 {
        let tree = self.subtree.tree;
        tree.find(&line.cost_center).unwrap_or(tree.unassigned())
    }

    fn extend(&self, days: &[Day], amounts: &[Amount]) -> Extension {
        let begun = days.iter().zip(amounts).filter(|(day, _)| day.hours.start < self.elapsed);
        let so_far: Amount = begun.map(|(_, amount)| amount).sum();
        let whole_month = so_far.prorated(self.run.calendar.hours.len(), self.elapsed);
        Extension { so_far, whole_month: whole_month.unwrap_or(amounts.iter().sum()) }
    }

    /// What a cost center's hourly charges will add in the rest of the month.
    pub(crate) fn still_to_charge(&self, days: &[Day], center: u32) -> Amount {
        let team = self.overview.teams.get(self.subtree.tree.key(center));
        let daily = team.map_or(&[][..], |team| &team.spend);
        self.extend(days, daily).whole_month.minus(daily.iter().sum())
    }

    fn estimates(&self) -> BTreeMap<u32, Estimate> {
        let days = self.run.calendar.days();
        let mut re_splits: Vec<&String> = Vec::new();
        let mut shares: BTreeSet<&String> = BTreeSet::new();
        for step in self.run.sharings.iter().filter_map(|it| self.rules.steps.get(it.step)) {
            if step.scope.is_some() {
                re_splits.push(&step.name);
            } else {
                shares.insert(&step.name);
            }
        }

        let mut estimates = BTreeMap::new();
        for (center, bill) in self.bills(&days, &shares, &re_splits.iter().copied().collect()) {
            let team = self.overview.teams.get(self.subtree.tree.key(center));
            let daily = team.map_or(&[][..], |team| &team.spend);
            let extension = self.extend(&days, daily);
            let undated =
                bill.with_final_shares.saturating_plus(daily.iter().sum::<Amount>().negated());
            let accrued =
                undated.prorated(self.elapsed, self.run.calendar.hours.len()).unwrap_or_default();
            let estimate = Estimate {
                bill: bill.now,
                spent: extension.so_far.saturating_plus(accrued),
                projected: extension.whole_month.saturating_plus(undated),
            };
            estimates.insert(center, estimate);
        }
        for step in re_splits {
            self.re_split(step, &mut estimates);
        }
        estimates
    }

    /// `shares` and `re_splits` are names of steps.
    fn bills(
        &self,
        days: &[Day],
        shares: &BTreeSet<&String>,
        re_splits: &BTreeSet<&String>,
    ) -> BTreeMap<u32, Bill> {
        let currency = &self.rules.currency;
        let is_drawn_again = |line: &Line| line.is_draw && self.credit_facts.is_some();
        let lines = self.run.movements.lines.iter();
        let lines = lines.filter(|line| !re_splits.contains(&line.step) && !is_drawn_again(line));

        let mut pools = BTreeMap::<String, PoolOutlook>::new();
        for (key, pool) in self.run.movements.pools() {
            let daily = self.overview.pools.get(&key).map_or(&[][..], Vec::as_slice);
            let outlook = PoolOutlook {
                still_to_charge: self.extend(days, daily).whole_month.minus(daily.iter().sum()),
                left_to_share: currency.exact(pool.cost.plus(pool.transferred.max(Money::ZERO))),
            };
            pools.insert(key, outlook);
        }
        for line in lines.clone().filter(|line| !shares.contains(&line.step)) {
            let pool = pools.entry(fold(&line.pool).into_owned()).or_default();
            pool.left_to_share.subtract(currency.exact(line.amount));
        }

        let mut bills = BTreeMap::<u32, Bill>::new();
        for line in lines {
            let amount = currency.exact(line.amount);
            let shrinkage = (pools.get(&*fold(&line.pool)))
                .filter(|_| shares.contains(&line.step))
                .and_then(|pool| amount.prorated(pool.still_to_charge, pool.left_to_share))
                .unwrap_or_default();
            let bill = bills.entry(self.center_of(line)).or_default();
            bill.now.add(amount);
            bill.with_final_shares =
                bill.with_final_shares.saturating_plus(amount).saturating_plus(shrinkage.negated());
        }
        bills
    }

    /// A unit's re-split moves a part of each bill, and so that part of what is spent and projected.
    fn re_split(&self, step: &str, estimates: &mut BTreeMap<u32, Estimate>) {
        let currency = &self.rules.currency;
        let lines = self.run.movements.lines.iter().filter(|line| line.step == step);
        let (credits, shares): (Vec<&Line>, Vec<&Line>) =
            lines.partition(|line| line.kind() == LineKind::Credit);
        let mut taken_back = Estimate::default();
        for line in credits {
            let own = estimates.entry(self.center_of(line)).or_default();
            let credit = own.part(currency.exact(line.amount));
            own.add(credit);
            taken_back.add(credit.negated());
        }
        for line in shares {
            let share = taken_back.part(currency.exact(line.amount));
            estimates.entry(self.center_of(line)).or_default().add(share);
        }
    }
}

//! Manual entries and credits for disputes. Each moves its team's bill by its whole amount: what
//! it leaves in a pool goes to the other teams, by the weights of that pool's allocate steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_format::Result;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Entry;
use chargebook_format::ledger::{
    ENTRY_STEP, EntrySide, Line, LineItem, LineKind, Netting, Paid, paid_for,
};
use chargebook_format::money::Money;
use chargebook_format::party::Party;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::scaled::Weight;
use chargebook_sdk::Decimal;

use super::books::Books;
use super::lines::check_line_count;
use super::trued_up::TruedUp;
use crate::program::Step;
use crate::stage::allocate::{Recipient, Weights};

/// What one cost center bears of other teams' entries in one pool.
struct Borne<'a> {
    amount: Money,
    /// The last step that gave it any.
    step: &'a Step,
}

impl Books<'_> {
    pub fn enter_entries(&mut self) -> Result<()> {
        let plan = self.plan;
        let tree = &plan.program.tree;
        let mut netting = Netting::default();
        for (entry, number) in plan.facts.entries.iter().zip(1..) {
            let currency = &plan.program.rules.currency;
            let mut amount =
                currency.round(entry.amount.into(), || format!("manual entry {number}"))?;
            if let Some(disputed) = &entry.dispute
                && disputed.period == plan.calendar.period
            {
                let now = paid_for(&disputed.line, self.lines.iter().map(|(_, line)| line), tree);
                let paid = Paid { then: disputed.paid, now };
                amount = amount.minus(netting.net(&disputed.line, amount, paid, tree));
            }
            for (party, side, amount) in [
                (&entry.debit, EntrySide::Debit, amount),
                (&entry.credit, EntrySide::Credit, amount.negated()),
            ] {
                if !party.is_pool() {
                    let center = self.center_of(party, entry, number);
                    self.enter_side(entry, center, LineKind::Entry { number, side }, amount);
                }
            }
        }
        Ok(())
    }

    fn center_of(&mut self, party: &Party, entry: &Entry, number: usize) -> u32 {
        let tree = &self.plan.program.tree;
        party.as_deref().cost_center().and_then(|name| tree.find(name)).unwrap_or_else(|| {
            let message =
                format!("manual entry {number} names `{party}`, which is no longer a cost center");
            let remedy = "declare it again, or as an alias";
            let blocker = Blocker::new(BlockerKind::Unassigned, message, remedy);
            self.blockers.push(blocker.about(format!("entry {number}"), entry.amount));
            tree.unassigned()
        })
    }

    fn enter_side(&mut self, entry: &Entry, center: u32, kind: LineKind<'_>, amount: Money) {
        let plan = self.plan;
        let program = self.plan.program;
        let pool = entry.debit.as_deref().pool().or(entry.credit.as_deref().pool());
        let mut line = self.entry_line(center, kind, pool, amount);
        if !plan.engine.enters_after_allocation() {
            return self.charge(center, line);
        }
        let disputed = entry.dispute.as_ref().map(|disputed| &disputed.line);
        if let Some(disputed) =
            disputed.filter(|line| program.tree.find(&line.cost_center) == Some(center))
        {
            let parts = disputed.parts.iter();
            let weights = parts.map(|(parents, part)| (parents.clone(), part.amount));
            line = plan.split_by_weights(center, line, weights.collect());
        }
        self.charge_apart(center, line);
        if let Some(pool) = pool {
            self.entered(pool, center).add(amount.negated());
        }
    }

    fn entry_line(
        &self,
        center: u32,
        kind: LineKind<'_>,
        pool: Option<&str>,
        amount: Money,
    ) -> Line {
        let program = self.plan.program;
        Line {
            cost_center: program.tree.name(center).to_owned(),
            item: Arc::new(LineItem {
                step: ENTRY_STEP.to_owned(),
                rule: kind.rule().into_owned(),
                pool: pool.map_or("", |pool| program.pool_name(pool)).to_owned(),
                ..LineItem::default()
            }),
            quantity: Decimal::ONE,
            amount,
            ..Line::default()
        }
    }

    fn entered(&mut self, pool: &str, center: u32) -> &mut Money {
        self.pools.entry(pool.to_owned()).or_default().entered.entry(center).or_default()
    }

    /// By cost center and period, what entries left in the step's pool earlier in its window.
    fn entered_earlier(&self, step: &Step) -> BTreeMap<u32, BTreeMap<Period, Money>> {
        let tree = &self.plan.program.tree;
        let key = &self.plan.program.pool_of(step).key;
        let mut entered: BTreeMap<u32, BTreeMap<Period, Money>> = BTreeMap::new();
        for carry in self.plan.earlier(step) {
            for (name, amount) in carry.pools.get(key).into_iter().flat_map(|pool| &pool.entered) {
                let center = tree.find(name).unwrap_or(tree.unassigned());
                entered.entry(center).or_default().entry(carry.period).or_default().add(*amount);
            }
        }
        entered
    }

    /// `weighed` has the allocate steps that shared out a pool, in order, with their weights.
    /// An amount that no other target has a weight for stays in its pool.
    pub fn share_entries(&mut self, weighed: &[(&Step, Weights)]) -> Result<()> {
        let plan = self.plan;
        // By the pool's key and the cost center.
        let mut borne: BTreeMap<(&str, u32), Borne<'_>> = BTreeMap::new();
        let mut trued_up: BTreeMap<(&str, u32), TruedUp> = BTreeMap::new();
        for (step, weights) in weighed {
            let pool = plan.program.pool_of(step).key.as_str();
            let mut passed_on: BTreeMap<&str, Money> = BTreeMap::new();
            let in_this_period = self.pools[pool].entered.clone();
            let mut entered = self.entered_earlier(step);
            for center in in_this_period.keys() {
                entered.entry(*center).or_default();
            }
            let first_trued_up = plan.first_trued_up(step);
            for (entered_by, earlier) in entered {
                let trued_up = trued_up.entry((pool, entered_by)).or_default();
                let mut left = trued_up.before(first_trued_up);
                left.add(earlier.values().chain(in_this_period.get(&entered_by)).copied().sum());
                let amount = left.share(step.share());
                let own = Recipient::CostCenter(entered_by);
                let others = weights.targets.iter().filter(|target| target.recipient != own);
                let sizes: Vec<Weight> = others.clone().map(|target| target.weight).collect();
                let Some(parts) = amount.apportion(&sizes) else { continue };
                earlier.into_iter().for_each(|(period, left)| trued_up.add(step, period, left));
                self.entered(pool, entered_by).add(amount.negated());
                for (target, part) in others.zip(parts).filter(|(_, part)| *part != Money::ZERO) {
                    match &target.recipient {
                        Recipient::CostCenter(center) => {
                            let blank = Borne { amount: Money::ZERO, step };
                            let borne = borne.entry((pool, *center)).or_insert(blank);
                            borne.amount.add(part);
                            borne.step = step;
                        }
                        Recipient::Pool(next_pool) => {
                            passed_on.entry(next_pool).or_default().add(part);
                            self.entered(next_pool, entered_by).add(part);
                        }
                    }
                }
            }
            for (next_pool, amount) in passed_on {
                self.transfer(&step.spec.name, pool, next_pool, amount);
            }
        }
        for ((pool, center), Borne { amount, step }) in borne {
            let line =
                self.entry_line(center, LineKind::SharedEntries { pool }, Some(pool), amount);
            self.charge_apart(center, plan.split_by_days(step, center, line));
        }
        check_line_count(self.lines.len())
    }
}

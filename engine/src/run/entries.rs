//! Manual entries and credits for disputes. Each moves its team's bill by its whole amount: what
//! it leaves in a pool goes to the other teams, by the weights of that pool's allocate steps.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;

use super::books::Books;
use super::period::{MAX_LINES, too_many_lines};
use super::{Blocker, BlockerKind};
use crate::Result;
use crate::facts::Entry;
use crate::ledger::{Line, Netting, paid_for};
use crate::money::Money;
use crate::program::{ENTRY_STEP, Step};
use crate::stage::allocate::Weights;

impl Books<'_> {
    pub fn enter_entries(&mut self) -> Result<()> {
        let plan = self.plan;
        let tree = &plan.program.tree;
        let mut netting = Netting::default();
        for (entry, number) in plan.facts.entries.iter().zip(1..) {
            let currency = &plan.program.rules.currency;
            let mut amount =
                currency.round(entry.amount.scaled(), || format!("manual entry {number}"))?;
            if let Some(disputed) =
                entry.dispute.as_ref().filter(|it| it.period == plan.calendar.period)
            {
                let now = paid_for(&disputed.line, self.lines.iter().map(|(_, line)| line), tree);
                amount =
                    amount.minus(netting.net(&disputed.line, amount, [disputed.paid, now], tree));
            }
            for (side, word, amount) in
                [(&entry.debit, "debit", amount), (&entry.credit, "credit", amount.negated())]
            {
                if !side.starts_with("pool:") {
                    let center = self.center_of(side, entry, number);
                    self.enter_side(entry, center, format!("{number}-{word}"), amount);
                }
            }
        }
        Ok(())
    }

    fn center_of(&mut self, side: &str, entry: &Entry, number: usize) -> u32 {
        let tree = &self.plan.program.tree;
        tree.find(side).unwrap_or_else(|| {
            let message =
                format!("manual entry {number} names `{side}`, which is no longer a cost center");
            let remedy = "declare it again, or as an alias";
            let blocker = Blocker::new(BlockerKind::Unassigned, message, remedy);
            self.blockers.push(blocker.about(format!("entry {number}"), entry.amount));
            tree.unassigned()
        })
    }

    fn enter_side(&mut self, entry: &Entry, center: u32, rule: String, amount: Money) {
        let (plan, program) = (self.plan, self.plan.program);
        let pool =
            [&entry.debit, &entry.credit].into_iter().find_map(|it| it.strip_prefix("pool:"));
        let mut line = self.entry_line(center, rule, pool, amount);
        if !plan.engine.enters_after_allocation() {
            return self.charge(center, line, false);
        }
        let disputed = entry.dispute.as_ref().map(|disputed| &disputed.line);
        if let Some(disputed) =
            disputed.filter(|it| program.tree.find(&it.cost_center) == Some(center))
        {
            let parts = disputed.parts.iter();
            let weights = parts.map(|(parents, part)| (parents.clone(), part.amount.minor()));
            line = plan.split_by_weights(center, line, weights.collect());
        }
        self.charge_apart(center, line);
        if let Some(pool) = pool {
            self.entered(pool, center).add(amount.negated());
        }
    }

    fn entry_line(&self, center: u32, rule: String, pool: Option<&str>, amount: Money) -> Line {
        let program = self.plan.program;
        Line {
            cost_center: program.tree.name(center).to_owned(),
            step: ENTRY_STEP.to_owned(),
            rule,
            pool: pool.map_or("", |pool| program.pool_name(pool)).to_owned(),
            quantity: Decimal::ONE,
            amount,
            ..Line::default()
        }
    }

    fn entered(&mut self, pool: &str, center: u32) -> &mut Money {
        self.pools.entry(pool.to_owned()).or_default().entered.entry(center).or_default()
    }

    /// By cost center, what its entries have left in the step's pool over the step's window.
    fn entered_in_window(&self, step: &Step) -> BTreeMap<u32, Money> {
        let tree = &self.plan.program.tree;
        let key = &self.plan.program.pools[step.pool].key;
        let mut entered = self.pools[key].entered.clone();
        for earlier in self.plan.earlier(step).filter_map(|carry| carry.pools.get(key)) {
            for (name, amount) in &earlier.entered {
                entered
                    .entry(tree.find(name).unwrap_or(tree.unassigned()))
                    .or_default()
                    .add(*amount);
            }
        }
        entered
    }

    /// `weighed` has the allocate steps that shared out a pool, in order, with their weights.
    /// An amount that no other target has a weight for stays in its pool.
    pub fn share_entries(&mut self, weighed: &[(&Step, Weights)]) -> Result<()> {
        let plan = self.plan;
        // By the pool's key and the cost center: what it bears, and the last step that gave it any.
        let mut borne: BTreeMap<(&str, u32), (Money, &Step)> = BTreeMap::new();
        for (step, weights) in weighed {
            let pool = plan.program.pools[step.pool].key.as_str();
            let mut passed_on: BTreeMap<&str, Money> = BTreeMap::new();
            for (entered_by, left) in self.entered_in_window(step) {
                let amount = left.share(step.spec.share.unwrap_or(Decimal::ONE));
                let others = weights.targets.iter().filter(|it| it.center != Some(entered_by));
                let sizes: Vec<u128> = others.clone().map(|target| target.weight).collect();
                let Some(parts) = amount.apportion(&sizes) else { continue };
                self.entered(pool, entered_by).add(amount.negated());
                for (target, part) in others.zip(parts).filter(|(_, part)| *part != Money::ZERO) {
                    if let Some(center) = target.center {
                        let (sum, _) =
                            borne.get(&(pool, center)).copied().unwrap_or((Money::ZERO, step));
                        borne.insert((pool, center), (sum.plus(part), step));
                    } else {
                        let next_pool = &target.key["pool:".len()..];
                        passed_on.entry(next_pool).or_default().add(part);
                        self.entered(next_pool, entered_by).add(part);
                    }
                }
            }
            for (next_pool, amount) in passed_on {
                self.transfer(&step.spec.name, pool, next_pool, amount);
            }
        }
        for ((pool, center), (amount, step)) in borne {
            let line = self.entry_line(center, format!("shared-{pool}"), Some(pool), amount);
            self.charge_apart(center, plan.split_by_days(step, center, line));
        }
        if self.lines.len() > MAX_LINES { Err(too_many_lines()) } else { Ok(()) }
    }
}

//! The allocate stage: each step's weights, turned into lines and transfers that add up exactly.

use std::collections::BTreeMap;

use chargebook_sdk::abi::Stage;
use chargebook_sdk::{Decimal, LocalHour};

use super::books::Books;
use super::period::{MAX_LINES, Priced, too_many_lines};
use super::usage_drivers::Drivers;
use super::{Blocker, BlockerKind, Job, Sharing};
use crate::Result;
use crate::ledger::{Line, Part};
use crate::money::{Money, shown};
use crate::program::Step;
use crate::rules::Parents;
use crate::stage::allocate::{Weights, weigh};
use crate::stage::drivers::Values;
use crate::words::list;

/// The rule of the line that gives a target its share.
pub(crate) const SHARE_RULE: &str = "share";
/// The rule of the line that takes back what is to be shared again within a unit.
pub const CREDIT_RULE: &str = "credit";

pub(super) struct Allocator<'a, 'b, 'j> {
    pub job: &'b Job<'j>,
    pub priced: &'b mut Priced,
    pub books: &'b mut Books<'a>,
    pub drivers: &'b Drivers<'a>,
    pub sharings: Vec<Sharing>,
    /// The steps that share out a pool, with their weights, if any manual entry may need them.
    pub weighed: Vec<(&'j Step, Weights)>,
}

impl<'j> Allocator<'_, '_, 'j> {
    pub fn run(&mut self) -> Result<()> {
        let (plan, program) = (self.job.plan, self.job.plan.program);
        // By pool: the failed step on which what is in it depends.
        let mut spoilt: BTreeMap<String, usize> = BTreeMap::new();
        for step in &program.steps {
            spoilt.extend(
                self.priced
                    .halts
                    .cause(step.index)
                    .map(|cause| (program.pools[step.pool].key.clone(), cause)),
            );
        }
        let charges_spoilt = spoilt.values().min().copied();
        let due = |step: &&Step| step.allocates_in(plan.calendar.period, plan.engine);
        for step in program.steps.iter().filter(|step| step.stage == Stage::Allocate).filter(due) {
            let pool = &program.pools[step.pool].key;
            let drivers = step
                .drivers()
                .map(|name| Ok((name, self.drivers.for_step(step, name)?)))
                .collect::<Result<_>>()?;
            let needs_charges = step.drivers().any(|driver| driver == "charges");
            match (
                spoilt.get(pool).copied().or(charges_spoilt.filter(|_| needs_charges)),
                &step.broken,
            ) {
                (Some(cause), _) => self.priced.halts.skip(step, cause),
                (None, Some(fault)) => self.priced.halts.fail(step, None, fault),
                (None, None) => self.step(step, &drivers)?,
            }
            if let Some(cause) = self.priced.halts.cause(step.index) {
                let targets = drivers.values().flat_map(Values::keys).chain(&step.pool_targets);
                for pool in
                    targets.filter_map(|target| target.strip_prefix("pool:")).chain([pool.as_str()])
                {
                    spoilt.entry(pool.to_owned()).or_insert(cause);
                }
            }
            if self.books.lines.len() > MAX_LINES {
                return Err(too_many_lines());
            }
        }
        Ok(())
    }

    fn step(&mut self, step: &'j Step, drivers: &BTreeMap<&str, Values>) -> Result<()> {
        let (plan, tree) = (self.job.plan, &self.job.plan.program.tree);
        let unassigned = tree.unassigned();
        let has_unassigned = !self.priced.kinds.of_center(unassigned).is_empty()
            || drivers.values().any(|values| values.contains_key(tree.key(unassigned)));
        let mut centers: Vec<u32> =
            if step.scope.is_some() { plan.subtree(step).collect() } else { tree.all().collect() };
        centers.retain(|center| plan.is_open(*center) && (*center != unassigned || has_unassigned));
        match weigh(self.job, step, &centers, drivers)? {
            Ok((output, weights)) => {
                self.priced.output.append(output);
                self.share(step, &weights)?;
                let has_entries = !plan.facts.entries.is_empty() || step.spec.window.is_some();
                if has_entries && step.scope.is_none() && weights.obstacle.is_none() {
                    self.weighed.push((step, weights));
                }
                Ok(())
            }
            Err(fault) => {
                self.priced.halts.fail(step, None, &fault);
                Ok(())
            }
        }
    }

    /// What a unit's cost centers were charged from the pool while they were in the unit, over the
    /// step's window, by the parents that they had.
    fn own_bill(&self, step: &Step) -> Vec<(u32, BTreeMap<Parents, Money>)> {
        let (plan, tree) = (self.job.plan, &self.job.plan.program.tree);
        let key = &plan.program.pools[step.pool].key;
        let pool = &self.books.pools[key];
        let mut bills = Vec::new();
        for center in plan.subtree(step) {
            let mut bill: BTreeMap<Parents, Money> = BTreeMap::new();
            let mut add = |charged: Option<&(Money, Money)>,
                           parts: Option<&BTreeMap<Parents, Money>>,
                           end: LocalHour| {
                let mut rest = charged.map_or(Money::ZERO, |(_, all)| *all);
                for (parents, amount) in parts.into_iter().flatten() {
                    bill.entry(parents.clone()).or_default().add(*amount);
                    rest = rest.minus(*amount);
                }
                let hour = if plan.engine.splits_lines_at_moves() { end } else { plan.last_hour() };
                bill.entry(tree.parents(center, hour)).or_default().add(rest);
            };
            add(pool.charged.get(&center), pool.parts.get(&center), plan.last_hour());
            for carry in plan.earlier(step) {
                let Some(earlier) = carry.pools.get(key) else { continue };
                for name in tree.keys(center) {
                    let parts =
                        earlier.parts.get(name).filter(|_| plan.engine.splits_lines_at_moves());
                    add(earlier.charged.get(name), parts, carry.period.last_hour());
                }
            }
            bill.retain(|parents, amount| {
                let mut lineage = parents.iter().map(|name| tree.find(name)).chain([Some(center)]);
                *amount != Money::ZERO && lineage.any(|it| it == step.scope)
            });
            if !bill.is_empty() {
                bills.push((center, bill));
            }
        }
        bills
    }

    fn share(&mut self, step: &Step, weights: &Weights) -> Result<()> {
        let (plan, currency) = (self.job.plan, &self.job.plan.program.rules.currency);
        let (pool, name) = (&plan.program.pools[step.pool], &step.spec.name);
        let (book, bills) = (&self.books.pools[&pool.key], self.own_bill(step));
        let earlier: Vec<_> =
            plan.earlier(step).filter_map(|carry| carry.pools.get(&pool.key)).collect();
        let available = match step.scope {
            Some(_) => bills.iter().flat_map(|(_, bill)| bill.values().copied()).sum(),
            None => {
                let entered = earlier.iter().flat_map(|pool| pool.entered.values().copied()).sum();
                book.residual.plus(earlier.iter().map(|pool| pool.residual).sum()).minus(entered)
            }
        };
        currency.round(currency.exact(available), || format!("what step `{name}` shares"))?;
        let share = step.spec.share.unwrap_or(Decimal::ONE);
        let amount = available.share(share);
        if amount == Money::ZERO {
            return Ok(());
        }
        if step.scope.is_none()
            && amount < Money::ZERO
            && !book.funded
            && !earlier.iter().any(|pool| pool.funded)
        {
            let message = format!(
                "pool `{}` was given no cost, so step `{name}` would refund the {} charged for it",
                pool.name,
                currency.show(amount.negated())
            );
            let remedy = format!(
                "add the pool's cost for {} to the costs file; a cost of 0 makes the refund",
                plan.calendar.period
            );
            let blocker = Blocker::new(BlockerKind::NoCost, message, remedy);
            self.books.blockers.push(blocker.about(&pool.key, currency.decimal(amount)));
            return Ok(());
        }
        let sizes: Vec<u128> = weights.targets.iter().map(|target| target.weight).collect();
        let Some(parts) = amount.apportion(&sizes).filter(|_| weights.obstacle.is_none()) else {
            let blocker = self.unallocated(step, amount, weights);
            self.books.blockers.push(blocker);
            return Ok(());
        };
        let line = |center: u32, rule: &str, unit: &str, quantity: i128, amount: Money| Line {
            cost_center: plan.program.tree.name(center).to_owned(),
            step: name.clone(),
            rule: rule.to_owned(),
            pool: pool.name.clone(),
            unit: unit.to_owned(),
            quantity: shown(quantity),
            amount,
            ..Line::default()
        };
        // Rounding the running total makes the credits add up to the share of the whole bill.
        let mut billed = Money::ZERO;
        for (center, bill) in bills {
            let mut whole = Part::default();
            let mut parts = BTreeMap::new();
            for (parents, charged) in bill {
                let before = billed.share(share);
                billed.add(charged);
                let part = Part {
                    quantity: currency.decimal(charged),
                    amount: before.minus(billed.share(share)),
                };
                whole.add(part);
                parts.insert(parents, part);
            }
            let credit =
                line(center, CREDIT_RULE, &currency.code, whole.quantity.scaled(), whole.amount);
            self.books.charge(center, plan.with_parts(center, credit, parts), false);
        }
        let unit = if let [only] = step.rules.as_slice() { only.unit.as_str() } else { "weight" };
        for (target, part) in
            weights.targets.iter().zip(parts).filter(|(target, _)| target.weight > 0)
        {
            match target.center {
                Some(center) => {
                    let line = line(center, SHARE_RULE, unit, target.weight as i128, part);
                    self.books.charge(center, plan.split_by_days(step, center, line), false);
                }
                None => self.books.transfer(name, &pool.key, &target.key["pool:".len()..], part),
            }
        }
        self.sharings.push(Sharing {
            step: step.index,
            available,
            amount,
            weight: sizes.iter().sum(),
        });
        Ok(())
    }

    fn unallocated(&self, step: &Step, amount: Money, weights: &Weights) -> Blocker {
        let plan = self.job.plan;
        let cause = match &weights.obstacle {
            Some((rule, reason)) => format!("rule `{rule}` cannot weigh: {reason}"),
            None => "no target has a positive weight".to_owned(),
        };
        let pool = &plan.program.pools[step.pool];
        let currency = &plan.program.rules.currency;
        let message = format!(
            "step `{}` has {} of pool `{}` to share, and {cause}",
            step.spec.name,
            currency.show(amount),
            pool.name
        );
        let remedy = match step.drivers().next() {
            Some(_) => format!(
                "give {} a positive value for {}, or use another driver; the period has {}",
                list(step.drivers()),
                plan.calendar.period,
                list(self.drivers.names())
            ),
            None => "give an open cost center a positive weight".to_owned(),
        };
        Blocker::new(BlockerKind::Unallocated, message, remedy)
            .about(format!("{} by step {}", pool.key, step.spec.name), currency.decimal(amount))
    }
}

//! The allocate stage: each step's weights, turned into lines and transfers that add up exactly.

use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_format::Result;
use chargebook_format::calendar::Period;
use chargebook_format::facts::PoolCarry;
use chargebook_format::ledger::{Line, LineItem, LineKind, Part};
use chargebook_format::money::Money;
use chargebook_format::record::{Blocker, BlockerKind, Sharing};
use chargebook_format::scaled::Weight;
use chargebook_format::words::list;
use chargebook_sdk::abi::Stage;

use super::books::Books;
use super::lines::check_line_count;
use super::priced::PricedPeriod;
use super::trued_up::TruedUp;
use super::unit_bills::{UnitBill, unit_bills};
use super::usage_drivers::Drivers;
use crate::call::Caller;
use crate::plan::Plan;
use crate::program::Step;
use crate::stage::allocate::{Obstacle, Recipient, StepDrivers, Weights, named_pools, weigh};

#[derive(Default)]
pub(super) struct Allocation<'a> {
    pub sharings: Vec<Sharing>,
    /// The steps that share out a pool, with their weights, if any manual entry may need them.
    pub weighed: Vec<(&'a Step, Weights)>,
}

/// Runs the allocate steps that are due in the period, in the book's order.
pub(super) fn allocate<'a>(
    caller: &Caller<'a>,
    priced: &mut PricedPeriod,
    books: &mut Books<'a>,
    drivers: &Drivers<'a>,
) -> Result<Allocation<'a>> {
    let plan = caller.plan;
    let allocation = Allocation::default();
    let trued_up = BTreeMap::new();
    let mut earlier_pools = plan.facts.earlier.iter().flat_map(|carry| carry.pools.values());
    let has_entries =
        !plan.facts.entries.is_empty() || earlier_pools.any(|pool| !pool.entered.is_empty());
    let mut allocator =
        Allocator { plan, caller, priced, books, drivers, has_entries, allocation, trued_up };
    allocator.run_steps()?;
    Ok(allocator.allocation)
}

struct Allocator<'a, 'b> {
    plan: &'a Plan<'a>,
    caller: &'b Caller<'a>,
    priced: &'b mut PricedPeriod,
    books: &'b mut Books<'a>,
    drivers: &'b Drivers<'a>,
    /// Whether this period or an earlier one has manual entries that a step may have to share.
    has_entries: bool,
    allocation: Allocation<'a>,
    /// By the pool's key.
    trued_up: BTreeMap<&'a str, TruedUp>,
}

impl<'a> Allocator<'a, '_> {
    fn run_steps(&mut self) -> Result<()> {
        let plan = self.plan;
        let program = plan.program;
        // By the pool's key: a failed step, without which it is not known what the pool holds.
        let mut unknown_pools: BTreeMap<String, usize> = BTreeMap::new();
        for step in &program.steps {
            if let Some(cause) = self.priced.failed_steps.cause(step.index) {
                unknown_pools.insert(program.pool_of(step).key.clone(), cause);
            }
        }
        let failed_pricing = unknown_pools.values().min().copied();
        let is_due = |step: &&Step| {
            step.stage == Stage::Allocate && step.allocates_in(plan.calendar.period, plan.engine)
        };
        for step in program.steps.iter().filter(is_due) {
            let pool = program.pool_of(step).key.as_str();
            let mut drivers = StepDrivers::new();
            for name in step.drivers() {
                drivers.insert(name, self.drivers.for_step(step, name)?);
            }
            let failed_charges = failed_pricing.filter(|_| drivers.contains_key("charges"));
            match (unknown_pools.get(pool).copied().or(failed_charges), &step.broken) {
                (Some(cause), _) => self.priced.failed_steps.skip(step, cause),
                (None, Some(fault)) => self.priced.failed_steps.fail(step, None, fault),
                (None, None) => self.run_step(step, &drivers)?,
            }
            if let Some(cause) = self.priced.failed_steps.cause(step.index) {
                for pool in named_pools(step, &drivers).chain([pool]) {
                    unknown_pools.entry(pool.to_owned()).or_insert(cause);
                }
            }
            check_line_count(self.books.lines.len())?;
        }
        Ok(())
    }

    fn run_step(&mut self, step: &'a Step, drivers: &StepDrivers<'_>) -> Result<()> {
        let plan = self.plan;
        let tree = &plan.program.tree;
        let unassigned = tree.unassigned();
        let has_unassigned = !self.priced.kinds.of_center(unassigned).is_empty()
            || drivers.values().any(|values| values.contains_key(tree.key(unassigned)));
        let mut centers: Vec<u32> =
            if step.scope.is_some() { plan.subtree(step).collect() } else { tree.all().collect() };
        centers.retain(|center| plan.is_open(*center) && (*center != unassigned || has_unassigned));
        match weigh(self.caller, step, &centers, drivers)? {
            Ok((output, weights)) => {
                self.priced.output.append(output);
                self.share(step, &weights)?;
                if self.has_entries && step.scope.is_none() && weights.obstacle.is_none() {
                    self.allocation.weighed.push((step, weights));
                }
            }
            Err(fault) => self.priced.failed_steps.fail(step, None, &fault),
        }
        Ok(())
    }

    /// The step's pool in each earlier period of its window.
    fn earlier_pools(
        &self,
        step: &Step,
    ) -> impl Iterator<Item = (Period, &'a PoolCarry)> + use<'a> {
        let key = &self.plan.program.pool_of(step).key;
        self.plan.earlier(step).filter_map(move |carry| Some((carry.period, carry.pools.get(key)?)))
    }

    /// What each of those periods left in the pool. What manual entries left is shared apart.
    fn left_earlier(&self, step: &Step) -> impl Iterator<Item = (Period, Money)> + use<'a> {
        self.earlier_pools(step).map(|(period, pool)| {
            (period, pool.residual.minus(pool.entered.values().copied().sum()))
        })
    }

    /// What the pool holds over the step's window.
    fn left_in_pool(&self, step: &Step) -> Money {
        let key = self.plan.program.pool_of(step).key.as_str();
        let trued_up =
            self.trued_up.get(key).map(|trued_up| trued_up.before(self.plan.first_trued_up(step)));
        let earlier = self.left_earlier(step).map(|(_, left)| left);
        earlier.chain(trued_up).chain([self.books.pools[key].residual]).sum()
    }

    fn true_up_earlier_periods(&mut self, step: &Step) {
        if step.scope.is_some() {
            return;
        }
        let key = self.plan.program.pool_of(step).key.as_str();
        for (period, left) in self.left_earlier(step) {
            self.trued_up.entry(key).or_default().add(step, period, left);
        }
    }

    /// Whether the pool was given a cost or a transfer in any period of the step's window.
    fn is_funded(&self, step: &Step) -> bool {
        self.books.pools[&self.plan.program.pool_of(step).key].funded
            || self.earlier_pools(step).any(|(_, pool)| pool.funded)
    }

    fn share(&mut self, step: &Step, weights: &Weights) -> Result<()> {
        let plan = self.plan;
        let name = &step.spec.name;
        let bills = unit_bills(self.books, step);
        let available = match step.scope {
            Some(_) => bills.iter().flat_map(|bill| bill.by_parents.values().copied()).sum(),
            None => self.left_in_pool(step),
        };
        plan.program
            .rules
            .currency
            .check_range(available, || format!("what step `{name}` shares"))?;
        let amount = available.share(step.share());
        if amount == Money::ZERO {
            self.true_up_earlier_periods(step);
            return Ok(());
        }
        if step.scope.is_none() && amount < Money::ZERO && !self.is_funded(step) {
            self.books.blockers.push(self.no_cost(step, amount));
            return Ok(());
        }
        let sizes: Vec<Weight> = weights.targets.iter().map(|target| target.weight).collect();
        let Some(shares) = amount.apportion(&sizes).filter(|_| weights.obstacle.is_none()) else {
            self.books.blockers.push(self.unallocated(step, amount, weights));
            return Ok(());
        };
        self.true_up_earlier_periods(step);
        self.credit(step, bills);
        let unit = if let [only] = step.rules.as_slice() { only.unit.as_str() } else { "weight" };
        for (target, amount) in weights.targets.iter().zip(shares) {
            if target.weight == Weight::ZERO {
                continue;
            }
            match &target.recipient {
                Recipient::CostCenter(center) => {
                    let whole = Part { quantity: target.weight.as_quantity().shown(), amount };
                    let line = self.line(step, *center, LineKind::Share, unit, whole);
                    self.books.charge(*center, plan.split_by_days(step, *center, line));
                }
                Recipient::Pool(pool) => {
                    self.books.transfer(name, &plan.program.pool_of(step).key, pool, amount);
                }
            }
        }
        let weight = sizes.into_iter().sum();
        self.allocation.sharings.push(Sharing { step: step.index, available, amount, weight });
        Ok(())
    }

    /// Takes the step's share of each bill in a unit back. Rounding the running total makes the
    /// credits add up to the share of the whole unit's bill.
    fn credit(&mut self, step: &Step, bills: Vec<UnitBill>) {
        let currency = &self.plan.program.rules.currency;
        let mut billed = Money::ZERO;
        for UnitBill { center, by_parents } in bills {
            let mut whole = Part::default();
            let mut parts = BTreeMap::new();
            for (parents, charged) in by_parents {
                let credited_before = billed.share(step.share());
                billed.add(charged);
                let amount = credited_before.minus(billed.share(step.share()));
                let part = Part { quantity: currency.decimal(charged), amount };
                whole.add(part);
                parts.insert(parents, part);
            }
            let line = self.line(step, center, LineKind::Credit, &currency.code, whole);
            self.books.charge(center, self.plan.with_parts(center, line, parts));
        }
    }

    fn line(&self, step: &Step, center: u32, kind: LineKind<'_>, unit: &str, whole: Part) -> Line {
        let program = self.plan.program;
        Line {
            cost_center: program.tree.name(center).to_owned(),
            item: Arc::new(LineItem {
                step: step.spec.name.clone(),
                rule: kind.rule().into_owned(),
                pool: program.pool_of(step).name.clone(),
                unit: unit.to_owned(),
                ..LineItem::default()
            }),
            quantity: whole.quantity,
            amount: whole.amount,
            ..Line::default()
        }
    }

    fn no_cost(&self, step: &Step, amount: Money) -> Blocker {
        let plan = self.plan;
        let pool = plan.program.pool_of(step);
        let currency = &plan.program.rules.currency;
        let message = format!(
            "pool `{}` was given no cost, so step `{}` would refund the {} charged for it",
            pool.name,
            step.spec.name,
            currency.show(amount.negated())
        );
        let remedy = format!(
            "add the pool's cost for {} to the costs file; a cost of 0 makes the refund",
            plan.calendar.period
        );
        Blocker::new(BlockerKind::NoCost, message, remedy)
            .about(&pool.key, currency.decimal(amount))
    }

    fn unallocated(&self, step: &Step, amount: Money, weights: &Weights) -> Blocker {
        let plan = self.plan;
        let cause = match &weights.obstacle {
            Some(Obstacle { rule, reason }) => format!("rule `{rule}` cannot weigh: {reason}"),
            None => "no target has a positive weight".to_owned(),
        };
        let pool = plan.program.pool_of(step);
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

//! A period's lines and pools as they build up. Money enters only as a cost, and every other
//! change here moves it, so `cost + transferred = charged + residual` holds throughout.

use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::facts::{PoolCarry, PoolCharges};
use chargebook_format::ledger::{Line, Movements, Transfer};
use chargebook_format::money::Money;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::rules::Parents;
use chargebook_format::words::suggest;
use chargebook_sdk::abi::fold;

use crate::plan::Plan;

#[derive(Default)]
pub(super) struct PoolBook {
    /// Whether the pool was given a cost or a transfer, even of nothing.
    pub funded: bool,
    pub residual: Money,
    /// By cost center.
    pub charged: BTreeMap<u32, PoolCharges>,
    /// By cost center: the parts of its lines, where they have parts.
    pub parts: BTreeMap<u32, BTreeMap<Parents, Money>>,
    /// By cost center: how much of the residual its manual entries left there.
    pub entered: BTreeMap<u32, Money>,
}

pub(super) struct Books<'a> {
    pub plan: &'a Plan<'a>,
    /// By key.
    pub pools: BTreeMap<String, PoolBook>,
    /// Each line, after its cost center.
    pub lines: Vec<(u32, Line)>,
    transfers: Vec<Transfer>,
    pub blockers: Vec<Blocker>,
}

impl<'a> Books<'a> {
    pub fn open(plan: &'a Plan<'a>) -> Self {
        let pools =
            plan.program.pool_keys().map(|key| (key.to_owned(), PoolBook::default())).collect();
        let mut books =
            Self { plan, pools, lines: Vec::new(), transfers: Vec::new(), blockers: Vec::new() };
        for (pool, cost) in &plan.costs.totals {
            books.fund(pool, *cost);
        }
        books
    }

    fn fund(&mut self, pool: &str, amount: Money) {
        let pool = self.pools.entry(pool.to_owned()).or_default();
        pool.funded = true;
        pool.residual.add(amount);
    }

    /// The book of the pool that a line is charged for, unless the line has no pool.
    fn pool_of(&mut self, line: &Line) -> Option<&mut PoolBook> {
        let name = line.counterparty().pool()?;
        Some(self.pools.entry(fold(name).into_owned()).or_default())
    }

    /// Like `charge`, for the line of a price or adjust step.
    pub fn charge_priced(&mut self, center: u32, line: Line) {
        if let Some(pool) = self.pool_of(&line) {
            pool.charged.entry(center).or_default().priced.add(line.amount);
        }
        self.charge(center, line);
    }

    /// Adds a line to a cost center's bill, and takes its amount out of its pool.
    pub fn charge(&mut self, center: u32, line: Line) {
        if let Some(pool) = self.pool_of(&line) {
            pool.charged.entry(center).or_default().all.add(line.amount);
            for (parents, part) in line.parts.iter() {
                let parts = pool.parts.entry(center).or_default();
                parts.entry(parents.clone()).or_default().add(part.amount);
            }
        }
        self.charge_apart(center, line);
    }

    /// Like `charge`, for a line that no later re-split or window counts as part of the bill.
    pub fn charge_apart(&mut self, center: u32, line: Line) {
        if let Some(pool) = self.pool_of(&line) {
            pool.residual.add(line.amount.negated());
        }
        self.lines.push((center, line));
    }

    /// `from` and `to` are keys.
    pub fn transfer(&mut self, step: &str, from: &str, to: &str, amount: Money) {
        if from != to {
            self.pools.entry(from.to_owned()).or_default().residual.add(amount.negated());
            self.fund(to, amount);
            self.transfers.push(Transfer {
                step: step.to_owned(),
                from: from.to_owned(),
                to: to.to_owned(),
                amount,
            });
        }
    }

    /// What each pool hands on to the later periods of a window.
    pub fn carried_pools(&self) -> BTreeMap<String, PoolCarry> {
        let key = |center: &u32| self.plan.program.tree.key(*center).to_owned();
        let carried = |pool: &PoolBook| {
            let entered = pool.entered.iter().filter(|(_, amount)| **amount != Money::ZERO);
            PoolCarry {
                funded: pool.funded,
                residual: pool.residual,
                charged: pool.charged.iter().map(|(center, sums)| (key(center), *sums)).collect(),
                parts: pool
                    .parts
                    .iter()
                    .map(|(center, parts)| (key(center), parts.clone()))
                    .collect(),
                entered: entered.map(|(center, amount)| (key(center), *amount)).collect(),
            }
        };
        self.pools.iter().map(|(key, pool)| (key.clone(), carried(pool))).collect()
    }

    /// The movements, with lines in the order of cost centers, and the blockers.
    pub fn close(mut self) -> Result<(Movements, Vec<Blocker>)> {
        let program = self.plan.program;
        let currency = &self.plan.program.rules.currency;
        for (key, pool) in &self.pools {
            currency.check_range(pool.residual, || format!("the residual of pool `{key}`"))?;
            let pays_credits = || self.plan.facts.credits.iter().any(|credit| credit.pool == *key);
            if pool.funded && program.pool(key).is_none() && !pays_credits() {
                let message = format!(
                    "pool `{key}` is given {}, and no step recovers it",
                    currency.show(pool.residual)
                );
                let remedy = suggest(key, program.pool_keys(), "add a step with that pool");
                let blocker = Blocker::new(BlockerKind::Unallocated, message, remedy);
                self.blockers.push(blocker.about(key, currency.decimal(pool.residual)));
            }
        }
        self.lines.sort_by_cached_key(|(center, _)| *center);
        let lines: Vec<Line> = self.lines.into_iter().map(|(_, line)| line).collect();
        let total = lines.iter().map(|line| line.amount).sum();
        currency.check_range(total, || "the total".to_owned())?;
        let movements = Movements {
            costs: self.plan.costs.totals.clone(),
            transfers: self.transfers,
            lines: lines.into(),
            invoices: Vec::new(),
            cost_credits: self.plan.costs.credits.clone(),
        };
        Ok((movements, self.blockers))
    }
}

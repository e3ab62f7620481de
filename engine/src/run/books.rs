//! A period's lines and pools as they build up. Money enters only as a cost, and every other
//! change here moves it, so `cost + transferred = charged + residual` holds throughout.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;

use super::{Blocker, BlockerKind, Plan};
use crate::Result;
use crate::ledger::{Line, Movements, Transfer};
use crate::money::Money;
use crate::rules::Parents;
use crate::words::suggest;

#[derive(Default)]
pub(super) struct PoolBook {
    /// Whether it was given a cost or a transfer, even of nothing.
    pub funded: bool,
    pub residual: Money,
    /// By cost center: its price and adjust lines, and all its lines.
    pub charged: BTreeMap<u32, (Money, Money)>,
    /// By cost center: the parts of its lines, where they have parts.
    pub parts: BTreeMap<u32, BTreeMap<Parents, Money>>,
    /// By cost center: how much of the residual its manual entries left there.
    pub entered: BTreeMap<u32, Money>,
}

pub(super) struct Books<'a> {
    pub plan: &'a Plan<'a>,
    /// By key.
    pub pools: BTreeMap<String, PoolBook>,
    /// Each with its cost center.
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
        plan.costs.iter().for_each(|(pool, cost)| books.fund(pool, *cost));
        books
    }

    fn fund(&mut self, pool: &str, amount: Money) {
        let pool = self.pools.entry(pool.to_owned()).or_default();
        pool.funded = true;
        pool.residual.add(amount);
    }

    /// `priced` says that the line is a price or adjust step's.
    pub fn charge(&mut self, center: u32, line: Line, priced: bool) {
        if !line.pool.is_empty() {
            let pool = self.pools.entry(fold(&line.pool).into_owned()).or_default();
            pool.residual.add(line.amount.negated());
            let charged = pool.charged.entry(center).or_default();
            charged.0.add(if priced { line.amount } else { Money::ZERO });
            charged.1.add(line.amount);
            for (parents, part) in &line.parts {
                let parts = pool.parts.entry(center).or_default();
                parts.entry(parents.clone()).or_default().add(part.amount);
            }
        }
        self.lines.push((center, line));
    }

    /// Like `charge`, for a line that no later re-split or window counts as part of the bill.
    pub fn charge_apart(&mut self, center: u32, line: Line) {
        if !line.pool.is_empty() {
            let pool = self.pools.entry(fold(&line.pool).into_owned()).or_default();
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

    /// The movements, with lines in the order of cost centers, and the blockers.
    pub fn close(mut self) -> Result<(Movements, Vec<Blocker>)> {
        let (program, currency) = (self.plan.program, &self.plan.program.rules.currency);
        for (key, pool) in &self.pools {
            currency
                .round(currency.exact(pool.residual), || format!("the residual of pool `{key}`"))?;
            if pool.funded && program.pool(key).is_none() {
                let message = format!(
                    "pool `{key}` is given {}, and no step recovers it",
                    currency.show(pool.residual)
                );
                let remedy = suggest(key, program.pool_keys(), "add a step with that pool");
                let blocker = Blocker::new(BlockerKind::Unallocated, message, remedy);
                self.blockers.push(blocker.about(key, currency.decimal(pool.residual)));
            }
        }
        self.lines.sort_by_key(|(center, _)| *center);
        let lines: Vec<Line> = self.lines.into_iter().map(|(_, line)| line).collect();
        currency.round(currency.exact(lines.iter().map(|line| line.amount).sum()), || {
            "the total".to_owned()
        })?;
        Ok((
            Movements { costs: self.plan.costs.clone(), transfers: self.transfers, lines },
            self.blockers,
        ))
    }
}

//! What a restatement posts: the difference between two runs of one period.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;

use super::run::Run;
use crate::ledger::{Dimensions, Line, Movements, Part, SharedParents, Transfer};
use crate::money::Money;
use crate::rules::{Parents, Tree};

/// One run of a period, with the tree of its rules.
#[derive(Clone, Copy)]
pub struct RunWithTree<'a> {
    pub run: &'a Run,
    pub tree: &'a Tree,
}

/// What matches a line of one run with a line of another. Corrections are posted in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LineKey<'a> {
    cost_center: Cow<'a, str>,
    step: Cow<'a, str>,
    pool: Cow<'a, str>,
    rule: &'a str,
    sku: &'a str,
    dimensions: &'a Dimensions,
}

impl<'a> LineKey<'a> {
    fn of(line: &'a Line) -> Self {
        Self {
            cost_center: fold(&line.cost_center),
            step: fold(&line.step),
            pool: fold(&line.pool),
            rule: &line.rule,
            sku: &line.sku,
            dimensions: &line.dimensions,
        }
    }
}

impl RunWithTree<'_> {
    /// What must be posted to get from `before` to this run. A line that has not changed is left out.
    ///
    /// Each correction has its parts, so it goes where the corrected usage went, whenever it is posted.
    pub fn since(self, before: Self) -> Movements {
        let mut costs = BTreeMap::new();
        let mut cost_credits = BTreeMap::new();
        let mut transfers = BTreeMap::new();
        for (run, is_undone) in [(self.run, false), (before.run, true)] {
            let signed = |amount: Money| if is_undone { amount.negated() } else { amount };
            for (pool, cost) in &run.movements.costs {
                costs.entry(pool.clone()).or_insert(Money::ZERO).add(signed(*cost));
            }
            for (key, part) in &run.movements.cost_credits {
                cost_credits.entry(key.clone()).or_insert(Money::ZERO).add(signed(*part));
            }
            for transfer in &run.movements.transfers {
                let key = (fold(&transfer.step), &transfer.from, &transfer.to);
                let blank = || Transfer { amount: Money::ZERO, ..transfer.clone() };
                transfers.entry(key).or_insert_with(blank).amount.add(signed(transfer.amount));
            }
        }
        cost_credits.retain(|_, part| *part != Money::ZERO);
        Movements {
            costs: costs.into_iter().filter(|(_, cost)| *cost != Money::ZERO).collect(),
            transfers: transfers
                .into_values()
                .filter(|transfer| transfer.amount != Money::ZERO)
                .collect(),
            lines: self.lines_since(before).into(),
            invoices: Vec::new(),
            cost_credits,
        }
    }

    fn lines_since(self, before: Self) -> Vec<Line> {
        let has_parts = self.run.engine.splits_lines_at_moves();
        let new = self.run.movements.lines.iter().map(|line| (line, false));
        let old = before.run.movements.lines.iter().map(|line| (line, true));
        let mut both = Vec::from_iter(new.chain(old));
        // The sort is stable, so a correction takes the new line's spelling and unit.
        both.sort_by_key(|(line, _)| LineKey::of(line));
        let mut shared_parents = SharedParents::default();
        let mut changes = Vec::new();
        for same in both.chunk_by(|one, next| LineKey::of(one.0) == LineKey::of(next.0)) {
            let mut whole = Part::default();
            let mut parts: BTreeMap<Parents, Part> = BTreeMap::new();
            for &(line, is_undone) in same {
                let RunWithTree { run, tree } = if is_undone { before } else { self };
                let signed = |part: Part| if is_undone { part.negated() } else { part };
                whole.add(signed(line.whole()));
                if has_parts {
                    for (parents, part) in line.parts_at(tree, run.period().last_hour()) {
                        parts.entry(parents).or_default().add(signed(part));
                    }
                }
            }
            if parts.values().chain([&whole]).any(|part| part.amount != Money::ZERO) {
                parts.retain(|_, part| *part != Part::default());
                let mut change = Line { parts: parts.into(), ..same[0].0.cut_to(whole) };
                shared_parents.share(&mut change.parts);
                changes.push(change);
            }
        }
        changes
    }
}

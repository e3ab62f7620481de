//! Makes the lines of the price and adjust steps. Each line is summed exactly, and rounded once.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_format::facts::pairs;
use chargebook_format::ledger::{Dimensions, Line, LineItem, Parts, SharedParents};
use chargebook_format::{Error, Result};
use chargebook_sandbox::memory::{self, Items};
use chargebook_sdk::abi::{UNIT_MONEY, UNIT_USAGE};
use foldhash::HashMap;

use super::books::Books;
use crate::call::{PayerTexts, Subtotal, Sum};
use crate::plan::{Kinds, Plan};

const MAX_LINES: usize = 2_000_000;

pub(super) fn check_line_count(count: usize) -> Result<()> {
    if count <= MAX_LINES {
        return memory::check();
    }
    Err(Error::refused(
        "the period has more than 2,000,000 lines",
        "remove a dimension that has a value for nearly every record",
    ))
}

/// Charges a line for each cost center, step, rule, SKU and dimensions.
pub(super) fn charge(books: &mut Books<'_>, kinds: &Kinds, mut sums: Vec<Sum>) -> Result<()> {
    let plan = books.plan;
    let usage = SummedUsage { plan, kinds };
    // The sums come as runs that are in order already, which this sort merges.
    sums.sort_by(|one, other| usage.order(one, other));
    let by_line = || sums.chunk_by(|one, next| usage.order(one, next).is_eq());
    let count = by_line().count();
    check_line_count(count)?;
    memory::release_if_many(Items::Lines(count));
    // The spare room is for shares and entries, so that the lines need not move to a larger block.
    books.lines.reserve_exact(count + count / 8);
    let mut maker = LineMaker {
        usage,
        items: HashMap::default(),
        dimensions: vec![Dimensions::default(); kinds.texts().len()],
        parents: SharedParents::default(),
    };
    for sums in by_line() {
        memory::check()?;
        books.charge_priced(sums[0].key.payer.center(kinds), maker.line(sums)?);
    }
    Ok(())
}

/// Tells what usage a sum is for.
#[derive(Clone, Copy)]
struct SummedUsage<'a> {
    plan: &'a Plan<'a>,
    kinds: &'a Kinds,
}

impl<'a> SummedUsage<'a> {
    fn texts(self, sum: &Sum) -> PayerTexts<'a> {
        sum.key.payer.texts(self.kinds, &self.plan.program.steps[usize::from(sum.key.step)])
    }

    /// The order in which a bill lists lines. The sums of one line are equal.
    fn order(self, one: &Sum, other: &Sum) -> Ordering {
        let numbers = |Sum { key, .. }: &Sum| {
            let stage = self.plan.program.steps[usize::from(key.step)].stage;
            (key.payer.center(self.kinds), stage, key.step, key.rule)
        };
        numbers(one).cmp(&numbers(other)).then_with(|| {
            let (one, other) = (self.texts(one), self.texts(other));
            (one.sku, one.dimensions).cmp(&(other.sku, other.dimensions))
        })
    }
}

/// Makes lines that share all that they have in common.
struct LineMaker<'a> {
    usage: SummedUsage<'a>,
    /// By step, rule, SKU and unit.
    items: HashMap<(u16, u32, &'a str, &'a str), Arc<LineItem>>,
    /// By the number of their text. Empty until a line has them.
    dimensions: Vec<Dimensions>,
    parents: SharedParents,
}

impl LineMaker<'_> {
    /// `sums` are all those of one line.
    fn line(&mut self, sums: &[Sum]) -> Result<Line> {
        let SummedUsage { plan, kinds } = self.usage;
        let center = sums[0].key.payer.center(kinds);
        let name = plan.program.tree.name(center);
        let item = self.item(sums);
        let mut exact = Subtotal::default();
        for sum in sums {
            exact.add(sum.subtotal);
        }
        let what = || format!("the line of `{name}` for step `{}`", item.step);
        let quantity = exact.quantity.decimal(what)?;
        let amount = plan.program.rules.currency.round(exact.amount, what)?;
        let line = Line {
            cost_center: name.to_owned(),
            item,
            dimensions: self.dimensions(&sums[0]),
            quantity,
            amount,
            parts: Parts::default(),
        };
        if !plan.moves.has(center) {
            return Ok(line);
        }
        // By the hour of each move, what fell from then on.
        let mut by_move: BTreeMap<u16, Subtotal> = BTreeMap::new();
        for sum in sums {
            by_move.entry(sum.key.moved_at).or_default().add(sum.subtotal);
        }
        let parts = by_move.into_iter().map(|(hour, part)| (hour, part.quantity, part.amount));
        let mut line = plan.split_at_moves(center, line, parts)?;
        self.parents.share(&mut line.parts);
        Ok(line)
    }

    fn item(&mut self, sums: &[Sum]) -> Arc<LineItem> {
        let usage = self.usage;
        let program = usage.plan.program;
        let key = sums[0].key;
        let step = &program.steps[usize::from(key.step)];
        let rule = &step.rules[key.rule as usize];
        let PayerTexts { sku, unit, .. } = usage.texts(&sums[0]);
        let unit: &str = match rule.unit.as_str() {
            UNIT_USAGE if sums[1..].iter().all(|sum| usage.texts(sum).unit == unit) => unit,
            UNIT_USAGE => "",
            UNIT_MONEY => &program.rules.currency.code,
            own_unit => own_unit,
        };
        let item = self.items.entry((key.step, key.rule, sku, unit)).or_insert_with(|| {
            Arc::new(LineItem {
                step: step.spec.name.clone(),
                rule: rule.name.clone(),
                pool: program.pool_of(step).name.clone(),
                sku: sku.to_owned(),
                unit: unit.to_owned(),
                is_draw: false,
            })
        });
        Arc::clone(item)
    }

    fn dimensions(&mut self, sum: &Sum) -> Dimensions {
        let kinds = self.usage.kinds;
        let Some(kind) = sum.key.payer.kind() else { return Dimensions::default() };
        let text = kinds.get(kind).dimensions;
        let known = &mut self.dimensions[text as usize];
        if known.is_empty() {
            *known = pairs(kinds.text(text)).collect();
        }
        known.clone()
    }
}

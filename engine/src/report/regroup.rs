//! Turns a run's lines into charges. Each line's amount is billed in exactly one of them.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{Stage, Subject as On, UNIT_MONEY, mul_div};

use super::charges::{ChargeKind, ChargeRow, Commitment, Subject};
use super::meter::{Meter, Metered, has_own_unit};
use super::statement::entry_reason;
use crate::ledger::Line;
use crate::money::{Currency, Money, shown};
use crate::program::Step;
use crate::run::Trail;

/// A step is a commitment if it has the rules of `commit-discount`, whatever its policy.
fn commitment(step: &Step, currency: &Currency) -> Option<Commitment> {
    let rule = |name: &str| step.rules.iter().find(|rule| rule.name == name);
    let on_usage = |name| rule(name).is_some_and(|rule| rule.on == On::Bucket);
    let unused = rule("unused").filter(|rule| rule.on != On::Bucket)?;
    let is_spend = unused.unit == UNIT_MONEY;
    let unit = if is_spend { &currency.code } else { &unused.unit }.clone();
    (on_usage("credit") && on_usage("committed")).then(|| Commitment {
        step: step.spec.name.clone(),
        is_spend,
        unit,
    })
}

/// A commitment's two lines on some usage.
#[derive(Default)]
struct Cover<'a> {
    credited: i128,
    /// With its exact amount.
    committed: Option<(&'a Line, Commitment, i128)>,
}

/// The lines on one cost center's usage of a SKU in one pool.
struct Usage<'a> {
    first: &'a Line,
    /// The rule, if it has a unit of its own.
    rule: &'a str,
    /// On-demand, then spot.
    classes: [Metered; 2],
    billed: Money,
    lines: BTreeSet<String>,
    /// By step.
    covers: BTreeMap<usize, Cover<'a>>,
}

struct Regrouping<'a> {
    trail: &'a Trail,
    currency: &'a Currency,
    rows: Vec<ChargeRow>,
}

pub(super) fn rows(trail: &Trail, meter: &Meter) -> Vec<ChargeRow> {
    let (program, metered) = (&trail.program, meter.by_line());
    let currency = &program.rules.currency;
    let steps: BTreeMap<&str, &Step> =
        program.steps.iter().map(|step| (step.spec.name.as_str(), step)).collect();
    let (mut out, mut usages) = (Regrouping { trail, currency, rows: Vec::new() }, BTreeMap::new());
    for line in &trail.run.movements.lines {
        let Some(step) = steps.get(line.step.as_str()) else {
            let reason = entry_reason(&line.rule, &trail.facts.entries).unwrap_or_default();
            out.rows.push(out.whole(line, ChargeKind::Entry, reason));
            continue;
        };
        let rule = step.rules.iter().enumerate().find(|(_, rule)| rule.name == line.rule);
        let Some((number, rule)) = rule.filter(|_| step.stage != Stage::Allocate) else {
            out.rows.push(out.whole(line, ChargeKind::Share, &line.rule));
            continue;
        };
        let commitment = commitment(step, currency);
        if !matches!(rule.on, On::Slice | On::Bucket) {
            out.fee(line, commitment.filter(|_| line.rule == "unused"));
            continue;
        }
        let center = program.tree.find(&line.cost_center).unwrap_or(u32::MAX);
        let dimensions = line.dimensions.iter().map(|(name, value)| (&**name, &**value)).collect();
        let classes = metered.get(&(center, step.index, number, &line.sku, dimensions));
        let classes = classes.copied().unwrap_or_default();
        let own = has_own_unit(step, rule).then_some((step.index, line.rule.as_str()));
        let key = (center, step.pool, &line.sku, &line.dimensions, own);
        let usage = usages.entry(key).or_insert_with(|| Usage {
            first: line,
            rule: own.map_or("", |own| own.1),
            classes: Default::default(),
            billed: Money::ZERO,
            lines: BTreeSet::new(),
            covers: BTreeMap::new(),
        });
        let exact = classes[0].amount + classes[1].amount;
        match (commitment, line.rule.as_str()) {
            (Some(commitment), "committed") => {
                usage.covers.entry(step.index).or_default().committed =
                    Some((line, commitment, exact));
                continue;
            }
            (Some(_), "credit") => usage.covers.entry(step.index).or_default().credited = -exact,
            _ => {}
        }
        usage.classes.iter_mut().zip(&classes).for_each(|(sum, more)| sum.add(more));
        usage.billed.add(line.amount);
        usage.lines.insert(line.id(trail.run.period()));
    }
    usages.into_values().for_each(|usage| out.usage(usage));
    out.purchases();
    out.rows.retain(|row| {
        row.quantity.is_some() || row.billed != Money::ZERO || row.effective != Money::ZERO
    });
    out.rows.sort_by(|a, b| a.subject.cmp(&b.subject));
    out.rows
}

impl Regrouping<'_> {
    fn subject(&self, line: &Line, kind: ChargeKind, rule: &str) -> Subject {
        Subject {
            cost_center: line.cost_center.clone(),
            pool: line.pool.clone(),
            kind,
            step: line.step.clone(),
            rule: rule.to_owned(),
            sku: self.trail.run.spellings.get(&line.sku).unwrap_or(&line.sku).clone(),
            dimensions: line.dimensions.clone(),
            unit: line.unit.clone(),
            commitment: None,
        }
    }

    /// A line as a charge of its own.
    fn whole(&self, line: &Line, kind: ChargeKind, rule: &str) -> ChargeRow {
        let (exact, id) = (self.currency.exact(line.amount), line.id(self.trail.run.period()));
        ChargeRow::flat(self.subject(line, kind, rule), line.amount, exact, [id].into())
    }

    fn fee(&mut self, line: &Line, commitment: Option<Commitment>) {
        let exact = self.currency.exact(line.amount);
        let Some(commitment) = commitment else {
            let kind = if exact > 0 { ChargeKind::Fee } else { ChargeKind::Remainder };
            let mut row = self.whole(line, kind, &line.rule);
            row.subject.unit.clear();
            let quantity = if exact > 0 { Decimal::ONE.scaled() } else { 0 };
            return self.rows.push(row.priced(quantity, exact, exact));
        };
        let quantity = line.quantity.scaled();
        // The line is rounded, and the price of money is 1.
        let exact = if commitment.is_spend { quantity } else { exact };
        let row = self.whole(line, ChargeKind::Unused, "").priced(quantity, exact, exact);
        self.draw(row, commitment, quantity);
    }

    /// Adds a charge that a commitment pays for.
    fn draw(&mut self, mut row: ChargeRow, commitment: Commitment, quantity: i128) {
        row.subject.commitment = Some(commitment);
        self.rows.push(ChargeRow { billed: Money::ZERO, committed: Some(shown(quantity)), ..row });
    }

    fn usage(&mut self, usage: Usage<'_>) {
        let [whole, spot] = usage.classes;
        let mut left = whole;
        for Cover { credited, committed } in usage.covers.into_values() {
            let Some((line, commitment, exact)) = committed else { continue };
            let covered = line.quantity.scaled();
            let part = |total| mul_div(total, covered, whole.held);
            let list = part(whole.list).unwrap_or(credited);
            left.priced -= part(whole.priced).unwrap_or(0);
            left.list -= list;
            let drawn = if commitment.is_spend { exact } else { covered };
            let row = self.whole(line, ChargeKind::Covered, "");
            self.draw(row.priced(covered, list.max(0), credited.max(0)), commitment, drawn);
        }
        if left.priced != whole.priced && !shown(left.priced).round(6).is_positive() {
            left.priced = 0;
        }
        // What rounding leaves goes to on-demand usage, if there is any to bill.
        let spot_billed = match self.currency.round(spot.amount, String::new) {
            Ok(own)
                if spot.priced == 0
                    || left.priced != 0
                    || !shown(left.amount).round(6).is_zero() =>
            {
                own
            }
            _ => usage.billed,
        };
        let parts = [
            (ChargeKind::OnDemand, left, usage.billed.minus(spot_billed)),
            (ChargeKind::Spot, spot, spot_billed),
        ];
        for (kind, part, billed) in parts {
            let (subject, exact) =
                (self.subject(usage.first, kind, usage.rule), self.currency.exact(billed));
            let mut row = ChargeRow::flat(subject, billed, exact, usage.lines.clone()).priced(
                part.priced,
                part.list,
                part.amount,
            );
            if row.prices.is_none() {
                row.subject.kind = ChargeKind::Remainder;
            }
            self.rows.push(row);
        }
    }

    /// Each cost center buys the part of a commitment that it is charged for.
    fn purchases(&mut self) {
        let mut bought: BTreeMap<Subject, (i128, Money, BTreeSet<String>)> = BTreeMap::new();
        for row in &self.rows {
            let Some(commitment) = &row.subject.commitment else { continue };
            let subject = Subject {
                kind: ChargeKind::Purchase,
                sku: String::new(),
                dimensions: BTreeMap::new(),
                unit: commitment.unit.clone(),
                ..row.subject.clone()
            };
            let (quantity, amount, lines) = bought.entry(subject).or_default();
            *quantity += row.committed.unwrap_or_default().scaled();
            amount.add(row.effective);
            lines.extend(row.lines.iter().cloned());
        }
        for (subject, (quantity, amount, lines)) in bought {
            let is_spend = subject.commitment.as_ref().is_some_and(|terms| terms.is_spend);
            let exact = if is_spend { quantity } else { self.currency.exact(amount) };
            let row = ChargeRow::flat(subject, amount, exact, lines).priced(quantity, exact, exact);
            self.rows.push(ChargeRow {
                effective: Money::ZERO,
                committed: Some(shown(quantity)),
                ..row
            });
        }
    }
}

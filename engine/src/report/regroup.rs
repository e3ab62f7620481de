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
    /// Whether no price step changed the list price of on-demand usage.
    at_list: bool,
    billed: Money,
    lines: BTreeSet<String>,
    /// By step.
    covers: BTreeMap<usize, Cover<'a>>,
}

struct Regrouping<'a> {
    trail: &'a Trail,
    currency: &'a Currency,
    rows: Vec<ChargeRow>,
    /// Each with its exact amount.
    purchases: BTreeMap<Subject, (ChargeRow, i128)>,
}

pub(super) fn rows(trail: &Trail, meter: &Meter) -> Vec<ChargeRow> {
    let (program, metered) = (&trail.program, meter.by_line());
    let currency = &program.rules.currency;
    let steps: BTreeMap<&str, &Step> =
        program.steps.iter().map(|step| (step.spec.name.as_str(), step)).collect();
    let mut out = Regrouping { trail, currency, rows: Vec::new(), purchases: BTreeMap::new() };
    let mut usages = BTreeMap::new();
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
        let center = program.tree.find(&line.cost_center).unwrap_or(u32::MAX);
        let dimensions = line.dimensions.iter().map(|(name, value)| (&**name, &**value)).collect();
        let classes = metered.get(&(center, step.index, number, &line.sku, dimensions));
        let classes = classes.copied().unwrap_or_default();
        let (commitment, exact) =
            (commitment(step, currency), classes[0].amount + classes[1].amount);
        if !matches!(rule.on, On::Slice | On::Bucket) {
            match commitment.filter(|_| line.rule == "unused") {
                Some(commitment) => out.draw(line, ChargeKind::Unused, commitment, [exact; 3]),
                None => out.fee(line),
            }
            continue;
        }
        let own = has_own_unit(step, rule).then_some((step.index, line.rule.as_str()));
        let key = (center, step.pool, &line.sku, &line.dimensions, own);
        let usage = usages.entry(key).or_insert_with(|| Usage {
            first: line,
            rule: own.map_or("", |own| own.1),
            classes: Default::default(),
            at_list: true,
            billed: Money::ZERO,
            lines: BTreeSet::new(),
            covers: BTreeMap::new(),
        });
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
        usage.at_list &= step.stage != Stage::Price || classes[0].amount == classes[0].list;
        usage.billed.add(line.amount);
        usage.lines.insert(line.id(trail.run.period()));
    }
    usages.into_values().for_each(|usage| out.usage(usage));
    for (row, exact) in out.purchases.into_values() {
        let quantity = row.committed.unwrap_or_default().scaled();
        out.rows.push(row.priced(quantity, exact, exact));
    }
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

    fn fee(&mut self, line: &Line) {
        let exact = self.currency.exact(line.amount);
        let (kind, quantity) = match exact > 0 {
            true => (ChargeKind::Fee, Decimal::ONE.scaled()),
            false => (ChargeKind::Remainder, 0),
        };
        let mut row = self.whole(line, kind, &line.rule);
        row.subject.unit.clear();
        self.rows.push(row.priced(quantity, exact, exact));
    }

    /// Adds a line that draws on a commitment, and has its cost center buy that much of it.
    fn draw(
        &mut self,
        line: &Line,
        kind: ChargeKind,
        terms: Commitment,
        [list, contracted, exact]: [i128; 3],
    ) {
        let drawn = if terms.is_spend { exact } else { line.quantity.scaled() };
        let mut row = self.whole(line, kind, "").priced(
            line.quantity.scaled(),
            list.max(0),
            contracted.max(0),
        );
        let unit = terms.unit.clone();
        row.subject.commitment = Some(terms);
        let (sku, dimensions) = Default::default();
        let bought =
            Subject { kind: ChargeKind::Purchase, sku, dimensions, unit, ..row.subject.clone() };
        let blank = |subject: &Subject| {
            (ChargeRow::flat(subject.clone(), Money::ZERO, 0, BTreeSet::new()), 0)
        };
        let (purchase, total) = self.purchases.entry(bought).or_insert_with_key(blank);
        purchase.committed = Some(shown(purchase.committed.unwrap_or_default().scaled() + drawn));
        purchase.billed.add(line.amount);
        purchase.lines.extend(row.lines.iter().cloned());
        *total += exact;
        self.rows.push(ChargeRow { billed: Money::ZERO, committed: Some(shown(drawn)), ..row });
    }

    fn usage(&mut self, usage: Usage<'_>) {
        let [whole, spot] = usage.classes;
        let mut left = whole;
        for Cover { credited, committed } in usage.covers.into_values() {
            let Some((line, commitment, exact)) = committed else { continue };
            let covered = line.quantity.scaled();
            let part = |total| mul_div(total, covered, whole.held);
            let list = part(whole.list).filter(|_| !usage.at_list).unwrap_or(credited);
            left.priced -= part(whole.priced).unwrap_or(0);
            left.list -= list;
            self.draw(line, ChargeKind::Covered, commitment, [list, credited, exact]);
        }
        if left.priced != whole.priced && !shown(left.priced).round(6).is_positive() {
            left.priced = 0;
        }
        // What rounding leaves goes to on-demand usage, if there is any to bill.
        let only_spot =
            spot.priced != 0 && left.priced == 0 && shown(left.amount).round(6).is_zero();
        let spot_billed = self.currency.round(spot.amount, String::new).ok().filter(|_| !only_spot);
        let spot_billed = spot_billed.unwrap_or(usage.billed);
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
}

//! Turns a run's lines into charges. Each line's amount is billed in exactly one of them.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::program::Step;
use chargebook_engine::run::RecordedRun;
use chargebook_format::facts::GPU_HOURS;
use chargebook_format::ledger::{Dimensions, Line};
use chargebook_format::money::{Currency, Money};
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sdk::abi::{Stage, Subject as On, UNIT_MONEY};

use crate::charges::{ChargeKind, ChargeRow, Charges, Commitment, Subject};
use crate::line_row::entry_reason;
use crate::meter::{ByClass, Meter, has_own_unit};

fn commitment(step: &Step, currency: &Currency) -> Option<Commitment> {
    let unused = step.rules.iter().find(|rule| rule.name == "unused")?;
    let is_spend = unused.unit == UNIT_MONEY;
    let unit = if is_spend { &currency.code } else { &unused.unit }.clone();
    step.is_commitment().then(|| Commitment { step: step.spec.name.clone(), is_spend, unit })
}

/// A commitment's two lines on some usage.
#[derive(Default)]
struct Cover<'a> {
    credited: Amount,
    /// With its exact amount.
    committed: Option<(&'a Line, Commitment, Amount)>,
}

/// The lines on one cost center's usage of a SKU in one pool.
struct Usage<'a> {
    first: &'a Line,
    /// The rule, if it has a unit of its own.
    rule: &'a str,
    classes: ByClass,
    /// Whether no price step changed the list price of on-demand usage.
    at_list: bool,
    billed: Money,
    lines: BTreeSet<String>,
    /// By step.
    covers: BTreeMap<usize, Cover<'a>>,
}

/// What a line draws on a commitment.
struct Drawn {
    /// What the usage would have cost at list price, and at its price before the commitment.
    list: Amount,
    contracted: Amount,
    /// The line's amount, before it is rounded.
    exact: Amount,
}

struct Regrouping<'a> {
    recorded: &'a RecordedRun,
    currency: &'a Currency,
    rows: Vec<ChargeRow>,
    /// Each with its exact amount.
    purchases: BTreeMap<Subject, (ChargeRow, Amount)>,
}

impl Charges {
    /// `meter` has seen the run.
    pub fn new(recorded: &RecordedRun, meter: &Meter) -> Self {
        let rows = rows(recorded, meter);
        let for_gpus = |row: &&ChargeRow| {
            row.subject.unit == GPU_HOURS && row.subject.kind != ChargeKind::Share
        };
        let gpu_pools = rows.iter().filter(for_gpus).map(|row| row.subject.pool.clone()).collect();
        Self { rows, gpu_pools, reasons: BTreeMap::new(), descriptions: BTreeMap::new() }
    }
}

fn rows(recorded: &RecordedRun, meter: &Meter) -> Vec<ChargeRow> {
    let program = &recorded.program;
    let metered = meter.by_line();
    let currency = &program.rules.currency;
    let steps: BTreeMap<&str, &Step> =
        program.steps.iter().map(|step| (step.spec.name.as_str(), step)).collect();
    let mut out = Regrouping { recorded, currency, rows: Vec::new(), purchases: BTreeMap::new() };
    let mut usages = BTreeMap::new();
    for line in &recorded.run.movements.lines {
        if line.is_draw {
            out.rows.push(out.whole(line, ChargeKind::Draw, &line.rule));
            continue;
        }
        let Some(step) = steps.get(line.step.as_str()) else {
            let reason = entry_reason(line.kind(), &recorded.facts.entries).unwrap_or_default();
            out.rows.push(out.whole(line, ChargeKind::Entry, reason));
            continue;
        };
        let rule = step.rules.iter().enumerate().find(|(_, rule)| rule.name == line.rule);
        let Some((number, rule)) = rule.filter(|_| step.stage != Stage::Allocate) else {
            out.rows.push(out.whole(line, ChargeKind::Share, &line.rule));
            continue;
        };
        let center = program.tree.find(&line.cost_center).unwrap_or(u32::MAX);
        let dimensions = line.dimensions.iter().collect();
        let classes = metered.get(&(center, step.index, number, &line.sku, dimensions));
        let classes = classes.copied().unwrap_or_default();
        let commitment = commitment(step, currency);
        let exact = classes.on_demand.amount.plus(classes.spot.amount);
        if !matches!(rule.on, On::Slice | On::Bucket) {
            match commitment.filter(|_| line.rule == "unused") {
                Some(commitment) => out.draw(
                    line,
                    ChargeKind::Unused,
                    commitment,
                    Drawn { list: exact, contracted: exact, exact },
                ),
                None => out.fee(line),
            }
            continue;
        }
        let own = has_own_unit(step, rule).then_some((step.index, line.rule.as_str()));
        let key = (center, step.pool, &line.sku, &line.dimensions, own);
        let usage = usages.entry(key).or_insert_with(|| Usage {
            first: line,
            rule: own.map_or("", |(_, rule)| rule),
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
            (Some(_), "credit") => {
                usage.covers.entry(step.index).or_default().credited = exact.negated()
            }
            _ => {}
        }
        usage.classes.on_demand.add(&classes.on_demand);
        usage.classes.spot.add(&classes.spot);
        usage.at_list &=
            step.stage != Stage::Price || classes.on_demand.amount == classes.on_demand.list;
        usage.billed.add(line.amount);
        usage.lines.insert(line.id(recorded.run.period()));
    }
    for usage in usages.into_values() {
        out.usage(usage);
    }
    for (row, exact) in out.purchases.into_values() {
        let quantity = row.committed.unwrap_or_default().into();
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
            sku: self.recorded.run.spellings.get(&line.sku).unwrap_or(&line.sku).clone(),
            dimensions: line.dimensions.clone(),
            unit: line.unit.clone(),
            commitment: None,
        }
    }

    /// A line as a charge of its own.
    fn whole(&self, line: &Line, kind: ChargeKind, rule: &str) -> ChargeRow {
        let exact = self.currency.exact(line.amount);
        let id = line.id(self.recorded.run.period());
        ChargeRow::flat(self.subject(line, kind, rule), line.amount, exact, [id].into())
    }

    fn fee(&mut self, line: &Line) {
        let exact = self.currency.exact(line.amount);
        let (kind, quantity) = match exact.is_positive() {
            true => (ChargeKind::Fee, Quantity::ONE),
            false => (ChargeKind::Remainder, Quantity::ZERO),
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
        Drawn { list, contracted, exact }: Drawn,
    ) {
        let drawn = if terms.is_spend { exact.as_quantity() } else { line.quantity.into() };
        let mut row = self.whole(line, kind, "").priced(
            line.quantity.into(),
            list.max(Amount::ZERO),
            contracted.max(Amount::ZERO),
        );
        let unit = terms.unit.clone();
        row.subject.commitment = Some(terms);
        let bought = Subject {
            kind: ChargeKind::Purchase,
            sku: String::new(),
            dimensions: Dimensions::default(),
            unit,
            ..row.subject.clone()
        };
        let blank = |subject: &Subject| {
            (
                ChargeRow::flat(subject.clone(), Money::ZERO, Amount::ZERO, BTreeSet::new()),
                Amount::ZERO,
            )
        };
        let (purchase, total) = self.purchases.entry(bought).or_insert_with_key(blank);
        purchase.committed =
            Some(drawn.plus(purchase.committed.unwrap_or_default().into()).shown());
        purchase.billed.add(line.amount);
        purchase.lines.extend(row.lines.iter().cloned());
        total.add(exact);
        self.rows.push(ChargeRow { billed: Money::ZERO, committed: Some(drawn.shown()), ..row });
    }

    fn usage(&mut self, usage: Usage<'_>) {
        let ByClass { on_demand: whole, spot } = usage.classes;
        let mut left = whole;
        for Cover { credited, committed } in usage.covers.into_values() {
            let Some((line, commitment, exact)) = committed else { continue };
            let covered = Quantity::from(line.quantity);
            let list = whole
                .list
                .prorated(covered, whole.held)
                .filter(|_| !usage.at_list)
                .unwrap_or(credited);
            let priced = whole.priced.prorated(covered, whole.held).unwrap_or_default();
            left.priced = left.priced.saturating_plus(priced.negated());
            left.list = left.list.saturating_plus(list.negated());
            self.draw(
                line,
                ChargeKind::Covered,
                commitment,
                Drawn { list, contracted: credited, exact },
            );
        }
        if left.priced != whole.priced && !left.priced.shown().round(6).is_positive() {
            left.priced = Quantity::ZERO;
        }
        // What rounding leaves goes to on-demand usage, if there is any to bill.
        let only_spot = !spot.priced.is_zero()
            && left.priced.is_zero()
            && left.amount.shown().round(6).is_zero();
        let spot_billed = self.currency.round(spot.amount, String::new).ok().filter(|_| !only_spot);
        let spot_billed = spot_billed.unwrap_or(usage.billed);
        let parts = [
            (ChargeKind::OnDemand, left, usage.billed.minus(spot_billed)),
            (ChargeKind::Spot, spot, spot_billed),
        ];
        for (kind, part, billed) in parts {
            let subject = self.subject(usage.first, kind, usage.rule);
            let exact = self.currency.exact(billed);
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

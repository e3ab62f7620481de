//! A statement cut into one bill for each cost center, with its lines in sections.

use crate::Figure;
use std::collections::BTreeMap;

use chargebook_format::calendar::Period;
use chargebook_format::ledger::LineKind;
use chargebook_format::money::{Currency, Money};

use crate::{CostCenterRow, LineRow, Statement};

pub struct Bill<'a> {
    pub center: &'a CostCenterRow,
    pub sections: Vec<Section<'a>>,
    /// The cost centers directly below it.
    pub below: Vec<&'a CostCenterRow>,
}

/// The lines of one pool, the manual entries, or the corrections of one restatement.
pub struct Section<'a> {
    pub corrects: Option<Period>,
    /// The leaf of the restatement.
    pub restated_by: Option<u64>,
    pub pool: Option<String>,
    /// The restatement's reason or the descriptions of the pool's costs, as far as they are public.
    pub note: Option<&'a str>,
    pub lines: Vec<BillLine>,
    pub subtotal: Figure,
}

pub struct BillLine {
    pub line: LineRow,
    /// `None` where it is only a weight or an amount of money.
    pub quantity: Option<Figure>,
    /// The amount over the quantity.
    pub price: Option<Figure>,
}

impl BillLine {
    fn new(line: LineRow, currency: &Currency) -> Self {
        let has_unit = line.unit.as_ref().is_some_and(|unit| *unit != currency.code);
        let quantity = (has_unit && line.kind() != LineKind::Share).then_some(line.quantity);
        let price = quantity
            .filter(|_| line.corrects.is_none())
            .and_then(|quantity| Figure::ratio(line.amount, quantity))
            .map(|price| price.with_three_digits(currency.digits + 2));
        Self { line, quantity, price }
    }
}

impl Statement {
    /// Parents before their children.
    pub fn bills(&self, currency: &Currency) -> Vec<Bill<'_>> {
        let mut lines: BTreeMap<String, BTreeMap<_, Vec<BillLine>>> = BTreeMap::new();
        for line in self.lines.iter() {
            let is_charge = line.corrects.is_none() && !line.kind().is_manual();
            let pool = line.pool.clone().filter(|_| is_charge);
            let section = (line.corrects, line.restated_by(), !is_charge, pool);
            let sections = lines.entry(line.cost_center.clone()).or_default();
            sections.entry(section).or_default().push(BillLine::new(line, currency));
        }
        let restatements = self.lines.restatements().into_keys();
        let reasons: BTreeMap<u64, &str> =
            restatements.filter_map(|it| Some((it.leaf, it.public_reason()?))).collect();
        let mut below: BTreeMap<Option<&str>, Vec<&CostCenterRow>> = BTreeMap::new();
        for center in &self.cost_centers {
            below.entry(center.parent.as_deref()).or_default().push(center);
        }
        let mut bills = Vec::new();
        for center in &self.cost_centers {
            let sections = lines.remove(center.name.as_str()).unwrap_or_default().into_iter();
            let sections = sections.map(|((corrects, restated_by, _, pool), lines)| Section {
                corrects,
                restated_by,
                note: match &pool {
                    Some(pool) => self.description_of(pool).and_then(|it| it.public.as_deref()),
                    None => restated_by.and_then(|leaf| reasons.get(&leaf).copied()),
                },
                pool,
                subtotal: Figure::money(
                    lines.iter().map(|row| row.line.money).sum::<Money>(),
                    currency,
                ),
                lines,
            });
            let below = below.remove(&Some(center.name.as_str())).unwrap_or_default();
            bills.push(Bill { center, sections: sections.collect(), below });
        }
        bills
    }
}

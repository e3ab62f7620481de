//! Which customer pays for each line, and the rows that the lines become.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::calendar::Period;
use chargebook_format::ledger::{InvoiceRow, Line, LineItem, LineKind, Part};
use chargebook_format::money::Money;
use chargebook_format::rules::{Customer, Showback, Tree};
use chargebook_format::scaled::Quantity;
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

/// By a cost center's key, the place of the first customer that lists it.
fn payers<'a>(customers: &[Customer], tree: &'a Tree) -> BTreeMap<&'a str, usize> {
    let mut payers = BTreeMap::new();
    for (place, customer) in customers.iter().enumerate() {
        for center in customer.cost_centers.iter().filter_map(|name| tree.find(name)) {
            payers.entry(tree.key(center)).or_insert(place);
        }
    }
    payers
}

/// For each of the `customers`, the parts of the lines that fell under its cost centers. If two
/// customers have a part, the earlier one pays for it. A customer that is not among those
/// `at_close` pays only for what one of those had, so repricing invoices no internal team.
pub(crate) fn lines_by_customer<'a>(
    customers: &[Customer],
    at_close: &[Customer],
    lines: impl Iterator<Item = &'a Line>,
    tree: &Tree,
    period: Period,
    showback: &Showback,
) -> Vec<Vec<(&'a Line, Part)>> {
    let (payers, payers_at_close) = (payers(customers, tree), payers(at_close, tree));
    let keys_at_close: BTreeSet<_> = at_close.iter().map(|customer| fold(&customer.key)).collect();
    let mut found = vec![Vec::new(); customers.len()];
    for line in lines {
        let key = fold(&line.cost_center).into_owned();
        for (parents, part) in line.parts_at(tree, period.last_hour()) {
            let lineage = [&key].into_iter().chain(&parents);
            let was_invoiced =
                lineage.clone().any(|name| payers_at_close.contains_key(name.as_str()));
            let payer = lineage.filter_map(|name| payers.get(name.as_str())).min();
            let payer = payer.filter(|place| {
                was_invoiced || keys_at_close.contains(&fold(&customers[**place].key))
            });
            let split = Some(&parents).filter(|_| !line.parts.is_empty());
            if let Some(payer) = payer.filter(|_| !showback.holds_part(&key, split)) {
                found[*payer].push((line, part));
            }
        }
    }
    found
}

/// `spellings` are those of the SKUs, by their lower case. A manual entry's reason is not shown.
pub(super) fn row_of(line: &Line, part: Part, spellings: &BTreeMap<String, String>) -> InvoiceRow {
    let LineItem { step, rule, sku, .. } = &*line.item;
    let description = match line.kind() {
        kind if kind.is_manual() => "Adjustment".to_owned(),
        LineKind::Draw { credit } => format!("Credit: {credit}"),
        _ if sku.is_empty() => format!("{step}: {rule}"),
        _ => format!("{step}: {rule}, {}", spellings.get(sku).unwrap_or(sku)),
    };
    let is_counted = matches!(line.kind(), LineKind::Charge { .. }) && !line.unit.is_empty();
    InvoiceRow {
        cost_center: line.cost_center.clone(),
        description,
        unit: if is_counted { line.unit.clone() } else { String::new() },
        quantity: if is_counted { part.quantity } else { Decimal::ZERO },
        amount: Money::ZERO,
        book_amount: part.amount,
    }
}

/// Rows in the book's currency, summed by their names in lower case. The markup comes last.
#[derive(Default)]
pub(super) struct RowSums(BTreeMap<(bool, [String; 3]), InvoiceRow>);

impl RowSums {
    pub fn add(&mut self, row: InvoiceRow) {
        let names = [&row.cost_center, &row.description, &row.unit].map(|it| fold(it).into_owned());
        let (quantity, book_amount) = (row.quantity, row.book_amount);
        let blank = InvoiceRow { quantity: Decimal::ZERO, book_amount: Money::ZERO, ..row };
        let sum = self.0.entry((blank.is_markup(), names)).or_insert(blank);
        sum.quantity = Quantity::from(sum.quantity).plus(quantity.into()).shown();
        sum.book_amount.add(book_amount);
    }

    pub fn subtract(&mut self, row: &InvoiceRow) {
        let book_amount = row.book_amount.negated();
        self.add(InvoiceRow { quantity: -row.quantity, book_amount, ..row.clone() });
    }

    pub fn into_rows(self) -> Vec<InvoiceRow> {
        self.0.into_values().collect()
    }
}

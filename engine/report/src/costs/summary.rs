//! A month's cells summed over its days and lines. Most queries tell neither apart, and the sums
//! are tens of times quicker to read than the cells.

use std::ops::ControlFlow;

use chargebook_format::canonical;
use chargebook_format::facts::{Dictionary, Integers, Texts};
use chargebook_format::money::Money;
use chargebook_format::rules::Parents;
use chargebook_format::scaled::Quantity;

use super::bills::Bills;
use super::cells::Charged;
use super::lines::Lines;
use super::month::{BilledMonth, Cell, Group, GroupTotal, Kind, MonthCosts, Role};
use crate::line_cause::LineCause;

canonical! {
    pub struct MonthSummary as "chargebook/month-summary" {
        texts: Texts,
        /// Each bill that has usage, in the order of the rows.
        bills: Vec<SummedBill>,
        /// A column for each number of a `Row`.
        columns: Vec<Integers>,
    }

    struct SummedBill {
        cost_center: String,
        parents: Parents,
        rows: usize,
    }
}

/// The numbers of six texts, a quantity, and the three amounts of a `GroupTotal`.
type Row = [i128; 10];

fn row_of(usage: &Group, total: &GroupTotal) -> Row {
    let Group { kind, labels, workload, cluster, quantity, .. } = *usage;
    let [a, b, c, d, e, f] =
        [kind.sku, kind.class, kind.unit, labels, workload, cluster].map(i128::from);
    let [direct, shared, fees] = [total.direct, total.shared, total.fees].map(Money::minor);
    [a, b, c, d, e, f, quantity.scaled(), direct, shared, fees]
}

/// `None` if the row names a text that there is not.
fn group_of(row: Row, bill: u32, texts: usize) -> Option<(Group, GroupTotal)> {
    let [numbers @ .., quantity, direct, shared, fees] = row;
    if !numbers.iter().all(|number| (0..texts as i128).contains(number)) {
        return None;
    }
    let [sku, class, unit, labels, workload, cluster] = numbers.map(|number| number as u32);
    let kind = Kind { bill, sku, class, unit, dimensions: 0, filters: 0 };
    let quantity = Quantity::from_scaled(quantity);
    let [direct, shared, fees] = [direct, shared, fees].map(Money::of_minor);
    let group = Group { kind, labels, workload, cluster, day: 0, quantity };
    Some((group, GroupTotal { direct: direct?, shared: shared?, fees: fees? }))
}

impl MonthSummary {
    /// The rows of the bills that the reader may see, in the order of the bills' numbers.
    fn visible_rows(&self, bills: &mut Bills<'_>) -> Option<(Vec<Group>, Vec<GroupTotal>)> {
        let columns: &[Integers; 10] = self.columns.as_array()?;
        let mut visible = Vec::new();
        let mut end = 0usize;
        for SummedBill { cost_center, parents, rows } in &self.bills {
            let start = end;
            end = end.checked_add(*rows)?;
            visible.extend(bills.under(cost_center, parents.clone()).map(|it| (it, start..end)));
        }
        if columns.iter().any(|column| column.len() != end) {
            return None;
        }
        visible.sort_by_key(|(bill, _)| *bill);
        let mut all = (Vec::with_capacity(end), Vec::with_capacity(end));
        for (bill, rows) in visible {
            for place in rows {
                let row = std::array::from_fn(|column| columns[column].get(place));
                all.extend([group_of(row, bill, self.texts.len())?]);
            }
        }
        Some(all)
    }
}

impl<'a> MonthCosts<'a> {
    /// `None` for a limited reader's month, which has only some bills.
    pub fn summary(&self) -> Option<MonthSummary> {
        if self.month.tops.is_some() {
            return None;
        }
        let mut summed: Vec<(Group, GroupTotal)> = Vec::new();
        let add = |Charged { usage, direct, shared, .. }: Charged<'_>| {
            let Some(usage) = usage else { return ControlFlow::<()>::Continue(()) };
            let whole_month = Group { day: 0, quantity: Quantity::ZERO, ..*usage };
            let is_same =
                |(last, _): &(Group, _)| Group { quantity: Quantity::ZERO, ..*last } == whole_month;
            if !summed.last().is_some_and(is_same) {
                summed.push((whole_month, GroupTotal::default()));
            }
            if let Some((group, total)) = summed.last_mut() {
                let is_fee =
                    |cell: &&Cell| self.lines[cell.line as usize].cause != LineCause::Shared;
                group.quantity.add(usage.quantity);
                total.direct.add(direct.iter().map(|cell| cell.amount).sum());
                total.shared.add(shared.iter().map(|cell| cell.amount).sum());
                total.fees.add(shared.iter().filter(is_fee).map(|cell| cell.amount).sum());
            }
            ControlFlow::Continue(())
        };
        let _ = self.each(|_| true, add);
        let summed_bill = |rows: &[(Group, GroupTotal)]| {
            let (cost_center, parents) = self.bills[rows[0].0.kind.bill as usize].key.clone();
            SummedBill { cost_center, parents, rows: rows.len() }
        };
        let bills =
            summed.chunk_by(|a, b| a.0.kind.bill == b.0.kind.bill).map(summed_bill).collect();
        let mut columns = vec![Integers::default(); Row::default().len()];
        for (usage, total) in &summed {
            for (column, number) in columns.iter_mut().zip(row_of(usage, total)) {
                column.push(number);
            }
        }
        Some(MonthSummary { texts: self.texts.texts().clone(), bills, columns })
    }

    /// For a query that `CostQuery::needs_cells` does not hold for. `None` unless the summary adds
    /// up to each of the month's bills, so that no error in it can make a query differ from a statement.
    pub fn of_summary(month: &'a BilledMonth<'a>, summary: MonthSummary) -> Option<Self> {
        let mut bills = Bills::new(month).ok()?;
        let lines = Lines::new(month, &mut bills, None).all;
        let (groups, totals) = summary.visible_rows(&mut bills)?;

        let mut bills = bills.all;
        // By bill, what its rows have that its lines do not. `None` for a bill with no usage.
        let mut excess: Vec<Option<Money>> = vec![None; bills.len()];
        for (group, total) in groups.iter().zip(&totals) {
            excess[group.kind.bill as usize]
                .get_or_insert_default()
                .add(total.direct.plus(total.shared));
        }
        for (billed, line) in lines.iter().zip(0..) {
            match &mut excess[billed.bill as usize] {
                Some(excess) if billed.role != Role::Correction => {
                    *excess = excess.minus(billed.part.amount)
                }
                _ => bills[billed.bill as usize].shared_lines.push(line),
            }
        }
        if excess.iter().flatten().any(|excess| *excess != Money::ZERO) {
            return None;
        }
        let texts = Dictionary::of_distinct(summary.texts)?;
        Some(Self { month, texts, bills, lines, groups, direct: Vec::new(), totals })
    }
}

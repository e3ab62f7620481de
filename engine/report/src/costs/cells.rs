//! Goes through a month's cells: each group of usage with its direct charges, and with its part of
//! the rest of its team's bill.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use chargebook_format::calendar::Period;
use chargebook_format::facts::{GPU_HOURS, pairs};
use chargebook_format::money::Money;
use chargebook_format::scaled::{Magnitude, Proportions, Quantity};
use chargebook_sdk::Date;

use super::month::{Bill, BilledLine, Cell, Group, GroupTotal, MonthCosts, Role};

/// Some cells of one bill. With no usage, there is one cell and it is shared.
#[derive(Clone, Copy)]
pub(super) struct Charged<'a> {
    pub bill: u32,
    pub usage: Option<&'a Group>,
    pub direct: &'a [Cell],
    pub shared: &'a [Cell],
    /// In place of the cells, in a month that was read from its summary.
    pub summed: Option<&'a GroupTotal>,
}

/// One cell, with all its keys. An empty text is null.
pub struct FinestRow<'a> {
    pub period: Period,
    pub day: Option<Date>,
    pub cost_center: &'a str,
    pub step: &'a str,
    pub rule: &'a str,
    pub pool: &'a str,
    pub category: &'a str,
    pub sku: &'a str,
    pub class: &'a str,
    pub cluster: &'a str,
    pub workload: &'a str,
    /// As [`pairs`].
    pub labels: &'a str,
    pub corrects: Option<Period>,
    /// The usage's GPU-hours, on the first of its rows alone, so that the column adds up.
    pub gpu_hours: Quantity,
    /// The GPU-hours that this charge is for, or that a commitment left unused.
    pub charged_gpu_hours: Quantity,
    pub direct: Money,
    pub shared: Money,
}

impl FinestRow<'_> {
    pub fn amount(&self) -> Money {
        self.direct.plus(self.shared)
    }
}

impl MonthCosts<'_> {
    pub(super) fn is_gpu_time(&self, usage: &Group) -> bool {
        self.texts.get(usage.kind.unit) == GPU_HOURS
    }

    pub(super) fn date(&self, usage: &Group) -> Date {
        let day_before = self.month.run.period().first_day().days().saturating_sub(1);
        Date::from_days(day_before.saturating_add_unsigned(usage.day))
    }

    pub(super) fn sku(&self, usage: &Group) -> &str {
        let key = self.texts.get(usage.kind.sku);
        self.month.run.spellings.get(key).map_or(key, String::as_str)
    }

    /// A record that names no class is on demand, if it is GPU time.
    pub(super) fn class(&self, usage: &Group) -> &str {
        match self.texts.get(usage.kind.class) {
            "" if self.is_gpu_time(usage) => "on-demand",
            class => class,
        }
    }

    /// `usage` is `None` for a shared cell.
    pub(super) fn category<'s>(
        &'s self,
        line: &'s BilledLine<'_>,
        usage: Option<&Group>,
    ) -> &'s str {
        match (line.role, usage) {
            (Role::Committed, _) => "committed",
            (Role::Unused, _) => "unused",
            (Role::Correction, _) => "correction",
            (_, Some(usage)) if self.is_gpu_time(usage) => self.class(usage),
            _ => &line.line.step,
        }
    }

    /// The names of the labels that the visible usage has.
    pub fn label_names(&self) -> BTreeSet<&str> {
        let sets: BTreeSet<u32> = self.groups.iter().map(|group| group.labels).collect();
        sets.into_iter().flat_map(|set| pairs(self.texts.get(set))).map(|(name, _)| name).collect()
    }

    /// By direct charges. If the bill has none, by GPU-hours, or else by any quantity.
    fn weights(&self, groups: &[Group], direct: &[&[Cell]]) -> Proportions {
        let charged =
            direct.iter().map(|cells| cells.iter().map(|cell| cell.amount).sum::<Money>());
        let charged = Vec::from_iter(charged.map(|amount| amount.max(Money::ZERO)));
        if charged.iter().any(|amount| amount.magnitude() > 0) {
            return charged.into_iter().collect();
        }
        let has_gpus = groups.iter().any(|it| self.is_gpu_time(it) && it.quantity.is_positive());
        let counts = |group: &Group| !has_gpus || self.is_gpu_time(group);
        groups
            .iter()
            .map(|group| if counts(group) { group.quantity } else { Quantity::ZERO })
            .collect()
    }

    /// Visits only the bills for which `wanted` holds.
    pub(super) fn each<B>(
        &self,
        wanted: impl Fn(&Bill) -> bool,
        mut visit: impl FnMut(Charged<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut shared = Vec::new();
        for (bill, number) in self.bills.iter().zip(0..).filter(|(bill, _)| wanted(bill)) {
            let first = self.groups.partition_point(|group| group.kind.bill < number);
            let end = self.groups.partition_point(|group| group.kind.bill <= number);
            let groups = &self.groups[first..end];
            let mut rest =
                &self.direct[self.direct.partition_point(|it| (it.group as usize) < first)..];
            let direct = Vec::from_iter((first..end).map(|group| {
                let own;
                (own, rest) =
                    rest.split_at(rest.iter().take_while(|it| it.group as usize == group).count());
                own
            }));
            let weights = self.weights(groups, &direct);
            let mut spreads = Vec::new();
            for line in bill.shared_lines.iter().copied() {
                let billed = &self.lines[line as usize];
                let unused = unused_hours(billed);
                if groups.is_empty() || billed.role == Role::Correction {
                    let whole =
                        Cell { group: 0, line, amount: billed.part.amount, quantity: unused };
                    visit(Charged {
                        bill: number,
                        usage: None,
                        direct: &[],
                        shared: &[whole],
                        summed: None,
                    })?;
                } else {
                    let hours = (billed.role == Role::Unused).then(|| unused.spread(&weights));
                    spreads.push((line, billed.part.amount.spread(&weights), hours));
                }
            }
            for ((usage, direct), group) in groups.iter().zip(direct).zip(first as u32..) {
                shared.clear();
                for (line, amounts, hours) in &mut spreads {
                    let quantity = hours.as_mut().map_or(Some(usage.quantity), Iterator::next);
                    let (amount, quantity) =
                        (amounts.next().unwrap_or_default(), quantity.unwrap_or_default());
                    shared.push(Cell { group, line: *line, amount, quantity });
                }
                let summed = self.totals.get(group as usize);
                visit(Charged {
                    bill: number,
                    usage: Some(usage),
                    direct,
                    shared: &shared,
                    summed,
                })?;
            }
        }
        ControlFlow::Continue(())
    }

    /// Every cell, until `visit` fails. Usage that was charged nothing has one row with no step.
    pub fn each_row<E>(
        &self,
        mut visit: impl FnMut(&FinestRow<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut visit_rows = |Charged { bill, usage, direct, shared, .. }: Charged<'_>| {
            let text =
                |number: fn(&Group) -> u32| usage.map_or("", |it| self.texts.get(number(it)));
            let gpu_time = usage.filter(|usage| self.is_gpu_time(usage));
            let mut row = FinestRow {
                period: self.month.run.period(),
                day: usage.map(|usage| self.date(usage)),
                cost_center: &self.bills[bill as usize].name,
                step: "",
                rule: "",
                pool: "",
                category: "",
                sku: usage.map_or("", |usage| self.sku(usage)),
                class: usage.map_or("", |usage| self.class(usage)),
                cluster: text(|usage| usage.cluster),
                workload: text(|usage| usage.workload),
                labels: text(|usage| usage.labels),
                corrects: None,
                gpu_hours: gpu_time.map(|usage| usage.quantity).unwrap_or_default(),
                charged_gpu_hours: Quantity::ZERO,
                direct: Money::ZERO,
                shared: Money::ZERO,
            };
            if direct.is_empty() && shared.is_empty() {
                return visit(&row);
            }
            let cells = direct
                .iter()
                .map(|cell| (cell, true))
                .chain(shared.iter().map(|cell| (cell, false)));
            for (cell, is_direct) in cells {
                let billed = &self.lines[cell.line as usize];
                (row.step, row.rule, row.pool) =
                    (&billed.line.step, &billed.line.rule, &billed.line.pool);
                row.category = self.category(billed, usage.filter(|_| is_direct));
                row.corrects = billed.corrects;
                let is_hours = gpu_time.is_some() || billed.role == Role::Unused;
                row.charged_gpu_hours = if is_hours { cell.quantity } else { Quantity::ZERO };
                (row.direct, row.shared) =
                    if is_direct { (cell.amount, Money::ZERO) } else { (Money::ZERO, cell.amount) };
                visit(&row)?;
                row.gpu_hours = Quantity::ZERO;
            }
            Ok(())
        };
        let flow = self.each(
            |_| true,
            |charged| visit_rows(charged).map_or_else(ControlFlow::Break, ControlFlow::Continue),
        );
        flow.break_value().map_or(Ok(()), Err)
    }
}

/// A commitment to spend leaves money unused, and no hours.
fn unused_hours(billed: &BilledLine<'_>) -> Quantity {
    let is_hours = billed.role == Role::Unused && billed.line.unit.eq_ignore_ascii_case(GPU_HOURS);
    if is_hours { billed.part.quantity.into() } else { Quantity::ZERO }
}

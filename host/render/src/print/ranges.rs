//! A range's statement and budgets. Each says first which of its months are drafts or missing.

use std::io::{self, Write};

use chargebook_app::ranges::MonthOrRange;
use chargebook_format::words::count;
use chargebook_report::{Figure, InMonth, RangeBudgetRow, RangeBudgets, RangeStatement};

use super::outlook::{standing, window_budgets};
use super::statement::{line_grid, pool_grid};
use super::{Grid, Page, Printable};
use crate::cell::cells;

impl<M: Printable, R: Printable> Printable for MonthOrRange<M, R> {
    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Month(month) => month.write_json(out),
            Self::Range(range) => range.write_json(out),
        }
    }

    fn page(&self, page: &mut Page) {
        match self {
            Self::Month(month) => month.page(page),
            Self::Range(range) => range.page(page),
        }
    }

    fn grid(&self) -> Grid {
        match self {
            Self::Month(month) => month.grid(),
            Self::Range(range) => range.grid(),
        }
    }

    fn is_blocked(&self) -> bool {
        match self {
            Self::Month(month) => month.is_blocked(),
            Self::Range(range) => range.is_blocked(),
        }
    }
}

fn bills(range: &RangeStatement) -> Grid {
    let months = range.month_headings().into_iter().map(|month| format!("#{month}"));
    let ends = ["#Total", "Not charged"].map(str::to_owned);
    let headings = ["Cost center".to_owned()].into_iter().chain(months).chain(ends);
    let cells = |label: String, by_month: &[Figure], total: Figure, showback: String| {
        let amounts = by_month.iter().chain([&total]).map(Figure::to_string);
        [label].into_iter().chain(amounts).chain([showback]).collect()
    };
    let rows = range.table().into_iter().map(|row| {
        let label = if row.center.is_some() { row.label } else { format!("({})", row.label) };
        let showback = row.center.map(|center| center.showback_words(range)).unwrap_or_default();
        cells("  ".repeat(row.depth) + &label, row.by_month, row.total, showback)
    });
    let totals = Vec::from_iter(range.statements.iter().map(|month| month.total));
    let total = cells("Total".to_owned(), &totals, range.total, String::new());
    Grid::of_any_width(headings.collect(), rows.chain([total]).collect())
}

impl Printable for RangeStatement {
    fn is_blocked(&self) -> bool {
        !self.blockers.is_empty()
    }

    fn page(&self, page: &mut Page) {
        let view = if self.corrected { ", as corrected" } else { "" };
        let title = self.coverage.title();
        page.section(format!("{}, {title}{view}, in {}", self.tenant, self.currency));
        page.lines(&self.coverage.notes);
        if !self.pools.is_empty() {
            page.section("Pools");
            let pools = [&self.pools[..], &self.pool_corrections].concat();
            page.grid(&pool_grid(&pools, Some(&self.corrected_pools)));
        }
        page.section("Bills, each with all below it");
        page.grid(&bills(self));
        if !self.corrections.is_zero() {
            let corrections = self.corrections.grouped();
            page.section(format!(
                "The total has corrections of {corrections}, each in the month in which it was posted."
            ));
        }
        if self.is_blocked() {
            page.section(format!("{} in its drafts", count(self.blockers.len(), "blocker")));
        }
        for InMonth { period, item } in &self.blockers {
            page.line(format!("  {period}, {}: {}", item.kind.name(), item.message));
        }
    }

    fn grid(&self) -> Grid {
        line_grid(self.lines.iter().map(|line| (line.period, &line.item)), &self.currency)
    }
}

fn budget_cells(name: String, row: &RangeBudgetRow) -> [String; 8] {
    let RangeBudgetRow { counted, unbudgeted, whole_budget } = row;
    cells![
        name,
        counted.budget,
        counted.spent,
        counted.used,
        counted.projected,
        standing(counted),
        unbudgeted,
        whole_budget
    ]
}

impl Printable for RangeBudgets {
    fn page(&self, page: &mut Page) {
        let through = self.through.as_ref().map(|time| format!(", through {time}"));
        let (title, through) = (self.coverage.title(), through.unwrap_or_default());
        page.section(format!("Budgets of {title}{through}, in {}", self.currency));
        page.lines(&self.coverage.notes);
        let indented = |row: &RangeBudgetRow| "  ".repeat(row.counted.depth) + &row.counted.name;
        page.grid(&Grid::new(
            [
                "Cost center",
                "#Budget",
                "#Spent",
                "#Used",
                "#Projected",
                "Standing",
                "#Spent with no budget",
                "#Budget of all months",
            ],
            self.cost_centers.iter().map(|row| budget_cells(indented(row), row)),
        ));
        window_budgets(page, &self.windows);
    }

    fn grid(&self) -> Grid {
        Grid::new(
            [
                "cost_center",
                "#budget",
                "#spent",
                "#used",
                "#projected",
                "standing",
                "#unbudgeted",
                "#whole_budget",
            ],
            self.cost_centers.iter().map(|row| budget_cells(row.counted.name.clone(), row)),
        )
    }
}

//! What collectors and imports took in.

use crate::cell::cells;
use chargebook_app::facts::cloud_bill::{CloudCosts, MonthCost};
use chargebook_app::facts::collect::{Gathered, Taken};
use chargebook_format::words::{count, grouped};

use super::{Grid, Page, Printable};

fn taken_grid(taken: &Taken, headings: [&'static str; 6]) -> Grid {
    let row = cells![
        taken.source,
        taken.added,
        taken.repeated,
        taken.amended,
        taken.differing,
        taken.still_void
    ];
    Grid::new(headings, [row])
}

impl Printable for Taken {
    fn page(&self, page: &mut Page) {
        page.grid(&taken_grid(
            self,
            ["Source", "#New", "#Repeated", "#Amended", "#Differing", "#Still void"],
        ));
    }

    fn grid(&self) -> Grid {
        taken_grid(self, ["source", "#added", "#repeated", "#amended", "#differing", "#still_void"])
    }
}

impl Printable for Gathered {
    fn page(&self, page: &mut Page) {
        self.usage.page(page);
        if !self.gaps.is_empty() {
            page.section("Some hours lack data. Their month has a usage_gap blocker until they are collected.");
        }
    }

    fn grid(&self) -> Grid {
        self.usage.grid()
    }
}

impl Printable for CloudCosts {
    fn page(&self, page: &mut Page) {
        let row = |month: &MonthCost| {
            cells![
                month.period,
                month.source,
                month.rows,
                month.amount,
                month.currency.clone().unwrap_or_else(|| self.currency.clone()),
                month.replaced,
                month.kept
            ]
        };
        page.grid(&Grid::new(
            ["Period", "Source", "#Rows", "#Amount", "Currency", "#Replaced", "#Kept"],
            self.costs.iter().map(row),
        ));
        page.section(format!(
            "{} {}{} for pool {}: the {} of {} out of {}. {}",
            self.total.grouped(),
            self.currency,
            if self.has_other_currencies() { " and costs in other currencies" } else { "" },
            self.pool,
            self.cost_column,
            count(self.rows_taken, "row"),
            grouped(&self.rows.to_string()),
            if self.stored { "Stored." } else { "Nothing was stored." }
        ));
    }

    /// As a costs file has them.
    fn grid(&self) -> Grid {
        let rows = self.costs.iter().filter(|month| month.rows > 0).map(|month| {
            cells![
                month.period,
                self.pool,
                month.amount,
                month.source,
                month.currency.clone().unwrap_or_else(|| self.currency.clone())
            ]
        });
        if self.has_other_currencies() {
            return Grid::new(["period", "pool", "#amount", "description", "currency"], rows);
        }
        let rows = rows.map(|[period, pool, amount, source, _]| [period, pool, amount, source]);
        Grid::new(["period", "pool", "#amount", "description"], rows)
    }
}

//! What collectors and imports took in.

use chargebook_engine::words::{count, grouped};

use super::{Grid, Page, Printable};
use crate::app::cloud_bill::{CloudCosts, MonthCost};
use crate::app::collect::{Gathered, Taken};

impl Taken {
    fn table(&self, headings: [&'static str; 6]) -> Grid {
        let [added, repeated, amended, differing, void] =
            [self.added, self.repeated, self.amended, self.differing, self.still_void]
                .map(|count| count.to_string());
        Grid::new(headings, [[self.source.clone(), added, repeated, amended, differing, void]])
    }
}

impl Printable for Taken {
    fn page(&self, page: &mut Page) {
        page.grid(&self.table([
            "Source",
            "#New",
            "#Repeated",
            "#Amended",
            "#Differing",
            "#Still void",
        ]));
    }

    fn grid(&self) -> Grid {
        self.table(["source", "#added", "#repeated", "#amended", "#differing", "#still_void"])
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
            [
                month.period.to_string(),
                month.source.clone(),
                month.rows.to_string(),
                month.amount.clone(),
                month.currency.clone().unwrap_or_else(|| self.currency.clone()),
                month.replaced.clone().unwrap_or_default(),
                month.kept.clone().unwrap_or_default(),
            ]
        };
        page.grid(&Grid::new(
            ["Period", "Source", "#Rows", "#Amount", "Currency", "#Replaced", "#Kept"],
            self.costs.iter().map(row),
        ));
        page.section(format!(
            "{} {}{} for pool {}: the {} of {} out of {}. {}",
            grouped(&self.total),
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
            [
                month.period.to_string(),
                self.pool.clone(),
                month.amount.clone(),
                month.source.clone(),
                month.currency.clone().unwrap_or_else(|| self.currency.clone()),
            ]
        });
        if self.has_other_currencies() {
            return Grid::new(["period", "pool", "#amount", "description", "currency"], rows);
        }
        let rows = rows.map(|[period, pool, amount, source, _]| [period, pool, amount, source]);
        Grid::new(["period", "pool", "#amount", "description"], rows)
    }
}

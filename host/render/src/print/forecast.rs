//! A forecast.

use chargebook_report::{Figure, Forecast, ForecastRow, OwnForecast};

use super::{Grid, Page, Printable};
use crate::cell::cells;

fn percent(part: Figure) -> String {
    format!("{}%", part.in_percent().fixed(1))
}

fn row_cells(name: String, row: &ForecastRow, standing: &str) -> [String; 7] {
    cells![name, row.budget, row.spent, row.forecast, row.low, row.high, standing]
}

impl Printable for Forecast {
    fn page(&self, page: &mut Page) {
        if let Some(through) = &self.through {
            page.line(format!("Forecast in {}, from the usage through {through}", self.currency));
        }
        for window in &self.windows {
            page.section(window.window.to_string());
            let rows = window.cost_centers.iter();
            let rows = rows.flat_map(|row| {
                let name = "  ".repeat(row.depth) + &row.name;
                let own = |own: OwnForecast| {
                    cells![
                        format!("  {name} {}", own.label()),
                        "",
                        own.spent,
                        own.forecast,
                        "",
                        "",
                        ""
                    ]
                };
                [row_cells(name.clone(), row, row.standing())].into_iter().chain(row.own.map(own))
            });
            let total = self
                .cost_center
                .is_none()
                .then(|| row_cells("Total".to_owned(), &window.total, ""));
            page.grid(&Grid::new(
                ["Cost center", "#Budget", "#Spent", "#Forecast", "#Low", "#High", "Standing"],
                rows.chain(total),
            ));
        }
        if !self.past.is_empty() {
            page.section("At the same point in past months");
            let rows = self.past.iter();
            let rows = rows.map(|it| {
                cells![it.period, it.made_on, it.forecast, it.actual, it.error.map(percent)]
            });
            page.grid(&Grid::new(
                ["Month", "Made on", "#Forecast", "#Actual", "Teams' error"],
                rows,
            ));
        }
        if self.windows.iter().any(|window| window.total.low.is_some()) {
            let confidence = self.confidence.in_percent();
            page.section(format!("Low to high is meant to hold {confidence}% of the time."));
        } else if !self.windows.is_empty() {
            page.line("");
        }
        if self.past.is_empty() && !self.windows.is_empty() {
            page.line("No past month has enough history before it to show the forecast's error.");
        }
        page.lines(&self.notes);
    }

    fn grid(&self) -> Grid {
        let rows = self.windows.iter().flat_map(|window| {
            window.cost_centers.iter().map(|row| {
                let window = window.window.to_string();
                cells![window, row.name, row.budget, row.spent, row.forecast, row.low, row.high]
            })
        });
        Grid::new(
            ["window", "cost_center", "#budget", "#spent", "#forecast", "#low", "#high"],
            rows,
        )
    }
}

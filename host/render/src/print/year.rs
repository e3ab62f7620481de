//! The roll-forward of assets, and the balances of credits.

use chargebook_report::{AssetValues, CreditBalances, CreditRow, RollForward};

use super::{Grid, Page, Printable};
use crate::cell::cells;

fn asset_cells(asset: &str, pool: &str, values: &AssetValues) -> [String; 9] {
    let AssetValues { opening, additions, depreciation, disposals, closing, proceeds, cost } =
        values;
    cells![asset, pool, opening, additions, depreciation, disposals, closing, proceeds, cost]
}

fn asset_rows(report: &RollForward) -> impl Iterator<Item = [String; 9]> {
    report.assets.iter().map(|row| asset_cells(&row.asset, &row.pool, &row.values))
}

impl Printable for RollForward {
    fn page(&self, page: &mut Page) {
        page.line(format!("Assets of {}, in {}", self.period, self.currency));
        let total = (!self.assets.is_empty()).then(|| asset_cells("Total", "", &self.total));
        page.grid(&Grid::new(
            [
                "Asset",
                "Pool",
                "#Opening",
                "#Additions",
                "#Depreciation",
                "#Disposals",
                "#Closing",
                "#Proceeds",
                "#Month's cost",
            ],
            asset_rows(self).chain(total),
        ));
    }

    fn grid(&self) -> Grid {
        let headings = [
            "asset",
            "pool",
            "#opening",
            "#additions",
            "#depreciation",
            "#disposals",
            "#closing",
            "#proceeds",
            "#cost",
        ];
        Grid::new(headings, asset_rows(self))
    }
}

fn credit_cells(row: &CreditRow) -> [String; 8] {
    let CreditRow { credit, cost_center, opening, drawn, lapsed, closing, until, runs_out } = row;
    cells![credit, cost_center, opening, drawn, lapsed, closing, until, runs_out]
}

impl Printable for CreditBalances {
    fn page(&self, page: &mut Page) {
        page.line(format!(
            "Credits of {} ({}), in {}",
            self.period,
            self.status.words(),
            self.currency
        ));
        page.grid(&Grid::new(
            [
                "Credit",
                "Cost center",
                "#Opening",
                "#Drawn",
                "#Lapsed",
                "#Closing",
                "Ends before",
                "At this pace, runs out in",
            ],
            self.credits.iter().map(credit_cells),
        ));
    }

    fn grid(&self) -> Grid {
        let headings = [
            "credit",
            "cost_center",
            "#opening",
            "#drawn",
            "#lapsed",
            "#closing",
            "until",
            "runs_out",
        ];
        Grid::new(headings, self.credits.iter().map(credit_cells))
    }
}

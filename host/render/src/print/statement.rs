//! Statements: pools first, then bills, then blockers.

use std::io::{self, Write};

use crate::cell::cells;
use chargebook_app::billing::statement::Lines;
use chargebook_format::calendar::Period;
use chargebook_format::words::count;
use chargebook_report::{AcceptedRow, LineRow, PoolRow, Statement, Status};
use serde::Serialize;

use super::{Grid, Page, Printable};
use crate::export::text::labels;

/// A statement without its lines, for people. Its JSON and CSV are the whole statement's.
#[derive(Serialize)]
pub struct Summary<'a>(pub &'a Statement);

impl Printable for Statement {
    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_pretty_json(out)
    }

    fn is_blocked(&self) -> bool {
        !self.blockers.is_empty()
    }

    fn page(&self, page: &mut Page) {
        totals(self, page);
        page.section("Lines");
        page.grid(&lines(self));
        blockers(self, page);
        footer(self, page);
    }

    fn grid(&self) -> Grid {
        let (lines, period, currency) = (self.lines.clone(), self.period, self.currency.clone());
        Grid::of_many(CSV_HEADINGS, lines.len(), move |place| {
            lines.starting_at(place).next().map(|line| csv_row(period, &line, &currency))
        })
    }
}

const CSV_HEADINGS: [&str; 15] = [
    "period",
    "id",
    "cost_center",
    "step",
    "rule",
    "pool",
    "sku",
    "dimensions",
    "#quantity",
    "unit",
    "#amount",
    "currency",
    "corrects",
    "restatement",
    "reason",
];

/// Lines for a spreadsheet, each with the period that it is billed in.
pub fn line_grid<'a>(lines: impl Iterator<Item = (Period, &'a LineRow)>, currency: &str) -> Grid {
    Grid::new(CSV_HEADINGS, lines.map(|(period, line)| csv_row(period, line, currency)))
}

fn csv_row(period: Period, line: &LineRow, currency: &str) -> [String; CSV_HEADINGS.len()] {
    cells![
        period,
        line.id,
        line.cost_center,
        line.step,
        line.rule,
        line.pool,
        line.sku,
        dimensions(line),
        line.quantity,
        line.unit,
        line.amount,
        currency,
        line.corrects,
        line.restated_by(),
        line.restated_because()
    ]
}

impl Printable for Summary<'_> {
    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        self.0.write_json(out)
    }

    fn is_blocked(&self) -> bool {
        self.0.is_blocked()
    }

    fn page(&self, page: &mut Page) {
        totals(self.0, page);
        blockers(self.0, page);
        footer(self.0, page);
    }

    fn grid(&self) -> Grid {
        self.0.grid()
    }
}

impl Printable for Lines {
    fn page(&self, page: &mut Page) {
        title(&self.0, page);
        page.section("Lines");
        page.grid(&lines(&self.0));
        page.section(
            "Add --line ID to explain one of these, or --record ID to follow a usage record.",
        );
    }

    fn grid(&self) -> Grid {
        self.0.grid()
    }
}

fn title(statement: &Statement, page: &mut Page) {
    let status = statement.status.words();
    page.section(format!(
        "{}, {} ({status}), in {}",
        statement.tenant, statement.period, statement.currency
    ));
}

pub fn pool_grid(pools: &[PoolRow], total: Option<&PoolRow>) -> Grid {
    let has_transfers = pools.iter().any(|pool| !pool.transferred.is_zero());
    let rows = pools.iter().chain(total.filter(|_| pools.len() > 1)).map(|pool| {
        let transferred = has_transfers.then_some(pool.transferred);
        cells![pool.name, pool.cost, transferred, pool.charged, pool.residual]
    });
    Grid::new(["Pool", "#Cost", "#Transferred", "#Charged", "#Left"], rows)
}

pub fn accepted(rows: &[AcceptedRow], page: &mut Page) {
    for row in rows {
        page.line(format!("  {}: {}", row.kind.name(), row.message));
        page.line(format!("    Accepted because: {}", row.reason));
    }
}

pub(super) fn totals(statement: &Statement, page: &mut Page) {
    title(statement, page);
    if !statement.pools.is_empty() {
        page.section("Pools");
        let pools = [&statement.pools[..], &statement.pool_corrections].concat();
        page.grid(&pool_grid(&pools, Some(&statement.corrected_pools)));
    }
    let nested = statement.cost_centers.iter().any(|center| center.depth > 0);
    let rows = statement.cost_centers.iter().enumerate().flat_map(|(index, center)| {
        let has_children =
            statement.cost_centers.get(index + 1).is_some_and(|next| next.depth > center.depth);
        let shows_roll_up =
            (nested && (has_children || center.depth == 0)) || !center.moves.is_empty();
        let indent = "  ".repeat(center.depth);
        let own = cells![
            format!("{indent}{}", center.name),
            center.amount,
            shows_roll_up.then_some(center.rolled_up),
            center.showback.then_some("showback")
        ];
        let moves = center.moves.iter().map(move |moved| {
            cells![format!("{indent}  ({})", moved.words()), "", moved.amount, ""]
        });
        [own].into_iter().chain(moves)
    });
    let total = cells!["Total", statement.total, "", ""];
    let corrected = statement.status != Status::Restated && statement.lines.has_corrections();
    page.section(if corrected { "Bills, with corrections of earlier periods" } else { "Bills" });
    page.grid(&Grid::new(
        ["Cost center", "#Amount", "#With all below", "Not charged"],
        rows.chain([total]),
    ));
    notes(statement, page);
}

/// What the costs were for, and why earlier periods were restated.
fn notes(statement: &Statement, page: &mut Page) {
    if !statement.costs.is_empty() {
        page.section("Costs");
        page.facts(statement.costs.iter().map(|row| (&row.pool, row.description.clone())));
    }
    let restatements = statement.lines.restatements();
    if !restatements.is_empty() {
        page.section("Restatements");
    }
    for (restatement, corrects) in restatements {
        let reason = restatement.reason.as_ref().map(|reason| format!(": {reason}"));
        page.line(format!("  {}, of {corrects}{}", restatement.leaf, reason.unwrap_or_default()));
    }
}

pub fn dimensions(line: &LineRow) -> String {
    labels(&line.dimensions)
}

pub(super) fn lines(statement: &Statement) -> Grid {
    let headings = [
        "Line",
        "Cost center",
        "Step",
        "Rule",
        "SKU",
        "Dimensions",
        "#Quantity",
        "Unit",
        "#Amount",
        "Corrects",
        "Restatement",
    ];
    let lines = statement.lines.clone();
    Grid::of_many(headings, lines.len(), move |place| {
        lines.starting_at(place).next().map(|line| {
            cells![
                line.id,
                line.cost_center,
                line.step,
                line.rule,
                line.sku,
                dimensions(&line),
                line.quantity.shortened(4),
                line.unit,
                line.amount,
                line.corrects,
                line.restated_by()
            ]
        })
    })
}

pub(super) fn blockers(statement: &Statement, page: &mut Page) {
    let blockers = &statement.blockers;
    if !statement.accepted.is_empty() {
        page.section("Accepted blockers");
        accepted(&statement.accepted, page);
    }
    if statement.is_limited {
        if statement.status == Status::Draft {
            page.section("It is a draft. Any blockers show only on the whole tenant's statement.");
        }
        return;
    }
    if blockers.is_empty() {
        return page.section(if statement.accepted.is_empty() {
            "No blockers."
        } else {
            "No other blockers."
        });
    }
    page.section(format!("{} to clear before it can post", count(blockers.len(), "blocker")));
    for blocker in blockers {
        page.line(format!("  {}: {}", blocker.kind.name(), blocker.message));
        page.line(format!("    To clear it: {}", blocker.remedy));
    }
}

pub(super) fn footer(statement: &Statement, page: &mut Page) {
    if statement.is_limited {
        return page.section(format!("Digest {}", statement.digest));
    }
    page.section(format!(
        "{}, {}",
        count(statement.records, "usage record"),
        count(statement.evaluations, "rule evaluation")
    ));
    page.line(format!("Digest {}", statement.digest));
    if matches!(statement.status, Status::Draft | Status::Restated) && statement.posted_in.is_none()
    {
        page.line(format!("Review {}", statement.review));
    }
}

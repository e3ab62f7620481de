//! What a team may read of its own bill, and a finance team of everyone's.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::{Efficiency, Grouping, Statement};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::app::{Explanation, Filters, Question, View};
use crate::auth::Access;
use crate::error::{Kind, Result};
use crate::export::StatementForm;
use crate::http::answer::Download;
use crate::http::downloads;
use crate::http::route::{Call, Route};
use crate::print::Lines;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "GET /periods/{period}/statement",
            Access::BILLS,
            statement,
            "The close, or else the latest draft",
        ),
        Route::new(
            "GET /periods/{period}/lines",
            Access::BILLS,
            lines,
            "The same, whose text lists the lines with their ids",
        ),
        Route::new(
            "GET /periods/{period}/explain",
            Access::BILLS,
            explain,
            "From a line down, or from a record up",
        ),
        Route::new(
            "GET /periods/{period}/evaluations",
            Access::BILLS,
            evaluations,
            "Rule evaluations, as a file",
        ),
        Route::new(
            "GET /periods/{period}/efficiency",
            Access::BILLS,
            efficiency,
            "Reserved against used GPU time, and cost per task",
        ),
        Route::new(
            "GET /periods/{period}/exports/focus",
            Access::BILLS,
            export_focus,
            "Charges as FOCUS 1.2 CSV",
        ),
        Route::new(
            "GET /periods/{period}/exports/statements",
            Access::BILLS,
            export_statements,
            "A workbook, or printable statements",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Bill {
    period: Period,
    /// Only this cost center and all below it.
    cost_center: Option<String>,
    /// A closed period as its latest restatement has it.
    #[serde(default)]
    corrected: bool,
}

fn statement(call: &Call<'_>, bill: Bill, (): ()) -> Result<Statement> {
    call.app.statement(bill.period, View::of(bill.corrected), bill.cost_center.as_deref())
}

fn lines(call: &Call<'_>, bill: Bill, (): ()) -> Result<Lines> {
    statement(call, bill, ()).map(Lines)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Asked {
    period: Period,
    /// A line's id, or its start.
    line: Option<String>,
    /// A usage record's id.
    record: Option<String>,
    /// How many records and evaluations to list. The default is 10.
    limit: Option<u16>,
    #[serde(default)]
    corrected: bool,
}

fn explain(call: &Call<'_>, asked: Asked, (): ()) -> Result<Explanation> {
    let question = match (&asked.line, &asked.record) {
        (Some(line), None) => Question::Line(line),
        (None, Some(record)) => Question::Record(record),
        _ => {
            return Err(
                Kind::Malformed.because("it takes a `line` or a `record`", "give one of them")
            );
        }
    };
    call.app.explain(
        asked.period,
        View::of(asked.corrected),
        question,
        asked.limit.unwrap_or(10).into(),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Evaluations {
    period: Period,
    #[serde(flatten)]
    filters: Filters,
    /// Draw this many at random.
    sample: Option<u16>,
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    corrected: bool,
}

fn evaluations(call: &Call<'_>, asked: Evaluations, (): ()) -> Result<Download> {
    let sample = asked.sample.map(|size| (size.into(), asked.seed));
    downloads::evaluations(call, (asked.period, View::of(asked.corrected)), asked.filters, sample)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Grouped {
    period: Period,
    /// What each row is. The default is a team.
    by: Option<Grouping>,
    cost_center: Option<String>,
    #[serde(default)]
    corrected: bool,
}

fn efficiency(
    call: &Call<'_>,
    Grouped { period, by, cost_center, corrected }: Grouped,
    (): (),
) -> Result<Efficiency> {
    call.app.efficiency(
        period,
        View::of(corrected),
        by.unwrap_or(Grouping::Team),
        cost_center.as_deref(),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Charges {
    period: Period,
    cost_center: Option<String>,
}

fn export_focus(
    call: &Call<'_>,
    Charges { period, cost_center }: Charges,
    (): (),
) -> Result<Download> {
    downloads::focus(call, period, cost_center.as_deref())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Statements {
    period: Period,
    cost_center: Option<String>,
    /// The default is `xlsx`, or with `folder` both.
    r#as: Option<StatementForm>,
    /// A zip file, with the workbook and a printable statement for each cost center.
    #[serde(default)]
    folder: bool,
}

fn export_statements(call: &Call<'_>, asked: Statements, (): ()) -> Result<Download> {
    let (period, cost_center) = (asked.period, asked.cost_center.as_deref());
    match asked.folder {
        true => downloads::statement_folder(call, period, cost_center, asked.r#as),
        false => downloads::statements(call, period, cost_center, asked.r#as.unwrap_or_default()),
    }
}

//! Statements to print: one page for each cost center, with no script and nothing to fetch.

use chargebook_report::Figure;
use std::io::{self, Write};

use askama::Template;
use chargebook_app::audit::export::Statements;
use chargebook_format::calendar::Period;
use chargebook_report::{Bill, BillLine, Section, Statement, Status};

use super::text::{DRAFT_NOTICE, labels, tidy};

#[derive(Template)]
#[template(path = "statements.html")]
struct Document<'a> {
    statements: &'a Statements,
    statement: &'a Statement,
    bills: &'a [Bill<'a>],
}

/// As in `January 2026`.
fn month(period: Period) -> String {
    let (year, month, _) = period.first_day().parts();
    let first = jiff::civil::Date::new(year as i16, month as i8, 1);
    first.map_or_else(|_| period.to_string(), |first| first.strftime("%B %Y").to_string())
}

impl Document<'_> {
    fn notice(&self) -> Option<&str> {
        (self.statement.status == Status::Draft).then_some(DRAFT_NOTICE)
    }

    fn month(&self) -> String {
        month(self.statement.period)
    }

    fn text(&self, text: &str) -> String {
        tidy(text)
    }

    fn number(&self, number: &Figure) -> String {
        number.grouped().replace('-', "\u{2212}")
    }

    fn heading(&self, section: &Section<'_>) -> String {
        match (section.corrects, &section.pool) {
            (Some(period), _) => {
                let number = section.restated_by.map(|leaf| format!(", restatement {leaf}"));
                format!("Corrections to {}{}", month(period), number.unwrap_or_default())
            }
            (None, Some(pool)) => format!("Pool: {}", tidy(pool)),
            (None, None) => "Manual entries".to_owned(),
        }
    }

    fn description(&self, row: &BillLine) -> String {
        let line = &row.line;
        match line.reason_on_bill(&self.statements.entries) {
            Some(reason) => tidy(reason),
            None if line.step == line.rule => tidy(&line.step),
            None => tidy(&format!("{}: {}", line.step, line.rule)),
        }
    }

    fn dimensions(&self, row: &BillLine) -> String {
        tidy(&labels(&row.line.dimensions))
    }

    fn quantity(&self, row: &BillLine) -> String {
        row.quantity.map(|quantity| self.number(&quantity.with_three_digits(2))).unwrap_or_default()
    }
}

/// One document, in which each bill starts a page.
pub(super) fn write_bills(
    statements: &Statements,
    bills: &[Bill<'_>],
    out: &mut dyn Write,
) -> io::Result<()> {
    Document { statements, statement: &statements.statement, bills }.write_into(out)
}

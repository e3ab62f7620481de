//! Statements to print: one page for each cost center, with no script and nothing to fetch.

use std::io::{self, Write};

use askama::Template;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::{Bill, BillLine, Section, Statement};
use chargebook_engine::words::grouped;

use super::text::{labels, slug, tidy};
use super::{DRAFT_NOTICE, Statements};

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
        self.statements.is_draft().then_some(DRAFT_NOTICE)
    }

    fn month(&self) -> String {
        month(self.statement.period)
    }

    fn text(&self, text: &str) -> String {
        tidy(text)
    }

    fn number(&self, number: &str) -> String {
        grouped(number).replace('-', "\u{2212}")
    }

    fn heading(&self, section: &Section<'_>) -> String {
        match (section.corrects, section.pool) {
            (Some(period), _) => format!("Corrections to {}", month(period)),
            (None, Some(pool)) => format!("Pool: {}", tidy(pool)),
            (None, None) => "Manual entries".to_owned(),
        }
    }

    fn description(&self, row: &BillLine<'_>) -> String {
        let line = row.line;
        match line.reason_on_bill(&self.statements.entries) {
            Some(reason) => tidy(reason),
            None if line.step == line.rule => tidy(&line.step),
            None => tidy(&format!("{}: {}", line.step, line.rule)),
        }
    }

    fn dimensions(&self, row: &BillLine<'_>) -> String {
        tidy(&labels(&row.line.dimensions))
    }

    fn quantity(&self, row: &BillLine<'_>) -> String {
        let shown = row.quantity.map(|quantity| chargebook_engine::report::fixed(quantity, 2));
        self.number(&shown.unwrap_or_default())
    }
}

impl Statements {
    pub fn bills(&self) -> Vec<Bill<'_>> {
        self.statement.bills(&self.currency)
    }

    /// The name of a bill's file, or else of the workbook's.
    pub(super) fn file_name(&self, bill: Option<&Bill<'_>>) -> String {
        let period = self.statement.period;
        match bill {
            Some(bill) => format!("{period}-{}.html", slug(&bill.center.name)),
            None => format!("{period}.xlsx"),
        }
    }

    /// One document, in which each bill starts a page.
    pub fn write_html(&self, bills: &[Bill<'_>], out: &mut dyn Write) -> io::Result<()> {
        Document { statements: self, statement: &self.statement, bills }.write_into(out)
    }
}

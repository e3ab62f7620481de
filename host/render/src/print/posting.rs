//! What a close or a restatement did: its statement, who pays more or less, and its invoices.

use std::io::{self, Write};

use chargebook_app::billing::close::Closed;
use chargebook_app::billing::discard::Discarded;
use chargebook_app::billing::restate::{RestateOutcome, Restated};
use chargebook_report::{BillChange, Figure, InvoiceSummary};

use super::{Grid, Page, Printable, invoices, statement};
use crate::cell::cells;

fn invoice_section(title: &str, issued: &[InvoiceSummary], page: &mut Page) {
    if !issued.is_empty() {
        page.section(title);
        page.grid(&invoices::table(issued));
    }
}

fn change_section(title: &str, changes: &[BillChange], total: Figure, page: &mut Page) {
    let rows = changes.iter().map(|change| cells![change.cost_center, change.amount]);
    let total = (changes.len() > 1).then(|| cells!["Total", total]);
    page.section(title);
    page.grid(&Grid::new(["Cost center", "#Change"], rows.chain(total)));
}

impl Printable for Closed {
    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_pretty_json(out)
    }

    fn is_blocked(&self) -> bool {
        self.statement.is_blocked()
    }

    fn page(&self, page: &mut Page) {
        statement::totals(&self.statement, page);
        if let Some(earlier) = &self.closed_already {
            page.section(format!(
                "Nothing was posted: this is the earlier close by {}.",
                earlier.by
            ));
        }
        invoice_section("Issued by the close", &self.invoices, page);
        statement::blockers(&self.statement, page);
        statement::footer(&self.statement, page);
    }

    fn grid(&self) -> Grid {
        self.statement.grid()
    }
}

impl Printable for Restated {
    fn is_blocked(&self) -> bool {
        self.statement.is_blocked()
    }

    fn page(&self, page: &mut Page) {
        let changes = &self.changes;
        statement::totals(&self.statement, page);
        page.section("Lines");
        page.grid(&statement::lines(&self.statement));
        change_section("Who pays more", &changes.more, changes.total_more, page);
        change_section("Who pays less", &changes.less, changes.total_less, page);
        let is_posted = self.outcome == RestateOutcome::Posted;
        invoice_section(if is_posted { "Issued" } else { "It would issue" }, &self.invoices, page);
        statement::blockers(&self.statement, page);
        statement::footer(&self.statement, page);
    }

    fn grid(&self) -> Grid {
        self.statement.grid()
    }
}

impl Printable for Discarded {
    fn page(&self, page: &mut Page) {
        page.line(format!("The draft of {} is discarded. Its facts are kept.", self.period));
    }

    fn grid(&self) -> Grid {
        Grid::new(["period"], [cells![self.period]])
    }
}

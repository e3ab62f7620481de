//! What became of facts that were sent or withdrawn.

use std::collections::BTreeSet;

use crate::cell::cells;
use chargebook_app::facts::ingest::Ingested;
use chargebook_app::facts::labels::people::{Erased, Person};
use chargebook_app::facts::void::Voided;
use chargebook_format::words::{count, list};

use super::{Grid, Page, Printable};

fn intake_rows(ingested: &Ingested) -> impl Iterator<Item = [String; 5]> {
    ingested.loaded.iter().map(|intake| {
        cells![intake.source, intake.added, intake.repeated, intake.amended, intake.still_void]
    })
}

impl Printable for Ingested {
    fn page(&self, page: &mut Page) {
        if !self.loaded.is_empty() {
            page.grid(&Grid::new(
                ["Source", "#New", "#Repeated", "#Amended", "#Still void"],
                intake_rows(self),
            ));
        }
        for source in &self.replaced {
            page.line(format!("{source} is loaded."));
        }
        for source in &self.gone {
            page.line(format!("{source} is gone from the book."));
        }
        for source in &self.unchanged {
            page.line(format!("{source} is as it was last loaded."));
        }
    }

    fn grid(&self) -> Grid {
        Grid::new(["source", "#added", "#repeated", "#amended", "#still_void"], intake_rows(self))
    }
}

impl Printable for Voided {
    fn page(&self, page: &mut Page) {
        let records = count(self.voided, "record");
        let withdrawn = match (self.voided, self.collected_hours) {
            (0, 0) => return page.line("Nothing was left to void."),
            (_, 0) => records,
            (_, hours) => {
                format!("{records}, and the capacity and gaps of {}", count(hours, "hour"))
            }
        };
        page.line(format!(
            "Voided {withdrawn}. Run the period again, or restate a closed one, to see the change."
        ));
    }

    fn grid(&self) -> Grid {
        let counts = cells![self.voided, self.collected_hours];
        Grid::new(["#voided", "#collected_hours"], [counts])
    }
}

fn tell_of_plain(page: &mut Page, fields: &BTreeSet<String>) {
    if !fields.is_empty() {
        page.line(format!(
            "Some stored records have the plain value in {}, where it cannot be erased.",
            list(fields)
        ));
    }
}

impl Printable for Person {
    fn page(&self, page: &mut Page) {
        match &self.pseudonym {
            Some(pseudonym) => {
                page.line(format!(
                    "{pseudonym} is the pseudonym, in {}.",
                    count(self.records, "record")
                ));
            }
            None => page.line("No pseudonym is linked to that value."),
        }
        if !self.ids.is_empty() {
            page.grid(&Grid::new(["Record"], self.ids.iter().map(|id| cells![id])));
        }
        if self.records > self.ids.len() as u64 {
            page.line(format!("Only the first {} are listed.", count(self.ids.len(), "record")));
        }
        if self.is_in_rules {
            page.line("A `match` in the rules names the pseudonym.");
        }
        tell_of_plain(page, &self.plain_in);
    }

    fn grid(&self) -> Grid {
        let pseudonym = self.pseudonym.as_deref().unwrap_or_default();
        Grid::new(["pseudonym", "record"], self.ids.iter().map(|id| cells![pseudonym, id]))
    }
}

impl Printable for Erased {
    fn page(&self, page: &mut Page) {
        page.line(format!(
            "Erased the link to {}. No bill has changed. Source files and older backups are not touched.",
            count(self.records, "record")
        ));
        if self.is_in_rules {
            page.line(
                "A `match` in the rules names the old pseudonym, which later usage will not have.",
            );
        }
        tell_of_plain(page, &self.plain_in);
    }

    fn grid(&self) -> Grid {
        let fields = Vec::from_iter(self.plain_in.iter().map(String::as_str)).join(" ");
        Grid::new(["#records", "plain_in"], [cells![self.records, fields]])
    }
}

//! What became of facts that were sent or withdrawn.

use crate::cell::cells;
use chargebook_app::facts::ingest::Ingested;
use chargebook_app::facts::void::Voided;
use chargebook_format::words::count;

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
        page.line(format!("Voided {withdrawn}. Run the period again to see the change."));
    }

    fn grid(&self) -> Grid {
        let counts = cells![self.voided, self.collected_hours];
        Grid::new(["#voided", "#collected_hours"], [counts])
    }
}

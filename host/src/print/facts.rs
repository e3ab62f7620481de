//! What became of facts that were sent or withdrawn.

use chargebook_engine::words::count;

use super::{Grid, Page, Printable};
use crate::app::{Ingested, Voided};

impl Ingested {
    fn rows(&self) -> impl Iterator<Item = [String; 5]> {
        self.loaded.iter().map(|intake| {
            let [added, repeated, amended, void] =
                [intake.added, intake.repeated, intake.amended, intake.still_void]
                    .map(|count| count.to_string());
            [intake.source.clone(), added, repeated, amended, void]
        })
    }
}

impl Printable for Ingested {
    fn page(&self, page: &mut Page) {
        if !self.loaded.is_empty() {
            page.grid(&Grid::new(
                ["Source", "#New", "#Repeated", "#Amended", "#Still void"],
                self.rows(),
            ));
        }
        self.replaced.iter().for_each(|source| page.line(format!("{source} is loaded.")));
        self.gone.iter().for_each(|source| page.line(format!("{source} is gone from the book.")));
        self.unchanged
            .iter()
            .for_each(|source| page.line(format!("{source} is as it was last loaded.")));
    }

    fn grid(&self) -> Grid {
        Grid::new(["source", "#added", "#repeated", "#amended", "#still_void"], self.rows())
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
        let counts = [self.voided, self.collected_hours].map(|count| count.to_string());
        Grid::new(["#voided", "#collected_hours"], [counts])
    }
}

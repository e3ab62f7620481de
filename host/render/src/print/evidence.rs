//! What an auditor is handed: keys, checkpoints, stamps, proofs and bundles.

use crate::cell::cells;
use chargebook_app::audit::keys::PublicKeys;
use chargebook_app::audit::proof::{Proof, Signed};
use chargebook_app::audit::stamps::Stamped;
use chargebook_format::calendar::Period;
use chargebook_format::words::count;
use chargebook_report::{LineRow, ProvenBill};
use serde::Serialize;

use super::replay::signer_words;
use super::{Grid, Page, Printable};

impl Printable for PublicKeys {
    fn page(&self, page: &mut Page) {
        page.lines(&self.keys);
    }

    fn grid(&self) -> Grid {
        Grid::new(["key"], self.keys.iter().map(|key| cells![key]))
    }
}

impl Printable for Signed {
    fn page(&self, page: &mut Page) {
        page.lines(self.checkpoint.lines());
    }

    fn grid(&self) -> Grid {
        Grid::new(["origin", "#size", "root"], [cells![self.origin, self.size, self.root]])
    }
}

impl Printable for Proof {
    fn page(&self, page: &mut Page) {
        if let Some(leaf) = &self.leaf {
            page.line(format!("leaf {} {}", leaf.index, leaf.hash));
        }
        if let Some(size) = self.since {
            page.line(format!("old {size}"));
        }
        page.lines(&self.hashes);
        page.line("");
        page.lines(self.checkpoint.lines());
    }

    fn grid(&self) -> Grid {
        Grid::new(["hash"], self.hashes.iter().map(|hash| cells![hash]))
    }
}

#[derive(Serialize)]
pub struct Bundled {
    pub path: String,
    pub period: Period,
    pub bytes: u64,
    pub key: String,
    #[serde(skip)]
    pub command: String,
}

impl Printable for Bundled {
    fn page(&self, page: &mut Page) {
        page.line(format!(
            "Wrote {} to {} ({}).",
            self.period,
            self.path,
            count(self.bytes, "byte")
        ));
        page.line("Send the auditor the key by another way than the file. To check it:");
        page.line(format!("  {}", self.command));
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["path", "period", "#bytes", "key"],
            [cells![self.path, self.period, self.bytes, self.key]],
        )
    }
}

impl Printable for Stamped {
    fn page(&self, page: &mut Page) {
        page.line(format!(
            "The checkpoint of size {} was stamped at {} by {}.",
            self.size, self.time, self.authority
        ));
    }

    fn grid(&self) -> Grid {
        Grid::new(["#size", "time", "authority"], [cells![self.size, self.time, self.authority]])
    }
}

impl Printable for ProvenBill {
    fn page(&self, page: &mut Page) {
        let tenant = if self.tenant.is_empty() { &self.origin } else { &self.tenant };
        page.section(format!("These lines of {tenant}, {} are in its signed log", self.period));
        page.facts([
            ("Signer", signer_words(self.signer_checked, "proof")),
            ("Log", format!("{}, size {}", self.origin, self.log_size)),
            ("Total", format!("{} {}", self.total.grouped(), self.currency)),
        ]);
        page.line("");
        let headings = [
            "Line",
            "Cost center",
            "Step",
            "Rule",
            "SKU",
            "#Quantity",
            "Unit",
            "#Amount",
            "Corrects",
        ];
        page.grid(&Grid::new(headings, proven_lines(self)));
    }

    fn grid(&self) -> Grid {
        let headings = [
            "id",
            "cost_center",
            "step",
            "rule",
            "sku",
            "#quantity",
            "unit",
            "#amount",
            "corrects",
        ];
        Grid::new(headings, proven_lines(self))
    }
}

fn proven_lines(bill: &ProvenBill) -> impl Iterator<Item = [String; 9]> {
    bill.lines.iter().map(
        |LineRow { id, cost_center, step, rule, sku, quantity, unit, amount, corrects, .. }| {
            cells![id, cost_center, step, rule, sku, quantity, unit, amount, corrects]
        },
    )
}

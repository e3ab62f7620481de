//! What an auditor is handed: keys, checkpoints, proofs, bundles, and the report of a replay.

use crate::cell::{Cell, brief, cells};
use chargebook_app::audit::keys::PublicKeys;
use chargebook_app::audit::proof::{Proof, Signed};
use chargebook_format::calendar::Period;
use chargebook_format::words::{count, list};
use chargebook_report::{ReplayReport, RunReport};
use serde::Serialize;

use super::statement::{accepted, pool_grid};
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

impl Printable for ReplayReport {
    fn page(&self, page: &mut Page) {
        page.section(format!("Replay of {}, {}: everything matches", self.tenant, self.period));
        let signer = match self.signer_checked {
            true => {
                "checked: the checkpoint is signed by the key given, or by one that it handed over to"
            }
            false => {
                "NOT CHECKED. The signer was not checked, so anyone could have made this bundle. Give --key"
            }
        };
        let since = self
            .since
            .map(|size| format!("only added to since the filed checkpoint of size {size}"));
        page.facts([
            ("Signer", signer.to_owned()),
            ("Key", self.signer.clone()),
            ("Log", format!("size {}, root {}", self.log_size, self.root)),
            ("History", since.unwrap_or_else(|| "not compared with a filed checkpoint. Give --since".to_owned())),
            ("Closings", format!("one close and {} of this period, up to that checkpoint", count(self.runs.len() - 1, "restatement"))),
            ("Recomputed", "every slice, request, response, line and posting, from the facts".to_owned()),
            ("Not shown", "that the usage and costs are complete or true: compare the totals below with their sources".to_owned()),
        ]);
        for run in &self.runs {
            replayed_run(run, &self.currency, page);
        }
        page.section("Corrections of earlier periods posted here (checked against their leaves, and not recomputed)");
        page.grid(&Grid::new(
            ["#Leaf", "Corrects", "#Lines", "#Total", "Who", "Why"],
            self.incoming.iter().map(|row| {
                cells![
                    row.leaf.index,
                    row.corrects,
                    row.lines,
                    row.total,
                    row.leaf.actor,
                    row.leaf.reason
                ]
            }),
        ));
        page.section("Overrides: amendments, voids, manual entries and reprices");
        self.overrides.page(page);
    }

    fn grid(&self) -> Grid {
        let rows = self.runs.iter().flat_map(|run| {
            run.sources.iter().map(|row| {
                cells![run.leaf.index, row.source, row.records, row.gpu_hours, row.other_quantity]
            })
        });
        Grid::new(["#leaf", "source", "#records", "#gpu_hours", "#other_quantity"], rows)
    }
}

fn replayed_run(run: &RunReport, currency: &str, page: &mut Page) {
    let leaf = &run.leaf;
    let is_close = run.leaf.kind == "close";
    page.section(format!(
        "{}, leaf {}, by {} at {}",
        if is_close { "The close" } else { "A restatement" },
        leaf.index,
        leaf.actor,
        leaf.time
    ));
    let earlier = (!run.earlier.is_empty()).then(|| {
        format!(
            "the totals of {}, checked against their leaves",
            list(run.earlier.iter().map(Period::to_string))
        )
    });
    page.facts([
        ("Reason", leaf.reason.clone()),
        (
            "Digest",
            format!("{} (engine version {}, time zone {})", run.digest, run.engine, run.timezone),
        ),
        (
            "Replayed",
            format!(
                "{}, {} in {}",
                count(run.records, "usage record"),
                count(run.evaluations, "evaluation"),
                count(run.calls, "call")
            ),
        ),
        ("Billed", format!("{} {currency} in {}", run.total.grouped(), count(run.lines, "line"))),
        (
            "Corrections",
            if is_close {
                String::new()
            } else {
                format!("{} {currency} net, posted in {}", run.posted.grouped(), run.posted_in)
            },
        ),
        ("Took in", earlier.text()),
    ]);
    page.section("  Pools");
    page.grid(&pool_grid(&run.pools, None));
    page.section("  Control totals for each source");
    page.grid(&Grid::new(
        ["Source", "#Records", "#GPU-hours", "#Other quantity"],
        run.sources.iter().map(|row| {
            cells![row.source, row.records, brief(row.gpu_hours), brief(row.other_quantity)]
        }),
    ));
    page.section("  Modules");
    page.grid(&Grid::new(
        ["Policy", "Version", "Hash", "Steps"],
        run.modules.iter().map(|row| cells![row.policy, row.version, row.hash, list(&row.steps)]),
    ));
    page.section(if run.accepted.is_empty() {
        "  No blockers were accepted."
    } else {
        "  Accepted blockers"
    });
    accepted(&run.accepted, page);
}

//! What an auditor is handed: keys, checkpoints, proofs, bundles, and the report of a replay.

use chargebook_engine::calendar::Period;
use chargebook_engine::log::{Checkpoint, base64};
use chargebook_engine::replay::{ReplayReport, RunReport};
use chargebook_engine::words::{count, grouped, list};
use serde::Serialize;

use super::page::{brief, or_blank};
use super::statement::{accepted, pool_grid};
use super::{Grid, Page, Printable};
use crate::app::Proof;

#[derive(Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct PublicKeys {
    pub key: String,
    pub keys: Vec<String>,
}

impl From<Vec<chargebook_engine::log::Verifier>> for PublicKeys {
    fn from(keys: Vec<chargebook_engine::log::Verifier>) -> Self {
        let keys: Vec<String> = keys.iter().map(ToString::to_string).collect();
        Self { key: keys.last().cloned().unwrap_or_default(), keys }
    }
}

impl Printable for PublicKeys {
    fn page(&self, page: &mut Page) {
        self.keys.iter().for_each(|key| page.line(key));
    }

    fn grid(&self) -> Grid {
        Grid::new(["key"], self.keys.iter().map(|key| [key.clone()]))
    }
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct Signed {
    origin: String,
    size: u64,
    root: String,
    checkpoint: String,
}

impl From<Checkpoint> for Signed {
    fn from(checkpoint: Checkpoint) -> Self {
        Self {
            size: checkpoint.size,
            root: base64(&checkpoint.root),
            checkpoint: checkpoint.to_string(),
            origin: checkpoint.origin,
        }
    }
}

impl Printable for Signed {
    fn page(&self, page: &mut Page) {
        self.checkpoint.lines().for_each(|line| page.line(line));
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["origin", "#size", "root"],
            [[self.origin.clone(), self.size.to_string(), self.root.clone()]],
        )
    }
}

impl Printable for Proof {
    fn page(&self, page: &mut Page) {
        self.leaf.iter().for_each(|leaf| page.line(format!("leaf {} {}", leaf.index, leaf.hash)));
        self.since.iter().for_each(|size| page.line(format!("old {size}")));
        self.hashes
            .iter()
            .map(String::as_str)
            .chain([""])
            .chain(self.checkpoint.lines())
            .for_each(|line| page.line(line));
    }

    fn grid(&self) -> Grid {
        Grid::new(["hash"], self.hashes.iter().map(|hash| [hash.clone()]))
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
            [[
                self.path.clone(),
                self.period.to_string(),
                self.bytes.to_string(),
                self.key.clone(),
            ]],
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
        self.runs.iter().for_each(|each| run(each, &self.currency, page));
        page.section("Corrections of earlier periods posted here (checked against their leaves, and not recomputed)");
        page.grid(&Grid::new(
            ["#Leaf", "Corrects", "#Lines", "#Total", "Who", "Why"],
            self.incoming.iter().cloned().map(|row| {
                [
                    row.leaf.index.to_string(),
                    row.corrects.to_string(),
                    row.lines.to_string(),
                    row.total,
                    row.leaf.actor,
                    row.leaf.reason,
                ]
            }),
        ));
        page.section("Overrides: amendments, voids, manual entries and reprices");
        self.overrides.page(page);
    }

    fn grid(&self) -> Grid {
        let rows = self.runs.iter().flat_map(|run| {
            run.sources.iter().cloned().map(|row| {
                [
                    run.leaf.index.to_string(),
                    row.source,
                    row.records.to_string(),
                    row.gpu_hours,
                    row.other_quantity,
                ]
            })
        });
        Grid::new(["#leaf", "source", "#records", "#gpu_hours", "#other_quantity"], rows)
    }
}

fn run(run: &RunReport, currency: &str, page: &mut Page) {
    let (leaf, is_close) = (&run.leaf, run.leaf.kind == "close");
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
        ("Billed", format!("{} {currency} in {}", grouped(&run.total), count(run.lines, "line"))),
        (
            "Corrections",
            if is_close {
                String::new()
            } else {
                format!("{} {currency} net, posted in {}", grouped(&run.posted), run.posted_in)
            },
        ),
        ("Took in", or_blank(&earlier)),
    ]);
    page.section("  Pools");
    page.grid(&pool_grid(&run.pools, None));
    page.section("  Control totals for each source");
    page.grid(&Grid::new(
        ["Source", "#Records", "#GPU-hours", "#Other quantity"],
        run.sources.iter().map(|row| {
            [
                row.source.clone(),
                row.records.to_string(),
                brief(&row.gpu_hours),
                brief(&row.other_quantity),
            ]
        }),
    ));
    page.section("  Modules");
    page.grid(&Grid::new(
        ["Policy", "Version", "Hash", "Steps"],
        run.modules.iter().map(|row| {
            [row.policy.clone(), row.version.clone(), row.hash.to_string(), list(&row.steps)]
        }),
    ));
    page.section(if run.accepted.is_empty() {
        "  No blockers were accepted."
    } else {
        "  Accepted blockers"
    });
    accepted(&run.accepted, page);
}

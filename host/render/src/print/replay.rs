//! The report of a replay, for an auditor's file.

use chargebook_format::calendar::Period;
use chargebook_format::words::{count, list};
use chargebook_report::{CostRow, ReplayReport, RunReport, StampRow};

use super::controls::{change_grid, override_list};
use super::statement::{accepted, pool_grid};
use super::{Grid, Page, Printable};
use crate::cell::{Cell, brief, cells};

pub(super) fn signer_words(is_checked: bool, thing: &str) -> String {
    match is_checked {
        true => {
            "checked: the checkpoint is signed by the key given, or by one that it handed over to"
                .to_owned()
        }
        false => format!(
            "NOT CHECKED. The signer was not checked, so anyone could have made this {thing}. Give --key"
        ),
    }
}

fn stamp_words(stamps: &[StampRow]) -> String {
    let Some(first) = stamps.iter().find(|stamp| stamp.authority_checked).or(stamps.first()) else {
        return "none, so the key's holder could have written all that follows your filed checkpoint".to_owned();
    };
    let check = if first.authority_checked { "checked" } else { "NOT CHECKED. Give --authority" };
    format!(
        "{}, the first at {} by {} ({check})",
        count(stamps.len(), "stamp"),
        first.time,
        first.authority
    )
}

fn summary(report: &ReplayReport, page: &mut Page) {
    let flagged =
        report.rules.iter().chain(&report.overrides).filter(|row| row.flag.is_some()).count();
    let flags = flagged + report.flags.len() + report.breaks_of_trust.len();
    let since =
        report.since.map(|size| format!("only added to since the filed checkpoint of size {size}"));
    let late = report.awaits_restatement.as_ref();
    let facts = if report.too_old_for.is_empty() {
        "all that the log says was loaded for the month, and no others"
    } else {
        "checked only in part: see what this bundle is too old for"
    };
    page.facts([
        ("Signer", signer_words(report.signer_checked, "bundle")),
        ("Key", report.signer.clone()),
        ("Log", format!("size {}, root {}", report.log_size, report.root)),
        ("History", since.unwrap_or_else(|| "not compared with a filed checkpoint. Give --since".to_owned())),
        ("Time stamps", stamp_words(&report.stamps)),
        ("Closings", format!("one close and {} of this period, up to that checkpoint", count(report.runs.len() - 1, "restatement"))),
        ("Recomputed", "every slice, request, response, line and posting, from the facts".to_owned()),
        ("Facts", facts.to_owned()),
        ("Late data", late.map(|part| format!("AWAITS RESTATEMENT: the log now differs from what was posted, first in {part}")).text()),
        ("Flags", if flags == 0 { "none".to_owned() } else { format!("{flags}, each marked FLAG below") }),
        ("Not shown", "that what was loaded is complete or true: compare the totals and the files below with their sources".to_owned()),
    ]);
    for leaf in &report.breaks_of_trust {
        page.section(format!(
            "FLAG: break of trust. At {}, in leaf {}, {} ({}) replaced a lost key: {}",
            leaf.time, leaf.index, leaf.actor, leaf.authenticated, leaf.reason
        ));
        page.line("No earlier key vouches for the signer. Only a checkpoint or a time stamp from before shows the earlier log.");
    }
    for flag in &report.flags {
        page.section(format!("FLAG: {flag}"));
    }
    if !report.too_old_for.is_empty() {
        page.section("This bundle is too old for a check of:");
        page.lines(report.too_old_for.iter().map(|check| format!("  - {check}")));
    }
}

impl Printable for ReplayReport {
    fn page(&self, page: &mut Page) {
        page.section(format!("Replay of {}, {}: everything matches", self.tenant, self.period));
        summary(self, page);
        for run in &self.runs {
            replayed_run(run, &self.currency, page);
        }
        page.section("Corrections of earlier periods posted here (checked against their leaves, and not recomputed)");
        let incoming = self.incoming.iter().map(|row| {
            cells![
                row.leaf.index,
                row.corrects,
                row.lines,
                row.total,
                row.leaf.actor,
                row.leaf.reason
            ]
        });
        page.grid(&Grid::new(["#Leaf", "Corrects", "#Lines", "#Total", "Who", "Why"], incoming));
        page.section("Files that were loaded, each with the BLAKE3 hash of its bytes");
        let files = self
            .files
            .iter()
            .map(|row| cells![row.leaf, row.time, row.actor, row.file, row.records, row.hash]);
        page.grid(&Grid::new(["#Leaf", "When", "Who", "File", "#Records", "Hash"], files));
        page.section("Versions of the rules");
        override_list(&self.rules, page);
        page.section(
            "Overrides: amendments, voids, entries, tables, reprices and changes after the close",
        );
        override_list(&self.overrides, page);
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

pub(super) fn cost_grid(costs: &[CostRow]) -> Grid {
    let rows = costs.iter().map(|row| {
        let converted = row.converted.filter(|_| row.rate.is_some());
        cells![
            row.pool,
            row.amount,
            row.currency,
            row.rate,
            converted,
            row.description,
            row.source,
            row.leaf
        ]
    });
    Grid::new(
        ["Pool", "#Amount", "Currency", "Rate", "#Converted", "Description", "Source", "#Leaf"],
        rows,
    )
}

fn replayed_run(run: &RunReport, currency: &str, page: &mut Page) {
    let leaf = &run.leaf;
    let is_close = run.leaf.kind == "close";
    page.section(format!(
        "{}, leaf {}, by {} at {}",
        if is_close { "The close" } else { "A restatement" },
        leaf.index,
        format_args!("{} ({})", leaf.actor, leaf.authenticated),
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
    if !is_close {
        page.section("  What changed since it was last posted");
        page.grid(&change_grid(&run.changes));
    }
    page.section("  Pools");
    page.grid(&pool_grid(&run.pools, None));
    page.section("  Costs");
    page.grid(&cost_grid(&run.costs));
    page.section("  Control totals for each source");
    page.grid(&Grid::new(
        ["Source", "#Records", "#GPU-hours", "#Other quantity"],
        run.sources.iter().map(|row| {
            cells![row.source, row.records, brief(row.gpu_hours), brief(row.other_quantity)]
        }),
    ));
    page.section("  Modules");
    page.grid(&Grid::new(
        ["Policy", "Version", "Whose", "Hash", "Steps"],
        run.modules.iter().map(|row| {
            let whose = row.released_as.as_ref().map(|name| format!("Chargebook's own {name}"));
            cells![
                row.policy,
                row.version,
                whose.unwrap_or("the tenant's".to_owned()),
                row.hash,
                list(&row.steps)
            ]
        }),
    ));
    page.section(if run.accepted.is_empty() {
        "  No blockers were accepted."
    } else {
        "  Accepted blockers"
    });
    accepted(&run.accepted, page);
}

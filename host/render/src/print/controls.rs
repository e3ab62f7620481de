//! Overrides and versions of the rules, each with what it changed and who allowed it.

use chargebook_app::audit::overrides::Overrides;
use chargebook_report::{ChangeRow, OverrideRow};

use super::{Grid, Page, Printable, shell_word};
use crate::cell::{Cell, cells};

/// A page lists this many changes of one leaf. JSON and CSV have the rest.
const SHOWN_CHANGES: usize = 20;

pub(super) fn change_grid(changes: &[ChangeRow]) -> Grid {
    Grid::new(["What", "Old", "New"], changes.iter().map(|row| cells![row.what, row.old, row.new]))
}

pub(super) fn override_list(rows: &[OverrideRow], page: &mut Page) {
    if rows.is_empty() {
        page.line("  none");
    }
    for OverrideRow { leaf, flag, awaits_restatement } in rows {
        page.section(format!(
            "  Leaf {} ({}), at {}: {}",
            leaf.index, leaf.kind, leaf.time, leaf.what
        ));
        let author = match &leaf.approval {
            Some(approval) => approval.author.to_string(),
            None => format!("{} ({})", leaf.actor, leaf.authenticated),
        };
        let changes =
            leaf.changes.iter().take(SHOWN_CHANGES).map(|change| ("  Change", change.to_string()));
        let approver = leaf.approval.as_ref().map(|approval| match (&approval.approver, flag) {
            (None, None) => "none".to_owned(),
            _ => approval.approver_words(),
        });
        let more = leaf.changes.len().checked_sub(SHOWN_CHANGES).filter(|more| *more > 0);
        let facts = [
            ("  FLAG", flag.text()),
            ("  State", awaits_restatement.then_some("awaits restatement").text()),
            ("  Author", author),
            ("  Approver", approver.text()),
            ("  Reason", leaf.reason.clone()),
        ];
        let rest = (
            "  Change",
            more.map(|more| format!("and {more} more, which --format json lists")).text(),
        );
        page.facts(facts.into_iter().chain(changes).chain([rest]));
    }
}

impl Printable for Overrides {
    fn page(&self, page: &mut Page) {
        page.line(format!("Overrides of {}", self.period));
        override_list(&self.overrides, page);
        if !self.unapproved.is_empty() {
            page.section("Not posted yet, and with no second person. Another approver may run:");
        }
        for row in &self.unapproved {
            let person = shell_word(&row.person);
            page.line(format!(
                "  chargebook approve {} --of {person} --through {}",
                self.period, row.through
            ));
            page.lines(
                row.blockers.iter().map(|message| format!("    In the latest draft, {message}")),
            );
        }
    }

    /// A row for each change, or one for a leaf that lists none.
    fn grid(&self) -> Grid {
        let mut rows = Vec::new();
        for OverrideRow { leaf, flag, awaits_restatement } in &self.overrides {
            let author =
                leaf.approval.as_ref().map_or(&leaf.actor, |approval| &approval.author.name);
            let approver = leaf.approval.as_ref().map(|approval| approval.approver_words());
            let whole = [ChangeRow { what: leaf.what.clone(), old: None, new: None }];
            let changes = if leaf.changes.is_empty() { &whole[..] } else { &leaf.changes };
            rows.extend(changes.iter().map(|ChangeRow { what, old, new }| {
                let awaits = awaits_restatement.to_string();
                cells![
                    leaf.index,
                    leaf.time,
                    leaf.kind,
                    author,
                    approver,
                    what,
                    old,
                    new,
                    leaf.reason,
                    flag,
                    awaits
                ]
            }));
        }
        let headings = [
            "#index",
            "time",
            "kind",
            "author",
            "approver",
            "what",
            "old",
            "new",
            "reason",
            "flag",
            "awaits_restatement",
        ];
        Grid::new(headings, rows)
    }
}

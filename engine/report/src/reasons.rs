//! Who may read the reason of a manual entry. It is free text, and may say anything of either side.

use chargebook_format::facts::Entry;
use chargebook_format::ledger::{EntrySide, LineKind};
use chargebook_format::party::Party;

use crate::{LineRow, Subtree};

const OTHER_DISPUTE: &str = "the outcome of a dispute";
const OTHER_SIDE: &str = "a transfer with another cost center";

/// Upholding a dispute makes an entry whose reason is `dispute N: TEXT`.
fn settles_dispute(reason: &str) -> bool {
    let numbered = reason.strip_prefix("dispute ").and_then(|rest| rest.split_once(':'));
    numbered.is_some_and(|(number, _)| number.parse::<u64>().is_ok())
}

impl Subtree<'_> {
    /// For a document that is about this subtree. A dispute's reason is for the team that is credited.
    pub fn withhold_dispute_reasons(&self, entries: &mut [Entry]) {
        for entry in entries {
            if settles_dispute(&entry.reason) && !self.holds_party(entry.credit.as_deref()) {
                OTHER_DISPUTE.clone_into(&mut entry.reason);
            }
        }
    }

    /// For a reader who is limited to this subtree. They get the reason of their own dispute, and of
    /// any other entry whose cost centers they may all see.
    pub fn withhold_reasons(&self, entries: &mut [Entry]) {
        let is_hidden = |side: &Party| !side.is_pool() && !self.holds_party(side.as_deref());
        for entry in entries.iter_mut().filter(|entry| !settles_dispute(&entry.reason)) {
            if is_hidden(&entry.debit) || is_hidden(&entry.credit) {
                OTHER_SIDE.clone_into(&mut entry.reason);
            }
        }
        self.withhold_dispute_reasons(entries);
    }
}

impl LineRow {
    /// The line's reason on a bill that is handed to its team, who may be bearing another's credit.
    pub fn reason_on_bill<'a>(&self, entries: &'a [Entry]) -> Option<&'a str> {
        let reason = self.reason(entries)?;
        let is_credit = matches!(self.kind(), LineKind::Entry { side: EntrySide::Credit, .. });
        Some(if settles_dispute(reason) && !is_credit { OTHER_DISPUTE } else { reason })
    }
}

//! Leaves of the log, as rows that people read.

use chargebook_base::error::Result;
use chargebook_format::log::{Event, Leaf};
use chargebook_report::{LogRow, rule_changes};
use chargebook_store::Db;

/// For a version of the rules, it also says what that changed.
pub(crate) fn log_row(db: &mut Db<'_>, leaf: &Leaf) -> Result<LogRow> {
    let mut row = LogRow::new(leaf);
    if let Event::Rules(change) = &leaf.event {
        row.what += &match db.versions(leaf.index, 1)?.pop() {
            Some(before) => format!(
                ": {}",
                rule_changes(&db.document(before.rules)?, &db.document(change.rules)?)
            ),
            None => ", the first".to_owned(),
        };
    }
    Ok(row)
}

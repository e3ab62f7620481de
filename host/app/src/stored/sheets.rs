//! Each source's costs, drivers, capacity and tables, as its latest load left them.

use chargebook_base::error::Result;
use chargebook_format::codec::Document;
use chargebook_format::facts::SourceFacts;
use chargebook_format::log::{Event, SourceFactsLoad};
use chargebook_store::{Db, Keep, NOW};

use crate::context::WholeTenant;

/// The source of the book's costs, drivers, capacity and tables.
pub const BOOK_SOURCE: &str = "(book)";

/// The source's latest facts, which are empty if it has none.
pub(crate) fn latest_source_facts(db: &mut Db<'_>, source: &str) -> Result<SourceFacts> {
    let latest = db.sheets(NOW)?.get(source).copied();
    Ok(latest.map(|hash| db.document(hash)).transpose()?.unwrap_or_default())
}

/// For a collector or an import: `new` replaces the source's costs for the periods that it
/// mentions, and all else whole.
pub(crate) fn store_source_facts(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    source: &str,
    new: SourceFacts,
    reason: &str,
) -> Result<()> {
    let facts = latest_source_facts(db, source)?.replaced_by(new);
    put_source_facts(tenant, db, source, &facts, reason)
}

/// Makes `facts` the source's latest, unless they are already.
pub(crate) fn put_source_facts(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    source: &str,
    facts: &SourceFacts,
    reason: &str,
) -> Result<()> {
    let latest = db.sheets(NOW)?.get(source).copied();
    if facts.hash() == latest.unwrap_or_else(|| SourceFacts::default().hash()) {
        return Ok(());
    }
    let hash = db.put_document(facts, Keep::Input)?;
    let seq = db.append(
        tenant.because(reason),
        Event::SourceFacts(SourceFactsLoad { source: source.to_owned(), facts: hash }),
    )?;
    db.add_sheet(seq, source, hash)
}

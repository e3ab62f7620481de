//! The sources that a person may void, for the pages that offer them.

use chargebook_base::error::Result;
use chargebook_store::NOW;

use super::names::source_prefix;
use crate::context::App;
use crate::facts::sent_files::SheetKind;
use crate::facts::supplier_invoice;
use crate::facts::void::{Void, row_count};
use crate::stored::sheets::BOOK_SOURCE;

/// A source of facts other than usage, which still gives some.
pub struct GivingSource {
    pub name: String,
    pub rows: u64,
}

fn giving_sources(app: &App<'_>, prefix: &str) -> Result<Vec<GivingSource>> {
    app.viewer_for::<Void>()?.whole_tenant()?.read_latest(|db| {
        let mut sources = Vec::new();
        for (name, hash) in db.sheets(NOW)?.into_iter().filter(|(it, _)| it.starts_with(prefix)) {
            let rows = row_count(&db.document(hash)?);
            sources.extend((rows > 0).then_some(GivingSource { name, rows }));
        }
        Ok(sources)
    })
}

pub fn uploads(app: &App<'_>, kind: SheetKind) -> Result<Vec<GivingSource>> {
    giving_sources(app, &source_prefix(kind))
}

pub fn supplier_invoices(app: &App<'_>) -> Result<Vec<GivingSource>> {
    giving_sources(app, supplier_invoice::SOURCE_PREFIX)
}

/// The names of the sources of usage that have not been voided.
pub fn usage_sources(app: &App<'_>) -> Result<Vec<String>> {
    let mut sources = app.viewer_for::<Void>()?.whole_tenant()?.read(|db| db.sources())?;
    sources.retain(|name, source| !source.void && name != BOOK_SOURCE);
    Ok(sources.into_keys().collect())
}

//! A book's costs, drivers, capacity and tables, as a request to the service holds them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_app::facts::sent_files::{SentFile, SheetKind};
use chargebook_base::error::{Error, Result};
use chargebook_base::files::read_at_most;
use chargebook_import::files::InputFile;

const MAX_SHEET_BYTES: usize = 64 << 20;

pub fn sent_file(kind: SheetKind, table: Option<&String>, file: &InputFile) -> Result<SentFile> {
    let bytes = read_at_most(&file.path, MAX_SHEET_BYTES).map_err(Error::io("read", &file.path))?;
    Ok(SentFile {
        kind,
        name: file.name.clone(),
        table: table.cloned(),
        text: None,
        base64: Some(BASE64_STANDARD.encode(bytes)),
    })
}

/// The tables whose keys are `wanted`.
pub fn sent_tables(
    tables: &BTreeMap<String, InputFile>,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<SentFile>> {
    let tables = tables.iter().filter(|(key, _)| wanted(key));
    tables.map(|(key, file)| sent_file(SheetKind::Table, Some(key), file)).collect()
}

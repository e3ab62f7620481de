//! What a book that is pushed sends besides its usage: costs, drivers, capacity, tables, and the
//! names of its usage files.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_format::rules::name_fault;
use chargebook_import::files::sheets::SheetFiles;
use chargebook_import::files::{InputFile, Inputs, Report};
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ingest::{Ingested, source_name, warn_and_check};
use super::vanished::{ReadFacts, sift_all, store_book_files, store_sheet_files};
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::{self, Reason};
use crate::stored::rules::{active_book, tree_of};
use crate::stored::sheets::BOOK_SOURCE;

const MAX_FILES: usize = 10_000;
const MAX_FILE_BYTES: usize = 64 << 20;
const MAX_TABLE_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SentFile {
    pub kind: SheetKind,
    /// For messages, and for the book's settings by file. It is never taken for a path.
    pub name: String,
    /// The name by which policies read a table. The default is `name`.
    pub table: Option<String>,
    /// Its content, unless that is in `base64`.
    pub text: Option<String>,
    pub base64: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SheetKind {
    Costs,
    Drivers,
    Capacity,
    Table,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SentSheets")]
pub struct PutSheets {
    /// What it replaces is this source's alone. The default is the book's own files.
    pub source: Option<String>,
    #[schemars(length(max = 10_000))]
    pub files: Vec<SentFile>,
    pub reason: Option<Reason>,
}

impl Operation for PutSheets {
    const ENDPOINT: Endpoint = Endpoint {
        id: "put_sheets",
        route: "PUT /sheets",
        access: Access::INGEST,
        body: Body::Json { limit_mib: 128 },
        summary: "Take in one source's costs, drivers, capacity and tables",
    };
}

impl UseCase for PutSheets {
    type Reply = Ingested;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Ingested> {
        let tenant = viewer.whole_tenant()?;
        if self.files.len() > MAX_FILES {
            return Err(
                Kind::TooLarge.because("it has more than 10,000 files", "join some of them")
            );
        }
        let folder = tempfile::tempdir().map_err(Error::io("write in", &std::env::temp_dir()))?;
        let inputs = write_files(self.files, folder.path())?;
        let source = self.source.as_deref().map(source_name).transpose()?;
        store_inputs(tenant, source.as_deref(), &inputs, reason::text_of(&self.reason))
    }
}

/// Writes each file into `folder`, where it can be read as a book's file is.
fn write_files(files: Vec<SentFile>, folder: &Path) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    for (number, SentFile { kind, name, table, text, base64 }) in files.into_iter().enumerate() {
        let wrong = |cause: &str| {
            Error::from(Problem::new(cause, "correct it").of_field(format!("files[{number}]")))
        };
        let bytes = match (text, base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(encoded)) => {
                BASE64_STANDARD.decode(encoded).map_err(|_| wrong("it is not base64"))?
            }
            _ => return Err(wrong("it takes `text` or `base64`")),
        };
        let limit = if matches!(kind, SheetKind::Table) { MAX_TABLE_BYTES } else { MAX_FILE_BYTES };
        if bytes.len() > limit {
            return Err(
                wrong("it is over the limit of 64 MiB, or 16 for a table").of_kind(Kind::TooLarge)
            );
        }
        let table = fold(table.as_ref().unwrap_or(&name)).into_owned();
        let path = folder.join(number.to_string());
        std::fs::write(&path, bytes).map_err(Error::io("write in", &std::env::temp_dir()))?;
        let file = InputFile { name, path };
        match kind {
            SheetKind::Costs => inputs.costs.push(file),
            SheetKind::Drivers => inputs.drivers.push(file),
            SheetKind::Capacity => inputs.capacity.push(file),
            SheetKind::Table => {
                if name_fault(&table).is_some() || inputs.tables.insert(table, file).is_some() {
                    return Err(wrong("its table's name is taken, or is not a name"));
                }
            }
        }
    }
    Ok(inputs)
}

/// With no `source`, the files stand for the book's own.
fn store_inputs(
    tenant: &WholeTenant<'_>,
    source: Option<&str>,
    inputs: &Inputs,
    reason: &str,
) -> Result<Ingested> {
    let book = active_book(tenant)?;
    let files = SheetFiles::open(inputs)?;
    let settings = book.file_settings();
    let tree = tree_of(&book.rules)?;
    let mut report = Report::default();
    let facts = files.read(&tree, &settings, &mut report)?;
    warn_and_check(tenant.progress(), &mut report)?;
    let facts = ReadFacts::new(facts, inputs, &tree, &settings)?;
    let fingerprint = source.is_none().then(|| files.fingerprint(&settings));
    // The brackets keep the name apart from every collector's and import's.
    let name = source.map_or(BOOK_SOURCE.to_owned(), |source| format!("({source} sheets)"));
    tenant.write(|db| {
        let log_size = db.log_size()?;
        store_sheet_files(tenant, db, &name, facts, fingerprint, &tree, reason)?;
        if db.log_size()? == log_size {
            return Ok(Ingested { unchanged: vec![name], ..Ingested::default() });
        }
        Ok(Ingested { replaced: vec![name], ..Ingested::default() })
    })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "BookFiles")]
pub struct ListBookFiles {
    /// Each as the `source` that it was sent under.
    pub names: Vec<String>,
}

impl Operation for ListBookFiles {
    const ENDPOINT: Endpoint = Endpoint {
        id: "list_files",
        route: "PUT /usage/files",
        access: Access::INGEST,
        body: Body::Json { limit_mib: 64 },
        summary: "Name all the usage files of the book, so that a deleted one is noticed",
    };
}

impl UseCase for ListBookFiles {
    type Reply = Ingested;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Ingested> {
        let tenant = viewer.whole_tenant()?;
        let names: Vec<String> =
            self.names.iter().map(|name| source_name(name)).collect::<Result<_>>()?;
        let names = names.iter().map(String::as_str).collect();
        tenant.write(|db| {
            let gone = store_book_files(tenant, db, &names)?;
            sift_all(db)?;
            Ok(Ingested { gone, ..Ingested::default() })
        })
    }
}

//! What a book that is pushed sends besides its usage: costs, drivers, capacity, tables, and the
//! names of its usage files.

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::words::list;
use chargebook_store::{Db, Proposal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ingest::{Ingested, source_name};
use super::sent_files::{ReadFiles, SentFile, read_sent};
use super::vanished::{sift_all, store_book_files, store_sheet_files};
use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::{self, Reason};
use crate::stored::proposing::NewProposal;
use crate::stored::rules::{active_book, in_force, tree_of};
use crate::stored::sheets::BOOK_SOURCE;
use crate::stored::tables::{SentTables, hold_back};

/// A table that the book in force does not declare a feed is not loaded. If it has changed, it
/// becomes a proposal for another person to approve.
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
        let source = self.source.as_deref().map(source_name).transpose()?;
        let reason = reason::text_of(&self.reason);
        let book = active_book(tenant)?;
        let tree = tree_of(&book.rules)?;
        let ReadFiles { mut facts, fingerprint } = read_sent(tenant, self.files, &book)?;
        // The brackets keep the name apart from every collector's and import's.
        let name =
            source.as_ref().map_or(BOOK_SOURCE.to_owned(), |source| format!("({source} sheets)"));
        let (is_replaced, proposal) = tenant.write(|db| {
            let sent_tables = facts.facts.tables.clone();
            let held = hold_back(db, &name, &mut facts.facts)?;
            // Unless the files are what is stored, a run on the book itself must read them again.
            let fingerprint =
                if facts.facts.tables == sent_tables { fingerprint } else { Hash::default() };
            let files = facts.files.clone();
            let log_size = db.log_size()?;
            store_sheet_files(
                tenant,
                db,
                &name,
                facts,
                source.is_none().then_some(fingerprint),
                &tree,
                reason,
            )?;
            let is_replaced = db.log_size()? > log_size;
            let held = SentTables { source: &name, tables: held, files: &files };
            Ok((is_replaced, propose_tables(viewer, db, held, reason)?))
        })?;
        if let Some(Proposal { id, tables, .. }) = &proposal {
            tenant.progress().warn(&format!(
                "table {} is not in force until another person approves proposal {id}, since the book does not declare it a feed",
                list(tables.keys())
            ));
        }
        let (replaced, unchanged) =
            if is_replaced { (vec![name], Vec::new()) } else { (Vec::new(), vec![name]) };
        Ok(Ingested { replaced, unchanged, ..Ingested::default() })
    }
}

/// Proposes the tables under the rules in force, unless all of them are in force already.
fn propose_tables(
    viewer: &Viewer<'_>,
    db: &mut Db<'_>,
    held: SentTables<'_>,
    reason: &str,
) -> Result<Option<Proposal>> {
    let tables = held.keep_changed(db)?;
    if tables.is_empty() {
        return Ok(None);
    }
    let base = in_force(db)?;
    let reason = if reason.is_empty() { "sent with the facts" } else { reason };
    let new = NewProposal {
        base: Some(base),
        rules: base.rules,
        book: base.book,
        tables,
        upgrade: false,
        reason,
    };
    new.open(viewer, db).map(Some)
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

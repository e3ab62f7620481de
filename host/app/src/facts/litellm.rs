//! `import litellm`: takes in the requests of LiteLLM's spend logs, as usage in tokens.

use std::path::Path;

use chargebook_base::error::{Error, Result};
use chargebook_base::progress::Progress;
use chargebook_book::Book;
use chargebook_format::calendar::Span;
use chargebook_import::collect::{Rows, litellm};
use chargebook_import::files::usage::UsageFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collect::Taken;
use super::collect::offer::{read_offer, take_offer};
use super::ingest::open_input;
use super::labels::check_in_force;
use crate::access::Access;
use crate::context::{ConflictOptions, Viewer};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::rules::with_current_book;

/// Every log is the same source, so that a request which comes again is stored once.
const SOURCE: &str = "litellm";

/// The records that an import would store.
pub fn preview(book: &Book, file: &UsageFile, progress: &dyn Progress) -> Result<Rows> {
    litellm::read(&book.labels, &file.name, open_input(file)?, progress)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportLitellm {
    /// Replace stored requests that come with other content.
    #[serde(default)]
    pub amend: bool,
    pub reason: Option<Reason>,
    /// Labels that the sender needs dropped or hashed, one on each line. The request is refused
    /// unless `[labels]` in the rules in force names them all.
    pub personal: Option<String>,
    #[serde(skip)]
    pub file: Option<UsageFile>,
}

impl Operation for ImportLitellm {
    const ENDPOINT: Endpoint = Endpoint {
        id: "import_litellm",
        route: "POST /imports/litellm",
        access: Access::INGEST,
        body: Body::FILE,
        summary: "Take in LiteLLM's spend logs",
    };

    fn attach(&mut self, file: &Path) -> Result<()> {
        self.file = Some(UsageFile { name: SOURCE.to_owned(), path: Some(file.to_owned()) });
        Ok(())
    }
}

impl UseCase for ImportLitellm {
    type Reply = Taken;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Taken> {
        let tenant = viewer.whole_tenant()?;
        let conflicts = ConflictOptions::without_restore(self.amend, &self.reason)?;
        let file = self.file.as_ref().ok_or_else(|| Error::new("no log is given", "send one"))?;
        with_current_book(tenant, |book| {
            check_in_force(book, self.personal.as_deref())?;
            let rows = preview(book, file, tenant.progress())?;
            let offer = read_offer(tenant, book, SOURCE, rows)?;
            let tolerance = 0;
            let replaces = |_: &Span, _: &Span| conflicts.amend;
            tenant.write(|db| {
                Ok(take_offer(tenant, db, book, offer, conflicts, tolerance, replaces)?.taken)
            })
        })
    }
}

//! The request of `import focus`.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use chargebook_base::error::{Problem, Result};
use chargebook_base::progress::Progress;
use chargebook_book::Book;
use chargebook_import::files::focus::Selection;
use chargebook_import::files::usage::UsageFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BillFile, CloudCosts, Overlap, Request, read, store_bill};
use crate::access::Access;
use crate::context::Viewer;
use crate::facts::ingest::open_input;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::rules::with_current_book;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportFocus {
    pub pool: String,
    /// Conditions such as `ServiceCategory=Compute`, one to a line.
    pub filter: Option<String>,
    /// `billed` (the default), `effective`, `list` or `contracted`.
    pub cost: Option<String>,
    /// The name under which a later import replaces this one. The default is each billing account.
    pub source: Option<String>,
    /// Add it to what is stored for its months, even where their charges overlap.
    #[serde(default)]
    pub append: bool,
    /// Put it in the place of what is stored for its months, even if it covers less.
    #[serde(default)]
    pub replace: bool,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(skip)]
    pub files: Vec<UsageFile>,
}

impl Operation for ImportFocus {
    const ENDPOINT: Endpoint = Endpoint {
        id: "import_focus",
        route: "POST /imports/focus",
        access: Access::INGEST,
        body: Body::FILE,
        summary: "Take in a cloud bill as a pool's costs",
    };

    fn attach(&mut self, file: &Path) -> Result<()> {
        self.files = vec![UsageFile { name: "bill".to_owned(), path: Some(file.to_owned()) }];
        Ok(())
    }
}

impl UseCase for ImportFocus {
    type Reply = CloudCosts;

    fn perform(self, viewer: &Viewer<'_>) -> Result<CloudCosts> {
        let tenant = viewer.whole_tenant()?;
        with_current_book(tenant, |book| {
            let costs = self.preview(book, tenant.progress())?;
            if self.dry_run { Ok(costs) } else { store_bill(tenant, book, costs) }
        })
    }
}

fn parsed<T: FromStr<Err: Display>>(field: &str, text: &str) -> Result<T> {
    let wrong = |cause: T::Err| Problem::new(cause.to_string(), "correct it").of_field(field);
    Ok(text.parse().map_err(wrong)?)
}

impl ImportFocus {
    /// What the files would give the pool. It needs no store.
    pub fn preview(&self, book: &Book, progress: &dyn Progress) -> Result<CloudCosts> {
        let filters = self.filter.iter().flat_map(|filters| filters.lines());
        let selection = Selection {
            cost: parsed("cost", self.cost.as_deref().unwrap_or("billed"))?,
            filters: filters.map(|filter| parsed("filter", filter)).collect::<Result<_>>()?,
        };
        let request = Request { pool: &self.pool, source: self.source.as_deref(), selection };
        let overlap = Overlap::of_flags(self.append, self.replace)?;
        let open = |file: &UsageFile| -> Result<BillFile<'_>> {
            Ok(BillFile { name: file.name.clone(), reader: open_input(file)? })
        };
        read(book, self.files.iter().map(open), &request, progress)?.on_overlap(overlap).checked()
    }
}

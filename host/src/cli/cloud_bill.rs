//! `import focus`.

use std::path::{Path, PathBuf};

use super::session::{Missing, Session};
use crate::app::cloud_bill::{self, BillFile, Overlap, Request};
use crate::book::{Book, InputFile};
use crate::error::{Error, Result};
use crate::import::focus::{CostColumn, Filter, Selection};

#[derive(clap::Args)]
pub struct Focus {
    /// The bill, or all of its parts, as CSV, gzip or xlsx; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The pool that its costs go to
    #[arg(long, value_name = "NAME")]
    pub pool: String,
    /// Take only rows that match, as in 'ServiceCategory=Compute', 'ChargeCategory!=Tax' or 'Tags.team=ml*'
    #[arg(long = "filter", value_name = "COLUMN=GLOB")]
    pub filters: Vec<Filter>,
    /// Which cost to take: billed, effective, list or contracted
    #[arg(long, value_name = "COLUMN", default_value = "billed")]
    pub cost: CostColumn,
    /// The name under which a later import replaces this one [default: each billing account]
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Add it to what is stored for its months, even where their charges overlap
    #[arg(long, conflicts_with = "replace")]
    pub append: bool,
    /// Put it in the place of what is stored for its months, even if it covers less
    #[arg(long)]
    pub replace: bool,
    /// Print the costs, and store nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub fn import(session: &Session<'_>, focus: Focus) -> Result<()> {
    let book = Book::open(&session.options.book)?;
    let open = |path: &PathBuf| -> Result<BillFile<'_>> {
        if path == Path::new("-") {
            return Ok(("stdin".to_owned(), Box::new(std::io::stdin())));
        }
        let InputFile { name, path } = session.input_file(path);
        Ok((name, Box::new(std::fs::File::open(&path).map_err(Error::io("read", &path))?)))
    };
    let selection = Selection { cost: focus.cost, filters: focus.filters };
    let request = Request { pool: &focus.pool, source: focus.source.as_deref(), selection };
    let costs = cloud_bill::read(&book, focus.files.iter().map(open), &request, session.terminal)?;
    let costs = costs.on_overlap(Overlap::of_flags(focus.append, focus.replace)?);
    if focus.dry_run {
        return session.print(&costs.checked()?);
    }
    session.print(&session.app(Missing::Create, |app| app.store_bill(&book, costs))?)
}

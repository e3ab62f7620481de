//! `import focus`.

use std::path::{Path, PathBuf};

use chargebook_engine::words::{count, grouped};

use super::print::{Grid, Page, Printable};
use super::session::{Missing, Session};
use crate::app::cloud_bill::{self, BillFile, CloudCosts, MonthCost, Request};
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
        let InputFile { name, path } = InputFile::new(book.folder(), &session.input_path(path));
        Ok((name, Box::new(std::fs::File::open(&path).map_err(Error::io("read", &path))?)))
    };
    let selection = Selection { cost: focus.cost, filters: focus.filters };
    let request = Request { pool: &focus.pool, source: focus.source.as_deref(), selection };
    let costs = cloud_bill::read(&book, focus.files.iter().map(open), &request, session.terminal)?;
    if focus.dry_run {
        return session.print(&costs);
    }
    session.print(&session.app(Missing::Create, |app| app.store_bill(&book, costs))?)
}

impl Printable for CloudCosts {
    fn page(&self, page: &mut Page) {
        let row = |month: &MonthCost| {
            let replaced = month.replaced.clone().unwrap_or_default();
            [
                month.period.to_string(),
                month.source.clone(),
                month.rows.to_string(),
                month.amount.clone(),
                replaced,
            ]
        };
        page.grid(&Grid::new(
            ["Period", "Source", "#Rows", "#Amount", "#Replaced"],
            self.costs.iter().map(row),
        ));
        page.section(format!(
            "{} {} for pool {}: the {} of {} out of {}. {}",
            grouped(&self.total),
            self.currency,
            self.pool,
            self.cost_column,
            count(self.rows_taken, "row"),
            grouped(&self.rows.to_string()),
            if self.stored { "Stored." } else { "Nothing was stored." }
        ));
    }

    /// As a costs file has them.
    fn grid(&self) -> Grid {
        let row = |month: &MonthCost| {
            [
                month.period.to_string(),
                self.pool.clone(),
                month.amount.clone(),
                month.source.clone(),
            ]
        };
        Grid::new(
            ["period", "pool", "#amount", "description"],
            self.costs.iter().filter(|month| month.rows > 0).map(row),
        )
    }
}

//! The readers of books and facts, as the fuzzers drive them: with no store, and on to a
//! bill, so that whatever they accept meets the engine too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use chargebook_engine::call::Answers;
use chargebook_engine::invoices::{InvoiceStamp, InvoicedPeriod};
use chargebook_engine::plan::Plan;
use chargebook_engine::program::Compiler;
use chargebook_engine::program::Program;
use chargebook_engine::run::{Computation, DayStore};
use chargebook_format::EngineVersion;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Calendar, Day, Period};
use chargebook_format::facts::{DayUsage, FactNeeds, Facts, SourceFacts, Usage};
use chargebook_format::record::Run;
use chargebook_report::{Statement, Status};

use chargebook_app::facts::check::read_inputs;
use chargebook_app::facts::{cloud_bill, slurm};
use chargebook_app::runtime::Runtime;
use chargebook_base::error::{Error, Result};
use chargebook_base::progress::Quiet;
use chargebook_book::Book;
use chargebook_import::collect::{Rows, litellm, prometheus};
use chargebook_import::files::Report;
use chargebook_import::files::focus::Selection;
use chargebook_import::files::sheets::prices::{self, CloudPrice};

use crate::documents::assert_storable;

pub struct Bench(Runtime);

pub struct Opened {
    book: Book,
    program: Program,
}

/// What was read from a book's files.
pub struct Read {
    pub sheet: SourceFacts,
    usage: Vec<Usage>,
}

impl DayStore for Read {
    fn usage(&self, day: &Day) -> chargebook_format::Result<DayUsage> {
        let parts: Vec<&Usage> = self.usage.iter().collect();
        Ok(DayUsage::merge(&parts, &day.span, |_, _| true, |_, _| "file"))
    }
}

impl Bench {
    pub fn new() -> Result<Self> {
        Runtime::new(1, 1).map(Self)
    }

    pub fn compiler(&self) -> &dyn Compiler {
        &self.0
    }

    pub fn runtime(&self) -> &Runtime {
        &self.0
    }

    pub fn open(&self, folder: &Path) -> Result<Opened> {
        let book = Book::open(folder)?;
        Ok(Opened { program: self.0.program(&book, &BTreeMap::new())?, book })
    }

    pub fn read(&self, Opened { book, program }: &Opened) -> Result<Read> {
        let mut report = Report::default();
        let (sheet, mut batch) = read_inputs(book, &book.inputs()?, program, &self.0, &mut report)?;
        report.check()?;
        let sheet = SourceFacts::default().replaced_by(sheet);
        assert_storable(&sheet);
        let usage = batch.pieces.iter().map(|piece| batch.spool.records(piece));
        Ok(Read { sheet, usage: usage.collect::<Result<_>>()? })
    }

    pub fn bill(
        &self,
        Opened { program, .. }: &Opened,
        read: &Read,
        period: Period,
    ) -> Result<Statement> {
        let calendar = Calendar::new(period, &program.rules.timezone)?;
        let needs = FactNeeds::of(EngineVersion::NEWEST, period, &program.rules);
        let needs = FactNeeds { tables: program.tables(), ..needs };
        let facts = Facts::of(&needs, std::slice::from_ref(&read.sheet));
        let spellings = BTreeMap::new();
        let plan = Plan::new(EngineVersion::NEWEST, program, &calendar, &facts, &spellings)?;
        let (finished, _) = Computation::new(&plan, &self.0.sandbox, read, Answers::Reexecute)
            .compute_with_timeline()?;
        assert_storable(&program.rules);
        assert_storable(&facts);
        assert_storable(&finished.run);
        check_invoices(program, &facts, &finished.run);
        Ok(Statement::new(&program.rules, &finished.run, Status::Draft, &[], None)?)
    }
}

/// Each invoice can be stored, and one in the book's currency asks for just what it posts.
fn check_invoices(Program { rules, tree, .. }: &Program, facts: &Facts, run: &Run) {
    let period = InvoicedPeriod {
        run,
        facts,
        rules,
        tree,
        rules_at_close: rules,
        rules_today: rules,
        issued: &[],
    };
    let date = run.period().first_day();
    let stamp = InvoiceStamp { date, issued_so_far: Some(0), salt: Hash::default(), note: "" };
    for invoice in period.due(&stamp).unwrap_or_default() {
        assert_storable(&invoice);
        if *invoice.currency() == invoice.book_currency {
            assert_eq!(invoice.net(), invoice.rows.iter().map(|row| row.book_amount).sum());
            assert_eq!(invoice.tax, invoice.book_tax);
        }
    }
}

impl Opened {
    pub fn read_sacct(&self, bytes: &[u8]) -> Result<()> {
        slurm::preview(&self.book, "jobs.txt", bytes, &Quiet).map(drop)
    }

    pub fn read_litellm(&self, bytes: &[u8]) -> Result<Rows> {
        litellm::read(&self.book.labels, "log", bytes, &Quiet)
    }

    pub fn read_prometheus(&self, result: &str, hour: &Range<i64>) -> Result<Rows> {
        let settings = &self.book.collectors.prometheus;
        prometheus::read_given_hour(settings, result, hour)
    }

    pub fn read_prices(&self, bytes: &[u8]) -> Result<Vec<CloudPrice>> {
        let mut report = Report::default();
        let prices = prices::read("prices.csv", bytes, &self.book.file_settings(), &mut report)?;
        report.check().map(|()| prices)
    }

    pub fn read_focus(&self, bytes: &[u8]) -> Result<()> {
        let cost = "billed".parse().map_err(Error::corrupt)?;
        let selection = Selection { cost, filters: Vec::new() };
        let request = cloud_bill::Request { pool: "cloud", source: None, selection };
        let file = cloud_bill::BillFile { name: "bill.csv".to_owned(), reader: Box::new(bytes) };
        cloud_bill::read(&self.book, [Ok(file)], &request, &Quiet).map(drop)
    }
}

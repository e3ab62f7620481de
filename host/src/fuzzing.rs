//! The readers of books and facts, as the fuzzers in `fuzz/` drive them: with no store, and on to a
//! bill, so that whatever they accept meets the engine too.

use std::collections::BTreeMap;
use std::path::Path;

use chargebook_engine::EngineVersion;
use chargebook_engine::calendar::{Calendar, Day, Period};
use chargebook_engine::facts::{DayUsage, Facts, Sheet, Usage};
use chargebook_engine::program::Program;
use chargebook_engine::report::{Statement, Status};
use chargebook_engine::run::{Answers, Archive, Compiler, Job, Plan};

use crate::app::{Amount, Listener, cloud_bill, read_inputs, slurm};
use crate::book::Book;
use crate::error::Result;
use crate::import::Report;
use crate::import::focus::Selection;
use crate::modules::Runtime;

pub struct Bench(Runtime);

pub struct Opened {
    book: Book,
    program: Program,
}

/// What was read from a book's files.
pub struct Read {
    sheet: Sheet,
    usage: Vec<Usage>,
}

impl Archive for Read {
    fn usage(&self, day: &Day) -> chargebook_engine::Result<DayUsage> {
        let parts: Vec<&Usage> = self.usage.iter().collect();
        Ok(DayUsage::merge(&parts, &day.span, |_, _| true, |_, _| "file"))
    }
}

pub(crate) struct Quiet;

impl Listener for Quiet {
    fn begin(&self, _: &str, _: Amount) {}
    fn advance(&self, _: u64) {}
    fn warn(&self, _: &str) {}
}

impl Bench {
    pub fn new() -> Result<Self> {
        Runtime::new(1, 1).map(Self)
    }

    pub fn compiler(&self) -> &dyn Compiler {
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
        let usage = batch.pieces.iter().map(|piece| batch.spool.records(piece));
        Ok(Read {
            sheet: Sheet::default().replaced_by(sheet),
            usage: usage.collect::<Result<_>>()?,
        })
    }

    pub fn bill(
        &self,
        Opened { program, .. }: &Opened,
        read: &Read,
        period: Period,
    ) -> Result<Statement> {
        let calendar = Calendar::new(period, &program.rules.timezone)?;
        let facts = Facts::of(
            EngineVersion::NEWEST,
            period,
            std::slice::from_ref(&read.sheet),
            &program.tables(),
        );
        let spellings = BTreeMap::new();
        let plan = Plan::new(EngineVersion::NEWEST, program, &calendar, &facts, &spellings)?;
        let (run, ..) =
            Job::new(&plan, &self.0.sandbox, read, Answers::Reexecute).compute_with_timeline()?;
        Ok(Statement::new(&program.rules, &run, Status::Draft, &[], None)?)
    }
}

impl Opened {
    pub fn read_sacct(&self, bytes: &[u8]) -> Result<()> {
        slurm::preview(&self.book, "jobs.txt", bytes, &Quiet).map(drop)
    }

    pub fn read_focus(&self, bytes: &[u8]) -> Result<()> {
        let cost = "billed".parse().map_err(crate::error::Error::corrupt)?;
        let selection = Selection { cost, filters: Vec::new() };
        let request = cloud_bill::Request { pool: "cloud", source: None, selection };
        let file: cloud_bill::BillFile<'_> = ("bill.csv".to_owned(), Box::new(bytes));
        cloud_bill::read(&self.book, [Ok(file)], &request, &Quiet).map(drop)
    }
}

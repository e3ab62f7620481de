//! Evaluations, which may be too many to hold: CSV and JSON are written as they come.

use super::grid::CsvHeader;
use std::io::{self, Write};

use chargebook_format::words::count;
use chargebook_report::EvaluationRow;

use super::explanation::evaluation_grid;
use super::{Format, Page};

/// How many rows are written at once, and the most that a table shows.
const BATCH: usize = 1000;

pub struct EvaluationStream<'a> {
    format: Format,
    out: &'a mut (dyn Write + Send),
    pending: Vec<EvaluationRow>,
    seen: u64,
    started: bool,
    written: io::Result<()>,
}

impl<'a> EvaluationStream<'a> {
    pub fn new(format: Format, out: &'a mut (dyn Write + Send)) -> Self {
        Self { format, out, pending: Vec::new(), seen: 0, started: false, written: Ok(()) }
    }

    pub fn push(&mut self, row: EvaluationRow) {
        self.seen += 1;
        if self.pending.len() == BATCH && self.format != Format::Table {
            self.write("");
        }
        if self.pending.len() < BATCH {
            self.pending.push(row);
        }
    }

    fn write(&mut self, ending: &str) {
        let rows = std::mem::take(&mut self.pending);
        let is_first = !std::mem::replace(&mut self.started, true);
        let mut write = || {
            let mut out = io::BufWriter::new(&mut *self.out);
            match self.format {
                Format::Csv => {
                    let header = if is_first { CsvHeader::Written } else { CsvHeader::LeftOut };
                    evaluation_grid(&rows).write_csv(&mut out, header)?;
                }
                Format::Json => {
                    out.write_all(if is_first { b"[" } else { b"" })?;
                    for (index, row) in rows.iter().enumerate() {
                        out.write_all(if is_first && index == 0 { b"\n" } else { b",\n" })?;
                        serde_json::to_writer(&mut out, row)?;
                    }
                    out.write_all(ending.as_bytes())?;
                }
                Format::Table => {
                    let mut page = Page::default();
                    page.grid(&evaluation_grid(&rows));
                    if self.seen > rows.len() as u64 {
                        page.section(format!(
                            "These are the first of {}. For all of them, add --format csv.",
                            count(self.seen, "row")
                        ));
                    }
                    page.write(&mut out)?;
                }
            }
            out.flush()
        };
        if self.written.is_ok() {
            self.written = write();
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write("\n]\n");
        self.written
    }
}

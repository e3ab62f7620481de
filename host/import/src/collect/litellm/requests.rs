//! Gathers the records of one log, and what was wrong with its rows.

use std::collections::HashMap;

use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::progress::Progress;
use chargebook_format::words::count;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::entry::{Entry, Field};
use super::record::record;
use crate::collect::{Row, Rows};
use crate::files::Report;
use crate::files::labels::PersonalLabels;

const MAX_REQUESTS: usize = 5_000_000;
/// The dashboard's export and `/spend/logs` stop at this many rows.
const LITELLM_CAP: u64 = 10_000;
/// The label that names the cost center.
const TEAM: &str = "team";

/// The first row with some id.
struct FirstRow {
    line: u64,
    content_hash: u64,
}

pub struct Requests<'a> {
    file: &'a str,
    /// False if the book drops or hashes the team, whose name must then not be stored.
    names_cost_center: bool,
    rows: Rows,
    /// By the hash of the id.
    first_rows: HashMap<u128, FirstRow>,
    rows_read: u64,
    rows_without_tokens: u64,
    /// How many rows all the pages are said to hold.
    rows_expected: u64,
    report: Report,
    /// What ended the reading, and is no fault of one row.
    failure: Option<Error>,
}

impl<'a> Requests<'a> {
    pub fn new(file: &'a str, labels: &PersonalLabels) -> Result<Self> {
        Ok(Self {
            file,
            names_cost_center: labels.treatment(TEAM).is_none(),
            rows: Rows::new()?,
            first_rows: HashMap::new(),
            rows_read: 0,
            rows_without_tokens: 0,
            rows_expected: 0,
            report: Report::default(),
            failure: None,
        })
    }

    pub fn wants_more(&self) -> bool {
        self.failure.is_none() && !self.report.is_full()
    }

    pub fn expect_rows(&mut self, total: u64) {
        self.rows_expected = self.rows_expected.max(total);
    }

    pub fn refuse(&mut self, problem: Problem) {
        self.report.refuse(problem.in_file(self.file));
    }

    pub fn take(&mut self, line: u64, entry: Result<Entry, Problem>) {
        if !self.wants_more() {
            return;
        }
        self.rows_read += 1;
        match entry.and_then(|entry| record(&entry)) {
            Ok(Some(row)) => self.failure = self.add(line, row).err(),
            Ok(None) => self.rows_without_tokens += 1,
            Err(problem) => self.refuse(problem.on_line(line)),
        }
    }

    fn add(&mut self, line: u64, mut row: Row) -> Result<()> {
        let id_hash = xxh3_128(row.get("id").as_bytes());
        let content_hash = xxh3_64(format!("{row:?}").as_bytes());
        let first = self.first_rows.entry(id_hash).or_insert(FirstRow { line, content_hash });
        if first.content_hash != content_hash {
            let cause = format!("a row on line {} has this id, and other content", first.line);
            self.refuse(Field::RequestId.problem(cause, "remove one of them").on_line(line));
        }
        if self.first_rows.len() > MAX_REQUESTS {
            let cause = "it has more than 5 million requests";
            let problem = Problem::new(cause, "export a shorter time at once");
            return Err(problem.in_file(self.file).on_line(line).into());
        }
        if self.names_cost_center {
            row.charge_to(TEAM);
        }
        self.rows.push(row)
    }

    /// The records, unless any row was refused.
    pub fn finish(mut self, progress: &dyn Progress) -> Result<Rows> {
        if let Some(error) = self.failure {
            return Err(error);
        }
        self.report.check()?;
        let file = self.file;
        if self.rows_read < self.rows_expected {
            progress.warn(&format!(
                "{file} has {} of the {} that its pages count; import the other pages too",
                self.rows_read,
                count(self.rows_expected, "request")
            ));
        } else if self.rows_read == LITELLM_CAP {
            progress.warn(&format!(
                "{file} has exactly 10,000 requests, which is where LiteLLM cuts an export short; export shorter times, or copy the table"
            ));
        } else if self.rows_read == 0 {
            progress.warn(&format!("{file} has no requests"));
        }
        if self.rows_without_tokens > 0 {
            let left_out = count(self.rows_without_tokens, "request");
            progress.warn(&format!("{file}: left out {left_out} with no tokens"));
        }
        Ok(self.rows)
    }
}

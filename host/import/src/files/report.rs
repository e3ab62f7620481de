//! What reading files turned up.

use std::collections::BTreeSet;

use chargebook_base::error::{Error, Problem, Result};
use chargebook_format::words::count;

/// Reading stops once this many problems are known.
const MAX_PROBLEMS: usize = 10_000;
const MAX_WARNINGS: usize = 100;

#[derive(Debug, Default)]
pub struct Report {
    problems: Vec<Problem>,
    pub warnings: BTreeSet<String>,
}

impl Report {
    pub fn refuse(&mut self, problem: Problem) {
        if !self.is_full() {
            self.problems.push(problem);
        }
    }

    pub(crate) fn refuse_all(&mut self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            self.refuse(problem);
        }
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.insert(warning);
        }
    }

    pub fn is_full(&self) -> bool {
        self.problems.len() >= MAX_PROBLEMS
    }

    pub fn is_clean(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        self.refuse_all(other.problems);
        for warning in other.warnings {
            self.warn(warning);
        }
    }

    /// An error with every problem so far, if there is one.
    pub fn check(&mut self) -> Result<()> {
        if self.is_clean() {
            return Ok(());
        }
        let more = if self.is_full() { ", and reading stopped there" } else { "" };
        let outcome =
            format!("{}{more}. Nothing was stored.", count(self.problems.len(), "problem"));
        self.problems.sort();
        Err(Error::from(std::mem::take(&mut self.problems)).with_outcome(outcome))
    }
}

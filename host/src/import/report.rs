//! What reading files turned up.

use std::collections::BTreeSet;

use chargebook_engine::words::count;

use crate::error::{Error, Problem, Result};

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
        other.problems.into_iter().for_each(|problem| self.refuse(problem));
        other.warnings.into_iter().for_each(|warning| self.warn(warning));
    }

    /// An error with every problem so far, if there is one.
    pub fn check(&mut self) -> Result<()> {
        if self.is_clean() {
            return Ok(());
        }
        let more = if self.is_full() { ", and reading stopped there" } else { "" };
        let outcome =
            Some(format!("{}{more}. Nothing was stored.", count(self.problems.len(), "problem")));
        self.problems.sort();
        Err(Error { outcome, ..std::mem::take(&mut self.problems).into() })
    }
}

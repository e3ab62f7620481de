//! `import sacct`: takes in Slurm's jobs.

use std::io::Read;
use std::ops::Range;

use super::collect::Taken;
use super::{App, Listener, Manner};
use crate::book::Book;
use crate::collect::{Rows, slurm};
use crate::error::Result;

/// Every export is the same source, so that a job which comes again is stored once.
const SOURCE: &str = "sacct";

/// The records that an import would store. `name` is the input's, for messages.
pub fn preview(book: &Book, name: &str, input: impl Read, listener: &dyn Listener) -> Result<Rows> {
    slurm::read(&book.collectors.slurm, name, input, listener)
}

impl App<'_> {
    /// A stored day of a job is replaced by a longer one, or with `manner.amend` by any.
    pub fn import_sacct(
        &self,
        book: &Book,
        name: &str,
        input: impl Read,
        manner: Manner<'_>,
    ) -> Result<Taken> {
        let offer = self.offer(book, SOURCE, preview(book, name, input, self.listener)?)?;
        let replaces = |new: &Range<i64>, old: &Range<i64>| {
            manner.amend || (new != old && new.start <= old.start && old.end <= new.end)
        };
        self.write(|db| self.take_offer(db, book, offer, manner, replaces))
    }
}

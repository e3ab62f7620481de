//! Settles a file's notation from all of its rows, while its blocks are read in any order.
//!
//! A block that cannot settle its own doubts is put aside, and read again once every block has
//! given its clues. So a clue on the last line counts for the first.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use tempfile::SpooledTempFile;

use super::Report;
use super::blocks::{Block, Blocks};
use super::notation::{Answers, Clues, Form, Notation};
use super::origin::Origin;
use super::spool::failed;
use crate::error::Result;

pub struct Attempt<T> {
    clues: Clues,
    /// `None` if the block has to wait.
    read: Option<(T, Report)>,
}

/// `answers` are the file's, for a block that was put aside.
pub fn attempt<T>(
    block: &Block,
    answers: Option<Answers>,
    read: impl Fn(&Notation<'_>, &mut Report) -> T,
) -> Attempt<T> {
    let (dialect, form) = (&*block.origin.dialect, block.form());
    let once = |answers| {
        let (notation, mut report) = (Notation::new(dialect, form, answers), Report::default());
        let value = read(&notation, &mut report);
        (notation.answers, notation.into_clues(), (value, report))
    };
    let (guess, clues, first) = once(answers);
    let read = answers
        .or(clues.early(dialect, form))
        .map(|answers| if answers == guess { first } else { once(Some(answers)).2 });
    Attempt { clues, read }
}

pub struct Doubts {
    /// By the file's place among those that are read together.
    files: BTreeMap<usize, (Arc<Origin>, Form, Clues)>,
    answers: BTreeMap<usize, Answers>,
    /// Each block's file, and where in the spool its bytes are.
    aside: Vec<(usize, Block, u64, usize)>,
    spool: SpooledTempFile,
}

impl Default for Doubts {
    fn default() -> Self {
        let (files, answers, aside) = Default::default();
        Self { files, answers, aside, spool: SpooledTempFile::new(32 << 20) }
    }
}

impl Doubts {
    /// What the attempt read, unless the block is put aside.
    pub fn note<T>(
        &mut self,
        file: usize,
        mut block: Block,
        attempt: Attempt<T>,
        report: &mut Report,
    ) -> Result<Option<T>> {
        let new = || (Arc::clone(&block.origin), block.form(), Clues::default());
        self.files.entry(file).or_insert_with(new).2.merge(attempt.clues);
        if let Some((value, own)) = attempt.read {
            report.merge(own);
            return Ok(Some(value));
        }
        let (bytes, offset) =
            (std::mem::take(&mut block.bytes), self.spool.seek(SeekFrom::End(0)).map_err(failed)?);
        self.spool.write_all(&bytes).map_err(failed)?;
        self.aside.push((file, Block { file_bytes: 0, ..block }, offset, bytes.len()));
        Ok(None)
    }

    /// Call it once every block has been noted. It refuses each file that stays ambiguous.
    pub fn settle(&mut self, report: &mut Report) {
        for (file, (origin, form, clues)) in std::mem::take(&mut self.files) {
            match clues.verdict(&origin.dialect, form) {
                Ok(answers) => _ = self.answers.insert(file, answers),
                Err(problems) => problems
                    .into_iter()
                    .for_each(|problem| report.refuse(problem.in_file(&origin.file))),
            }
        }
        self.aside.sort_by_key(|(file, block, ..)| std::cmp::Reverse((*file, block.first_line)));
    }

    /// The next block that was put aside, and can now be read.
    pub fn resume(&mut self) -> Result<Option<(usize, Block, Answers)>> {
        while let Some((file, mut block, offset, length)) = self.aside.pop() {
            let Some(answers) = self.answers.get(&file) else { continue };
            block.bytes.resize(length, 0);
            self.spool
                .seek(SeekFrom::Start(offset))
                .and_then(|_| self.spool.read_exact(&mut block.bytes))
                .map_err(failed)?;
            return Ok(Some((file, block, *answers)));
        }
        Ok(None)
    }
}

/// Reads one file on this thread. `keep` is given what `read` made of each block, in any order.
pub fn read_file<T>(
    mut blocks: Blocks<'_>,
    report: &mut Report,
    read: impl Fn(&Block, &Notation<'_>, &mut Report) -> T,
    mut keep: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut doubts = Doubts::default();
    let mut take = |doubts: &mut Doubts, block: Block, answers, report: &mut Report| {
        let attempt = attempt(&block, answers, |notation, report| read(&block, notation, report));
        doubts.note(0, block, attempt, report)?.map_or(Ok(()), &mut keep)
    };
    while let Some(block) = blocks.next(report).filter(|_| !report.is_full()) {
        take(&mut doubts, block, None, report)?;
    }
    doubts.settle(report);
    while let Some((_, block, answers)) = doubts.resume()? {
        take(&mut doubts, block, Some(answers), report)?;
    }
    Ok(())
}

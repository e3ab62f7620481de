//! Settles a file's notation from all of its rows, while its blocks are read in any order.
//!
//! A block whose own cells leave a date or a number ambiguous is put aside, and read again once
//! every block has given its clues. So a clue on the last line counts for the first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_base::error::Result;

use super::block::Block;
use super::block_reader::BlockReader;
use super::origin::Origin;
use crate::files::bytes::temporary::{ByteRange, TemporaryFile};
use crate::files::cells::clues::{Answers, Clues, FileForm};
use crate::files::cells::notation::Notation;
use crate::files::report::Report;

/// A block that is to be read.
pub struct Task {
    /// The place of its file among those that are read together.
    pub file: usize,
    pub block: Block,
    /// The answers of the whole file, for a block that was put aside.
    pub answers: Option<Answers>,
}

/// What came of reading a block.
pub struct Attempt<T> {
    clues: Clues,
    /// `None` if the block has to wait for the rest of its file.
    read: Option<(T, Report)>,
}

impl Task {
    /// Reads the block by a guess, and again if its own clues go against the guess.
    pub fn attempt<T>(&self, read: impl Fn(&Block, &Notation<'_>, &mut Report) -> T) -> Attempt<T> {
        let dialect = &*self.block.origin.dialect;
        let form = self.block.form();
        let read_by = |answers| {
            let notation = Notation::new(dialect, form, answers);
            let mut report = Report::default();
            let value = read(&self.block, &notation, &mut report);
            Attempt { clues: notation.into_clues(), read: Some((value, report)) }
        };
        let guess = self.answers.unwrap_or_else(|| Answers::guess(dialect));
        let first = read_by(guess);
        match self.answers.or(first.clues.early_answers(dialect, form)) {
            Some(answers) if answers == guess => first,
            Some(answers) => Attempt { clues: first.clues, read: read_by(answers).read },
            None => Attempt { clues: first.clues, read: None },
        }
    }
}

/// What the blocks of one file have shown so far.
struct FileClues {
    origin: Arc<Origin>,
    form: FileForm,
    clues: Clues,
}

/// A block whose bytes are in the temporary file.
struct WaitingBlock {
    file: usize,
    block: Block,
    bytes: ByteRange,
}

/// The clues of the files that are read together, and the blocks that wait for their answers.
pub struct Resolver {
    /// By the file's place, as are the answers.
    files: BTreeMap<usize, FileClues>,
    answers: BTreeMap<usize, Answers>,
    waiting: Vec<WaitingBlock>,
    temporary: TemporaryFile,
}

impl Default for Resolver {
    fn default() -> Self {
        Self {
            files: BTreeMap::new(),
            answers: BTreeMap::new(),
            waiting: Vec::new(),
            temporary: TemporaryFile::new(32 << 20),
        }
    }
}

impl Resolver {
    /// Takes an attempt's clues. Returns what it read, unless the block is put aside.
    pub fn note<T>(
        &mut self,
        task: Task,
        attempt: Attempt<T>,
        report: &mut Report,
    ) -> Result<Option<T>> {
        let Task { file, block, .. } = task;
        let known = self.files.entry(file).or_insert_with(|| FileClues {
            origin: Arc::clone(&block.origin),
            form: block.form(),
            clues: Clues::default(),
        });
        known.clues.merge(attempt.clues);
        if let Some((value, own_report)) = attempt.read {
            report.merge(own_report);
            return Ok(Some(value));
        }
        let bytes = self.temporary.append(&block.bytes)?;
        let block = Block { bytes: Vec::new(), file_bytes: 0, ..block };
        self.waiting.push(WaitingBlock { file, block, bytes });
        Ok(None)
    }

    /// Call it once every block has been noted. It refuses each file that stays ambiguous.
    pub fn settle(&mut self, report: &mut Report) {
        for (file, FileClues { origin, form, clues }) in std::mem::take(&mut self.files) {
            match clues.verdict(&origin.dialect, form) {
                Ok(answers) => {
                    self.answers.insert(file, answers);
                }
                Err(problems) => {
                    report.refuse_all(
                        problems.into_iter().map(|problem| problem.in_file(&origin.file)),
                    );
                }
            }
        }
        self.waiting.sort_by_key(|waiting| Reverse((waiting.file, waiting.block.first_line)));
    }

    /// The next block that was put aside, and can now be read.
    pub fn resume(&mut self) -> Result<Option<Task>> {
        while let Some(WaitingBlock { file, mut block, bytes }) = self.waiting.pop() {
            let Some(answers) = self.answers.get(&file) else { continue };
            block.bytes = self.temporary.read(bytes)?;
            return Ok(Some(Task { file, block, answers: Some(*answers) }));
        }
        Ok(None)
    }
}

/// Reads one file on this thread. `keep` is given what `read` made of each block, in any order.
pub fn read_file<T>(
    mut blocks: BlockReader<'_>,
    report: &mut Report,
    read: impl Fn(&Block, &Notation<'_>, &mut Report) -> T,
    mut keep: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut resolver = Resolver::default();
    let mut perform = |task: Task, resolver: &mut Resolver, report: &mut Report| {
        let attempt = task.attempt(&read);
        resolver.note(task, attempt, report)?.map_or(Ok(()), &mut keep)
    };
    while let Some(block) = blocks.next(report).filter(|_| !report.is_full()) {
        perform(Task { file: 0, block, answers: None }, &mut resolver, report)?;
    }
    resolver.settle(report);
    while let Some(task) = resolver.resume()? {
        perform(task, &mut resolver, report)?;
    }
    Ok(())
}

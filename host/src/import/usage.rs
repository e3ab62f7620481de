//! Reads usage files on all threads into a spool, cut into pieces that a day's run can pick from.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::{DAY, SECOND};
use chargebook_engine::facts::Usage;
use jiff::tz::TimeZone;
use rayon::prelude::*;

use super::blocks::{Block, Blocks};
use super::doubts::{Doubts, attempt};
use super::notation::{Answers, Notation};
use super::origin::Origin;
use super::record::{RecordReader, SCHEMA};
use super::{Packed, Piece, Report, Settings, Spool};
use crate::book::InputFile;
use crate::error::{Error, Result};
use crate::store::{IdEntry, whole_id_hash};

/// Their ids are held in memory, at eight bytes each.
const MAX_RECORDS: usize = 200_000_000;

#[derive(Clone, Debug)]
pub struct UsageFile {
    /// Its name as a source.
    pub name: String,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
}

impl From<&InputFile> for UsageFile {
    fn from(file: &InputFile) -> Self {
        Self { name: file.name.clone(), path: Some(file.path.clone()) }
    }
}

impl UsageFile {
    fn open(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match &self.path {
            Some(path) => Box::new(std::fs::File::open(path).map_err(Error::io("read", path))?),
            None => Box::new(std::io::stdin()),
        })
    }

    /// The hash of its bytes, if it can be read a second time.
    pub fn content(&self) -> Result<Option<Hash>> {
        let Some(path) = self.path.as_ref().filter(|path| path.is_file()) else { return Ok(None) };
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(self.open()?).map_err(Error::io("read", path))?;
        Ok(Some(hasher.finalize().into()))
    }
}

/// Files that have been read, and found sound row by row.
#[derive(Default)]
pub struct Batch {
    /// Each file's name and the hash of its bytes.
    pub files: Vec<(String, Hash)>,
    pub spool: Spool,
    /// In the order of files and lines.
    pub pieces: Vec<Piece>,
    /// In order, an entry for each record, whose place is its piece.
    pub ids: Vec<IdEntry>,
    /// By piece, whether one of its ids may come again in the batch.
    pub has_repeats: Vec<bool>,
    /// Until the pieces are put in order, the whole hash of each of their ids.
    hashes: Vec<u64>,
    pub spellings: BTreeMap<String, String>,
}

/// Hands out the files' blocks, one file after another.
struct Feed<'a> {
    files: &'a [UsageFile],
    settings: &'a Settings,
    current: Option<Blocks<'a>>,
    contents: Vec<Hash>,
}

impl Feed<'_> {
    fn next(&mut self, report: &mut Report) -> Option<(usize, Block)> {
        while let Some(file) = self.files.get(self.contents.len()) {
            if self.current.is_none() {
                match file.open() {
                    Ok(reader) => {
                        let dialect = self.settings.reading.of(&file.name).clone();
                        self.current = Some(Blocks::new(
                            Origin::new(&file.name, Some(&SCHEMA), dialect),
                            reader,
                        ));
                    }
                    Err(error) => {
                        error.problems.into_iter().for_each(|problem| report.refuse(problem))
                    }
                }
            }
            if let Some(block) = self.current.as_mut().and_then(|blocks| blocks.next(report)) {
                return Some((self.contents.len(), block));
            }
            self.contents
                .push(self.current.take().map(|blocks| blocks.meter().hash()).unwrap_or_default());
        }
        None
    }
}

/// Call it on the threads that are to do the work. `progress` is told of bytes as they are read.
pub fn read(
    files: &[UsageFile],
    settings: &Settings,
    report: &mut Report,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<Batch> {
    let feed = Mutex::new(Feed { files, settings, current: None, contents: Vec::new() });
    let shared = Mutex::new((Batch::default(), Doubts::default(), report));
    let first_reading =
        |report: &mut Report| Ok(lock(&feed).next(report).map(|(file, block)| (file, block, None)));
    read_blocks(&shared, settings, progress, first_reading)?;
    {
        let (_, doubts, report) = &mut *lock(&shared);
        doubts.settle(report);
    }
    let second_reading = |_: &mut Report| {
        Ok(lock(&shared).1.resume()?.map(|(file, block, answers)| (file, block, Some(answers))))
    };
    read_blocks(&shared, settings, progress, second_reading)?;
    let (mut batch, ..) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
    let contents = feed.into_inner().unwrap_or_else(PoisonError::into_inner).contents;
    batch.files = files.iter().map(|file| file.name.clone()).zip(contents).collect();
    batch.put_in_order();
    Ok(batch)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads on all threads, until `next` has no more.
fn read_blocks(
    shared: &Mutex<(Batch, Doubts, &mut Report)>,
    settings: &Settings,
    progress: &(dyn Fn(u64) + Sync),
    next: impl Fn(&mut Report) -> Result<Option<(usize, Block, Option<Answers>)>> + Sync,
) -> Result<()> {
    (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).try_for_each(|_| {
        loop {
            let mut own = Report::default();
            let attempted = next(&mut own)?.map(|(file, block, answers)| {
                let read = |notation: &Notation<'_>, report: &mut Report| {
                    read_block(file, &block, notation, settings, report)
                };
                (file, attempt(&block, answers, read), block)
            });
            let (batch, doubts, report) = &mut *lock(shared);
            report.merge(own);
            let Some((file, attempt, block)) = attempted.filter(|_| !report.is_full()) else {
                return Ok(());
            };
            progress(block.file_bytes);
            if let Some(read) = doubts
                .note(file, block, attempt, report)?
                .transpose()?
                .filter(|_| report.is_clean())
            {
                read.spellings.into_iter().for_each(|(sku, typed)| batch.spell(sku, typed));
                read.pieces
                    .into_iter()
                    .try_for_each(|(packed, hashes)| batch.add(packed, &hashes))?;
            }
        }
    })
}

struct Records {
    /// Each piece, with the hashes of its ids.
    pieces: Vec<(Packed, Vec<u64>)>,
    spellings: Vec<(String, String)>,
}

fn read_block(
    file: usize,
    block: &Block,
    notation: &Notation<'_>,
    settings: &Settings,
    report: &mut Report,
) -> Result<Records> {
    let mut reader = RecordReader::new(settings, notation);
    let (mut groups, mut places) = (Vec::<(Usage, Vec<u64>)>::new(), BTreeMap::new());
    let (mut last_span, mut place) = (None, 0);
    block.each_row(notation, report, |row| {
        let (line, groups) = (row.row.line, &mut groups);
        reader.read(row, |id, span| {
            if last_span.replace(span.clone()).as_ref() != Some(&span) {
                place =
                    *places.entry(group(&span, &notation.dialect.book_zone)).or_insert_with(|| {
                        groups.push(Default::default());
                        groups.len() - 1
                    });
            }
            let (records, lines) = &mut { groups }[place];
            lines.push(line);
            records.begin(id, span)
        });
    });
    let pack = |(records, lines): (Usage, Vec<u64>)| {
        Ok((
            Packed::new(file, &records, &lines)?,
            (0..records.len()).map(|row| whole_id_hash(records.id_bytes(row))).collect(),
        ))
    };
    let pieces =
        groups.into_iter().filter(|_| report.is_clean()).map(pack).collect::<Result<_>>()?;
    Ok(Records { pieces, spellings: reader.spellings() })
}

/// The local day on which a record starts, and roughly how many more it lasts. This only keeps a
/// day's run from reading much that it does not need.
fn group(record: &Range<i64>, zone: &TimeZone) -> (i64, u32) {
    let offset = jiff::Timestamp::from_microsecond(record.start)
        .map_or(0, |time| zone.to_offset(time).seconds());
    let day = |instant: i64| (instant + i64::from(offset) * SECOND).div_euclid(DAY);
    let more_days = (day(record.end - 1) - day(record.start)).max(0) as u64;
    (day(record.start), more_days.checked_ilog(4).map_or(0, |size| size + 1))
}

/// The standard sort is twice as quick as rayon's, so each thread is given a part for it.
fn sort_hashes(hashes: &mut [u64], threads: usize) {
    if threads < 2 || hashes.len() < 1 << 14 {
        return hashes.sort_unstable();
    }
    let (low, _, high) = hashes.select_nth_unstable(hashes.len() / 2);
    rayon::join(
        || sort_hashes(low, threads.div_ceil(2)),
        || sort_hashes(high, threads.div_ceil(2)),
    );
}

impl Batch {
    /// Of several spellings of a SKU, the first in byte order stays.
    fn spell(&mut self, sku: String, typed: String) {
        let spelling = self.spellings.entry(sku).or_insert_with(|| typed.clone());
        if typed < *spelling {
            *spelling = typed;
        }
    }

    fn add(&mut self, packed: Packed, hashes: &[u64]) -> Result<()> {
        // Amendments can add as many segments again.
        if self.hashes.len() + hashes.len() > MAX_RECORDS
            || self.pieces.len() >= IdEntry::PLACES / 8
        {
            return Err(Error::new(
                "one load may hold 200 million records in 2 million segments, and this has more",
                "load the files a few at a time with `chargebook ingest`",
            ));
        }
        self.hashes.extend_from_slice(hashes);
        self.pieces.push(self.spool.add(packed)?);
        Ok(())
    }

    /// Threads finish blocks in any order, and nothing that is stored or reported may show that.
    fn put_in_order(&mut self) {
        let mut order: Vec<usize> = (0..self.pieces.len()).collect();
        order.sort_by_key(|old| {
            let piece = &self.pieces[*old];
            (piece.file, piece.first_line, piece.hash)
        });
        let mut places = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(old, new)| places[*old] = new);
        // The index's 40 bits collide by chance among millions of ids, and looking into a repeat takes
        // long. So here a hash gives up only as many bits as its piece's place needs.
        let mask = order.len().next_power_of_two() as u64 - 1;
        let mut hashes = std::mem::take(&mut self.hashes);
        let mut rest = hashes.as_mut_slice();
        for (piece, place) in self.pieces.iter().zip(places) {
            let own = rest.split_off_mut(..piece.records).unwrap_or_default();
            own.iter_mut().for_each(|hash| *hash = (*hash & !mask) | place);
        }
        sort_hashes(&mut hashes, rayon::current_num_threads());
        self.has_repeats = vec![false; order.len()];
        for pair in hashes.array_windows().filter(|[a, b]| a | mask == b | mask) {
            pair.iter().for_each(|hash| self.has_repeats[(hash & mask) as usize] = true);
        }
        let entry = |hash: u64| IdEntry::of_whole(hash, (hash & mask) as usize);
        self.ids = hashes.into_iter().map(entry).collect();
        self.ids.chunk_by_mut(|a, b| a.hash() == b.hash()).for_each(<[_]>::sort_unstable);
        self.pieces = order.into_iter().map(|old| self.pieces[old].clone()).collect();
    }
}

//! Reads usage files on all threads into a spool, cut into pieces that a day's run can pick from.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::{DAY, SECOND};
use chargebook_engine::facts::{Record, Usage};
use rayon::prelude::*;

use super::blocks::{Block, Blocks};
use super::record::{RecordReader, SCHEMA};
use super::row::Checker;
use super::{Packed, Piece, Report, Settings, Spool};
use crate::book::InputFile;
use crate::error::{Error, Result};
use crate::store::{IdEntry, id_hash};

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
    pub spellings: BTreeMap<String, String>,
}

/// Hands out the files' blocks, one file after another.
struct Feed<'a> {
    files: &'a [UsageFile],
    current: Option<Blocks<'a>>,
    contents: Vec<Hash>,
}

impl Feed<'_> {
    fn next(&mut self, report: &mut Report) -> Option<(usize, Block)> {
        while let Some(file) = self.files.get(self.contents.len()) {
            if self.current.is_none() {
                match file.open() {
                    Ok(reader) => {
                        self.current = Some(Blocks::new(&file.name, Some(&SCHEMA), reader))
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
                .push(self.current.take().map(|blocks| blocks.content()).unwrap_or_default());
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
    let feed = Mutex::new(Feed { files, current: None, contents: Vec::new() });
    let shared = Mutex::new((Batch::default(), report));
    (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).try_for_each(|_| {
        loop {
            let mut own = Report::default();
            let next = feed.lock().unwrap_or_else(PoisonError::into_inner).next(&mut own);
            let mut reader = RecordReader::new(settings);
            let pieces = next.as_ref().map(|(file, block)| {
                read_block(*file, &files[*file].name, block, &mut reader, settings, &mut own)
            });
            let (batch, report) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
            report.merge(own);
            reader.spellings(&mut batch.spellings);
            match pieces.transpose()? {
                Some(pieces) if report.is_clean() => pieces
                    .into_iter()
                    .try_for_each(|(packed, hashes)| batch.add(packed, &hashes))?,
                Some(_) if !report.is_full() => {}
                _ => return Ok::<(), Error>(()),
            }
            progress(next.map_or(0, |(_, block)| block.bytes.len() as u64));
        }
    })?;
    let (mut batch, _) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
    let contents = feed.into_inner().unwrap_or_else(PoisonError::into_inner).contents;
    batch.files = files.iter().map(|file| file.name.clone()).zip(contents).collect();
    batch.put_in_order();
    Ok(batch)
}

/// Each piece, with the hashes of its ids.
fn read_block(
    file: usize,
    name: &str,
    block: &Block,
    reader: &mut RecordReader<'_>,
    settings: &Settings,
    report: &mut Report,
) -> Result<Vec<(Packed, Vec<u64>)>> {
    let mut groups: BTreeMap<(i64, u32), (Usage, Vec<u64>)> = BTreeMap::new();
    let mut last = (0..0, (0, 0));
    block.each_row(name, &SCHEMA, report, |row, report| {
        if let Some(record) = reader.read(&mut Checker::new(row, &SCHEMA, name, report)) {
            if last.0 != (record.start..record.end) {
                last = (record.start..record.end, group(&record, settings));
            }
            let (records, lines) = groups.entry(last.1).or_default();
            records.push(&record);
            lines.push(row.line);
        }
    });
    let pack = |(records, lines): (Usage, Vec<u64>)| {
        Ok((
            Packed::new(file, &records, &lines)?,
            (0..records.len()).map(|row| id_hash(records.id(row))).collect(),
        ))
    };
    groups.into_values().filter(|_| report.is_clean()).map(pack).collect()
}

/// The local day on which a record starts, and roughly how many more it lasts. This only keeps a
/// day's run from reading much that it does not need.
fn group(record: &Record<'_>, settings: &Settings) -> (i64, u32) {
    let offset = jiff::Timestamp::from_microsecond(record.start)
        .map_or(0, |time| settings.zone.to_offset(time).seconds());
    let day = |instant: i64| (instant + i64::from(offset) * SECOND).div_euclid(DAY);
    let more_days = (day(record.end - 1) - day(record.start)).max(0) as u64;
    (day(record.start), more_days.checked_ilog(4).map_or(0, |size| size + 1))
}

impl Batch {
    fn add(&mut self, packed: Packed, hashes: &[u64]) -> Result<()> {
        // Amendments can add as many segments again.
        if self.ids.len() + hashes.len() > MAX_RECORDS || self.pieces.len() >= IdEntry::PLACES / 8 {
            return Err(Error::new(
                "one load may hold 200 million records, and this has more",
                "load the files a few at a time with `chargebook ingest`",
            ));
        }
        self.ids.extend(hashes.iter().map(|hash| IdEntry::new(*hash, self.pieces.len())));
        self.pieces.push(self.spool.add(packed)?);
        Ok(())
    }

    /// Threads finish blocks in any order, and nothing that is stored or reported may show that.
    fn put_in_order(&mut self) {
        let mut pieces: Vec<(usize, Piece)> =
            std::mem::take(&mut self.pieces).into_iter().enumerate().collect();
        pieces.sort_by_key(|(_, piece)| (piece.file, piece.first_line, piece.hash));
        let mut places = vec![0; pieces.len()];
        pieces.iter().enumerate().for_each(|(new, (old, _))| places[*old] = new);
        self.ids
            .iter_mut()
            .for_each(|entry| *entry = IdEntry::new(entry.hash(), places[entry.place()]));
        self.ids.par_sort_unstable();
        self.pieces = pieces.into_iter().map(|(_, piece)| piece).collect();
    }
}

//! Reads usage files on all threads into a spool, cut into pieces that a day's run can pick from.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chargebook_base::error::Result;
use chargebook_base::record_ids::whole_id_hash;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{DAY, SECOND};
use chargebook_format::facts::Usage;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rayon::prelude::*;

use super::batch::Batch;
use super::record::RecordReader;
use super::schema::SCHEMA;
use super::source::UsageFile;
use super::spool::Packed;
use crate::files::cells::notation::Notation;
use crate::files::report::Report;
use crate::files::rows::ambiguity::{Resolver, Task};
use crate::files::rows::block::Block;
use crate::files::rows::block_reader::BlockReader;
use crate::files::rows::origin::Origin;
use crate::files::rows::row::RowChecker;
use crate::files::rows::visit::each_row;
use crate::files::settings::Settings;

/// Hands out the files' blocks, one file after another.
struct Feed<'a> {
    files: &'a [UsageFile],
    settings: &'a Settings,
    current: Option<BlockReader<'a>>,
    /// The hash of each file that has been read to its end.
    contents: Vec<Hash>,
}

impl Feed<'_> {
    fn next(&mut self, report: &mut Report) -> Option<Task> {
        while let Some(file) = self.files.get(self.contents.len()) {
            if self.current.is_none() {
                match file.open() {
                    Ok(reader) => {
                        let dialect = self.settings.dialect_of(&file.name);
                        let origin = Origin::new(&file.name, Some(&SCHEMA), dialect);
                        self.current = Some(BlockReader::new(origin, reader));
                    }
                    Err(error) => report.refuse_all(error.problems),
                }
            }
            if let Some(block) = self.current.as_mut().and_then(|blocks| blocks.next(report)) {
                return Some(Task { file: self.contents.len(), block, answers: None });
            }
            let content = self.current.take().map(|blocks| blocks.meter().hash());
            self.contents.push(content.unwrap_or_default());
        }
        None
    }
}

/// What the threads have gathered so far.
struct Gathered<'r> {
    batch: Batch,
    /// The size of all files, as far as it is known.
    file_bytes: u64,
    resolver: Resolver,
    report: &'r mut Report,
}

/// Call it on the threads that are to do the work. `progress` is told of bytes as they are read.
pub fn read(
    files: &[UsageFile],
    settings: &Settings,
    report: &mut Report,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<Batch> {
    let feed = Mutex::new(Feed { files, settings, current: None, contents: Vec::new() });
    let file_bytes = files.iter().map(UsageFile::size).sum();
    let gathered = Mutex::new(Gathered {
        batch: Batch::default(),
        file_bytes,
        resolver: Resolver::default(),
        report,
    });
    read_blocks(&gathered, settings, progress, |report| Ok(lock(&feed).next(report)))?;
    {
        let Gathered { resolver, report, .. } = &mut *lock(&gathered);
        resolver.settle(report);
    }
    // Now the blocks that were put aside can be read.
    read_blocks(&gathered, settings, progress, |_| lock(&gathered).resolver.resume())?;
    let mut batch = gathered.into_inner().unwrap_or_else(PoisonError::into_inner).batch;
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
    gathered: &Mutex<Gathered<'_>>,
    settings: &Settings,
    progress: &(dyn Fn(u64) + Sync),
    next: impl Fn(&mut Report) -> Result<Option<Task>> + Sync,
) -> Result<()> {
    (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).try_for_each(|_| {
        loop {
            let mut own_report = Report::default();
            let attempted = next(&mut own_report)?.map(|task| {
                let attempt = task.attempt(|block, notation, report| {
                    read_block(task.file, block, notation, settings, report)
                });
                (task, attempt)
            });
            let Gathered { batch, file_bytes, resolver, report } = &mut *lock(gathered);
            report.merge(own_report);
            let Some((task, attempt)) = attempted.filter(|_| !report.is_full()) else {
                return Ok(());
            };
            let block_bytes = task.block.file_bytes;
            progress(block_bytes);
            let records = resolver.note(task, attempt, report)?.transpose()?;
            let Some(records) = records.filter(|_| report.is_clean()) else { continue };
            for (sku, typed) in records.spellings {
                batch.add_spelling(sku, typed);
            }
            let block_records = records.pieces.iter().map(|(_, hashes)| hashes.len()).sum();
            batch.reserve(*file_bytes, block_bytes, block_records);
            for (packed, id_hashes) in records.pieces {
                batch.add(packed, &id_hashes)?;
            }
        }
    })
}

struct BlockRecords {
    /// Each piece, with the hashes of its ids.
    pieces: Vec<(Packed, Vec<u64>)>,
    /// Each SKU, and a way in which it was spelt.
    spellings: Vec<(String, String)>,
}

/// The records of one block that will be one piece.
#[derive(Default)]
struct Group {
    records: Usage,
    lines: Vec<u64>,
}

fn read_block(
    file: usize,
    block: &Block,
    notation: &Notation<'_>,
    settings: &Settings,
    report: &mut Report,
) -> Result<BlockRecords> {
    let mut reader = RecordReader::new(settings, notation);
    let mut groups: Vec<Group> = Vec::new();
    let mut places = BTreeMap::new();
    // Most rows have the span of the row before, and so its group.
    let mut last_span = None;
    let mut place = 0;
    each_row(block, notation, report, |row, report| {
        let mut checker = RowChecker::new(row, &SCHEMA, &block.origin.file, report);
        let (id, span) = reader.id_and_span(&mut checker);
        if last_span.as_ref() != Some(&span) {
            let key = group_key(&span, &notation.dialect.book_zone);
            place = *places.entry(key).or_insert_with(|| {
                groups.push(Group::default());
                groups.len() - 1
            });
            last_span = Some(span.clone());
        }
        let group = &mut groups[place];
        group.lines.push(row.line);
        reader.fill(&mut checker, group.records.begin(id, span));
    });
    let mut pieces = Vec::new();
    if report.is_clean() {
        for Group { records, lines } in groups {
            let id_hashes = (0..records.len()).map(|row| whole_id_hash(records.id_bytes(row)));
            pieces.push((Packed::new(file, &records, &lines)?, id_hashes.collect()));
        }
    }
    Ok(BlockRecords { pieces, spellings: reader.spellings() })
}

/// The local day on which a record starts, and roughly how many more it lasts. This only keeps a
/// day's run from reading much that it does not need.
pub fn group_key(record: &Range<i64>, zone: &TimeZone) -> (i64, u32) {
    let offset =
        Timestamp::from_microsecond(record.start).map_or(0, |time| zone.to_offset(time).seconds());
    let day = |instant: i64| (instant + i64::from(offset) * SECOND).div_euclid(DAY);
    let more_days = (day(record.end - 1) - day(record.start)).max(0) as u64;
    (day(record.start), more_days.checked_ilog(4).map_or(0, |size| size + 1))
}

//! Reads a bundle, which may be anyone's. Nothing is extracted, and nothing is read past its limit.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use zip::ZipArchive;

use super::{
    CHECKPOINT, FORMAT, LABEL, LABEL_START, LOG, MAX_LOG_BYTES, MAX_MEMBERS, NOTE, NOTE_TEXT,
    blob_name, label, proof_name,
};
use crate::blob::{Blob, Hash, MAX_BLOB_BYTES};
use crate::calendar::{Day, Period};
use crate::codec::{Canonical, Document};
use crate::facts::{DayUsage, TextColumn, Usage};
use crate::log::merkle::{Frontier, Node, leaf_hash, proven_root};
use crate::log::{Checkpoint, Closing, History, Leaf, from_base64};
use crate::run::{Archive, Run};
use crate::words::{excerpt, grouped};
use crate::{Error, Result};

const MAX_TEXT_BYTES: usize = 64 << 10;

pub trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

struct Members {
    zip: ZipArchive<Box<dyn Source>>,
    /// Those that nothing has asked for.
    unread: BTreeSet<String>,
}

/// A bundle whose log is sound, and is the one that its checkpoint signs.
pub struct Bundle {
    members: Mutex<Members>,
    pub period: Period,
    pub checkpoint: Checkpoint,
    pub history: History,
}

fn wrong(cause: impl Into<String>) -> Error {
    Error::Corrupt(cause.into())
}

impl Members {
    fn open(mut source: Box<dyn Source>) -> Result<Self> {
        let unreadable = |error| wrong(format!("it is not a whole zip file ({error})"));
        let too_many = || wrong("it has more than 4,000,000 members");
        if stated_members(&mut source) > Some(MAX_MEMBERS as u64) {
            return Err(too_many());
        }
        let zip = ZipArchive::new(source).map_err(unreadable)?;
        if zip.len() > MAX_MEMBERS {
            return Err(too_many());
        }
        let (start, distinct) = (zip.central_directory_start(), zip.len());
        let mut source = zip.into_inner();
        if listed(&mut source, start) != Some(distinct) {
            return Err(wrong("it has two members of one name"));
        }
        let zip = ZipArchive::new(source).map_err(unreadable)?;
        let mut unread = BTreeSet::new();
        for name in zip.file_names() {
            let name = name.map_err(unreadable)?;
            if name.starts_with('/')
                || name.contains(['\\', ':'])
                || name.split('/').any(|part| part == "..")
            {
                return Err(wrong(format!(
                    "the path of its member `{}` escapes the bundle",
                    excerpt(&name, 100)
                )));
            }
            // Zipping an unpacked bundle again adds entries for its folders.
            unread.extend((name != "blobs/" && name != "proofs/").then(|| name.into_owned()));
        }
        Ok(Self { zip, unread })
    }

    fn read(&mut self, name: &str, limit: usize) -> Result<Vec<u8>> {
        let unreadable = |error: &dyn std::fmt::Display| {
            wrong(format!("its member `{name}` cannot be read: {error}"))
        };
        let too_large = || {
            wrong(format!(
                "its member `{name}` unpacks past its limit of {} bytes",
                grouped(&limit.to_string())
            ))
        };
        let member = match self.zip.by_name(name) {
            Err(zip::result::ZipError::FileNotFound) => {
                return Err(wrong(format!("its member `{name}` is missing")));
            }
            found => found.map_err(|error| unreadable(&error))?,
        };
        let size =
            Some(member.size()).filter(|size| *size <= limit as u64).ok_or_else(too_large)?;
        let mut bytes = Vec::with_capacity(size.min(1 << 24) as usize);
        member.take(size + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
        self.unread.remove(name);
        if bytes.len() as u64 > size {
            Err(unreadable(&"it is larger than the zip file says"))
        } else {
            Ok(bytes)
        }
    }

    fn text(&mut self, name: &str) -> Result<String> {
        String::from_utf8(self.read(name, MAX_TEXT_BYTES)?)
            .map_err(|_| wrong(format!("its member `{name}` is not text")))
    }
}

/// What the record that ends a zip64 file says, before the zip library holds every entry in memory.
fn stated_members(source: &mut dyn Source) -> Option<u64> {
    let mut end = [0; 56 + 20 + 22];
    source
        .seek(SeekFrom::End(-(end.len() as i64)))
        .and_then(|_| source.read_exact(&mut end))
        .ok()?;
    Some(u64::from_le_bytes(*end.strip_prefix(b"PK\x06\x06")?[28..].first_chunk()?))
}

/// Counts the central directory's entries. The zip library keeps only one of each name, and
/// another tool might show the other.
fn listed(source: &mut dyn Source, start: u64) -> Option<usize> {
    source.seek(SeekFrom::Start(start)).ok()?;
    let (mut reader, mut entry, mut count) = (BufReader::new(source), [0; 46], 0);
    while reader.read_exact(&mut entry).is_ok() && entry.starts_with(b"PK\x01\x02") {
        let lengths =
            [28, 30, 32].map(|at| i64::from(u16::from_le_bytes([entry[at], entry[at + 1]])));
        reader.seek_relative(lengths.iter().sum()).ok()?;
        count += 1;
    }
    Some(count)
}

fn labelled_period(text: &str) -> Result<Period> {
    let mut lines = text.lines();
    let format = lines.next().and_then(|line| line.strip_prefix(LABEL_START)?.parse::<u32>().ok());
    if let Some(format) = format.filter(|format| *format > FORMAT) {
        return Err(Error::Unsupported(format!("bundle format {format}")));
    }
    let period = lines.next().and_then(|period| period.parse().ok());
    period
        .filter(|period| label(*period) == text)
        .ok_or_else(|| wrong(format!("`{LABEL}` does not name a format and a month")))
}

/// The encoded leaves of `log.bin`. One that is cut short comes as no bytes, and is the last.
fn leaves(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = (!rest.is_empty()).then(|| usize::get(&mut rest))?;
        let leaf = length.and_then(|length| rest.split_off(..length));
        if leaf.is_none_or(<[u8]>::is_empty) {
            rest = &[];
        }
        Some(leaf.unwrap_or_default())
    })
}

fn root(log: &[u8]) -> Node {
    let mut frontier = Frontier::default();
    for leaf in leaves(log) {
        frontier.push(leaf_hash(leaf));
    }
    frontier.root()
}

impl Bundle {
    pub fn open(source: impl Source + 'static) -> Result<Self> {
        let mut members = Members::open(Box::new(source))?;
        let text = members.text(LABEL)?;
        let period = labelled_period(&text)?;
        if members.text(NOTE)? != NOTE_TEXT {
            return Err(wrong(format!("its member `{NOTE}` was changed")));
        }
        let text = members.text(CHECKPOINT)?;
        let checkpoint = text.parse().ok().filter(|checkpoint: &Checkpoint| {
            checkpoint.to_string() == text && checkpoint.signatures.len() == 1
        });
        let checkpoint = checkpoint
            .ok_or_else(|| wrong(format!("its member `{CHECKPOINT}` is not a checkpoint")))?;
        let log = members.read(LOG, MAX_LOG_BYTES)?;
        let history = History::read(leaves(&log)).map_err(|error| match error {
            // One changed byte can look like a newer event.
            Error::Unsupported(_) if root(&log) != checkpoint.root => {
                wrong("its checkpoint does not match its log")
            }
            error => error,
        })?;
        let extra = (history.leaves.len() as u64 > checkpoint.size)
            .then(|| "does not cover all of the log".to_owned());
        if let Some(cause) = history.dispute(&checkpoint).or(extra) {
            return Err(wrong(format!("its checkpoint {cause}")));
        }
        let bundle = Self { members: Mutex::new(members), period, checkpoint, history };
        if bundle.own().next().is_none() {
            return Err(wrong(format!("its log has no close of {period}")));
        }
        Ok(bundle)
    }

    fn members(&self) -> std::sync::MutexGuard<'_, Members> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The period's close, then its restatements.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = (&Leaf, &Closing)> {
        self.history.closings().filter(|(_, closing)| closing.period == self.period)
    }

    /// The restatements of earlier periods that posted into this one.
    pub fn incoming(&self) -> impl Iterator<Item = (&Leaf, &Closing)> {
        self.history.closings().filter(|(_, closing)| {
            closing.posted_in == self.period && closing.period != self.period
        })
    }

    pub fn blob(&self, hash: Hash, limit: usize) -> Result<Vec<u8>> {
        // Data that does not compress grows a little.
        let packed = self.members().read(&blob_name(hash), limit + limit / 64)?;
        Blob { hash, packed }.unpack_within(limit)
    }

    pub fn document<T: Document>(&self, hash: Hash) -> Result<T> {
        T::decode(&self.blob(hash, MAX_BLOB_BYTES)?)
    }

    pub(crate) fn check_proof(&self, leaf: &Leaf) -> Result<()> {
        let (name, index) = (proof_name(leaf.index), leaf.index as usize);
        let text = self.members().text(&name)?;
        let proof: Option<Vec<Node>> = text.lines().map(from_base64).collect();
        let proof = proof.filter(|proof| super::proof_text(proof) == text);
        match proof.and_then(|proof| {
            proven_root(self.history.hashes[index], index, self.history.hashes.len(), &proof)
        }) {
            Some(root) if root == self.checkpoint.root => Ok(()),
            _ => Err(wrong(format!(
                "`{name}` does not prove that leaf {index} is in the checkpoint"
            ))),
        }
    }

    /// Call it once everything that belongs has been read.
    pub(crate) fn check_nothing_else(&self) -> Result<()> {
        match self.members().unread.first() {
            Some(name) => Err(wrong(format!(
                "its member `{}` was added: nothing in the log refers to it",
                excerpt(name, 100)
            ))),
            None => Ok(()),
        }
    }
}

/// One run's usage, from a bundle.
pub struct BundleDays<'a> {
    bundle: &'a Bundle,
    run: &'a Run,
    /// By midnight, the hash of the records that cross it, as the first day to be read had them.
    crossings: Mutex<BTreeMap<i64, Hash>>,
    progress: &'a (dyn Fn() + Sync),
}

impl<'a> BundleDays<'a> {
    pub fn new(bundle: &'a Bundle, run: &'a Run, progress: &'a (dyn Fn() + Sync)) -> Self {
        Self { bundle, run, crossings: Mutex::default(), progress }
    }

    /// A record is in every day that it touches, so none may differ or be missing on one of them.
    fn check_crossings(&self, day: &Day, records: &Usage) -> Result<()> {
        for midnight in [day.span.start, day.span.end] {
            let crosses = |row: &usize| matches!(records.span(*row), Range { start, end } if start < midnight && midnight < end);
            let rows: Vec<(u32, u32)> =
                (0..records.len()).filter(crosses).map(|row| (0, row as u32)).collect();
            let hash = Usage::gather(&[records], &rows).hash();
            if *self
                .crossings
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(midnight)
                .or_insert(hash)
                != hash
            {
                return Err(wrong(format!(
                    "the records that cross {} differ between the two days",
                    self.run.calendar.show(midnight)
                )));
            }
        }
        Ok(())
    }
}

impl Archive for BundleDays<'_> {
    fn usage(&self, day: &Day) -> Result<DayUsage> {
        let place = self.run.calendar.days().iter().position(|other| other == day);
        let hashes =
            place.and_then(|place| self.run.usage.get(place).zip(self.run.origins.get(place)));
        let (usage, origins) =
            hashes.ok_or_else(|| wrong(format!("its run has no usage for {}", day.date)))?;
        let (records, origins): (Usage, TextColumn) =
            (self.bundle.document(*usage)?, self.bundle.document(*origins)?);
        // Merging puts it in canonical form, so that any other form shows as another hash.
        let usage = DayUsage::merge(&[&records], &day.span, |_, _| true, |_, row| origins.get(row));
        self.check_crossings(day, &usage.records)?;
        (self.progress)();
        Ok(usage)
    }
}

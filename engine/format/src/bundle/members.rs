//! The members of a bundle's zip file. None is extracted, and none is read past its limit.

use std::collections::BTreeSet;
use std::io::{BufReader, Read, Seek, SeekFrom};

use zip::ZipArchive;

use super::MAX_MEMBERS;
use crate::words::{excerpt, grouped};
use crate::{Error, Result};

pub(super) const MAX_TEXT_BYTES: usize = 64 << 10;

pub trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

pub(super) struct Members {
    zip: ZipArchive<Box<dyn Source>>,
    /// The names of the members that nothing has asked for.
    pub unread: BTreeSet<String>,
}

pub(super) fn corrupt(cause: impl Into<String>) -> Error {
    Error::Corrupt(cause.into())
}

impl Members {
    pub fn open(mut source: Box<dyn Source>) -> Result<Self> {
        let unreadable = |error| corrupt(format!("it is not a whole zip file ({error})"));
        let too_many = || corrupt("it has more than 4,000,000 members");
        if stated_members(&mut source) > Some(MAX_MEMBERS as u64) {
            return Err(too_many());
        }
        let zip = ZipArchive::new(source).map_err(unreadable)?;
        if zip.len() > MAX_MEMBERS {
            return Err(too_many());
        }
        let start = zip.central_directory_start();
        let distinct = zip.len();
        let mut source = zip.into_inner();
        if listed_members(&mut source, start) != Some(distinct) {
            return Err(corrupt("it has two members of one name"));
        }
        let zip = ZipArchive::new(source).map_err(unreadable)?;
        let mut unread = BTreeSet::new();
        for name in zip.file_names() {
            let name = name.map_err(unreadable)?;
            if name.starts_with('/')
                || name.contains(['\\', ':'])
                || name.split('/').any(|part| part == "..")
            {
                return Err(corrupt(format!(
                    "the path of its member `{}` escapes the bundle",
                    excerpt(&name, 100)
                )));
            }
            // Zipping an unpacked bundle again adds entries for its folders.
            let is_folder = ["blobs/", "proofs/", "stamps/"].contains(&&*name);
            unread.extend((!is_folder).then(|| name.into_owned()));
        }
        Ok(Self { zip, unread })
    }

    pub fn read(&mut self, name: &str, limit: usize) -> Result<Vec<u8>> {
        let unreadable = |error: &dyn std::fmt::Display| {
            corrupt(format!("its member `{name}` cannot be read: {error}"))
        };
        let too_large = || {
            corrupt(format!(
                "its member `{name}` unpacks past its limit of {} bytes",
                grouped(&limit.to_string())
            ))
        };
        let member = match self.zip.by_name(name) {
            Err(zip::result::ZipError::FileNotFound) => {
                return Err(corrupt(format!("its member `{name}` is missing")));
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

    pub fn text(&mut self, name: &str) -> Result<String> {
        String::from_utf8(self.read(name, MAX_TEXT_BYTES)?)
            .map_err(|_| corrupt(format!("its member `{name}` is not text")))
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
fn listed_members(source: &mut dyn Source, start: u64) -> Option<usize> {
    source.seek(SeekFrom::Start(start)).ok()?;
    let mut reader = BufReader::new(source);
    let mut entry = [0; 46];
    let mut count = 0;
    while reader.read_exact(&mut entry).is_ok() && entry.starts_with(b"PK\x01\x02") {
        let lengths =
            [28, 30, 32].map(|at| i64::from(u16::from_le_bytes([entry[at], entry[at + 1]])));
        reader.seek_relative(lengths.iter().sum()).ok()?;
        count += 1;
    }
    Some(count)
}

//! Many strings in one allocation.

use super::Dictionary;
use crate::codec::{Canonical, Document, get_many, get_text, put_text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Texts {
    bytes: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn with_rows(rows: usize) -> Self {
        Self { bytes: String::with_capacity(rows * 24), ends: Vec::with_capacity(rows) }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.bytes.push_str(text);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// The lengths come before the bytes, because like data side by side compresses best.
impl Canonical for Texts {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        let mut start = 0;
        self.ends.iter().for_each(|end| (end - std::mem::replace(&mut start, *end)).put(out));
        put_text(&self.bytes, out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let (count, mut end) = (usize::get(input)?, 0usize);
        let ends = get_many(input, count, |input| {
            end = end.checked_add(usize::get(input)?)?;
            Some(end)
        })?;
        let bytes = get_text(input)?;
        let sound = end == bytes.len() && ends.iter().all(|end| bytes.is_char_boundary(*end));
        sound.then(|| Self { bytes: bytes.to_owned(), ends })
    }
}

/// A string for each row. It takes no room while all are empty.
#[derive(Clone, Debug, Default)]
pub struct TextColumn {
    pub(crate) dictionary: Dictionary,
    cells: Vec<u32>,
}

impl TextColumn {
    /// Sets the row after the last one set, or a later one.
    #[inline(always)]
    pub(crate) fn set(&mut self, row: usize, text: &str) {
        if !text.is_empty() {
            let number = self.dictionary.add(text);
            self.set_number(row, number);
        }
    }

    #[inline]
    fn set_number(&mut self, row: usize, number: u32) {
        if self.cells.len() < row {
            self.cells.resize(row, 0);
        }
        self.cells.push(number);
    }

    /// For texts that mostly are the very one before.
    pub(crate) fn of_runs<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let (mut column, mut last) = (Self::default(), ("", 0));
        for (row, text) in texts.enumerate().filter(|(_, text)| !text.is_empty()) {
            if !std::ptr::eq(text, last.0) {
                last = (text, column.dictionary.add(text));
            }
            column.set_number(row, last.1);
        }
        column
    }

    #[inline]
    pub(crate) fn number(&self, row: usize) -> u32 {
        self.cells.get(row).copied().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &str {
        self.dictionary.get(self.number(row))
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.cells.is_empty()
    }

    /// The picked (part, row)s of `parts`, in that order.
    pub(crate) fn gather(parts: &[&Self], picks: &[(u32, u32)]) -> Self {
        let mut column = Self::default();
        if parts.iter().all(|part| part.is_blank()) {
            return column;
        }
        let unknown = |part: &&Self| vec![u32::MAX; part.dictionary.texts().len()];
        let mut numbers: Vec<Vec<u32>> = parts.iter().map(unknown).collect();
        column.cells.extend(picks.iter().map(|(part, row)| {
            let (part, old) = (*part as usize, parts[*part as usize].number(*row as usize));
            let new = &mut numbers[part][old as usize];
            if *new == u32::MAX {
                *new = column.dictionary.add(parts[part].dictionary.get(old));
            }
            *new
        }));
        let used = column.cells.iter().rposition(|cell| *cell != 0).map_or(0, |last| last + 1);
        column.cells.truncate(used);
        column
    }
}

/// Stored by itself, it is the source of each of a day's records.
impl Document for TextColumn {
    const TAG: &'static str = "chargebook/origins/1";
}

/// The dictionary, then the cells up to the last that is not empty.
impl Canonical for TextColumn {
    fn put(&self, out: &mut Vec<u8>) {
        self.dictionary.texts().put(out);
        self.cells.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let (texts, cells): (Texts, Vec<u32>) = Canonical::get(input)?;
        let sound = texts.ends.first() == Some(&0)
            && cells.iter().fold(0, |most, cell| *cell.max(&most)) < texts.len() as u32;
        sound.then(|| Self { dictionary: Dictionary::of(texts), cells })
    }
}

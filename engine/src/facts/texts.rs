//! Many strings in one allocation.

use super::Dictionary;
use super::array::{self, Array};
use super::picks::{Picks, trimmed};
use crate::codec::{Canonical, Document, get_text, put_text};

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

    /// As `get`, with less to check.
    #[inline]
    pub fn bytes(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes.as_bytes()[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// The lengths come before the bytes, because like data side by side compresses best.
impl Canonical for Texts {
    fn put(&self, out: &mut Vec<u8>) {
        let lengths = || {
            let mut start = 0;
            self.ends.iter().map(move |end| (end - std::mem::replace(&mut start, *end)) as u64)
        };
        array::put(lengths(), lengths().fold(0, u64::max), out);
        put_text(&self.bytes, out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let mut end = 0usize;
        let ends = Array::get(input)?.map(|length| {
            end = end.saturating_add(length.try_into().unwrap_or(usize::MAX));
            end
        })?;
        let bytes = get_text(input)?;
        let sound = end == bytes.len()
            && (bytes.is_ascii() || ends.iter().all(|end| bytes.is_char_boundary(*end)));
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
    pub(super) fn set_number(&mut self, row: usize, number: u32) {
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

    pub(super) fn gather(parts: &[&Self], picks: &Picks) -> Self {
        let mut dictionary = Dictionary::default();
        if parts.iter().all(|part| part.is_blank()) {
            return Self::default();
        }
        // The parts' texts are first numbered one after another, which leaves 0 an empty one.
        let mut texts = Vec::new();
        let mut cells = picks.of(parts.iter().map(|part| {
            let first = texts.len() as u32;
            texts.extend(part.dictionary.texts().iter());
            part.cells.iter().map(move |cell| first + cell)
        }));
        let mut numbers = vec![u32::MAX; texts.len()];
        for cell in &mut cells {
            let number = &mut numbers[*cell as usize];
            if *number == u32::MAX {
                *number = dictionary.add(texts[*cell as usize]);
            }
            *cell = *number;
        }
        Self { dictionary, cells: trimmed(cells) }
    }
}

/// Stored by itself, it is the source of each of a day's records.
impl Document for TextColumn {
    const NAME: &'static str = "chargebook/origins";
}

/// The dictionary, then the cells up to the last that is not empty.
impl Canonical for TextColumn {
    fn put(&self, out: &mut Vec<u8>) {
        self.dictionary.texts().put(out);
        array::put(self.cells.iter().copied(), self.cells.iter().copied().fold(0, u32::max), out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let (texts, cells) = (<Texts as Canonical>::get(input)?, Array::get(input)?);
        let sound = texts.ends.first() == Some(&0) && cells.largest < texts.len() as u128;
        let cells = cells.map(|cell| cell as u32)?;
        sound.then(|| Self { dictionary: Dictionary::of(texts), cells })
    }
}

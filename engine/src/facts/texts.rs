//! Many strings in one allocation.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::codec::{Canonical, Document, get_many, get_text, put_text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Texts {
    bytes: String,
    ends: Vec<usize>,
}

impl Texts {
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
        self.iter().for_each(|text| text.len().put(out));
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

/// Distinct strings, numbered in the order of first use. Number 0 is the empty string.
#[derive(Clone, Debug)]
pub(crate) struct Dictionary {
    texts: Texts,
    /// Catches up with `texts` when a string is next added, so a decoded dictionary costs nothing.
    table: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self::of(Texts { bytes: String::new(), ends: vec![0] })
    }
}

impl Dictionary {
    fn of(texts: Texts) -> Self {
        Self { texts, table: HashTable::new(), hasher: Default::default() }
    }

    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    #[inline]
    pub fn get(&self, number: u32) -> &str {
        self.texts.get(number as usize)
    }

    #[inline]
    pub fn add(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let Self { texts, table, hasher } = self;
        while table.len() + 1 < texts.len() {
            let hash = |number: &u32| hasher.hash_one(texts.get(*number as usize));
            let number = table.len() as u32 + 1;
            table.insert_unique(hash(&number), number, hash);
        }
        let hash = hasher.hash_one(text);
        if let Some(number) = table.find(hash, |number| texts.get(*number as usize) == text) {
            return *number;
        }
        let number = texts.len() as u32;
        texts.push(text);
        table.insert_unique(hash, number, |number| hasher.hash_one(texts.get(*number as usize)));
        number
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
    #[inline]
    pub fn set(&mut self, row: usize, text: &str) {
        if !text.is_empty() {
            let number = self.dictionary.add(text);
            self.cells.resize(row, 0);
            self.cells.push(number);
        }
    }

    #[inline]
    pub fn number(&self, row: usize) -> u32 {
        self.cells.get(row).copied().unwrap_or(0)
    }

    #[inline]
    pub fn get(&self, row: usize) -> &str {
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
        let unknown = |part: &&Self| vec![u32::MAX; part.dictionary.texts.len()];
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
        self.dictionary.texts.put(out);
        self.cells.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let (texts, cells): (Texts, Vec<u32>) = Canonical::get(input)?;
        let sound = texts.ends.first() == Some(&0)
            && cells.iter().all(|cell| (*cell as usize) < texts.len());
        sound.then(|| Self { dictionary: Dictionary::of(texts), cells })
    }
}

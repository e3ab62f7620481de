//! A column of strings, each held once in a dictionary.

use super::array::{self, Array};
use super::dictionary::Dictionary;
use super::picks::{Picks, trimmed};
use super::texts::Texts;
use crate::codec::{Canonical, Document};

/// A string for each row. The column takes no room while all are empty.
#[derive(Clone, Debug, Default)]
pub struct TextColumn {
    pub dictionary: Dictionary,
    cells: Vec<u32>,
}

impl TextColumn {
    /// Sets the row after the last one set, or a later one.
    #[inline(always)]
    pub fn set(&mut self, row: usize, text: &str) {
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

    /// For rows that mostly hold the same `&str` as the row before.
    pub fn of_runs<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut column = Self::default();
        column.cells.reserve(texts.size_hint().0);
        let mut last_text = "";
        let mut last_number = 0;
        for (row, text) in texts.enumerate().filter(|(_, text)| !text.is_empty()) {
            if !std::ptr::eq(text, last_text) {
                last_text = text;
                last_number = column.dictionary.add(text);
            }
            column.set_number(row, last_number);
        }
        column
    }

    #[inline]
    pub fn number(&self, row: usize) -> u32 {
        self.cells.get(row).copied().unwrap_or(0)
    }

    #[inline]
    pub fn get(&self, row: usize) -> &str {
        self.dictionary.get(self.number(row))
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.cells.is_empty()
    }

    pub(super) fn gather(parts: &[&Self], picks: &Picks) -> Self {
        let mut dictionary = Dictionary::default();
        if parts.iter().all(|part| part.is_blank()) {
            return Self::default();
        }
        // The parts' texts are first numbered one after another, so that number 0 is still an empty text.
        let text_counts = parts.iter().map(|part| part.dictionary.texts().len());
        let mut texts = Vec::with_capacity(text_counts.clone().sum());
        let mut cells = picks.of(parts.iter().map(|part| {
            let first = texts.len() as u32;
            texts.extend(part.dictionary.texts().iter());
            part.cells.iter().map(move |cell| first + cell)
        }));
        let mut numbers = vec![u32::MAX; texts.len()];
        dictionary.reserve(text_counts.max().unwrap_or(0).min(cells.len()));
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

/// Stored by itself, a column has the source of each of a day's records.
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
        let texts = <Texts as Canonical>::get(input)?;
        let cells = Array::get(input)?;
        let sound = texts.iter().next() == Some("") && cells.largest < texts.len() as u128;
        let cells = cells.map(|cell| cell as u32)?;
        sound.then(|| Self { dictionary: Dictionary::of(texts), cells })
    }
}

//! Distinct strings, numbered in the order of first use. Number 0 is the empty string.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::texts::Texts;

#[derive(Clone, Debug)]
pub struct Dictionary {
    texts: Texts,
    /// Catches up with `texts` when a string is next added, so a decoded dictionary costs nothing.
    table: HashTable<(Key, u32)>,
    hasher: foldhash::fast::RandomState,
}

/// A string's length, and bytes from its two ends: all of them, if it has no more than 16. Most names
/// are so short, and are then found with no call to compare them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Key(u64, u64, usize);

impl Key {
    #[inline(always)]
    fn of(bytes: &[u8]) -> Self {
        let length = bytes.len();
        if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
            return Self(u64::from_le_bytes(*first), u64::from_le_bytes(*last), length);
        }
        // Repeating the last byte covers any length below 8 with no branch on it.
        let byte =
            |at: usize| u64::from(bytes.get(at.min(length.wrapping_sub(1))).copied().unwrap_or(0));
        let low = byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24;
        Self(low, byte(4) | byte(5) << 8 | byte(6) << 16, length)
    }

    fn is_whole(self) -> bool {
        self.2 <= 16
    }
}

impl Default for Dictionary {
    fn default() -> Self {
        let mut texts = Texts::default();
        texts.push("");
        Self::of(texts)
    }
}

impl Dictionary {
    /// The first of `texts` is empty.
    pub(super) fn of(texts: Texts) -> Self {
        Self { texts, table: HashTable::new(), hasher: Default::default() }
    }

    pub(crate) fn texts(&self) -> &Texts {
        &self.texts
    }

    #[inline]
    pub fn get(&self, number: u32) -> &str {
        self.texts.get(number as usize)
    }

    #[inline]
    pub fn add(&mut self, text: &str) -> u32 {
        let key = Key::of(text.as_bytes());
        self.find(key, text).unwrap_or_else(|| self.add_new(text))
    }

    #[inline(always)]
    fn find(&self, key: Key, text: &str) -> Option<u32> {
        let is_it = |(own, number): &(Key, u32)| {
            *own == key && (key.is_whole() || self.get(*number) == text)
        };
        self.table.find(hash(&self.hasher, key, || text), is_it).map(|(_, number)| *number)
    }

    #[inline(never)]
    fn add_new(&mut self, text: &str) -> u32 {
        if self.table.len() < self.texts.len() {
            (self.table.len()..self.texts.len()).for_each(|number| self.enter(number as u32));
            return self.add(text);
        }
        let number = self.texts.len() as u32;
        self.texts.push(text);
        self.enter(number);
        number
    }

    fn enter(&mut self, number: u32) {
        let Self { texts, table, hasher } = self;
        let hash = |(key, number): &(Key, u32)| hash(hasher, *key, || texts.get(*number as usize));
        let entry = (Key::of(texts.get(number as usize).as_bytes()), number);
        table.insert_unique(hash(&entry), entry, hash);
    }
}

#[inline(always)]
fn hash<'a>(hasher: &impl BuildHasher, key: Key, text: impl FnOnce() -> &'a str) -> u64 {
    if key.is_whole() { hasher.hash_one((key.0, key.1)) } else { hasher.hash_one(text()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_differ_in_any_one_byte_or_in_length_get_their_own_numbers() {
        let varied = |length: usize| {
            (0..=length).map(move |at| {
                (0..length).map(|place| if place == at { 'b' } else { 'a' }).collect::<String>()
            })
        };
        let (all, mut dictionary) = ((0..20).flat_map(varied), Dictionary::default());
        for _ in 0..2 {
            all.clone()
                .zip(0..)
                .for_each(|(text, number)| assert_eq!(dictionary.add(&text), number));
            dictionary = Dictionary::of(dictionary.texts);
        }
    }
}

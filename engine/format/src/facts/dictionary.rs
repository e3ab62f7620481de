//! Distinct strings, numbered in the order of first use. Number 0 is the empty string.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::texts::Texts;

#[derive(Clone, Debug)]
pub struct Dictionary {
    texts: Texts,
    /// Catches up with `texts` when a string is next added, so a decoded dictionary costs nothing.
    table: HashTable<(ShortKey, u32)>,
    /// How many of `texts` are in the table.
    entered: usize,
    hasher: foldhash::fast::RandomState,
}

/// A string's length, and bytes from its two ends: all of them, if it has no more than 16. Most names
/// are so short, and are then found with no call to compare them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct ShortKey {
    first: u64,
    last: u64,
    length: usize,
}

impl ShortKey {
    #[inline(always)]
    fn of(bytes: &[u8]) -> Self {
        let length = bytes.len();
        if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
            return Self {
                first: u64::from_le_bytes(*first),
                last: u64::from_le_bytes(*last),
                length,
            };
        }
        // Repeating the last byte covers any length below 8 with no branch on it.
        let byte =
            |at: usize| u64::from(bytes.get(at.min(length.wrapping_sub(1))).copied().unwrap_or(0));
        let first = byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24;
        Self { first, last: byte(4) | byte(5) << 8 | byte(6) << 16, length }
    }

    #[inline]
    fn is_whole(self) -> bool {
        self.length <= 16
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
        Self { texts, table: HashTable::new(), entered: 0, hasher: Default::default() }
    }

    /// The texts of another dictionary. `None` unless the first is empty.
    pub fn of_distinct(texts: Texts) -> Option<Self> {
        let is_sound = texts.iter().next() == Some("");
        is_sound.then(|| Self::of(texts))
    }

    /// Makes room for that many more texts.
    pub fn reserve(&mut self, more: usize) {
        let Self { texts, table, hasher, .. } = self;
        table.reserve(more, |(key, number)| hash(hasher, *key, || texts.get(*number as usize)));
    }

    #[inline]
    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    #[inline]
    pub fn get(&self, number: u32) -> &str {
        self.texts.get(number as usize)
    }

    #[inline(always)]
    pub fn add(&mut self, text: &str) -> u32 {
        self.find(text).unwrap_or_else(|| self.add_new(text))
    }

    /// The number of what `typed` stands for. `meaning` is seldom asked twice about one text, and
    /// never about a text that is here already, which stands for itself.
    #[inline(always)]
    pub(super) fn add_typed<'m, E>(
        &mut self,
        typed: &str,
        meaning: impl FnOnce() -> Result<&'m str, E>,
    ) -> Result<u32, E> {
        match self.find(typed) {
            Some(number) => Ok(number),
            None => Ok(self.add_spelling(typed, meaning()?)),
        }
    }

    #[inline(never)]
    fn add_spelling(&mut self, typed: &str, meant: &str) -> u32 {
        let number = self.add(meant);
        let key = ShortKey::of(typed.as_bytes());
        // Only a short spelling can be known by its key alone.
        if typed != meant && key.is_whole() {
            self.enter(key, number);
        }
        number
    }

    #[inline(always)]
    fn find(&self, text: &str) -> Option<u32> {
        let key = ShortKey::of(text.as_bytes());
        if !key.is_whole() {
            return self.find_long(text);
        }
        let found = self.table.find(hash(&self.hasher, key, || text), move |(own, _)| *own == key);
        found.map(|(_, number)| *number)
    }

    /// It makes the key again, since a key that `find` passed on could not stay in registers.
    #[inline(never)]
    fn find_long(&self, text: &str) -> Option<u32> {
        let key = ShortKey::of(text.as_bytes());
        let is_match = |(own, number): &(ShortKey, u32)| *own == key && self.get(*number) == text;
        self.table.find(hash(&self.hasher, key, || text), is_match).map(|(_, number)| *number)
    }

    #[inline(never)]
    fn add_new(&mut self, text: &str) -> u32 {
        let is_behind = self.entered < self.texts.len();
        if !is_behind {
            self.texts.push(text);
        }
        for number in std::mem::replace(&mut self.entered, self.texts.len())..self.texts.len() {
            self.enter(ShortKey::of(self.texts.bytes(number)), number as u32);
        }
        if is_behind { self.add(text) } else { self.entered as u32 - 1 }
    }

    fn enter(&mut self, key: ShortKey, number: u32) {
        let Self { texts, table, hasher, .. } = self;
        let hash =
            |(key, number): &(ShortKey, u32)| hash(hasher, *key, || texts.get(*number as usize));
        table.insert_unique(hash(&(key, number)), (key, number), hash);
    }
}

#[inline(always)]
fn hash<'a>(hasher: &impl BuildHasher, key: ShortKey, text: impl FnOnce() -> &'a str) -> u64 {
    if key.is_whole() { hasher.hash_one((key.first, key.last)) } else { hasher.hash_one(text()) }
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
        let all = (0..20).flat_map(varied);
        let mut dictionary = Dictionary::default();
        for _ in 0..2 {
            for (text, number) in all.clone().zip(0..) {
                assert_eq!(dictionary.add(&text), number);
            }
            dictionary = Dictionary::of(dictionary.texts);
        }
    }

    #[test]
    fn each_spelling_gets_the_number_of_what_it_means_and_is_not_among_the_texts() {
        let mut dictionary = Dictionary::default();
        for (typed, number) in [("H100", 1), ("NVIDIA-H100-80GB-HBM3", 2), ("h100", 1)].repeat(3) {
            let meant = typed.to_lowercase();
            assert_eq!(dictionary.add_typed(typed, || Ok::<_, ()>(&meant)), Ok(number));
        }
        assert_eq!(dictionary.add_typed("H100", || Err(())), Ok(1));
        assert_eq!(dictionary.add_typed("T4", || Err(())), Err(()));
        assert!(dictionary.texts.iter().eq(["", "h100", "nvidia-h100-80gb-hbm3"]));
    }
}

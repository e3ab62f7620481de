//! Many strings in one allocation.

use super::array::{self, Array};
use crate::codec::{Canonical, get_text, put_text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Texts {
    bytes: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        Self { bytes: String::with_capacity(bytes), ends: Vec::with_capacity(rows) }
    }

    /// The length of all the strings together.
    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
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

    /// Like `get`, and quicker, since it checks no character boundary.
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

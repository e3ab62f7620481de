//! The encoding of text, hashes, options, lists, pairs and maps.

use std::collections::BTreeMap;
use std::ops::Range;

use super::canonical::{Canonical, Layout};
use crate::blob::Hash;
use crate::in_newest_layout;

impl Canonical for Hash {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..32)?.try_into().ok().map(Self)
    }
}

#[inline]
pub fn put_text(text: &str, out: &mut Vec<u8>) {
    text.len().put(out);
    out.extend_from_slice(text.as_bytes());
}

#[inline]
pub fn get_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    let length = usize::get(input)?;
    str::from_utf8(input.split_off(..length)?).ok()
}

impl Canonical for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_text(self, out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        get_text(input).map(str::to_owned)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Canonical for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.len().put(out);
        out.extend_from_slice(&self.0);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let length = usize::get(input)?;
        input.split_off(..length).map(|bytes| Self(bytes.to_vec()))
    }
}

fn oldest_layout_of<'a, T: Canonical + 'a>(values: impl IntoIterator<Item = &'a T>) -> Layout {
    values.into_iter().map(T::oldest_layout).max().unwrap_or(Layout::V1)
}

impl<T: Canonical> Canonical for Option<T> {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put_in(layout, out);
        }
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        if bool::get(input)? { T::get_in(layout, input).map(Some) } else { Some(None) }
    }

    fn oldest_layout(&self) -> Layout {
        oldest_layout_of(self)
    }
}

/// Reads `count` values, each of which takes at least a byte, so a false count allocates little.
#[inline]
pub fn get_many<T>(
    input: &mut &[u8],
    count: usize,
    mut get: impl FnMut(&mut &[u8]) -> Option<T>,
) -> Option<Vec<T>> {
    let mut values = Vec::with_capacity(count.min(input.len()).min(1 << 16));
    let mut rest = *input;
    for read in 0..count {
        if read == values.capacity() {
            values.reserve_exact(read.min(count - read));
        }
        values.push(get(&mut rest)?);
    }
    *input = rest;
    Some(values)
}

impl<T: Canonical> Canonical for Vec<T> {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        self.len().put(out);
        for value in self {
            value.put_in(layout, out);
        }
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        let count = usize::get(input)?;
        get_many(input, count, |input| T::get_in(layout, input))
    }

    fn oldest_layout(&self) -> Layout {
        oldest_layout_of(self)
    }
}

impl<A: Canonical, B: Canonical> Canonical for (A, B) {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        self.0.put_in(layout, out);
        self.1.put_in(layout, out);
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        Some((A::get_in(layout, input)?, B::get_in(layout, input)?))
    }

    fn oldest_layout(&self) -> Layout {
        self.0.oldest_layout().max(self.1.oldest_layout())
    }
}

impl<T: Canonical> Canonical for Range<T> {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        self.start.put_in(layout, out);
        self.end.put_in(layout, out);
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        Some(T::get_in(layout, input)?..T::get_in(layout, input)?)
    }

    fn oldest_layout(&self) -> Layout {
        oldest_layout_of([&self.start, &self.end])
    }
}

impl<K: Canonical + Ord, V: Canonical> Canonical for BTreeMap<K, V> {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        self.len().put(out);
        for (key, value) in self {
            key.put_in(layout, out);
            value.put_in(layout, out);
        }
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        let pairs = Vec::<(K, V)>::get_in(layout, input)?;
        pairs.is_sorted_by(|a, b| a.0 < b.0).then(|| pairs.into_iter().collect())
    }

    fn oldest_layout(&self) -> Layout {
        oldest_layout_of(self.keys()).max(oldest_layout_of(self.values()))
    }
}

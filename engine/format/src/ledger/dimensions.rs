//! The labels that tell a line from others of the same rule and SKU.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::codec::{Canonical, get_text, put_text};

/// Names with their values. It is encoded, ordered and serialized as a map of texts is, and it is
/// held as that encoding, in one block that its copies share.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Dimensions(Option<Arc<[u8]>>);

/// Each name and its value, in the order of the names.
#[derive(Clone)]
pub struct DimensionPairs<'a>(&'a [u8]);

impl Dimensions {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn iter(&self) -> DimensionPairs<'_> {
        let mut bytes = self.encoded();
        let count = usize::get(&mut bytes);
        DimensionPairs(count.map_or(&[], |_| bytes))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    pub(super) fn encoded(&self) -> &[u8] {
        self.0.as_deref().unwrap_or(&[0])
    }
}

impl<'a> Iterator for DimensionPairs<'a> {
    type Item = (&'a str, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        Some((get_text(&mut self.0)?, get_text(&mut self.0)?))
    }
}

impl<'a> IntoIterator for &'a Dimensions {
    type Item = (&'a str, &'a str);
    type IntoIter = DimensionPairs<'a>;

    fn into_iter(self) -> DimensionPairs<'a> {
        self.iter()
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Dimensions {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        let pairs = BTreeMap::from_iter(pairs);
        if pairs.is_empty() {
            return Self(None);
        }
        let mut out = Vec::with_capacity(128);
        pairs.len().put(&mut out);
        for (name, value) in pairs {
            put_text(name, &mut out);
            put_text(value, &mut out);
        }
        Self(Some(out.into()))
    }
}

impl Canonical for Dimensions {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.encoded());
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let start = *input;
        let mut last_name = None;
        for _ in 0..usize::get(input)? {
            let name = get_text(input)?;
            get_text(input)?;
            if last_name.replace(name).is_some_and(|last| last >= name) {
                return None;
            }
        }
        Some(Self(last_name.map(|_| start[..start.len() - input.len()].into())))
    }
}

impl Ord for Dimensions {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other.iter())
    }
}

impl PartialOrd for Dimensions {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Dimensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl Serialize for Dimensions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::proptest;

    use super::*;

    fn of(map: &BTreeMap<String, String>) -> Dimensions {
        map.iter().rev().map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    proptest! {
        #[test]
        fn they_are_written_and_ordered_as_a_map_is(
            one in btree_map("[aé]{0,2}", "[aé]{0,3}", 0..3),
            other in btree_map("[aé]{0,2}", "[aé]{0,3}", 0..3),
        ) {
            let mut bytes = Vec::new();
            one.put(&mut bytes);
            assert_eq!(of(&one).encoded(), bytes);
            assert_eq!(of(&one).cmp(&of(&other)), one.cmp(&other));
        }

        #[test]
        fn they_are_read_from_just_the_bytes_that_a_map_is(bytes in vec(0..3u8, 0..12)) {
            let map = <BTreeMap<String, String> as Canonical>::get(&mut &bytes[..]);
            assert_eq!(<Dimensions as Canonical>::get(&mut &bytes[..]), map.as_ref().map(of));
        }
    }
}

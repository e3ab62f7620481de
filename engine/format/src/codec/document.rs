//! Values that are stored or hashed by themselves, behind a tag such as `chargebook/facts/2`.
//!
//! A document is always written in the oldest layout that holds it. So what an earlier release
//! stored keeps its bytes and its hash when it is read and written again, and facts that use
//! nothing new have the hash that they had when their month closed.

use super::canonical::{Canonical, Layout};
use crate::blob::Hash;
use crate::{Error, Result};

pub trait Document: Canonical {
    /// The document's tag, without the layout.
    const NAME: &'static str;

    fn tag(layout: Layout) -> Vec<u8> {
        format!("{}/{}\n", Self::NAME, layout as u32).into_bytes()
    }

    fn encode(&self) -> Vec<u8> {
        let layout = self.oldest_layout();
        let mut out = Self::tag(layout);
        self.put_in(layout, &mut out);
        out
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let (layout, mut input) = Self::split_tag(bytes)?;
        Self::get_in(layout, &mut input)
            .filter(|value| input.is_empty() && value.oldest_layout() == layout)
            .ok_or_else(|| invalid(Self::NAME))
    }

    /// The layout that the tag names, and the bytes after the tag.
    fn split_tag(bytes: &[u8]) -> Result<(Layout, &[u8])> {
        let (number, fields) = tag_number(Self::NAME, bytes).ok_or_else(|| invalid(Self::NAME))?;
        match Layout::ALL.into_iter().find(|layout| *layout as u32 == number) {
            Some(layout) => Ok((layout, fields)),
            None => Err(Error::Unsupported(format!("a `{}/{number}` document", Self::NAME))),
        }
    }

    fn hash(&self) -> Hash {
        Hash::of(&self.encode())
    }
}

fn invalid(name: &str) -> Error {
    Error::Corrupt(format!("the bytes are not a valid `{name}`"))
}

fn tag_number<'a>(name: &str, bytes: &'a [u8]) -> Option<(u32, &'a [u8])> {
    let rest = bytes.strip_prefix(name.as_bytes())?.strip_prefix(b"/")?;
    let end = rest.iter().take(10).position(|byte| *byte == b'\n')?;
    let digits = str::from_utf8(&rest[..end]).ok()?;
    let number: u32 = digits.parse().ok()?;
    (number > 0 && number.to_string() == digits).then_some((number, rest.get(end..)?.get(1..)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::canonical;

    canonical! {
        struct Row {
            amount: u32,
            currency: String [since V2],
        }

        struct Rows as "rows" {
            rows: Vec<Row>,
        }
    }

    fn rows(currency: &str) -> Rows {
        Rows { rows: vec![Row { amount: 7, currency: currency.to_owned() }] }
    }

    #[test]
    fn a_document_takes_the_oldest_layout_that_holds_it() {
        for (currency, bytes) in [("", &b"rows/1\n\x01\x07"[..]), ("E", b"rows/2\n\x01\x07\x01E")] {
            assert_eq!(rows(currency).encode(), bytes);
            assert_eq!(Rows::decode(bytes).unwrap(), rows(currency));
        }
    }

    #[test]
    fn a_second_encoding_of_one_value_is_damaged() {
        for bytes in [&b"rows/2\n\x01\x07\x00"[..], b"rows/01\n\x01\x07", b"rows/0\n\x01\x07"] {
            assert!(matches!(Rows::decode(bytes), Err(Error::Corrupt(_))));
        }
    }

    #[test]
    fn a_later_layout_is_newer_and_not_damaged() {
        assert!(matches!(Rows::decode(b"rows/3\n\xff"), Err(Error::Unsupported(_))));
    }
}

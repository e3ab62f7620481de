//! The one encoding of everything that is hashed. `docs/formats.md` publishes it.
//!
//! Numbers are LEB128, signed ones zigzagged; text and lists have their length first; a struct is
//! its fields in order. A value has exactly one encoding, and decoding trusts nothing.

mod canonical;
mod collections;
mod document;
mod macros;
mod numbers;

pub use self::canonical::{Canonical, Layout};
pub use self::collections::{Bytes, get_many, get_text, put_text};
pub use self::document::Document;
pub(crate) use self::macros::encoded_as;

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use chargebook_sdk::Decimal;

    use super::{Canonical, Document};
    use crate::canonical;

    canonical! {
        struct Sample as "sample" {
            count: u32,
            amount: Decimal,
            name: Option<String>,
            flags: Vec<bool>,
        }
    }

    const GOLDEN: &[u8] = b"sample/1\n\xac\x02\x05\x01\x02ab\x02\x01\x00";

    #[test]
    fn the_encoding_is_pinned() {
        let amount = Decimal::from_scaled(-3).unwrap();
        let sample =
            Sample { count: 300, amount, name: Some("ab".into()), flags: vec![true, false] };
        assert_eq!(sample.encode(), GOLDEN);
        assert_eq!(Sample::decode(GOLDEN).unwrap(), sample);
    }

    #[test]
    fn a_value_has_only_one_encoding() {
        assert!((0..GOLDEN.len()).all(|cut| Sample::decode(&GOLDEN[..cut]).is_err()));
        assert!(Sample::decode(&[GOLDEN, &[0]].concat()).is_err());
        assert_eq!(u64::get(&mut &[0x81, 0x00][..]), None);
        assert_eq!(<BTreeMap<u32, u32> as Canonical>::get(&mut &[2, 5, 0, 4, 0][..]), None);
    }
}

//! The one encoding of everything that is hashed. `docs/formats.md` publishes it.
//!
//! Numbers are LEB128, signed ones zigzagged; text and lists have their length first; a struct is
//! its fields in order. A value has exactly one encoding, and decoding trusts nothing.

mod document;

use std::collections::BTreeMap;

use chargebook_sdk::{Date, Decimal, LocalHour};

pub use self::document::{Document, Layout};

/// A value with an encoding. One that holds a struct also implements the methods that take a layout.
pub trait Canonical: Sized {
    /// Writes it in the newest layout.
    fn put(&self, out: &mut Vec<u8>);
    /// Reads it in the newest layout.
    fn get(input: &mut &[u8]) -> Option<Self>;

    #[inline(always)]
    fn put_in(&self, _: Layout, out: &mut Vec<u8>) {
        self.put(out);
    }

    #[inline(always)]
    fn get_in(_: Layout, input: &mut &[u8]) -> Option<Self> {
        Self::get(input)
    }

    /// The oldest layout that loses nothing of this value.
    #[inline(always)]
    fn oldest_layout(&self) -> Layout {
        Layout::V1
    }
}

/// `put` and `get`, for a type that implements `put_in` and `get_in`.
#[macro_export]
macro_rules! in_newest_layout {
    () => {
        fn put(&self, out: &mut Vec<u8>) {
            self.put_in($crate::codec::Layout::NEWEST, out);
        }

        fn get(input: &mut &[u8]) -> Option<Self> {
            Self::get_in($crate::codec::Layout::NEWEST, input)
        }
    };
}

/// Declares a struct whose encoding is its fields in order.
///
/// A released field never moves or changes its type. A new one is marked, as in
/// `currency: String [since V2]`: older layouts leave it out, and read it as its default.
#[macro_export]
macro_rules! canonical {
    ($(
        $(#[$meta:meta])* $visible:vis struct $name:ident $(as $document:literal)? {
            $($(#[$field_meta:meta])* $field_visible:vis $field:ident: $type:ty $([since $since:ident])?,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        $visible struct $name {
            $($(#[$field_meta])* $field_visible $field: $type,)*
        }

        impl $crate::codec::Canonical for $name {
            $crate::in_newest_layout!();

            fn put_in(&self, layout: $crate::codec::Layout, out: &mut Vec<u8>) {
                $($crate::canonical_field!(put &self.$field, layout, out $(, $since)?);)*
            }

            fn get_in(layout: $crate::codec::Layout, input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::canonical_field!(get layout, input $(, $since)?),)* })
            }

            #[inline]
            fn oldest_layout(&self) -> $crate::codec::Layout {
                $crate::codec::Layout::V1
                    $(.max($crate::canonical_field!(oldest &self.$field $(, $since)?)))*
            }
        }

        $(impl $crate::codec::Document for $name {
            const NAME: &'static str = $document;
        })?
    )*};
}

/// What [`canonical`] does with one field, which may be marked with the layout that added it.
#[macro_export]
macro_rules! canonical_field {
    (put $value:expr, $layout:ident, $out:ident) => {
        $crate::codec::Canonical::put_in($value, $layout, $out)
    };
    (put $value:expr, $layout:ident, $out:ident, $since:ident) => {
        if $layout >= $crate::codec::Layout::$since {
            $crate::codec::Canonical::put_in($value, $layout, $out)
        }
    };
    (get $layout:ident, $input:ident) => {
        $crate::codec::Canonical::get_in($layout, $input)?
    };
    (get $layout:ident, $input:ident, $since:ident) => {
        if $layout >= $crate::codec::Layout::$since {
            $crate::codec::Canonical::get_in($layout, $input)?
        } else {
            Default::default()
        }
    };
    (oldest $value:expr) => {
        $crate::codec::Canonical::oldest_layout($value)
    };
    (oldest $value:expr, $since:ident) => {
        $crate::codec::Layout::$since.of_added_field($value)
    };
}

/// In JSON, the type is its text, which fits the pattern.
macro_rules! as_text {
    ($name:ident, $pattern:literal) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "pattern": $pattern })
            }
        }
    };
}
pub(crate) use as_text;

/// Declares an enum whose encoding is its name, which users see too.
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }
        }

        impl $crate::codec::Canonical for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $crate::codec::put_text(self.name(), out);
            }
            fn get(input: &mut &[u8]) -> Option<Self> {
                Self::named($crate::codec::get_text(input)?)
            }
        }
    };
}
pub(crate) use named_enum;

/// The mark on each of eight bytes that another follows it.
const MORE: u64 = u64::from_le_bytes([0x80; 8]);

/// Most of a day's usage is numbers below 2^56. Their lengths are too mixed for a branch to guess,
/// so they are spread over eight bytes, or gathered from them, all at once.
impl Canonical for u64 {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        if *self >> 56 != 0 {
            return put_long(u128::from(*self), out);
        }
        let mut word = (self & 0x0fff_ffff) | (self >> 28) << 32;
        word = (word & 0x0000_3fff_0000_3fff) | (word & 0x0fff_c000_0fff_c000) << 2;
        word = (word & 0x007f_007f_007f_007f) | (word & 0x3f80_3f80_3f80_3f80) << 1;
        let (last, start) = ((word | 1).ilog2() / 8, out.len());
        out.extend_from_slice(&(word | (MORE & ((1 << (8 * last)) - 1))).to_le_bytes());
        out.truncate(start + last as usize + 1);
    }

    #[inline(always)]
    fn get(input: &mut &[u8]) -> Option<Self> {
        u128::get(input)?.try_into().ok()
    }
}

impl Canonical for u128 {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        match u64::try_from(*self) {
            Ok(narrow) => narrow.put(out),
            Err(_) => put_long(*self, out),
        }
    }

    #[inline(always)]
    fn get(input: &mut &[u8]) -> Option<Self> {
        let word = input.first_chunk().map_or(MORE, |bytes| u64::from_le_bytes(*bytes));
        let ends = !word & MORE;
        if ends == 0 {
            let (value, length) = get_long(input)?;
            *input = &input[length..];
            return Some(value);
        }
        let last = ends.trailing_zeros() / 8;
        let mut word = word & (ends ^ (ends - 1)) & !MORE;
        let is_shortest = (word | 1) >> (8 * last) != 0;
        word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
        word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
        *input = input.get(last as usize + 1..)?;
        is_shortest.then_some(((word & 0x0fff_ffff) | (word >> 32) << 28).into())
    }
}

fn put_long(mut rest: u128, out: &mut Vec<u8>) {
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// The number, and how many bytes it has. Eighteen hold far more than any number in range.
fn get_long(input: &[u8]) -> Option<(u128, usize)> {
    let bytes = &input[..=input.iter().take(18).position(|byte| *byte < 0x80)?];
    let value = bytes.iter().rev().fold(0, |value, byte| value << 7 | u128::from(byte & 0x7f));
    (!matches!(bytes, [_, .., 0])).then_some((value, bytes.len()))
}

impl Canonical for i128 {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        (((self << 1) ^ (self >> 127)) as u128).put(out);
    }

    #[inline(always)]
    fn get(input: &mut &[u8]) -> Option<Self> {
        u128::get(input).map(|zigzag| (zigzag >> 1) as i128 ^ -((zigzag & 1) as i128))
    }
}

macro_rules! encoded_as {
    ($($type:ty as $inner:ty: $put:expr, $get:expr;)*) => {$(
        impl $crate::codec::Canonical for $type {
            #[inline(always)]
            fn put(&self, out: &mut Vec<u8>) {
                let inner: $inner = ($put)(*self);
                $crate::codec::Canonical::put(&inner, out);
            }
            #[inline(always)]
            fn get(input: &mut &[u8]) -> Option<Self> {
                <$inner as $crate::codec::Canonical>::get(input).and_then($get)
            }
        }
    )*};
}
pub(crate) use encoded_as;

encoded_as! {
    u16 as u64: u64::from, |wide| wide.try_into().ok();
    u32 as u64: u64::from, |wide| wide.try_into().ok();
    usize as u64: |size| size as u64, |wide| wide.try_into().ok();
    i64 as i128: i128::from, |wide| wide.try_into().ok();
    i32 as i128: i128::from, |wide| wide.try_into().ok();
    bool as u64: u64::from, |bit| (bit < 2).then_some(bit == 1);
    Decimal as i128: Decimal::scaled, Decimal::from_scaled;
    Date as i32: Date::days, |days| Some(Date::from_days(days)).filter(|date| date.days() == days);
    LocalHour as i32: LocalHour::hours, |hours| {
        Some(LocalHour::from_hours(hours)).filter(|hour| hour.date().days() == hours.div_euclid(24))
    };
}

pub(crate) fn put_text(text: &str, out: &mut Vec<u8>) {
    text.len().put(out);
    out.extend_from_slice(text.as_bytes());
}

pub(crate) fn get_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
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
pub(crate) fn get_many<T>(
    input: &mut &[u8],
    count: usize,
    mut get: impl FnMut(&mut &[u8]) -> Option<T>,
) -> Option<Vec<T>> {
    let mut values = Vec::with_capacity(count.min(input.len()).min(1 << 16));
    let mut rest = *input;
    for _ in 0..count {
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

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_number_of_any_length_has_the_same_bytes_the_quick_way_and_the_plain_way() {
        for number in (0..126)
            .flat_map(|bits| [(1u128 << bits) - 1, 1 << bits, (u128::MAX / 7) >> (127 - bits)])
        {
            let (mut quick, mut plain) = (Vec::new(), Vec::new());
            number.put(&mut quick);
            put_long(number, &mut plain);
            assert_eq!(quick, plain);
            for after in [&[][..], &[0xff; 9], &[0; 9]] {
                let bytes = [&plain, after].concat();
                let mut input = &bytes[..];
                assert_eq!((u128::get(&mut input), input), (Some(number), after));
                let last = plain.len() - 1;
                let padded = [&plain[..last], &[plain[last] | 0x80, 0], after].concat();
                assert_eq!(u128::get(&mut &padded[..]), None);
            }
        }
    }

    #[test]
    fn a_value_has_only_one_encoding() {
        assert!((0..GOLDEN.len()).all(|cut| Sample::decode(&GOLDEN[..cut]).is_err()));
        assert!(Sample::decode(&[GOLDEN, &[0]].concat()).is_err());
        assert_eq!(u64::get(&mut &[0x81, 0x00][..]), None);
        assert_eq!(<BTreeMap<u32, u32> as Canonical>::get(&mut &[2, 5, 0, 4, 0][..]), None);
    }
}

//! The encoding of numbers: LEB128, zigzagged if they are signed.

use chargebook_sdk::{Date, Decimal, LocalHour};

use super::canonical::Canonical;
use super::macros::encoded_as;

/// The bit that says that another byte follows, in each of eight bytes.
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
        let last = (word | 1).ilog2() / 8;
        let start = out.len();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_any_length_has_the_same_bytes_the_quick_way_and_the_plain_way() {
        for number in (0..126)
            .flat_map(|bits| [(1u128 << bits) - 1, 1 << bits, (u128::MAX / 7) >> (127 - bits)])
        {
            let mut quick = Vec::new();
            let mut plain = Vec::new();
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
}

//! How usage's long lists of numbers are encoded: all in one width, and as multiples of one unit.
//! That is several times quicker to write, read and compress than numbers of their own lengths.

use num_integer::gcd;

use crate::codec::Canonical;

/// The bytes that each number takes, in a list whose largest number is `largest`.
fn width_for(largest: u128) -> usize {
    (128 - largest.leading_zeros() as usize).div_ceil(8).next_power_of_two()
}

/// Writes numbers of which `largest` is the largest.
#[inline]
pub(super) fn put<T: Into<u128>>(
    numbers: impl ExactSizeIterator<Item = T>,
    largest: T,
    out: &mut Vec<u8>,
) {
    fn fill<const WIDTH: usize>(cells: &mut [u8], numbers: impl Iterator<Item = impl Into<u128>>) {
        for (cell, number) in cells.as_chunks_mut::<WIDTH>().0.iter_mut().zip(numbers) {
            cell.copy_from_slice(&number.into().to_le_bytes()[..WIDTH]);
        }
    }
    let width = width_for(largest.into());
    (numbers.len(), width).put(out);
    let start = out.len();
    out.resize(start + numbers.len() * width, 0);
    match width {
        1 => fill::<1>(&mut out[start..], numbers),
        2 => fill::<2>(&mut out[start..], numbers),
        4 => fill::<4>(&mut out[start..], numbers),
        8 => fill::<8>(&mut out[start..], numbers),
        _ => fill::<16>(&mut out[start..], numbers),
    }
}

/// Encoded numbers, in the least width that holds them.
pub(super) struct Array<'a> {
    width: usize,
    bytes: &'a [u8],
    pub largest: u128,
}

impl<'a> Array<'a> {
    pub fn get(input: &mut &'a [u8]) -> Option<Self> {
        let (count, width) = <(usize, usize)>::get(input)?;
        let bytes = input.split_off(..count.checked_mul(width)?)?;
        macro_rules! largest {
            ($type:ty) => {{
                let numbers = bytes.as_chunks().0.iter().map(|cell| <$type>::from_le_bytes(*cell));
                u128::from(numbers.fold(0, <$type>::max))
            }};
        }
        let largest = match width {
            1 => largest!(u8),
            2 => largest!(u16),
            4 => largest!(u32),
            8 => largest!(u64),
            _ => largest!(u128),
        };
        (width == width_for(largest)).then_some(Self { width, bytes, largest })
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.width
    }

    /// The numbers. This is slower than `map`, and right for any width.
    pub fn iter(&self) -> impl Iterator<Item = u128> + use<'a> {
        let number = |cell: &[u8]| cell.iter().rev().fold(0, |all, byte| all << 8 | *byte as u128);
        self.bytes.chunks(self.width).map(number)
    }

    /// `None` if a number needs more than 64 bits.
    #[inline]
    pub fn map<T>(&self, mut make: impl FnMut(u64) -> T) -> Option<Vec<T>> {
        macro_rules! all {
            ($type:ty) => {{
                let cells = self.bytes.as_chunks().0.iter();
                Some(cells.map(|cell| make(<$type>::from_le_bytes(*cell).into())).collect())
            }};
        }
        match self.width {
            1 => all!(u8),
            2 => all!(u16),
            4 => all!(u32),
            8 => all!(u64),
            _ => None,
        }
    }
}

/// Whether `unit` is the greatest common divisor of numbers that are these multiples of it.
pub(super) fn is_unit(unit: u128, mut multiples: impl Iterator<Item = u128>) -> bool {
    let mut common = 0;
    let is_greatest = multiples.any(|multiple| {
        common = gcd(common, multiple);
        common == 1
    });
    if is_greatest { unit > 0 } else { unit == 1 && common == 0 }
}

/// The greatest common divisor of some numbers, or 1 if all are 0.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    pub size: u64,
    /// The inverse of its odd part, modulo 2^64.
    inverse: u64,
    twos: u32,
}

impl Unit {
    fn new(size: u64) -> Self {
        let twos = size.trailing_zeros();
        let odd = size >> twos;
        // Each of Newton's steps doubles the bits that are right, and the first guess has three right.
        let step = |guess: u64, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)));
        Self { size, inverse: (0..5).fold(odd, step), twos }
    }

    /// The unit of the numbers, and the largest of them.
    #[inline]
    pub fn of(numbers: impl Iterator<Item = u64>) -> (Self, u64) {
        let mut unit = Self::new(1);
        let mut common = 0;
        let mut most = 0;
        let mut largest = 0;
        for number in numbers {
            largest = largest.max(number);
            // Multiples count up to the most that 64 bits can hold, so a number that is no multiple counts higher.
            if unit.count(number) > most {
                common = gcd(common, number);
                unit = Self::new(common);
                most = u64::MAX / common;
            }
        }
        (unit, largest)
    }

    /// How many units a multiple is, found without dividing.
    #[inline]
    pub fn count(self, multiple: u64) -> u64 {
        multiple.wrapping_mul(self.inverse).rotate_right(self.twos)
    }
}

/// Writes the numbers' unit, and each as a multiple of it.
#[inline]
pub(super) fn put_multiples(
    numbers: impl ExactSizeIterator<Item = u64> + Clone,
    out: &mut Vec<u8>,
) {
    let (unit, largest) = Unit::of(numbers.clone());
    unit.size.put(out);
    put(numbers.map(|number| unit.count(number)), unit.count(largest), out);
}

/// Reads `count` numbers of at most `most`.
#[inline]
pub(super) fn get_multiples(input: &mut &[u8], count: usize, most: i64) -> Option<Vec<i64>> {
    let unit = u64::get(input)?;
    let array = Array::get(input)?;
    let largest = i64::try_from(array.largest.checked_mul(unit.into())?).ok()?;
    let is_sound = array.len() == count && largest <= most && is_unit(unit.into(), array.iter());
    is_sound.then(|| array.map(|multiple| (multiple * unit) as i64))?
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn encoded(numbers: &[u64]) -> Vec<u8> {
        let mut out = Vec::new();
        put_multiples(numbers.iter().copied(), &mut out);
        out
    }

    #[test]
    fn the_encoding_is_pinned() {
        assert_eq!(encoded(&[]), [1, 0, 1]);
        assert_eq!(encoded(&[0, 0]), [1, 2, 1, 0, 0]);
        assert_eq!(encoded(&[30, 0, 12]), [6, 3, 1, 5, 0, 2]);
        assert_eq!(encoded(&[2, 512]), [2, 2, 2, 1, 0, 0, 1]);
        assert_eq!(encoded(&[1, 1 << 16]), [1, 2, 4, 1, 0, 0, 0, 0, 0, 1, 0]);
    }

    #[test]
    fn a_list_has_only_one_encoding() {
        let read = |bytes: &[u8]| get_multiples(&mut &bytes[..], 2, 100);
        assert_eq!(read(&[6, 2, 1, 5, 2]), Some(vec![30, 12]));
        for wrong in [
            &[3, 2, 1, 10, 4][..],
            &[6, 2, 2, 5, 0, 2, 0],
            &[6, 2, 3, 5, 0, 0, 2, 0, 0],
            &[6, 2, 0],
            &[0, 2, 1, 5, 2],
            &[6, 2, 1, 0, 0],
            &[6, 2, 1, 17, 2],
            &[6, 1, 1, 1],
            &[6, 2, 1, 5],
        ] {
            assert_eq!(read(wrong), None, "{wrong:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_unit_is_the_greatest_common_divisor_and_every_number_comes_back(
            (unit, bits) in (1..1u64 << 40, 0..40u32),
            drawn in prop::collection::vec((any::<u64>(), 1..64u32), 0..6),
        ) {
            let unit = (unit >> bits).max(1);
            let numbers: Vec<u64> = drawn.iter().map(|(any, bits)| (any >> bits) / unit * unit).collect();
            let common = numbers.iter().fold(0, |common, number| gcd(common, *number));
            prop_assert_eq!(Unit::of(numbers.iter().copied()).0.size, common.max(1));
            let read = get_multiples(&mut &encoded(&numbers)[..], numbers.len(), i64::MAX).unwrap();
            prop_assert_eq!(Vec::from_iter(read.into_iter().map(|number| number as u64)), numbers);
        }
    }
}

//! A long list of signed numbers, held and encoded as usage's columns are.

use super::numbers::NumberColumn;
use super::picks::trimmed;
use crate::codec::{Bytes, Canonical};

/// Far smaller than a list of numbers of their own lengths if they share a factor, as amounts do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Integers {
    magnitudes: NumberColumn,
    rows: usize,
    /// For each number up to the last that is negative, 1 if it is.
    signs: Vec<u8>,
}

impl Integers {
    /// Quicker than to `push` each, unless a magnitude needs more than 64 bits.
    #[inline]
    pub fn of<T: Into<i128>>(numbers: impl Iterator<Item = T> + Clone) -> Self {
        let numbers = numbers.map(Into::<i128>::into);
        let mut has_negative = false;
        let magnitudes = numbers.clone().map(|number| {
            has_negative |= number < 0;
            number.unsigned_abs()
        });
        let Some(magnitudes) = NumberColumn::of_small(magnitudes) else {
            let mut all = Self::default();
            numbers.for_each(|number| all.push(number));
            return all;
        };
        let mut signs = Vec::new();
        if has_negative {
            signs = trimmed(numbers.map(|number| u8::from(number < 0)).collect());
        }
        Self { rows: magnitudes.rows(), magnitudes, signs }
    }

    #[inline(always)]
    pub fn push(&mut self, number: i128) {
        self.magnitudes.set(self.rows, number.max(-i128::MAX).unsigned_abs());
        if number < 0 {
            self.signs.resize(self.rows, 0);
            self.signs.push(1);
        }
        self.rows += 1;
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// 0 past the end.
    #[inline]
    pub fn get(&self, row: usize) -> i128 {
        let magnitude = self.magnitudes.get(row).unwrap_or(0);
        if self.signs.get(row) == Some(&1) { -magnitude } else { magnitude }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = i128> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The numbers as places in a list. One that can be no place is past the end of any list.
    #[inline]
    pub fn places(&self) -> impl Iterator<Item = u32> {
        self.iter().map(|number| number.try_into().unwrap_or(u32::MAX))
    }
}

impl Canonical for Integers {
    fn put(&self, out: &mut Vec<u8>) {
        Bytes(self.signs.clone()).put(out);
        self.magnitudes.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let Bytes(signs) = Canonical::get(input)?;
        let magnitudes = NumberColumn::decode(input, usize::MAX, i128::MAX)?;
        Some(Self { rows: magnitudes.rows(), magnitudes, signs })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_either_sign_and_any_size_come_back() {
        let most = i128::from(u64::MAX);
        for numbers in [
            vec![],
            vec![0],
            vec![-5, 0, 15],
            vec![most - 1, 1 - most],
            vec![3, most],
            vec![i128::MAX, -i128::MAX, 1 << 64, -1],
        ] {
            let mut pushed = Integers::default();
            numbers.iter().for_each(|number| pushed.push(*number));
            assert_eq!(Integers::of(numbers.iter().copied()), pushed);
            let mut bytes = Vec::new();
            pushed.put(&mut bytes);
            let read = <Integers as Canonical>::get(&mut &bytes[..]).unwrap();
            assert_eq!(Vec::from_iter(read.iter()), numbers);
        }
    }
}

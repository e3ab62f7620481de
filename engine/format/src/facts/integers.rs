//! A long list of signed numbers, held and encoded as usage's columns are.

use super::numbers::NumberColumn;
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

impl<T: Into<i128>> FromIterator<T> for Integers {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(numbers: I) -> Self {
        let numbers = numbers.into_iter();
        let rows = numbers.size_hint().0;
        let mut all = Self { magnitudes: NumberColumn::with_rows(rows), ..Self::default() };
        for number in numbers {
            all.push(number.into());
        }
        all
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
        for numbers in [vec![], vec![0], vec![-5, 0, 15], vec![i128::MAX, -i128::MAX, 1 << 64, -1]]
        {
            let mut bytes = Vec::new();
            Integers::from_iter(numbers.iter().copied()).put(&mut bytes);
            let read = <Integers as Canonical>::get(&mut &bytes[..]).unwrap();
            assert_eq!(Vec::from_iter(read.iter()), numbers);
        }
    }
}

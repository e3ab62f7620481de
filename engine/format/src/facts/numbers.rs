//! A number or none for each row, in half the room while all are small.

use num_integer::gcd;

use super::array::{self, Array, Unit};
use super::picks::{Picks, trimmed};
use crate::codec::Canonical;

/// Each cell is a number plus one, with 0 for none, up to the last row that has one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct NumberColumn {
    low: Vec<u64>,
    /// The upper halves, up to the last that is not 0.
    high: Vec<u64>,
}

impl NumberColumn {
    /// A number for each row. `None` if one needs an upper half.
    #[inline]
    pub fn of_small(numbers: impl Iterator<Item = u128>) -> Option<Self> {
        let mut all_bits = 0;
        let cells = numbers.map(|number| {
            all_bits |= number + 1;
            (number + 1) as u64
        });
        let low = cells.collect();
        (all_bits >> 64 == 0).then_some(Self { low, high: Vec::new() })
    }

    /// Up to the last that has a number.
    pub fn rows(&self) -> usize {
        self.low.len()
    }

    /// Sets the row after the last one set, or a later one.
    #[inline]
    pub fn set(&mut self, row: usize, number: u128) {
        self.set_cell(row, number + 1);
    }

    #[inline(always)]
    fn set_cell(&mut self, row: usize, cell: u128) {
        if self.low.len() == row && cell >> 64 == 0 {
            self.low.push(cell as u64);
        } else {
            self.set_unusual_cell(row, cell);
        }
    }

    /// For a cell that follows empty ones, or has an upper half.
    #[inline(never)]
    fn set_unusual_cell(&mut self, row: usize, cell: u128) {
        self.low.resize(row, 0);
        self.low.push(cell as u64);
        if cell >> 64 != 0 {
            self.high.resize(row, 0);
            self.high.push((cell >> 64) as u64);
        }
    }

    #[inline]
    fn cell(&self, row: usize) -> u128 {
        let Some(low) = self.low.get(row) else { return 0 };
        u128::from(*low) | self.high.get(row).map_or(0, |high| u128::from(*high) << 64)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<i128> {
        Some(self.cell(row).checked_sub(1)? as i128)
    }

    /// Whether its rows and the rows of `below` make fractions from 0 to 1, or both have no number.
    pub fn is_fraction_of(&self, below: &Self) -> bool {
        let is_sound = |(above, below): (&u64, &u64)| {
            ((*above == 0) == (*below == 0)) & (above <= below) & (*below != 1)
        };
        self.low.len() == below.low.len() && self.low.iter().zip(&below.low).all(is_sound)
    }

    pub fn gather(parts: &[&Self], picks: &Picks) -> Self {
        let gather = |halves: fn(&Self) -> &[u64]| {
            if parts.iter().all(|part| halves(part).is_empty()) {
                return Vec::new();
            }
            trimmed(picks.of(parts.iter().map(|part| halves(part).iter().copied())))
        };
        let mut low = gather(|part| &part.low);
        let high = gather(|part| &part.high);
        low.resize(low.len().max(high.len()), 0);
        Self { low, high }
    }
}

/// The numbers' unit, and then an array: 0 for none, and else one more than a number's multiple of it.
impl NumberColumn {
    pub fn put(&self, out: &mut Vec<u8>) {
        if !self.high.is_empty() {
            return self.put_wide(out);
        }
        let (unit, largest) = Unit::of(self.low.iter().map(|cell| cell.saturating_sub(1)));
        let counted = |cell: &u64| unit.count(cell.saturating_sub(1)) + u64::from(*cell != 0);
        unit.size.put(out);
        array::put(self.low.iter().map(counted), unit.count(largest) + 1, out);
    }

    fn put_wide(&self, out: &mut Vec<u8>) {
        let cells = (0..self.low.len()).map(|row| self.cell(row));
        let common = |unit: u128, cell: u128| match cell.saturating_sub(1) {
            number if number.is_multiple_of(unit) => unit,
            number => gcd(unit, number),
        };
        let unit = cells.clone().fold(0, common).max(1);
        let counted = |cell: u128| cell.checked_sub(1).map_or(0, |number| number / unit + 1);
        unit.put(out);
        array::put(cells.clone().map(counted), counted(cells.fold(0, u128::max)), out);
    }

    /// Reads a column of at most `rows` rows, in which no number is above `most`.
    pub fn decode(input: &mut &[u8], rows: usize, most: i128) -> Option<Self> {
        let unit = u128::get(input)?;
        let array = Array::get(input)?;
        let largest = array.largest.saturating_sub(1).checked_mul(unit)?;
        let multiples = array.iter().map(|cell| cell.saturating_sub(1));
        if array.len() > rows || largest > most as u128 || !array::is_unit(unit, multiples) {
            return None;
        }
        if largest < u128::from(u64::MAX) {
            let cell = |counted: u64| counted.saturating_sub(1) * unit as u64 + counted.min(1);
            return Some(Self { low: array.map(cell)?, high: Vec::new() });
        }
        let mut column = Self::default();
        for (row, counted) in array.iter().enumerate() {
            column.set_cell(row, counted.saturating_sub(1) * unit + counted.min(1));
        }
        Some(column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_on_both_sides_of_64_bits_are_kept_gathered_and_encoded_as_one_list() {
        let numbers = [Some(7), None, Some(1 << 80), Some(u64::MAX.into()), Some(0), None];
        let mut column = NumberColumn::default();
        for (row, number) in numbers.into_iter().enumerate() {
            if let Some(number) = number {
                column.set(row, number);
            }
        }
        let picks = Picks::new([6].into_iter(), &[(0, 4), (0, 1), (0, 2), (0, 3), (0, 5)]);
        let picked = NumberColumn::gather(&[&column], &picks);
        let mut bytes = Vec::new();
        let mut expected = vec![1, 4, 16];
        picked.put(&mut bytes);
        expected.extend([1u128, 0, (1 << 80) + 1, 1 << 64].into_iter().flat_map(u128::to_le_bytes));
        assert_eq!(bytes, expected);
        let decode = |rows, most| NumberColumn::decode(&mut &bytes[..], rows, most);
        assert!(decode(3, 1 << 80).is_none() && decode(5, 1 << 79).is_none());
        let decoded = decode(5, 1 << 80).unwrap();
        let read = [0, 1, 2, 3, 4].map(|row| decoded.get(row));
        assert_eq!(read, [Some(0), None, Some(1 << 80), Some(u64::MAX.into()), None]);
    }

    #[test]
    fn a_unit_is_taken_out_of_small_and_large_numbers_alike() {
        for unit in [1, 250_000_000_000, u64::MAX as u128 / 3, 10u128.pow(26)] {
            let mut column = NumberColumn::default();
            let mut bytes = vec![];
            let mut expected = vec![];
            for (row, times) in [(0, 3), (2, 0), (3, 2)] {
                column.set(row, times * unit);
            }
            column.put(&mut bytes);
            unit.put(&mut expected);
            expected.extend([4, 1, 4, 0, 1, 3]);
            assert_eq!(bytes, expected);
            let decoded = NumberColumn::decode(&mut &bytes[..], 4, i128::MAX).unwrap();
            assert_eq!((decoded.low, decoded.high), (column.low, column.high));
        }
    }
}

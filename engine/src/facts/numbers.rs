//! A number or none for each row, in half the room while all are small.

use crate::codec::Canonical;

/// Each cell is a number plus one, with 0 for none, up to the last row that has one.
#[derive(Clone, Debug, Default)]
pub(super) struct NumberColumn {
    low: Vec<u64>,
    /// The upper halves, up to the last that is not 0.
    high: Vec<u64>,
}

fn trimmed(mut halves: Vec<u64>) -> Vec<u64> {
    halves.truncate(halves.iter().rposition(|half| *half != 0).map_or(0, |last| last + 1));
    halves
}

impl NumberColumn {
    /// Sets the row after the last one set, or a later one.
    #[inline]
    pub fn set(&mut self, row: usize, number: u128) {
        self.set_cell(row, number + 1);
    }

    #[inline]
    fn set_cell(&mut self, row: usize, cell: u128) {
        if self.low.len() < row {
            self.low.resize(row, 0);
        }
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

    /// Whether it has no more rows than that, and no larger number.
    pub fn is_within(&self, rows: usize, most: i128) -> bool {
        let (wide, narrow) = (0..self.high.len(), self.low[self.high.len()..].iter().copied());
        let largest = wide.map(|row| self.cell(row)).chain(narrow.max().map(u128::from)).max();
        self.low.len() <= rows && largest.unwrap_or(0) <= most as u128 + 1
    }

    /// The picked (part, row)s of `parts`, in that order.
    pub fn gather(parts: &[&Self], picks: &[(u32, u32)]) -> Self {
        let gather = |halves: Vec<&[u64]>| {
            let any = if halves.iter().all(|part| part.is_empty()) { &[] } else { picks };
            let half = |(part, row): &(u32, u32)| halves[*part as usize].get(*row as usize);
            trimmed(any.iter().map(|pick| half(pick).copied().unwrap_or(0)).collect())
        };
        let mut low = gather(parts.iter().map(|part| &part.low[..]).collect());
        let high = gather(parts.iter().map(|part| &part.high[..]).collect());
        low.resize(low.len().max(high.len()), 0);
        Self { low, high }
    }
}

impl Canonical for NumberColumn {
    fn put(&self, out: &mut Vec<u8>) {
        self.low.len().put(out);
        (0..self.high.len()).for_each(|row| self.cell(row).put(out));
        self.low[self.high.len()..].iter().for_each(|cell| cell.put(out));
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let (count, mut rest) = (usize::get(input)?, *input);
        let mut column = Self { low: Vec::with_capacity(count.min(rest.len())), high: Vec::new() };
        for row in 0..count {
            column.set_cell(row, u128::get(&mut rest)?);
        }
        *input = rest;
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
        numbers
            .iter()
            .enumerate()
            .for_each(|(row, it)| it.iter().for_each(|it| column.set(row, *it)));
        assert!(column.is_within(5, 1 << 80) && !column.is_within(5, 1 << 79));
        let picked = NumberColumn::gather(&[&column], &[(0, 4), (0, 1), (0, 2), (0, 3), (0, 5)]);
        let (mut bytes, mut expected) = (Vec::new(), Vec::new());
        picked.put(&mut bytes);
        vec![1u128, 0, (1 << 80) + 1, 1 << 64].put(&mut expected);
        assert_eq!(bytes, expected);
        let decoded = <NumberColumn as Canonical>::get(&mut &bytes[..]).unwrap();
        let read = [0, 1, 2, 3, 4].map(|row| decoded.get(row));
        assert_eq!(read, [Some(0), None, Some(1 << 80), Some(u64::MAX.into()), None]);
    }
}

//! Random choices that follow from a seed.

use std::ops::Range;

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(1);
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % end as u64) as usize
    }

    pub fn within(&mut self, range: Range<i64>) -> i64 {
        range.start + self.below((range.end - range.start) as usize) as i64
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub fn maybe<T>(&mut self, one_in: usize, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(one_in).then(|| draw(self))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|last| items.swap(last, self.below(last + 1)));
    }

    /// At least one of them, in their order.
    pub fn some<T: Copy>(&mut self, choices: &[T]) -> Vec<T> {
        let chosen = 1 + self.below((1 << choices.len()) - 1);
        (0..choices.len()).filter(|at| chosen >> at & 1 == 1).map(|at| choices[at]).collect()
    }
}

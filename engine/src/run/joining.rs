//! Joins the days' sorted lists. They are merged and not hashed, which takes little more memory
//! than the result, even where no two days have anything in common.

use chargebook_format::facts::Texts;

use crate::call::{Sum, compact};
use crate::plan::{Kinds, UsageKind};

/// Joins `lists`, and has `tidy` sort and shorten the result whenever it has doubled.
fn merged<T>(
    lists: impl Iterator<Item = impl Iterator<Item = T>>,
    tidy: fn(Vec<T>) -> Vec<T>,
) -> Vec<T> {
    let mut all = Vec::new();
    let mut tidy_length = 0;
    for list in lists {
        all.extend(list);
        if all.len() >= 2 * tidy_length {
            all = tidy(all);
            tidy_length = all.len();
        }
    }
    if all.len() > tidy_length { tidy(all) } else { all }
}

fn distinct<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values.dedup();
    values
}

/// The place in `all` of each of the `wanted` values. Both are in order.
fn places<T: Ord>(all: &[T], wanted: impl Iterator<Item = T>) -> Vec<u32> {
    let mut place = 0;
    let find = |value: T| {
        place += all[place..].iter().take_while(|other| **other < value).count();
        place as u32
    };
    wanted.map(find).collect()
}

/// All the days' kinds, and for each day the numbers that its kinds have among them.
pub(super) fn join_kinds(days: &[&Kinds]) -> (Kinds, Vec<Vec<u32>>) {
    let sorted = merged(days.iter().map(|day| day.texts().iter()), distinct);
    let text_numbers = Vec::from_iter(days.iter().map(|day| places(&sorted, day.texts().iter())));
    let mut texts = Texts::with_capacity(sorted.len(), sorted.iter().map(|text| text.len()).sum());
    for text in sorted {
        texts.push(text);
    }
    let renumbered = || {
        let with_numbers = days.iter().zip(&text_numbers);
        with_numbers.map(|(day, numbers)| day.all.iter().map(move |kind| kind.renumbered(numbers)))
    };
    let all: Vec<UsageKind> = merged(renumbered(), distinct);
    let numbers = renumbered().map(|own| places(&all, own)).collect();
    (Kinds::of_sorted(texts, all), numbers)
}

/// The days' sums in order, each key once.
pub(super) fn join_sums(days: impl Iterator<Item = impl Iterator<Item = Sum>>) -> Vec<Sum> {
    merged(days, compact)
}

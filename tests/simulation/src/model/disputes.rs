//! How much a dispute may be credited, and how a later refund of the same usage reduces that.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::entries::entry_rule;
use super::rounding::spread;
use super::{Books, Entry, LineKey, Parts};
use crate::world::Name;

pub use super::entries::Disputed;

#[derive(Clone, Debug)]
pub struct Upheld {
    pub line: Disputed,
    pub debit: Name,
    /// The month and the number of its entry.
    pub entry: (usize, usize),
    /// What was credited, less what restatements have taken back.
    pub cents: i64,
}

impl Upheld {
    fn is_in_disputed_month(&self) -> bool {
        self.entry.0 == self.line.month
    }

    /// What is left of the credit, with the disputed month as in `books`.
    fn standing(&self, books: &Books) -> i64 {
        if !self.is_in_disputed_month() {
            return self.cents;
        }
        let rule = entry_rule(self.entry.1, "credit");
        -books.lines.sum(|key| key.is_of_entry() && key.rule == rule)
    }

    /// The opposite of its own entry.
    pub fn entry_taking_back(&self, cents: i64) -> Entry {
        let dispute = Some(self.line.clone());
        Entry { debit: self.line.key.team, credit: self.debit, cents, dispute }
    }

    /// So much of the credit, by the parents that it went to.
    pub fn parts(&self, cents: i64) -> Parts {
        spread(cents, &self.line.parts)
    }
}

/// The most that may be credited, which is in doubt only as far as a tie is. `credits` are those on
/// the lines of `books`, and `is_list_price` says that the line is the rate card's.
pub fn limit(
    key: LineKey,
    contested: i64,
    is_list_price: bool,
    books: &Books,
    credits: &[&Upheld],
) -> RangeInclusive<i64> {
    let credited = |test: &dyn Fn(&LineKey) -> bool| -> i64 {
        credits.iter().filter(|it| test(&it.line.key)).map(|it| it.standing(books)).sum()
    };
    let left = |test: &dyn Fn(&LineKey) -> bool| books.lines.sum(test) - credited(test);
    let is_same_line = |other: &LineKey| LineKey { pool: key.pool, ..*other } == key;
    let on_line = credited(&is_same_line);
    let mut most = left(&|it| (it.team, it.pool) == (key.team, key.pool) && !it.is_of_entry());
    most = most.min(left(&|other| other.usage() == key.usage()));
    if contested > 0 {
        most = most.min(contested - on_line).min(left(&is_same_line));
    }
    let price =
        if is_list_price { books.usage_prices[&key.usage()].clone() } else { i64::MAX..=i64::MAX };
    let within = |price: i64| most.min(price - on_line).max(0);
    within(*price.start())..=within(*price.end())
}

/// How much a restatement takes back of each credit on the month's lines, the oldest dispute first.
/// A credit in the month itself has shrunk in `after` already.
pub fn take_backs(credits: &[&Upheld], before: &Books, after: &Books) -> Vec<i64> {
    let mut falls = BTreeMap::<LineKey, i64>::new();
    for credit in credits {
        let key = credit.line.key;
        let fall = falls.entry(key.usage()).or_insert(before.paid_for(key) - after.paid_for(key));
        *fall -= credit.standing(before) - credit.standing(after);
    }
    let take_back = |credit: &&Upheld| {
        let fall = falls.get_mut(&credit.line.key.usage()).unwrap();
        let cents = if credit.is_in_disputed_month() { 0 } else { (*fall).clamp(0, credit.cents) };
        *fall -= cents;
        cents
    };
    credits.iter().map(take_back).collect()
}

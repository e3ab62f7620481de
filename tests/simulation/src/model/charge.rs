//! An amount of a price or adjust step, before rounding.

use std::ops::Range;

use super::number::Number;
use crate::world::{Name, Step};

pub struct Charge<'a> {
    pub team: Name,
    pub step: &'a Step,
    pub rule: Name,
    pub sku: Name,
    pub when: When,
    pub amount: Number,
}

/// How a charge falls on hours, for a later step that is in force in only some of them.
#[derive(Clone)]
pub enum When {
    Evenly(Range<i64>),
    /// Each hour, and its quantity.
    ByQuantity(Vec<(i64, Number)>),
}

pub fn length(hours: &Range<i64>) -> i64 {
    (hours.end - hours.start).max(0)
}

impl When {
    pub fn hour(hour: i64) -> Self {
        Self::Evenly(hour..hour + 1)
    }

    pub fn part_seen_by(&self, step: &Step) -> Number {
        match self {
            Self::Evenly(hours) => {
                Number::ratio(length(&step.during(hours.clone())), length(hours))
            }
            Self::ByQuantity(hours) => {
                let seen = hours.iter().filter(|(hour, _)| step.holds(*hour));
                let seen: Number = seen.map(|(_, quantity)| quantity).sum();
                seen.over(&hours.iter().map(|(_, quantity)| quantity).sum())
            }
        }
    }
}

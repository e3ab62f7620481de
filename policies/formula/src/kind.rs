//! The types of expressions. They keep what a record has from being charged once for each slice.

use std::fmt;

pub const WEEKDAYS: &[&str] = &["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Condition,
    /// The power to which it grows with the slice's length: 0 for a price, 1 for GPU-hours.
    Number(i32),
    /// The literal 0, which is the same in any slicing and so goes with any number.
    Zero,
    Text,
    /// Text that is one of a few words, so that a misspelt one can be refused.
    Choice(&'static [&'static str]),
    Date,
    Time,
}

impl Kind {
    /// The same on each of a record's slices, however it is cut.
    pub const LEVEL: Self = Self::Number(0);
    /// Adds up over a record's slices.
    pub const PORTION: Self = Self::Number(1);

    /// The kind that holds values of both, if they can be compared or stand for each other.
    pub fn join(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Zero, number @ Self::Number(_)) | (number @ Self::Number(_), Self::Zero) => {
                Some(number)
            }
            (Self::Text, Self::Choice(_)) | (Self::Choice(_), Self::Text) => Some(Self::Text),
            _ => None,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Number(_) | Self::Zero)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Choice(_))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition => f.write_str("a condition"),
            Self::Number(_) | Self::Zero => f.write_str("a number"),
            Self::Text => f.write_str("text"),
            Self::Choice(words) => write!(f, "one of {}", words.join(", ")),
            Self::Date => f.write_str("a date such as 2026-01-31"),
            Self::Time => f.write_str("a local hour such as 2026-01-31T09:00"),
        }
    }
}

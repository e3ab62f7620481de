//! What an expression comes to, or why it comes to nothing.

use std::borrow::Cow;

use chargebook_sdk::{Date, Decimal, LocalHour, Name};

use crate::kind::Kind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value<'a> {
    Condition(bool),
    Number(Decimal),
    /// In lower case.
    Text(Cow<'a, str>),
    Date(Date),
    Time(LocalHour),
}

impl<'a> Value<'a> {
    pub fn text(text: &'a str) -> Self {
        // Most text is in lower case already, and this runs for every slice.
        if text.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) {
            return Self::Text(text.into());
        }
        Value::owned_text(text)
    }

    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }
}

impl Value<'static> {
    pub fn owned_text(text: &str) -> Self {
        Self::Text(Name::new(text).as_str().to_owned().into())
    }

    /// Reads a literal or a table's cell as that kind.
    pub fn read(text: &str, kind: Kind) -> Option<Self> {
        let text = text.trim();
        Some(match kind {
            Kind::Condition => Self::Condition(text.to_ascii_lowercase().parse().ok()?),
            Kind::Number(_) | Kind::Zero => Self::Number(text.parse().ok()?),
            Kind::Text => Self::owned_text(text),
            Kind::Choice(words) => {
                Self::Text((*words.iter().find(|word| word.eq_ignore_ascii_case(text))?).into())
            }
            Kind::Date => Self::Date(text.parse().ok()?),
            Kind::Time => Self::Time(text.parse().ok()?),
        })
    }
}

/// Why an expression has no value, which leaves its rule unrated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Field,
    Label,
    Measure,
    Row,
    Cell,
    NotANumber,
    Ambiguous,
    DivisionByZero,
    Overflow,
}

impl Gap {
    /// Whether `has` and `default` may pass over it. They must not hide a fault.
    pub fn is_absence(self) -> bool {
        matches!(self, Self::Field | Self::Label | Self::Measure | Self::Row | Self::Cell)
    }

    pub const fn reason(self) -> &'static str {
        match self {
            Self::Field => "the record lacks a field that the rule reads",
            Self::Label => "the record lacks a label that the rule reads",
            Self::Measure => "the record lacks a measure that the rule reads",
            Self::Row => "the table has no row for it",
            Self::Cell => "the table's cell for it is empty",
            Self::NotANumber => "the table's cell for it is not a number of at most 12 decimals",
            Self::Ambiguous => "the table has several rows for it, and they disagree",
            Self::DivisionByZero => "the rule divides by zero",
            Self::Overflow => "a number in the rule is beyond 10^15",
        }
    }
}

//! Numbers as parameters: read exactly from text, and checked against their range.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, Visitor};

use crate::{Decimal, Error, Result};

/// Reads any parameter that travels as text. A JSON float never reaches one.
fn from_text<'de, D, T>(source: D, expected: &'static str) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    struct Text<T>(&'static str, PhantomData<T>);
    impl<T: FromStr<Err: Display>> Visitor<'_> for Text<T> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }
        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(|cause| E::custom(format_args!("`{text}` {cause}")))
        }
        fn visit_i64<E: de::Error>(self, whole: i64) -> Result<T, E> {
            self.visit_str(&whole.to_string())
        }
        fn visit_u64<E: de::Error>(self, whole: u64) -> Result<T, E> {
            self.visit_str(&whole.to_string())
        }
    }
    source.deserialize_any(Text(expected, PhantomData))
}

/// Makes a `FromStr` type a parameter, with the `format` that its JSON Schema shows.
macro_rules! text_parameter {
    ($type:ty, $format:literal, $expected:literal) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                from_text(source, $expected)
            }
        }

        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                $format.into()
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "format": $format })
            }
        }
    };
}

text_parameter!(Decimal, "decimal", "a number");
text_parameter!(NonNegative, "non-negative", "a number that is not negative");
text_parameter!(Share, "share", "a number from 0 to 1");
text_parameter!(crate::Date, "date", "a date such as 2026-01-31");
text_parameter!(crate::LocalHour, "local-hour", "a date, or an hour such as 2026-01-31T09:00");
text_parameter!(crate::Name, "name", "a name");
text_parameter!(crate::CostCenter, "cost-center", "a cost center");
text_parameter!(crate::TargetName, "target", "a cost center or pool:NAME");

impl<'de> Deserialize<'de> for crate::Weekday {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        from_text(source, "a day such as mon")
    }
}

/// A parameter that must not be negative, such as a price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NonNegative(Decimal);

impl NonNegative {
    /// The number.
    pub const fn get(self) -> Decimal {
        self.0
    }
}

impl FromStr for NonNegative {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<Decimal>()? {
            value if value.is_negative() => Err(Error::new("is negative; it must be 0 or more")),
            value => Ok(Self(value)),
        }
    }
}

/// A parameter from 0 to 1, such as a discount. A book that says 60 for 0.6 is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share(Decimal);

impl Share {
    /// The number.
    pub const fn get(self) -> Decimal {
        self.0
    }
}

impl FromStr for Share {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let value = text.parse::<Decimal>()?;
        if (Decimal::ZERO..=Decimal::ONE).contains(&value) {
            return Ok(Self(value));
        }
        Err(Error::new(match value.checked_div(Decimal::from(100)) {
            Some(meant) if meant.is_positive() && meant <= Decimal::ONE => {
                format!("is not from 0 to 1; for {value}% write {meant}")
            }
            _ => "is not from 0 to 1".to_owned(),
        }))
    }
}

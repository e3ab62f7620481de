//! What goes into a statement and comes out of a row, in the three types that both databases share.

use std::borrow::Cow;

use chargebook_base::error::{Error, Result};
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Instant, Period};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{Arguments, Database, Decode, Encode, Postgres, Row as _, Sqlite, Type};

pub(super) enum Value<'a> {
    Integer(i64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
}

macro_rules! value_from {
    ($($type:ty => $make:expr,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                ($make)(value)
            }
        }
    )*};
}

value_from! {
    i64 => Self::Integer,
    u64 => |count: u64| Self::Integer(count.try_into().unwrap_or(i64::MAX)),
    Instant => |instant: Instant| Self::Integer(instant.micros()),
    bool => |flag: bool| Self::Integer(flag.into()),
    &'a str => |text: &'a str| Self::Text(text.into()),
    String => |text: String| Self::Text(text.into()),
    Period => |period: Period| Self::Text(period.to_string().into()),
    &'a [u8] => Self::Bytes,
    &'a Hash => |hash: &'a Hash| Self::Bytes(&hash.0),
}

/// The values of a statement.
macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$($crate::value::Value::from($value)),*] };
}
pub(super) use values;

pub(super) fn json(record: &impl Serialize) -> Result<Value<'static>> {
    Ok(Value::Text(serde_json::to_string(record).map_err(Error::corrupt)?.into()))
}

pub(super) fn arguments<D: Database>(tenant: &str, values: &[Value<'_>]) -> Result<D::Arguments>
where
    for<'a> i64: Encode<'a, D> + Type<D>,
    for<'a> &'a str: Encode<'a, D> + Type<D>,
    for<'a> &'a [u8]: Encode<'a, D> + Type<D>,
{
    let mut arguments = D::Arguments::default();
    for value in [Value::from(tenant)].iter().chain(values) {
        match value {
            Value::Integer(integer) => arguments.add(*integer),
            // PostgreSQL cannot hold it, and both databases are to answer alike.
            Value::Text(text) if text.contains('\0') => {
                return Err(Error::new("a name has a NUL character in it", "remove that"));
            }
            Value::Text(text) => arguments.add(&**text),
            Value::Bytes(bytes) => arguments.add(*bytes),
        }
        .map_err(Error::corrupt)?;
    }
    Ok(arguments)
}

pub(super) enum Row {
    Sqlite(sqlx::sqlite::SqliteRow),
    Postgres(sqlx::postgres::PgRow),
}

impl Row {
    pub fn get<'a, T>(&'a self, column: usize) -> Result<T>
    where
        T: Decode<'a, Sqlite> + Decode<'a, Postgres> + Type<Sqlite> + Type<Postgres>,
    {
        match self {
            Self::Sqlite(row) => row.try_get(column),
            Self::Postgres(row) => row.try_get(column),
        }
        .map_err(Error::corrupt)
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(&self.text(column)?).map_err(Error::corrupt)
    }

    pub fn integer(&self, column: usize) -> Result<i64> {
        self.get(column)
    }

    pub fn count(&self, column: usize) -> Result<u64> {
        self.integer(column)?.try_into().map_err(Error::corrupt)
    }

    pub fn text(&self, column: usize) -> Result<String> {
        self.get(column)
    }

    pub fn bytes(&self, column: usize) -> Result<Vec<u8>> {
        self.get(column)
    }

    pub fn borrowed_bytes(&self, column: usize) -> Result<&[u8]> {
        self.get(column)
    }

    pub fn hash(&self, column: usize) -> Result<Hash> {
        self.bytes(column)?
            .try_into()
            .map(Hash)
            .map_err(|_| Error::corrupt("a hash is not 32 bytes"))
    }

    pub fn period(&self, column: usize) -> Result<Period> {
        self.text(column)?.parse().map_err(Error::corrupt)
    }
}

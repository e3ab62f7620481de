//! A row of a table as an export has it: a JSON list of its fields.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_store::{ColumnType, Field};
use serde::Deserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

pub(super) fn to_json(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Integer(integer) => (*integer).into(),
        Field::Text(text) => text.as_str().into(),
        Field::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
    }
}

pub(super) fn from_json(value: Value, kind: ColumnType) -> Option<Field> {
    match (value, kind) {
        (Value::Null, _) => Some(Field::Null),
        (Value::Number(number), ColumnType::Integer) => number.as_i64().map(Field::Integer),
        (Value::String(text), ColumnType::Text) => Some(Field::Text(text)),
        (Value::String(text), ColumnType::Bytes) => {
            BASE64_STANDARD.decode(text).ok().map(Field::Bytes)
        }
        _ => None,
    }
}

/// `None` unless the line is a list of that many plain values. A longer or deeper list is never
/// built, since it could take forty times the line's size.
pub(super) fn read_row(line: &[u8], columns: usize) -> Option<Vec<Value>> {
    let mut json = serde_json::Deserializer::from_slice(line);
    let row = json.deserialize_seq(RowVisitor { columns }).ok()?;
    json.end().ok().map(|()| row)
}

struct RowVisitor {
    columns: usize,
}

impl<'de> Visitor<'de> for RowVisitor {
    type Value = Vec<Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut next_field = || {
            let text = fields.next_element::<&RawValue>()?.map(RawValue::get);
            let plain = text.filter(|text| !text.starts_with(['[', '{']));
            serde_json::from_str(plain.unwrap_or_default()).map_err(Error::custom)
        };
        (0..self.columns).map(|_| next_field()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_has_just_its_columns_and_nothing_nested() {
        let row = read_row(b"[1, \"a,[\", null]\n", 3);
        assert_eq!(row, Some(vec![1.into(), "a,[".into(), Value::Null]));
        for line in ["[1,2]", "[1,2,3,4]", "[1,2,[3]]", "[1,2,{}]", "[1,2,3] 4", "{}"] {
            assert_eq!(read_row(line.as_bytes(), 3), None, "{line}");
        }
    }
}

//! Refuses parameters that no book could send, so that a misspelt key does not pass a test.

use serde_json::Value;

use crate::{Error, Result};

pub(super) fn check(json: &str, schema: &Value) -> Result<()> {
    let params = serde_json::from_str(json)
        .map_err(|cause| Error::new(format!("the parameters are not JSON: {cause}")))?;
    check_value(&params, schema, "")
}

fn check_value(value: &Value, schema: &Value, path: &str) -> Result<()> {
    let refuse =
        |cause: String, path: &str| Err(Error::new(cause).at(path.trim_start_matches('.')));
    let schema = match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([some, none]) if none["type"] == "null" => some,
        _ => schema,
    };
    match value {
        Value::Number(number) if number.is_f64() => {
            refuse(format!("a decimal travels as a string; write \"{number}\""), path)
        }
        Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
            check_value(item, &schema["items"], &format!("{path}[{index}]"))
        }),
        Value::Object(entries) => entries.iter().try_for_each(|(key, entry)| {
            let path = format!("{path}.{key}");
            match schema["properties"].get(key) {
                Some(known) => check_value(entry, known, &path),
                None if is_closed(schema) => refuse("the policy has no such key".into(), &path),
                None => check_value(entry, &schema["additionalProperties"], &path),
            }
        }),
        _ => Ok(()),
    }
}

fn is_closed(schema: &Value) -> bool {
    let invites = |keyword: &&str| schema.get(keyword).is_some_and(|value| *value != false);
    (schema["type"] == "object" || schema["type"][0] == "object")
        && !["additionalProperties", "patternProperties", "oneOf", "anyOf", "allOf"]
            .iter()
            .any(invites)
}

//! A step's `params` as JSON, shaped by the policy's schema so that quotes make no difference.

use std::collections::BTreeSet;

use chargebook_sdk::abi::fold;
use serde_json::Value as Json;

use crate::document::{Checked, Node, Value};

const MAX_BYTES: usize = 4 << 20;

/// JSON with sorted keys and no spaces. Decimals are strings, and so never pass through a float.
pub fn to_json(params: Option<&Node>, schema: &Json) -> Checked<String> {
    let Some(params) = params else { return Ok("{}".to_owned()) };
    params.entries()?;
    let mut json = String::new();
    write(params, schema, schema, &mut json)?;
    if json.len() > MAX_BYTES {
        return Err(params.mistake(
            "the parameters are over the limit of 4 MiB",
            "move long lists into a table",
        ));
    }
    Ok(json)
}

/// Follows a local `$ref`, and the one branch of an optional value.
fn resolve<'a>(mut schema: &'a Json, root: &'a Json) -> &'a Json {
    for _ in 0..16 {
        let referred =
            schema["$ref"].as_str().and_then(|pointer| root.pointer(pointer.strip_prefix('#')?));
        let mut branches = schema["anyOf"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|branch| branch["type"] != "null");
        match (referred, branches.next(), branches.next()) {
            (Some(next), ..) | (None, Some(next), None) => schema = next,
            _ => break,
        }
    }
    schema
}

fn allows(schema: &Json, name: &str) -> bool {
    schema["type"] == name
        || schema["type"]
            .as_array()
            .is_some_and(|names| names.iter().any(|allowed| allowed == name))
}

fn write(node: &Node, schema: &Json, root: &Json, json: &mut String) -> Checked<()> {
    let schema = resolve(schema, root);
    match &node.value {
        Value::Flag(flag) => *json += &flag.to_string(),
        Value::Integer(_) | Value::Text(_) => {
            let text = node.text()?;
            let wants_integer = allows(schema, "integer")
                || (matches!(node.value, Value::Integer(_)) && !allows(schema, "string"));
            *json += &match text.parse::<i64>() {
                Ok(integer) if wants_integer => integer.to_string(),
                _ => Json::from(text).to_string(),
            };
        }
        Value::List(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    json.push(',');
                }
                write(item, &schema["items"], root, json)?;
            }
            json.push(']');
        }
        Value::Table(entries) => {
            check_keys(node, schema)?;
            let mut entries: Vec<&Node> = entries.iter().collect();
            entries.sort_by_key(|entry| &entry.key);
            json.push('{');
            for (index, entry) in entries.into_iter().enumerate() {
                if index > 0 {
                    json.push(',');
                }
                *json += &format!("{}:", Json::from(entry.key.as_str()));
                write(
                    entry,
                    schema["properties"].get(&entry.key).unwrap_or(&schema["additionalProperties"]),
                    root,
                    json,
                )?;
            }
            json.push('}');
        }
    }
    Ok(())
}

/// An object whose schema does not invite other keys is closed, whatever its policy would ignore.
fn check_keys(node: &Node, schema: &Json) -> Checked<()> {
    let invites = |keyword: &&str| schema.get(keyword).is_some_and(|value| *value != false);
    if allows(schema, "object")
        && !["additionalProperties", "patternProperties", "oneOf", "anyOf", "allOf"]
            .iter()
            .any(invites)
    {
        let known =
            schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
        node.with_keys(&known.map(String::as_str).collect::<Vec<_>>())?;
    }
    let mut seen = BTreeSet::new();
    match node.children().iter().find(|entry| !seen.insert(fold(entry.key.trim()))) {
        Some(entry) => {
            Err(entry.mistake("this key is given twice, in different letter case", "remove one"))
        }
        None => Ok(()),
    }
}

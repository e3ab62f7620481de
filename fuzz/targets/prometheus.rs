//! Each line of the input is a series: its metric, its first value, what each sample adds, and its
//! labels. The hour's records must be ones that can be loaded and billed.

#![no_main]

use std::sync::LazyLock;

use chargebook_fuzz::files::{BOOK, bill_with, refusal_of};
use serde_json::{Map, Value, json};

/// 2026-01-05T10:00Z, in seconds.
const START: i64 = 1_767_607_200;

/// A sample every four minutes, from just before the hour until just after it.
fn series(line: &str) -> Option<Value> {
    let mut words = line.split(' ');
    let (metric, first) = (words.next()?, words.next()?);
    // A value that JSON must escape is no number, and the whole reply is then refused.
    if first.contains(|c: char| c.is_control() || "\"\\".contains(c)) {
        return None;
    }
    let step: i64 = words.next()?.parse().ok()?;
    let value = |number: i64| match first.parse::<i64>() {
        Ok(first) => (i128::from(first) + i128::from(step) * i128::from(number)).to_string(),
        Err(_) => first.to_owned(),
    };
    let samples = (0..17).map(|number| json!([START - 120 + 240 * number, value(number)]));
    let labels = words.filter_map(|label| label.split_once('=')).chain([("__name__", metric)]);
    let labels = Map::from_iter(labels.map(|(name, value)| (name.to_owned(), value.into())));
    Some(json!({ "metric": labels, "values": Vec::from_iter(samples) }))
}

fn collect(text: &str) {
    let result = Value::from_iter(text.lines().filter_map(series)).to_string();
    let hour = START * 1_000_000..(START + 3600) * 1_000_000;
    let mut rows = BOOK.read_prometheus(&result, &hour).unwrap();
    if !rows.is_empty() {
        let records = std::fs::read(rows.path().unwrap()).unwrap();
        assert_eq!(refusal_of("usage.csv", &records), None);
        bill_with("usage.csv", &records);
    }
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&BOOK), |text: &str| collect(text));

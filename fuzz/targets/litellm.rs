//! The input is a spend log of LiteLLM, in any of its forms. Its records are billed.

#![no_main]

use std::sync::LazyLock;

use chargebook_fuzz::files::{BOOK, bill_with, unless_refused};
use chargebook_import::collect::Row;

/// A log also has prompts and keys, so nothing may be kept under any other label.
const LABELS: [&str; 8] =
    ["team", "key_alias", "user", "end_user", "model", "provider", "status", "cache_hit"];

fn check(row: &Row) {
    let tokens = |kind| row.get(&format!("measure.{kind}_tokens")).parse::<u64>().unwrap();
    assert!(tokens("total") >= (tokens("prompt") + tokens("completion")).max(1));
    assert_eq!(row.get("quantity"), row.get("measure.total_tokens"));
    assert_eq!(row.get("start"), row.get("end"));
    assert!(row.get("id").starts_with("litellm:"));
}

fn import(log: &[u8]) {
    let Some(mut rows) = unless_refused(BOOK.read_litellm(log)) else { return };
    rows.read().unwrap().for_each(|row| check(&row.unwrap()));
    for column in rows.columns() {
        assert!(column.strip_prefix("label.").is_none_or(|label| LABELS.contains(&label)));
    }
    if !rows.is_empty() {
        bill_with("usage.csv", &std::fs::read(rows.path().unwrap()).unwrap());
    }
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&BOOK), |input: &[u8]| import(input));

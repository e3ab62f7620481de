//! Runs the books in `tests/cases`. Each `[[do]]` writes its `files`, runs its `command`, and checks
//! the keys that it has. Every statement is also checked for the conservation of money.

use std::collections::BTreeSet;

use chargebook_sdk::Decimal;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use crate::support::{TestBook, assert_conserved, bills, items, number, repository};

fn texts(item: Option<&Item>) -> Vec<&str> {
    item.and_then(Item::as_array).into_iter().flatten().map(|text| text.as_str().unwrap()).collect()
}

fn entries(item: Option<&Item>) -> impl Iterator<Item = (&str, &str)> {
    let table = item.and_then(Item::as_table_like);
    table
        .into_iter()
        .flat_map(|table| table.iter())
        .map(|(key, value)| (key, value.as_str().unwrap()))
}

fn check_statement(statement: &Value, step: &Table) {
    assert_conserved(statement);
    let kinds =
        items(&statement["blockers"]).iter().map(|blocker| blocker["kind"].as_str().unwrap());
    assert_eq!(kinds.collect::<BTreeSet<_>>(), texts(step.get("blockers")).into_iter().collect());
    let decimal =
        |key| step.get(key).map(|item| item.as_str().unwrap().parse::<Decimal>().unwrap());
    for (key, only_corrections) in [("cost_centers", false), ("corrections", true)]
        .into_iter()
        .filter(|(key, _)| step.contains_key(key))
    {
        let mut off = bills(
            items(&statement["lines"])
                .iter()
                .filter(|line| !only_corrections || !line["corrects"].is_null()),
        );
        let got = off.clone();
        entries(step.get(key)).for_each(|(name, amount)| {
            *off.entry(name.to_owned()).or_default() -= amount.parse().unwrap()
        });
        assert!(
            off.values().all(|off| off.abs() <= decimal("within").unwrap_or_default()),
            "{key} are {got:?}"
        );
    }
    decimal("total").into_iter().for_each(|total| assert_eq!(number(&statement["total"]), total));
    for (name, residual) in entries(step.get("residual")) {
        let pool = items(&statement["pools"]).iter().find(|pool| pool["name"] == name).unwrap();
        assert_eq!(number(&pool["residual"]), residual.parse().unwrap(), "the residual of {name}");
    }
}

/// For a command that prints no statement: some keys of its JSON, with their texts.
fn assert_holds(printed: &Value, holds: &Item) {
    for (key, text) in entries(Some(holds)) {
        assert_eq!(printed[key], text, "{key}");
    }
}

fn run_case(case: &DocumentMut) {
    let (book, mut digests) = (TestBook::empty(), Vec::new());
    entries(case.get("files")).for_each(|(name, text)| _ = book.write(name, text));
    for step in case["do"].as_array_of_tables().unwrap() {
        entries(step.get("files")).for_each(|(name, text)| _ = book.write(name, text));
        let usual = if texts(step.get("blockers")).is_empty() { 0 } else { 3 };
        let status = step.get("exit").map_or(usual, |status| status.as_integer().unwrap() as i32);
        let command = step["command"].as_str().unwrap();
        println!("  {command}");
        let outcome = book
            .run(&format!("--format json {command}"))
            .exits(status)
            .says(&texts(step.get("says")));
        if let Some(holds) = step.get("holds") {
            assert_holds(&outcome.json(), holds);
        }
        let prints_statement = matches!(status, 0 | 3) && !step.contains_key("holds");
        let statement = prints_statement.then(|| outcome.json());
        statement.iter().for_each(|statement| check_statement(statement, step));
        digests.push(statement.map(|statement| statement["digest"].clone()));
        if let Some(earlier) = step.get("same_digest") {
            assert_eq!(digests.last(), digests.get(earlier.as_integer().unwrap() as usize));
        }
    }
}

fn run_folder(name: &str) {
    let paths: BTreeSet<_> = repository()
        .join("tests/cases")
        .join(name)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!paths.is_empty());
    let fails = |path: &&std::path::PathBuf| {
        println!("{}", path.display());
        std::panic::catch_unwind(|| {
            run_case(&std::fs::read_to_string(path).unwrap().parse().unwrap())
        })
        .is_err()
    };
    assert_eq!(paths.iter().filter(fails).collect::<Vec<_>>(), [] as [&std::path::PathBuf; 0]);
}

#[test]
fn core() {
    run_folder("core");
}

#[test]
fn close() {
    run_folder("close");
}

#[test]
fn files() {
    run_folder("files");
}

#[test]
fn faults() {
    run_folder("faults");
}

#[test]
fn edges() {
    run_folder("edges");
}

#[test]
fn policies() {
    run_folder("policies");
}

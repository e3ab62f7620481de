//! Reads a book's inputs in this process. The tests of the book use this module too.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_format::facts::SourceFacts;
use chargebook_format::rules::{Rules, Tree};
use chargebook_import::files::sheets::SheetFiles;
use chargebook_import::files::usage::{self, UsageFile};
use chargebook_import::files::{Inputs, Report, Settings};
use chargebook_sdk::Decimal;

/// All that was read, in a form that two readings can be compared in.
#[derive(Debug, PartialEq)]
pub struct Facts {
    /// Each record's id and all of its fields, in the order of the ids.
    pub records: Vec<(String, String)>,
    pub spellings: BTreeMap<String, String>,
    pub sheets: SourceFacts,
}

#[derive(Debug)]
pub struct Outcome {
    result: Result<Facts>,
    pub warnings: BTreeSet<String>,
}

fn read_facts(
    inputs: &Inputs,
    rules: &Rules,
    settings: &Settings,
    report: &mut Report,
) -> Result<Facts> {
    let tree = Tree::new(&rules.cost_centers).unwrap();
    let sheets = SheetFiles::open(inputs)?.read(&tree, settings, report)?;
    let files: Vec<UsageFile> = inputs.usage.iter().map(UsageFile::from).collect();
    let mut batch = usage::read(&files, settings, report, &|_| {})?;
    report.check()?;
    // The next load knows an unchanged file by this hash.
    for (file, (_, hash)) in files.iter().zip(&batch.files) {
        assert_eq!(file.content()?, Some(*hash), "the hash of {}", file.name);
    }
    let mut records = Vec::new();
    for piece in &batch.pieces {
        let usage = batch.spool.records(piece)?;
        for row in 0..usage.len() {
            records.push((usage.id(row).to_owned(), format!("{:?}", usage.record(row))));
        }
    }
    records.sort();
    Ok(Facts { records, spellings: batch.spellings, sheets })
}

impl Outcome {
    pub fn of(inputs: &Inputs, rules: &Rules, settings: &Settings) -> Self {
        let mut report = Report::default();
        let result = read_facts(inputs, rules, settings, &mut report);
        Self { result, warnings: report.warnings }
    }

    /// What was read. The files must not have been refused.
    #[track_caller]
    pub fn facts(self) -> Facts {
        match self.result {
            Ok(facts) => facts,
            Err(error) => panic!("it was refused: {error}"),
        }
    }

    /// January's costs, as `Facts::costs_in` gives them.
    #[track_caller]
    pub fn costs(self) -> String {
        self.facts().costs_in("2026-01")
    }

    /// Asserts that the files were refused, in words that include each phrase.
    #[track_caller]
    pub fn assert_refused(self, phrases: &[&str]) {
        assert_says(self.result, phrases);
    }
}

/// Asserts that a result is an error whose problems, remedies or outcome include each phrase.
#[track_caller]
pub fn assert_says<T>(result: Result<T>, phrases: &[&str]) {
    let Err(error) = result else { panic!("it was not refused with {phrases:?}") };
    let mut said = error.outcome.unwrap_or_default();
    for problem in &error.problems {
        said += &format!("\n{problem}\n{}", problem.remedy);
    }
    for phrase in phrases {
        assert!(said.contains(phrase), "{phrase:?} is not in:\n{said}");
    }
}

impl Facts {
    pub fn ids(&self) -> Vec<&str> {
        self.records.iter().map(|(id, _)| id.as_str()).collect()
    }

    /// A month's sums by pool and currency, as in `net 50, ops 1200, ops 70 EUR`.
    pub fn costs_in(&self, period: &str) -> String {
        let mut sums: BTreeMap<(&str, &str), Decimal> = BTreeMap::new();
        for cost in self.sheets.costs.get(&period.parse().unwrap()).into_iter().flatten() {
            *sums.entry((&cost.pool, &cost.currency)).or_default() += cost.amount;
        }
        let shown = sums.iter().map(|((pool, currency), sum)| {
            format!("{pool} {sum} {currency}").trim_end().to_owned()
        });
        shown.collect::<Vec<_>>().join(", ")
    }
}

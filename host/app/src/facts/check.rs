//! `check`: finds what would refuse a run, without running or storing anything.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_base::progress::Progress;
use chargebook_book::{Book, standard};
use chargebook_engine::program::Program;
use chargebook_format::EngineVersion;
use chargebook_format::RuleFault;
use chargebook_format::facts::{Credit, SourceFacts, USAGE_DRIVERS};
use chargebook_format::words::suggest;
use chargebook_import::files::sheets::SheetFiles;
use chargebook_import::files::usage::{self, Batch, UsageFile};
use chargebook_import::files::{Inputs, Report};
use serde::Serialize;

use super::ingest::{file_names, warn_and_check};
use super::labels::survey;
use super::unread::{given_drivers, warn_of_unknown_pools, warn_of_unread_drivers};
use crate::runtime::Runtime;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Checked {
    pub steps: usize,
    pub cost_centers: usize,
    pub records: usize,
}

/// Reads all of a book's files, and stores nothing.
pub fn read_inputs(
    book: &Book,
    inputs: &Inputs,
    program: &Program,
    runtime: &Runtime,
    report: &mut Report,
) -> Result<(SourceFacts, Batch)> {
    let settings = book.file_settings();
    let facts = SheetFiles::open(inputs)?.read(&program.tree, &settings, report)?;
    let files: Vec<UsageFile> = inputs.usage.iter().map(UsageFile::from).collect();
    Ok((facts, runtime.sandbox.work(|| usage::read(&files, &settings, report, &|_| {}))?))
}

/// `pinned` has the tenant's modules for standard policies, if it has a store.
pub fn check(
    book: &Book,
    pinned: &BTreeMap<String, Vec<u8>>,
    runtime: &Runtime,
    progress: &dyn Progress,
) -> Result<Checked> {
    let program = runtime.program(book, pinned)?;
    let inputs = book.inputs()?;
    let faults = step_faults(&program, &inputs);
    if !faults.is_empty() {
        return Err(book.locate(chargebook_format::Error::Rules(faults)));
    }
    let mut report = Report::default();
    let (facts, mut batch) = read_inputs(book, &inputs, &program, runtime, &mut report)?;
    survey(&mut batch, &book.labels, &[], &mut report)?;
    check_credits(&facts.credits, &program, &mut report)?;

    warn_of_unread_drivers(&facts, &program, &mut report);
    warn_of_missing_drivers(&facts, &program, &mut report);
    warn_of_unknown_pools(&facts, &facts.credits, &program, &mut report);
    for (policy, module) in pinned {
        if standard::module(policy) != Some(module) {
            report.warn(format!("`{policy}` is pinned to another release's module; `chargebook policy upgrade` moves to this one's"));
        }
    }
    for feed in book.controls.feeds.iter().filter(|feed| !inputs.tables.contains_key(*feed)) {
        let known = inputs.tables.keys().map(String::as_str);
        let remedy = suggest(feed, known, "that is right only if another source sends it");
        report.warn(format!("`feeds` names `{feed}`, which is no table of the book; {remedy}"));
    }
    for pattern in &inputs.unmatched {
        report.warn(format!("no file matches `{pattern}`"));
    }
    let names: Vec<&str> = file_names(&inputs).collect();
    for path in book.reading.unused(&names) {
        report.warn(format!("`{path}` under [[files]] applies to none of the book's inputs"));
    }
    warn_and_check(progress, &mut report)?;
    Ok(Checked {
        steps: program.steps.len(),
        cost_centers: program.rules.cost_centers.len(),
        records: batch.ids.len(),
    })
}

/// A fault for each step whose policy is broken, and for each table that the book lacks.
fn step_faults(program: &Program, inputs: &Inputs) -> Vec<RuleFault> {
    let mut faults = Vec::new();
    for step in &program.steps {
        let mut fault = |key: &str, cause, remedy| {
            faults.push(RuleFault {
                path: ["step", &step.index.to_string(), key].map(str::to_owned).into(),
                cause,
                remedy,
            })
        };
        if let Some(cause) = &step.broken {
            fault(
                "policy",
                format!("`{}` {cause}", step.spec.policy),
                "mend the policy".to_owned(),
            );
        }
        for table in step.tables().filter(|table| !inputs.tables.contains_key(*table)) {
            let remedy = suggest(
                table,
                inputs.tables.keys().map(String::as_str),
                "add it to `tables` under [inputs]",
            );
            fault("params", format!("the book has no table `{table}`"), remedy);
        }
    }
    faults
}

/// A credit with an end may have lapsed before the steps came into force, so it only warns.
fn check_credits(credits: &[Credit], program: &Program, report: &mut Report) -> Result<()> {
    let (lapsing, lasting): (Vec<Credit>, Vec<Credit>) =
        credits.iter().cloned().partition(|credit| credit.until.is_some());
    program.check_credits(&lasting)?;
    if let Err(chargebook_format::Error::Refused { cause, remedy }) =
        program.check_credits(&lapsing)
    {
        report.warn(format!("{cause}; unless the credit has lapsed, {remedy}"));
    }
    Ok(())
}

fn warn_of_missing_drivers(facts: &SourceFacts, program: &Program, report: &mut Report) {
    let mut drivers = given_drivers(facts);
    drivers.extend(USAGE_DRIVERS);
    drivers.extend(program.measure_drivers(EngineVersion::NEWEST));
    for step in &program.steps {
        for driver in step.drivers().filter(|driver| !drivers.contains(driver)) {
            report.warn(format!(
                "step `{}` reads the driver `{driver}`, which no file gives; {}",
                step.spec.name,
                suggest(driver, drivers.iter().copied(), "add it")
            ));
        }
    }
}

//! `check`: finds what would refuse a run, without running or storing anything.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::RuleFault;
use chargebook_engine::facts::{Sheet, USAGE_DRIVERS};
use chargebook_engine::program::Program;
use chargebook_engine::words::suggest;
use serde::Serialize;

use super::Listener;
use super::load::warn_of_unread_drivers;
use crate::book::{Book, Inputs};
use crate::error::Result;
use crate::import::sheets::SheetFiles;
use crate::import::usage::{self, Batch, UsageFile};
use crate::import::{Report, Settings};
use crate::modules::{Runtime, standard};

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
) -> Result<(Sheet, Batch)> {
    let settings = Settings::of_book(book);
    let sheet = SheetFiles::open(inputs)?.read(&program.tree, &settings, report)?;
    let files: Vec<UsageFile> = inputs.usage.iter().map(UsageFile::from).collect();
    Ok((sheet, runtime.sandbox.work(|| usage::read(&files, &settings, report, &|_| {}))?))
}

/// `pinned` has the tenant's modules for standard policies, if it has a store.
pub fn check(
    book: &Book,
    pinned: &BTreeMap<String, Vec<u8>>,
    runtime: &Runtime,
    listener: &dyn Listener,
) -> Result<Checked> {
    let (program, inputs, mut faults) =
        (runtime.program(book, pinned)?, book.inputs()?, Vec::new());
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
    if !faults.is_empty() {
        return Err(book.locate(chargebook_engine::Error::Rules(faults)));
    }
    let mut report = Report::default();
    let (sheet, batch) = read_inputs(book, &inputs, &program, runtime, &mut report)?;

    warn_of_unread_drivers(&sheet, &program, &mut report);
    let stated = sheet
        .monthly_drivers
        .values()
        .flatten()
        .chain(&sheet.standing_drivers)
        .map(|row| row.driver.as_str());
    let drivers: BTreeSet<&str> = stated.chain(USAGE_DRIVERS).collect();
    for (step, driver) in program
        .steps
        .iter()
        .flat_map(|step| step.drivers().map(move |driver| (&step.spec.name, driver)))
    {
        if !drivers.contains(driver) {
            report.warn(format!(
                "step `{step}` reads the driver `{driver}`, which no file gives; {}",
                suggest(driver, drivers.iter().copied(), "add it")
            ));
        }
    }
    for pool in sheet
        .costs
        .values()
        .flatten()
        .map(|cost| &cost.pool)
        .filter(|pool| program.pool_keys().all(|key| key != *pool))
    {
        report.warn(format!(
            "a cost names the pool `{pool}`, which no step has; {}",
            suggest(pool, program.pool_keys(), "add a step for it")
        ));
    }
    for (policy, _) in
        pinned.iter().filter(|(policy, module)| standard::module(policy) != Some(module))
    {
        report.warn(format!("`{policy}` is pinned to another release's module; `chargebook policy upgrade` moves to this one's"));
    }
    inputs.unmatched.iter().for_each(|pattern| report.warn(format!("no file matches `{pattern}`")));
    let files = [&inputs.usage, &inputs.costs, &inputs.drivers, &inputs.capacity];
    let names: Vec<&str> = files
        .into_iter()
        .flatten()
        .chain(inputs.tables.values())
        .map(|file| file.name.as_str())
        .collect();
    for path in book.reading.unused(&names) {
        report.warn(format!("`{path}` under [[files]] applies to none of the book's inputs"));
    }
    report.warnings.iter().for_each(|warning| listener.warn(warning));
    report.check()?;
    Ok(Checked {
        steps: program.steps.len(),
        cost_centers: program.rules.cost_centers.len(),
        records: batch.ids.len(),
    })
}

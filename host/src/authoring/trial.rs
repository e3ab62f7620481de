//! `policy test`: table cases against a compiled module, through the real engine and sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use chargebook_engine::EngineVersion;
use chargebook_engine::calendar::{Calendar, Day};
use chargebook_engine::facts::{DayUsage, Usage};
use chargebook_engine::program::Program;
use chargebook_engine::run::{Answers, Archive, Compiler, Job, Place, Plan, Run};
use chargebook_engine::sandbox::{Admitted, Reply, limits};
use chargebook_engine::words::list;
use chargebook_engine::{Error as EngineError, RuleFault};
use serde::Serialize;

use super::build::up_to_date;
use super::case::{Case, STEP};
use super::inspect::admit;
use crate::book::document::{Document, Node};
use crate::error::{Error, Result};
use crate::import::{Settings, inline};
use crate::modules::Runtime;

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub name: String,
    pub line: u64,
    /// What was not as expected. A case with none passes.
    pub differences: Vec<String>,
    #[serde(flatten)]
    pub used: Used,
}

/// The most that one call of the policy used.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Used {
    pub fuel: u64,
    pub fuel_limit: u64,
    pub memory_bytes: usize,
    pub memory_limit_bytes: usize,
}

struct Bench {
    usage: Usage,
    step: usize,
    used: Mutex<Used>,
}

impl Archive for Bench {
    fn usage(&self, day: &Day) -> chargebook_engine::Result<DayUsage> {
        Ok(DayUsage::merge(&[&self.usage], &day.span, |_, _| true, |_, _| "case"))
    }

    fn called(&self, place: Place, reply: &Reply) {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        if place.step == self.step {
            (used.fuel, used.fuel_limit) =
                (used.fuel, used.fuel_limit).max((reply.fuel, reply.fuel_limit));
            used.memory_bytes = used.memory_bytes.max(reply.memory_bytes);
        }
    }
}

/// `path` is a cases file, or a folder with `cases.toml`. The module is the one that the file names
/// as its `policy`, or else that of the crate beside it.
pub fn test(path: &Path, runtime: &Runtime) -> Result<Vec<Trial>> {
    let file = if path.is_dir() { path.join("cases.toml") } else { path.to_owned() };
    let (name, folder) = (
        file.display().to_string(),
        file.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new(".")),
    );
    let document = Document::read(&file, &name)?;
    let located = |mistake| Error::from(document.problem(mistake));
    let root = document.root.with_keys(&["policy", "case"]).map_err(located)?;
    let cases =
        root.required("case", "[{ name = \"...\", expect = {} }]").map_err(located)?.items();
    if cases.is_empty() {
        return Err(located(root.mistake("it has no cases", "add a [[case]]")));
    }
    let module = match root.optional("policy", Node::text).map_err(located)? {
        Some(policy) => admit(&policy, folder)?,
        None => up_to_date(folder, &runtime.sandbox)?,
    };
    let modules = [module, admit("rate-card", folder)?];
    let trial = |node: &Node| {
        let case = Case::read(node, folder, &modules[0], &modules[1]).map_err(located)?;
        let records: Vec<_> =
            case.usage.iter().map(|(node, fields)| (document.line(node), fields.clone())).collect();
        let usage = inline::usage(&name, &records, &Settings::of(&case.rules))?;
        let bench = Bench { usage, step: case.rules.steps.len() - 1, used: Mutex::default() };
        let run = compute(&case, &modules, &bench, runtime).map_err(|error| match error {
            EngineError::Rules(faults) => {
                let in_case = |fault: RuleFault| {
                    ["case".to_owned(), node.key.clone()]
                        .into_iter()
                        .chain(fault.path.into_iter().skip(2))
                        .collect()
                };
                faults
                    .into_iter()
                    .map(|fault| {
                        document.locate(RuleFault { path: in_case(fault.clone()), ..fault })
                    })
                    .collect::<Vec<_>>()
                    .into()
            }
            other => Error::from(other),
        })?;
        let used = Used {
            memory_limit_bytes: limits::MEMORY_BYTES,
            ..bench.used.into_inner().unwrap_or_default()
        };
        let name = node
            .optional("name", Node::text)
            .map_err(located)?
            .unwrap_or_else(|| node.path.clone());
        Ok(Trial { name, line: document.line(node), differences: differences(&case, &run), used })
    };
    cases.iter().map(trial).collect()
}

fn compute(
    case: &Case,
    modules: &[Admitted],
    bench: &Bench,
    runtime: &Runtime,
) -> chargebook_engine::Result<Run> {
    let policies =
        runtime.compile(&modules.iter().map(|module| (module.hash(), module.clone())).collect())?;
    let program = Program::new(case.rules.clone(), &policies, &runtime.sandbox)?;
    let (calendar, spellings) =
        (Calendar::new(case.period, &case.rules.timezone)?, BTreeMap::new());
    let plan = Plan::new(EngineVersion::NEWEST, &program, &calendar, &case.facts, &spellings)?;
    Ok(Job::new(&plan, &runtime.sandbox, bench, Answers::Reexecute).compute()?.0)
}

fn differences(case: &Case, run: &Run) -> Vec<String> {
    let (currency, mut differences) = (&case.rules.currency, Vec::new());
    let own = || run.movements.lines.iter().filter(|line| line.step == STEP);
    for center in
        own().map(|line| &line.cost_center).chain(case.expect.keys()).collect::<BTreeSet<_>>()
    {
        let charged =
            own().filter(|line| line.cost_center == *center).map(|line| line.amount).sum();
        let expected = case.expect.get(center).copied().unwrap_or_default();
        if currency.exact(charged) != expected.scaled() {
            differences.push(format!(
                "`{center}` is charged {}, not {expected:.1$}",
                currency.format(charged),
                currency.digits as usize
            ));
        }
    }
    let unexpected = run
        .blockers
        .iter()
        .filter(|blocker| !case.blockers.iter().any(|kind| kind == blocker.kind.name()));
    differences
        .extend(unexpected.map(|blocker| format!("{}: {}", blocker.kind.name(), blocker.message)));
    let absent: Vec<_> = case
        .blockers
        .iter()
        .filter(|kind| run.blockers.iter().all(|blocker| blocker.kind.name() != *kind))
        .collect();
    differences
        .extend((!absent.is_empty()).then(|| format!("there is no blocker {}", list(absent))));
    differences
}

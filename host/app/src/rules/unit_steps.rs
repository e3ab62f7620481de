//! The steps that a limited author proposes, put into the book in force.
//!
//! No answer depends on the rest of the tenant, whose steps, pools and modules are often named for
//! teams. So a name that is taken gets a number and no refusal, and another team's pool or module is
//! refused as one that nobody has.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_book::unit::Unit;
use chargebook_book::{Book, FILE_NAME};
use chargebook_engine::program::{Compiler, Program};
use chargebook_format::blob::Hash;
use chargebook_format::rules::Step;
use chargebook_sdk::abi::fold;
use chargebook_store::StoredRules;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Value};

use crate::context::WholeTenant;
use crate::stored::rules::{book_text, pinned_modules, stored_program};

const MODULE_SUFFIX: &str = ".wasm";
/// How much of a name is kept when it gets a number, so that it stays a valid name.
const NUMBERED_NAME_BYTES: usize = 240;

/// A step's name without the numbers that it may have been given.
pub fn typed_step_name(mut name: &str) -> &str {
    while let Some((start, number)) = name.strip_suffix(')').and_then(|it| it.rsplit_once(" ("))
        && number.parse::<u32>().is_ok()
    {
        name = start;
    }
    name
}

/// The first free name of the form `{stem} (N){suffix}`, from N = 2. The name is added to `taken`.
fn numbered(stem: &str, suffix: &str, taken: &mut BTreeSet<String>) -> String {
    let stem = &stem[..stem.floor_char_boundary(NUMBERED_NAME_BYTES)];
    let mut number = 2;
    loop {
        let name = format!("{stem} ({number}){suffix}");
        if taken.insert(fold(&name).into_owned()) {
            return name;
        }
        number += 1;
    }
}

/// The steps in force that can charge the unit, and whose pools and modules it may therefore know of.
fn steps_reaching<'a>(active: &'a Program, unit: &str) -> Vec<&'a Step> {
    let tree = &active.tree;
    let Some(top) = tree.find(unit) else { return Vec::new() };
    let members = tree.ever_under(top);
    let mut by_scope = BTreeMap::new();
    let mut reaches = |scope: u32| {
        *by_scope.entry(scope).or_insert_with(|| {
            members.binary_search(&scope).is_ok() || tree.ever_under(scope).contains(&top)
        })
    };
    let steps = active.rules.steps.iter();
    steps
        .filter(|step| {
            step.scope.as_deref().and_then(|name| tree.find(name)).is_none_or(&mut reaches)
        })
        .collect()
}

/// Refuses a pool or a module that is neither the author's own nor that of a step in `known`.
fn check_known(sent: &[Step], known: &[&Step], uploads: &BTreeMap<String, Hash>) -> Result<()> {
    let pools: BTreeSet<_> = known.iter().map(|step| fold(&step.pool)).collect();
    let modules: BTreeSet<_> =
        known.iter().map(|step| &step.policy).chain(uploads.keys()).collect();
    for step in sent {
        if !pools.contains(&fold(&step.pool)) {
            return Err(Kind::Forbidden.because(
                format!(
                    "a unit's author may only re-split its own bill, and no pool `{}` charges it",
                    step.pool
                ),
                "name a pool that is on its statement",
            ));
        }
        if step.policy.ends_with(MODULE_SUFFIX) && !modules.contains(&step.policy) {
            let cause = format!("no module has been sent as `{}`", step.policy);
            let problem = Problem::new(cause, "send it first, as `chargebook rules propose` does");
            return Err(problem.in_file(FILE_NAME).of_field("policy").into());
        }
    }
    Ok(())
}

/// The `sent` steps, with a number on each name that one of the `others` has for a step, or for
/// another module. Each `module` is the author's upload, where there is one.
fn renamed(sent: &[Step], others: &[Step], uploads: &BTreeMap<String, Hash>) -> Vec<Step> {
    let folded = |name: &String| fold(name).into_owned();
    let other_names: BTreeSet<_> = others.iter().map(|step| folded(&step.name)).collect();
    let other_modules: BTreeMap<_, _> = others.iter().map(|it| (&it.policy, it.module)).collect();
    let all = others.iter().chain(sent);
    let mut taken: BTreeSet<_> = all.flat_map(|it| [&it.name, &it.policy]).map(folded).collect();
    let mut labels = BTreeMap::new();
    let mut steps = sent.to_vec();
    for step in &mut steps {
        if other_names.contains(&folded(&step.name)) {
            step.name = numbered(&step.name, "", &mut taken);
        }
        let Some(upload) = uploads.get(&step.policy) else { continue };
        step.module = *upload;
        if other_modules.get(&step.policy).is_some_and(|module| module != upload) {
            let stem = step.policy.trim_end_matches(MODULE_SUFFIX);
            let label = labels.entry(step.policy.clone());
            step.policy =
                label.or_insert_with(|| numbered(stem, MODULE_SUFFIX, &mut taken)).clone();
        }
    }
    steps
}

/// The text of a book whose last steps have the names and the policies of `steps`.
fn with_names(book: &str, steps: &[Step]) -> Result<String> {
    let mut document: DocumentMut = book.parse().map_err(Error::corrupt)?;
    let tables = document.get_mut("step").and_then(Item::as_array_of_tables_mut);
    let tables: Vec<_> = tables.into_iter().flat_map(ArrayOfTables::iter_mut).collect();
    for (table, step) in tables.into_iter().rev().zip(steps.iter().rev()) {
        for (key, name) in [("name", &step.name), ("policy", &step.policy)] {
            if let Some(value) = table.get_mut(key).and_then(Item::as_value_mut)
                && value.as_str() != Some(name)
            {
                *value = Value::from(name);
            }
        }
    }
    Ok(document.to_string())
}

/// Removes from an error what a limited author may not see: line numbers and quotes from the rest of
/// the book, and suggestions, which could name another team.
fn discreet(mut error: Error, sent: &str) -> Error {
    if error.kind != Kind::Invalid {
        return error;
    }
    for problem in &mut error.problems {
        problem.line = None;
        problem.quote.take_if(|quote| !sent.contains(&**quote));
        if problem.remedy.contains('`') {
            "correct it".clone_into(&mut problem.remedy);
        }
    }
    error
}

/// The rules of `base`, with the `[[step]]` tables of `steps` in the place of the unit's own.
pub(crate) fn with_unit_steps(
    tenant: &WholeTenant<'_>,
    unit_name: &str,
    base: StoredRules,
    steps: &str,
) -> Result<(Book, Program)> {
    let discreet = |error| discreet(error, steps);
    let active = stored_program(tenant, base.rules)?;
    let active_book = Book::of_text(&tenant.read(|db| book_text(db, base.book))?)?;
    let unit = Unit::new(&active, unit_name)?;
    let spliced = unit.splice(&active_book, steps)?;

    let kept = Book::of_text(&unit.splice(&active_book, "")?)?.rules.steps;
    let kept_names: BTreeSet<_> = kept.iter().map(|step| &step.name).collect();
    let mut others = active.rules.steps.clone();
    others.retain(|step| kept_names.contains(&step.name));
    let typed = Book::of_text(&spliced).map_err(discreet)?.rules.steps.split_off(kept.len());
    let uploads = tenant.read(|db| db.uploads(tenant.actor()))?;
    check_known(&typed, &steps_reaching(&active, unit_name), &uploads)?;

    let own = renamed(&typed, &others, &uploads);
    let mut modules: BTreeMap<_, _> =
        active.rules.steps.iter().map(|step| (&step.policy, step.module)).collect();
    let uploaded = own.iter().zip(&typed).filter(|(_, it)| uploads.contains_key(&it.policy));
    modules.extend(uploaded.map(|(step, _)| (&step.policy, step.module)));
    modules.retain(|name, _| name.ends_with(MODULE_SUFFIX));
    let modules = tenant.read(|db| {
        let load = |(name, hash): (&String, Hash)| Ok((name.clone(), db.blob(hash)?.unpack()?));
        modules.into_iter().map(load).collect()
    })?;
    let book = Book::of_text(&with_names(&spliced, &own)?).map_err(discreet)?;
    let book = book.with_modules(modules);
    let (rules, modules) =
        book.resolve(&pinned_modules(tenant, &book)?, tenant.runtime()).map_err(discreet)?;
    let policies = tenant.runtime().compile(&modules)?;

    // The rehearsal's refusals quote names, so it gets them as they were typed.
    let mut rehearsed = rules.clone();
    for (step, typed) in rehearsed.steps.iter_mut().skip(kept.len()).zip(typed) {
        step.name = typed.name;
        step.policy = typed.policy;
    }
    unit.rehearse(steps, rehearsed, &policies, &tenant.runtime().sandbox)?;
    let program = Program::new(rules, &policies, &tenant.runtime().sandbox)
        .map_err(|error| discreet(book.locate(error)))?;
    unit.check(&program)?;
    book.check_policy_labels(&program).map_err(discreet)?;
    Ok((book, program))
}

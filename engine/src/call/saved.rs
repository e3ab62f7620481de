//! A call that failed, saved so that its author can run it again and find the input at fault.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_format::blob::Hash;
use chargebook_format::codec::{Bytes, Document};
use chargebook_format::record::CallId;
use chargebook_format::rules::Rules;
use chargebook_format::scaled::Quantity;
use chargebook_format::{Error, Result, canonical};
use chargebook_sandbox::{Admitted, Fault, limits};
use chargebook_sdk::abi::{Cell, Message, Stage, Text, Writer};
use chargebook_sdk::{Decimal, LocalHour};
use serde::Serialize;

use super::response::{InputCounts, Response};
use crate::program::{Compiler, Program, Step};

canonical! {
    pub struct FailedCall {
        pub id: CallId,
        /// Each slice, bucket or target, in words.
        pub inputs: Vec<String>,
        pub request: Bytes,
    }

    pub struct SavedCall as "chargebook/failed-call" {
        pub rules: Rules,
        pub modules: Vec<Bytes>,
        pub call: FailedCall,
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Rerun {
    pub step: String,
    pub inputs: usize,
    /// `None` if the policy now answers validly.
    pub fault: Option<String>,
    /// The input that makes the policy fail, if it answers without that input and the later ones.
    pub culprit: Option<String>,
    /// Whether the policy fails on that input alone.
    pub alone: bool,
    /// What the policy was sent about that input.
    pub columns: BTreeMap<String, String>,
}

impl SavedCall {
    pub fn new(program: &Program, call: FailedCall) -> Self {
        let modules: BTreeMap<Hash, &[u8]> = program
            .steps
            .iter()
            .map(|step| (step.spec.module, step.policy.module().bytes()))
            .collect();
        Self {
            rules: program.rules.clone(),
            modules: modules.into_values().map(|bytes| Bytes(bytes.to_vec())).collect(),
            call,
        }
    }

    /// With `mended`, that module answers in place of the module that failed.
    pub fn rerun(mut self, mended: Option<&Admitted>, compiler: &dyn Compiler) -> Result<Rerun> {
        let unsound =
            || Error::Corrupt("it is not a call that `run --save-failed` wrote".to_owned());
        let spec = self.rules.steps.get_mut(self.call.id.step).ok_or_else(unsound)?;
        spec.module = mended.map_or(spec.module, Admitted::hash);
        let rules = self.rules.encode();
        let modules = self.modules.iter().map(|module| &module.0[..]);
        let blobs: BTreeMap<Hash, &[u8]> = modules
            .chain(mended.map(Admitted::bytes))
            .chain([&rules[..]])
            .map(|bytes| (Hash::of(bytes), bytes))
            .collect();
        let program = Program::load(
            Hash::of(&rules),
            &|hash, _| blobs.get(&hash).map(|bytes| bytes.to_vec()).ok_or_else(unsound),
            compiler,
        )?;
        let request = Message::parse(&self.call.request.0).map_err(|_| unsound())?;
        compiler
            .sandbox()
            .work(|| find_culprit(&program.steps[self.call.id.step], &request, &self.call.inputs))
    }
}

/// Finds the first input on which the policy fails, by halving.
fn find_culprit(step: &Step, request: &Message<'_>, inputs: &[String]) -> Result<Rerun> {
    let prefix = format!("{}.", step.stage.subject().name());
    let attempt = |rows: Range<usize>| fault_on(step, &with_rows(request, &prefix, rows));
    let fault =
        step.broken.clone().map_or_else(|| attempt(0..inputs.len()), |fault| Ok(Some(fault)))?;

    let mut rerun = Rerun {
        step: step.spec.name.clone(),
        inputs: inputs.len(),
        fault: fault.map(|Fault(cause)| cause),
        culprit: None,
        alone: false,
        columns: BTreeMap::new(),
    };
    // Targets are weighed against each other, so the answer for some of them proves nothing.
    if rerun.fault.is_none()
        || step.broken.is_some()
        || step.stage == Stage::Allocate
        || attempt(0..0)?.is_some()
    {
        return Ok(rerun);
    }
    let mut works = 0;
    let mut fails = inputs.len();
    while fails - works > 1 {
        let middle = works.midpoint(fails);
        if attempt(0..middle)?.is_some() {
            fails = middle;
        } else {
            works = middle;
        }
    }
    let own = request.names().filter(|name| name.starts_with(&prefix) && !name.ends_with(".count"));
    rerun.columns =
        own.filter_map(|name| Some((name.to_owned(), show_cell(request, name, works)?))).collect();
    rerun.culprit = inputs.get(works).cloned();
    rerun.alone = attempt(works..fails)?.is_some();
    Ok(rerun)
}

fn fault_on(step: &Step, request: &[u8]) -> Result<Option<Fault>> {
    let message = Message::parse(request).unwrap_or_default();
    let count = |subject: &str| {
        message
            .column_of::<i32>(&[subject, ".count"])
            .and_then(|count| count.get(0))
            .map_or(0, |count| count.max(0) as usize)
    };
    let inputs = InputCounts {
        main: count(step.stage.subject().name()),
        hours: count("hour"),
        members: count("member"),
    };
    let check = |bytes: &[u8]| {
        let quantities = message.column::<i128>("bucket.quantity").unwrap_or_default();
        let buckets = quantities.iter().map(Quantity::from_scaled);
        Response::parse(bytes, step, inputs)?.check_taken(buckets)
    };
    Ok(step
        .policy
        .call(request, limits::response_bytes(inputs.verdicts(step)))?
        .and_then(|reply| check(&reply.bytes))
        .err())
}

/// The request with only some rows of the columns whose names have the prefix.
fn with_rows(request: &Message<'_>, prefix: &str, rows: Range<usize>) -> Vec<u8> {
    fn copy<T: Cell>(request: &Message<'_>, name: &str, rows: &Range<usize>, out: &mut Writer) {
        if let Some(column) = request.column::<T>(name) {
            out.column(name, column.iter().take(rows.end).skip(rows.start));
        }
    }
    let mut out = Writer::default();
    for name in request.names().collect::<BTreeSet<_>>() {
        match name.strip_prefix(prefix) {
            Some("count") => out.column(name, [rows.len() as i32]),
            own => {
                let rows = own.map_or(0..usize::MAX, |_| rows.clone());
                // A column has one type, so just one of these copies it.
                for copy in [copy::<u8>, copy::<i32>, copy::<i64>, copy::<i128>, copy::<Text>] {
                    copy(request, name, &rows, &mut out);
                }
            }
        }
    }
    out.finish()
}

/// `None` if the request has no such cell, or the cell is no text, decimal or time.
fn show_cell(request: &Message<'_>, name: &str, row: usize) -> Option<String> {
    let value = if let Some(texts) = request.column::<Text>(name) {
        request.text(texts.get(row)?).map(str::to_owned)
    } else if let Some(decimals) = request.column::<i128>(name) {
        Decimal::from_scaled(decimals.get(row)?).map(|number| number.to_string())
    } else if name == "slice.time" {
        Some(LocalHour::from_hours(request.column(name)?.get(row)?).to_string())
    } else {
        return None;
    };
    Some(value.unwrap_or_else(|| "not reported".to_owned()))
}

//! A call that failed, saved so that its author can run it again and find the input at fault.

use std::collections::BTreeMap;

use chargebook_sdk::abi::{Cell, Message, Stage, Text, Writer};
use chargebook_sdk::{Decimal, LocalHour};
use serde::Serialize;

use super::{Compiler, Place};
use crate::blob::Hash;
use crate::codec::{Bytes, Document};
use crate::money::shown;
use crate::program::{Program, Step};
use crate::rules::Rules;
use crate::sandbox::{Admitted, Fault, limits};
use crate::stage::response::{Inputs, Response, invalid};
use crate::{Error, Result, canonical};

canonical! {
    pub struct FailedCall {
        pub place: Place,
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
    /// The input that makes it fail, if it answers without that one and those after it.
    pub culprit: Option<String>,
    /// Whether it fails on that input alone.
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

    /// With `mended`, that module answers in place of the one that failed.
    pub fn rerun(mut self, mended: Option<&Admitted>, compiler: &dyn Compiler) -> Result<Rerun> {
        let unsound =
            || Error::Corrupt("it is not a call that `run --save-failed` wrote".to_owned());
        let spec = self.rules.steps.get_mut(self.call.place.step).ok_or_else(unsound)?;
        spec.module = mended.map_or(spec.module, Admitted::hash);
        let (rules, modules) =
            (self.rules.encode(), self.modules.iter().map(|module| &module.0[..]));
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
            .work(|| narrow(&program.steps[self.call.place.step], &request, &self.call.inputs))
    }
}

fn narrow(step: &Step, request: &Message<'_>, inputs: &[String]) -> Result<Rerun> {
    let prefix = format!("{}.", step.stage.subject().name());
    let attempt = |rows: std::ops::Range<usize>| answer(step, &only(request, &prefix, rows));
    let fault =
        step.broken.clone().map_or_else(|| attempt(0..inputs.len()), |fault| Ok(Some(fault)))?;
    let (name, fault) = (step.spec.name.clone(), fault.map(|fault| fault.0));
    let mut rerun = Rerun {
        step: name,
        inputs: inputs.len(),
        fault,
        culprit: None,
        alone: false,
        columns: BTreeMap::new(),
    };
    // Targets are weighed against each other, so a part of them is another question.
    if rerun.fault.is_none()
        || step.broken.is_some()
        || step.stage == Stage::Allocate
        || attempt(0..0)?.is_some()
    {
        return Ok(rerun);
    }
    let (mut works, mut fails) = (0, inputs.len());
    while fails - works > 1 {
        let middle = works.midpoint(fails);
        *if attempt(0..middle)?.is_some() { &mut fails } else { &mut works } = middle;
    }
    let own = request.names().filter(|name| name.starts_with(&prefix) && !name.ends_with(".count"));
    rerun.columns =
        own.filter_map(|name| Some((name.to_owned(), show(request, name, works)?))).collect();
    (rerun.culprit, rerun.alone) = (inputs.get(works).cloned(), attempt(works..fails)?.is_some());
    Ok(rerun)
}

fn answer(step: &Step, request: &[u8]) -> Result<Option<Fault>> {
    let message = Message::parse(request).unwrap_or_default();
    let count = |subject: &str| {
        message
            .column_of::<i32>(&[subject, ".count"])
            .and_then(|count| count.get(0))
            .map_or(0, |count| count.max(0) as usize)
    };
    let inputs = Inputs {
        main: count(step.stage.subject().name()),
        hours: count("hour"),
        members: count("member"),
    };
    let check = |bytes: &[u8]| {
        let (response, quantities) = (
            Response::parse(bytes, step, inputs)?,
            message.column::<i128>("bucket.quantity").unwrap_or_default(),
        );
        match quantities
            .iter()
            .enumerate()
            .find(|(row, quantity)| !(0..=*quantity).contains(&response.taken(*row)))
        {
            Some((row, quantity)) => Err(invalid(format_args!(
                "it takes {} of a bucket of {}",
                shown(response.taken(row)),
                shown(quantity)
            ))),
            None => Ok(()),
        }
    };
    Ok(step
        .policy
        .call(request, limits::response_bytes(inputs.verdicts(step)))?
        .and_then(|reply| check(&reply.bytes))
        .err())
}

/// The request with only some rows of the columns whose names have the prefix.
fn only(request: &Message<'_>, prefix: &str, rows: std::ops::Range<usize>) -> Vec<u8> {
    fn copy<T: Cell>(
        request: &Message<'_>,
        name: &str,
        rows: &std::ops::Range<usize>,
        out: &mut Writer,
    ) {
        if let Some(column) = request.column::<T>(name) {
            out.column(name, column.iter().take(rows.end).skip(rows.start));
        }
    }
    let mut out = Writer::default();
    for name in request.names().collect::<std::collections::BTreeSet<_>>() {
        match name.strip_prefix(prefix) {
            Some("count") => out.column(name, [rows.len() as i32]),
            own => {
                let rows = own.map_or(0..usize::MAX, |_| rows.clone());
                [copy::<u8>, copy::<i32>, copy::<i64>, copy::<i128>, copy::<Text>]
                    .iter()
                    .for_each(|copy| copy(request, name, &rows, &mut out));
            }
        }
    }
    out.finish()
}

fn show(request: &Message<'_>, name: &str, row: usize) -> Option<String> {
    let text = || Some(request.text(request.column(name)?.get(row)?).map(str::to_owned));
    let decimal = || {
        Some(Decimal::from_scaled(request.column(name)?.get(row)?).map(|number| number.to_string()))
    };
    let time = || {
        Some(Some(
            LocalHour::from_hours(
                request.column("slice.time").filter(|_| name == "slice.time")?.get(row)?,
            )
            .to_string(),
        ))
    };
    Some(text().or_else(decimal).or_else(time)?.unwrap_or_else(|| "not reported".to_owned()))
}

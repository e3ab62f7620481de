//! One computation of a period: where its usage comes from, and where each call's answer does.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::output::Output;
use super::witness::{Evaluation, Seen, Witness};
use super::{Call, DayTotals, FailedCall, Place, Plan};
use crate::Result;
use crate::blob::{Blob, Hash};
use crate::calendar::Day;
use crate::codec::Bytes;
use crate::facts::DayUsage;
use crate::sandbox::{Fault, Reply, Sandbox, limits};
use crate::stage::response::{Inputs, Response, Verdict};

/// What a computation needs from outside. It is called from the sandbox's threads.
pub trait Archive: Sync {
    fn usage(&self, day: &Day) -> Result<DayUsage>;

    /// The day's totals from an earlier run with the same usage and the same [`Plan::day_key`].
    fn finished(&self, _: &Day) -> Result<Option<DayTotals>> {
        Ok(None)
    }

    /// A quick guess at whether `finished` has the day, which only orders the work.
    fn seems_finished(&self, _: &Day) -> bool {
        false
    }

    /// Is given each day that was computed, with its responses if they are to be kept.
    fn keep(&self, _: &Day, _: &DayTotals, _responses: Vec<Blob>) -> Result<()> {
        Ok(())
    }

    /// Is asked before each day and each call. An error ends the computation.
    fn proceed(&self) -> Result<()> {
        Ok(())
    }

    /// Is told what each call used.
    fn called(&self, _: Place, _: &Reply) {}

    /// Is given each call on which a policy failed.
    fn failed(&self, _: FailedCall) {}
}

/// Gives the response to a call, if there is one. It is shown the request.
pub type Recorded<'a> = dyn Fn(Place, &[u8]) -> Result<Option<Vec<u8>>> + Sync + 'a;

#[derive(Clone, Copy)]
pub enum Answers<'a> {
    /// Runs each policy, and packs its responses to be kept.
    Execute,
    /// Runs each policy, and only hashes its responses.
    Reexecute,
    /// Runs nothing, and reads the responses of an earlier run.
    Recorded(&'a Recorded<'a>),
}

pub struct Job<'a> {
    pub(crate) plan: &'a Plan<'a>,
    pub(crate) sandbox: &'a Sandbox,
    pub(crate) archive: &'a dyn Archive,
    pub(crate) answers: Answers<'a>,
    pub(crate) witness: Option<Mutex<&'a mut dyn Witness>>,
}

impl<'a> Job<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        sandbox: &'a Sandbox,
        archive: &'a dyn Archive,
        answers: Answers<'a>,
    ) -> Self {
        Self { plan, sandbox, archive, answers, witness: None }
    }

    /// Shows every slice and evaluation to `witness`, in order, which takes one thread.
    #[must_use]
    pub(crate) fn seen_by(self, witness: &'a mut dyn Witness) -> Self {
        Self { witness: Some(Mutex::new(witness)), ..self }
    }

    /// Gets the answer to one request, checks it, and has `take_in` make something of it.
    pub(crate) fn call<T>(
        &self,
        place: Place,
        request: &[u8],
        inputs: Inputs,
        describe: &dyn Fn(usize) -> String,
        take_in: impl FnOnce(&Response<'_>, &mut Output) -> Result<T, Fault>,
    ) -> Result<Result<(Output, T), Fault>> {
        let step = &self.plan.program.steps[place.step];
        let verdicts = inputs.verdicts(step);
        self.archive.proceed()?;
        let bytes = match self.answers {
            Answers::Recorded(recorded) => recorded(place, request)?
                .ok_or_else(|| Fault("has no recorded response".to_owned())),
            _ => step.policy.call(request, limits::response_bytes(verdicts))?.map(|reply| {
                tracing::trace!(
                    step = step.spec.name,
                    fuel = reply.fuel,
                    memory = reply.memory_bytes,
                    "call"
                );
                self.archive.called(place, &reply);
                reply.bytes
            }),
        };
        let mut output = Output::default();
        let taken = bytes.and_then(|bytes| {
            Ok((take_in(&Response::parse(&bytes, step, inputs)?, &mut output)?, bytes))
        });
        let (value, bytes) = match taken {
            Ok(taken) => taken,
            Err(fault) => {
                let (inputs, request) =
                    ((0..inputs.main).map(describe).collect(), Bytes(request.to_vec()));
                self.archive.failed(FailedCall { place, inputs, request });
                return Ok(Err(fault));
            }
        };
        let response = self.record(&bytes, &mut output.responses)?;
        output.calls.push(Call {
            place,
            request: Hash::of(request),
            response,
            evaluations: verdicts as u64,
        });
        Ok(Ok((output, value)))
    }

    /// A response's hash. It is packed into `blobs` if it is to be kept.
    pub(crate) fn record(&self, response: &[u8], blobs: &mut Vec<Blob>) -> Result<Hash> {
        if !matches!(self.answers, Answers::Execute) {
            return Ok(Hash::of(response));
        }
        let blob = Blob::pack(response)?;
        let hash = blob.hash;
        blobs.push(blob);
        Ok(hash)
    }

    /// Makes a call for each item, on any idle threads. The fault, if any, is the first item's.
    pub(crate) fn each_call<I: Sync, T: Send>(
        &self,
        items: &[I],
        call: impl Fn(usize, &I) -> Result<Result<(Output, T), Fault>> + Sync,
    ) -> Result<Result<(Output, Vec<T>), Fault>> {
        let first_failed = AtomicUsize::new(usize::MAX);
        let attempt = |(index, item)| {
            let result =
                (index < first_failed.load(Ordering::Relaxed)).then(|| call(index, item))?;
            if !matches!(result, Ok(Ok(_))) {
                first_failed.fetch_min(index, Ordering::Relaxed);
            }
            Some(result)
        };
        let results: Vec<_> = match self.witness {
            Some(_) => items.iter().enumerate().filter_map(attempt).collect(),
            None => items.par_iter().enumerate().filter_map(attempt).collect(),
        };
        let (mut all, mut values) = (Output::default(), Vec::with_capacity(items.len()));
        for result in results {
            match result? {
                Ok((output, value)) => {
                    all.append(output);
                    values.push(value);
                }
                Err(fault) => return Ok(Err(fault)),
            }
        }
        Ok(Ok((all, values)))
    }

    pub(crate) fn with_witness(&self, show: impl FnOnce(&mut dyn Witness)) {
        if let Some(Ok(mut witness)) = self.witness.as_ref().map(Mutex::lock) {
            show(&mut **witness);
        }
    }

    /// Shows a response's evaluations to the witness, if there is one.
    pub(crate) fn show<'s>(
        &self,
        place: Place,
        response: &Response<'_>,
        seen: impl Fn(&Verdict) -> Seen<'s>,
    ) {
        let step = &self.plan.program.steps[place.step];
        self.with_witness(|witness| {
            if !witness.follows(step) {
                return;
            }
            let mut charges = Vec::new();
            response.each_verdict(|verdict| {
                charges.clear();
                charges.extend(response.charges(&verdict));
                let (rule, reason) = (&step.rules[verdict.rule], response.reason(&verdict));
                let (outcome, on) = (verdict.outcome, seen(&verdict));
                witness.evaluation(&Evaluation {
                    plan: self.plan,
                    place,
                    step,
                    rule,
                    outcome,
                    reason,
                    charges: &charges,
                    on,
                });
            });
        });
    }
}

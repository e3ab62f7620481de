//! Finds the first place where a replay parts from the record, and says it in the user's terms.

use std::collections::BTreeSet;

use chargebook_format::Result;
use chargebook_format::codec::{Canonical, Layout};
use chargebook_format::ledger::{Line, LineItem};
use chargebook_format::money::Currency;
use chargebook_format::record::{BlockerKind, CallId, Run};
use chargebook_sandbox::Sandbox;

use crate::call::{Charge, Evaluation, Input, Observer};
use crate::program::{Blobs, Program, Step};
use crate::run::{DayStore, RecordedRun};

/// One charge of an evaluation, or an evaluation that charged nothing, in words.
#[derive(PartialEq)]
struct EvaluationText {
    rule: String,
    input: String,
    verdict: String,
    line: Option<String>,
}

impl EvaluationText {
    fn new(evaluation: &Evaluation<'_>, charge: Option<&Charge>) -> Self {
        let Evaluation { plan, rule, outcome, reason, on, .. } = evaluation;
        let at = |instant| plan.calendar.show(instant);
        let input = match &on.input {
            Input::Slice(slice) => format!("record `{}` at {}", slice.id(), at(slice.span().start)),
            Input::Bucket { span, .. } | Input::Time(span) => {
                format!("the {} of `{}` at {}", rule.on.name(), on.payer, at(span.start))
            }
            Input::Target => format!("the {} of `{}`", rule.on.name(), on.payer),
        };
        let verdict = match charge {
            Some(Charge { quantity, rate, amount, .. }) => {
                format!("{quantity} x {rate} = {amount} ({reason})")
            }
            None => format!("{} ({reason})", outcome.name()),
        };
        let line = charge.and_then(|charge| evaluation.line_id(charge));
        Self { rule: rule.name.clone(), input, verdict, line }
    }
}

/// Collects the evaluations of one call.
struct OneCall {
    id: CallId,
    evaluations: Vec<EvaluationText>,
}

impl Observer for OneCall {
    fn follows(&self, step: &Step) -> bool {
        step.index == self.id.step
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if evaluation.call == self.id {
            let worded = evaluation.entries().map(|charge| EvaluationText::new(evaluation, charge));
            self.evaluations.extend(worded);
        }
    }
}

/// The first place at which two lists differ, with what each has there.
fn first_mismatch<'a, T: PartialEq>(
    recorded: &'a [T],
    replayed: &'a [T],
) -> Option<(Option<&'a T>, Option<&'a T>)> {
    (0..recorded.len().max(replayed.len()))
        .map(|at| (recorded.get(at), replayed.get(at)))
        .find(|(a, b)| a != b)
}

/// `None` if the replay agrees with the record in everything.
pub(super) fn first(
    recorded: &RecordedRun,
    replayed: &Run,
    sandbox: &Sandbox,
    days: &dyn DayStore,
    blobs: &Blobs<'_>,
) -> Result<Option<String>> {
    let mut blockers = replayed.blockers.iter();
    if let Some(failure) = blockers.find(|blocker| blocker.kind == BlockerKind::PolicyFailed) {
        return Ok(Some(failure.message.clone()));
    }
    if let Some(id) = first_differing_call(recorded, replayed) {
        let mut then = OneCall { id, evaluations: Vec::new() };
        let mut now = OneCall { id, evaluations: Vec::new() };
        recorded.recompute(sandbox, days, Some(blobs), Some(&mut then))?;
        recorded.recompute(sandbox, days, None, Some(&mut now))?;
        return Ok(Some(of_call(&recorded.program, id, &then.evaluations, &now.evaluations)));
    }
    if let Some((then, now)) =
        first_mismatch(&recorded.run.movements.lines, &replayed.movements.lines)
    {
        let currency = &recorded.program.rules.currency;
        let then = show_line(then, currency);
        let now = show_line(now, currency);
        return Ok(Some(format!("a line differs. Recorded: {then}. Replayed: {now}")));
    }
    Ok(of_totals(&recorded.run, replayed).map(str::to_owned))
}

/// The first call in the order of running is the cause, and later calls may only follow from it.
fn first_differing_call(recorded: &RecordedRun, replayed: &Run) -> Option<CallId> {
    let ids = recorded.run.calls.iter().chain(&replayed.calls).map(|call| call.id);
    let differing = ids.filter(|id| recorded.run.call(*id) != replayed.call(*id));
    let stage = |id: &CallId| recorded.program.steps.get(id.step).map(|step| step.stage);
    differing.min_by_key(|id| (stage(id), id.day == 0, *id))
}

fn show_line(line: Option<&Line>, currency: &Currency) -> String {
    let Some(Line { cost_center, item, quantity, amount, .. }) = line else {
        return "no line".to_owned();
    };
    let LineItem { step, rule, sku, .. } = &**item;
    let amount = currency.show(*amount);
    let usage = format!("{quantity} {sku}");
    let usage = usage.trim_end();
    format!("{amount} for {usage} to `{cost_center}` by step `{step}`, rule `{rule}`")
}

/// What else differs between two runs whose calls and lines agree.
fn of_totals(recorded: &Run, replayed: &Run) -> Option<&'static str> {
    // A blocker's wording may change from release to release, and the first layout has no sizes.
    let is_sized = recorded.engine.requires_sized_acceptances()
        || recorded.blockers.oldest_layout() > Layout::V1;
    let blockers = |run: &Run| {
        let all = run.blockers.iter();
        all.map(|blocker| (blocker.kind, is_sized.then(|| (blocker.subject.clone(), blocker.size))))
            .collect::<BTreeSet<_>>()
    };
    let parts = [
        (
            recorded.usage == replayed.usage && recorded.origins == replayed.origins,
            "its usage is not in canonical form",
        ),
        (recorded.setups == replayed.setups, "a policy answers its setup otherwise"),
        (recorded.movements == replayed.movements, "its costs or transfers differ"),
        (recorded.digest() == replayed.digest(), "its digest differs"),
        (
            recorded.sharings == replayed.sharings && recorded.carry == replayed.carry,
            "its pools' totals differ",
        ),
        (recorded.sources == replayed.sources, "its control totals differ"),
        (blockers(recorded) == blockers(replayed), "its blockers differ"),
    ];
    parts.into_iter().find(|(is_same, _)| !is_same).map(|(_, cause)| cause)
}

fn of_call(
    program: &Program,
    id: CallId,
    recorded: &[EvaluationText],
    replayed: &[EvaluationText],
) -> String {
    let step = program.steps.get(id.step).map_or("?", |step| step.spec.name.as_str());
    let verdict = |row: Option<&EvaluationText>| {
        row.map_or("no evaluation that fits these inputs".to_owned(), |row| row.verdict.clone())
    };
    match (first_mismatch(recorded, replayed), replayed.first()) {
        (Some((then, now @ Some(row)) | (then @ Some(row), now @ None)), _) => {
            format!(
                "step `{step}`, rule `{}`, differs first on {}. Recorded: {}. Replayed: {}",
                row.rule,
                row.input,
                verdict(then),
                verdict(now)
            )
        }
        (_, Some(row)) => format!(
            "step `{step}`, rule `{}`, was given other parameters or inputs in the call that starts with {}",
            row.rule, row.input
        ),
        _ => format!(
            "step `{step}` has a recorded call on day {} that the facts give no cause for",
            id.day
        ),
    }
}

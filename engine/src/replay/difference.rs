//! Finds the first place where a replay parts from the record, and says it in the user's terms.

use crate::Result;
use crate::codec::{Canonical, Layout};
use crate::ledger::Line;
use crate::program::Step;
use crate::report::EvaluationRow;
use crate::run::{Archive, Blobs, BlockerKind, Evaluation, Place, Run, Trail, Witness};
use crate::sandbox::Sandbox;

/// Collects the evaluations of one call.
struct OneCall(Place, Vec<EvaluationRow>);

impl Witness for OneCall {
    fn follows(&self, step: &Step) -> bool {
        step.index == self.0.step
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if evaluation.place == self.0 {
            self.1.extend(evaluation.entries().map(|charge| evaluation.row(charge)));
        }
    }
}

/// The first place at which two lists differ, with what each has there.
fn part_ways<'a, T: PartialEq>(
    recorded: &'a [T],
    replayed: &'a [T],
) -> Option<(Option<&'a T>, Option<&'a T>)> {
    (0..recorded.len().max(replayed.len()))
        .map(|at| (recorded.get(at), replayed.get(at)))
        .find(|(a, b)| a != b)
}

pub(super) fn first(
    trail: &Trail,
    replayed: &Run,
    sandbox: &Sandbox,
    days: &dyn Archive,
    blobs: &Blobs<'_>,
) -> Result<Option<String>> {
    let recorded = &trail.run;
    if let Some(failure) =
        replayed.blockers.iter().find(|blocker| blocker.kind == BlockerKind::PolicyFailed)
    {
        return Ok(Some(failure.message.clone()));
    }
    // The first in the order of running is the cause, and later ones may only follow from it.
    let calls = recorded.calls.iter().chain(&replayed.calls).map(|call| call.place);
    let differing = calls.filter(|place| recorded.call(*place) != replayed.call(*place));
    let stage = |place: &Place| trail.program.steps.get(place.step).map(|step| step.stage);
    if let Some(place) = differing.min_by_key(|place| (stage(place), place.day == 0, *place)) {
        let [mut then, mut now] = [0; 2].map(|_| OneCall(place, Vec::new()));
        trail.again(sandbox, days, Some(blobs), Some(&mut then))?;
        trail.again(sandbox, days, None, Some(&mut now))?;
        return Ok(Some(of_call(trail, place, &then.1, &now.1)));
    }
    if let Some((then, now)) = part_ways(&recorded.movements.lines, &replayed.movements.lines) {
        let show = |line: Option<&Line>| {
            line.map_or("no line".to_owned(), |line| {
                let (amount, sku) =
                    (trail.program.rules.currency.show(line.amount), format!(" {}", line.sku));
                format!(
                    "{amount} for {}{} to `{}` by step `{}`, rule `{}`",
                    line.quantity,
                    sku.trim_end(),
                    line.cost_center,
                    line.step,
                    line.rule
                )
            })
        };
        return Ok(Some(format!(
            "a line differs. Recorded: {}. Replayed: {}",
            show(then),
            show(now)
        )));
    }
    // A blocker's wording may change from release to release, and the first layout has no sizes.
    let is_sized = recorded.engine.requires_sized_acceptances()
        || recorded.blockers.oldest_layout() > Layout::V1;
    let blockers = |run: &Run| {
        let all = run.blockers.iter();
        all.map(|it| (it.kind, is_sized.then(|| (it.subject.clone(), it.size))))
            .collect::<std::collections::BTreeSet<_>>()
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
    Ok(parts.into_iter().find(|(same, _)| !same).map(|(_, cause)| cause.to_owned()))
}

fn of_call(
    trail: &Trail,
    place: Place,
    recorded: &[EvaluationRow],
    replayed: &[EvaluationRow],
) -> String {
    let step = trail.program.steps.get(place.step).map_or("?", |step| step.spec.name.as_str());
    let input = |row: &EvaluationRow| {
        let when = row.from.as_ref().map(|from| format!(" at {from}")).unwrap_or_default();
        match &row.record {
            Some(record) => format!("record `{record}`{when}"),
            None => format!("the {} of `{}`{when}", row.input, row.cost_center),
        }
    };
    let verdict = |row: Option<&EvaluationRow>| match row {
        Some(EvaluationRow {
            quantity: Some(quantity),
            rate: Some(rate),
            amount: Some(amount),
            reason,
            ..
        }) => format!("{quantity} x {rate} = {amount} ({reason})"),
        Some(row) => format!("{} ({})", row.outcome.name(), row.reason),
        None => "no evaluation that fits these inputs".to_owned(),
    };
    match (part_ways(recorded, replayed), replayed.first()) {
        (Some((then, now @ Some(row)) | (then @ Some(row), now @ None)), _) => {
            format!(
                "step `{step}`, rule `{}`, differs first on {}. Recorded: {}. Replayed: {}",
                row.rule,
                input(row),
                verdict(then),
                verdict(now)
            )
        }
        (_, Some(row)) => format!(
            "step `{step}`, rule `{}`, was given other parameters or inputs in the call that starts with {}",
            row.rule,
            input(row)
        ),
        _ => format!(
            "step `{step}` has a recorded call on day {} that the facts give no cause for",
            place.day
        ),
    }
}

//! Whether a close or restatement stands: its leaf, its run and the rest of the log must agree.

use std::collections::BTreeMap;

use chargebook_format::codec::Document;
use chargebook_format::ledger::Movements;
use chargebook_format::log::{Event, History, Leaf};
use chargebook_format::{Error, Result};

use crate::run::RecordedRun;

/// `before` is the run that was last posted for the period, and `posted` is what this leaf posted.
pub fn check_closing(
    history: &History,
    leaf: &Leaf,
    recorded: &RecordedRun,
    before: Option<&RecordedRun>,
    posted: &Movements,
) -> Result<()> {
    let Some(closing) = leaf.event.closing() else { return Ok(()) };
    let run = &recorded.run;
    let known = history.leaves.iter().take(closing.facts_at as usize);
    let mut rules = None;
    let mut entries = Vec::new();
    let mut carries = BTreeMap::new();
    let window_months = recorded.program.window_months(closing.period, run.engine);
    let window = closing.period.window(window_months).start..closing.period;
    for earlier in known {
        match (&earlier.event, earlier.event.closing()) {
            (Event::Rules(change), _) => rules = Some(change.rules),
            (Event::Entry(manual), _) if manual.period == closing.period => {
                entries.push(&manual.entry)
            }
            (_, Some(other)) if window.contains(&other.period) => {
                _ = carries.insert(other.period, other.carry)
            }
            _ => {}
        }
    }
    let mut skipped =
        history.leaves.iter().take(leaf.index as usize).skip(closing.facts_at as usize);
    let is_stale = skipped.any(
        |later| matches!(&later.event, Event::Entry(manual) if manual.period == closing.period),
    );
    let due = match before {
        Some(before) => recorded.with_tree().since(before.with_tree()),
        None => run.movements.clone(),
    };
    let before = before.map(|before| &before.run);
    let rules = before
        .map_or(rules, |before| Some(if closing.repriced { run.rules } else { before.rules }));
    let mut blockers = run.blockers.iter().chain(&closing.other_blockers);
    let is_sized = closing.accepted.iter().all(|accepted| accepted.extent.is_some());
    let is_all_accepted = (is_sized || !run.engine.requires_sized_acceptances())
        && blockers
            .all(|blocker| closing.accepted.iter().any(|acceptance| acceptance.covers(blocker)));
    let checks = [
        (run.period() == closing.period, "its run is of another period"),
        (run.digest() == closing.digest, "its digest is not its run's"),
        (run.sources == closing.sources, "its totals per source are not its run's"),
        (run.carry.hash() == closing.carry, "what it hands on to later periods is not its run's"),
        (rules == Some(run.rules), "its rules are not those that the log had in force"),
        (
            recorded.facts.entries.iter().eq(entries) && !is_stale,
            "its manual entries are not those in the log",
        ),
        (
            recorded.facts.earlier.iter().map(|carry| (carry.period, carry.hash())).eq(carries),
            "the totals of earlier periods are not those in their leaves",
        ),
        (
            due == *posted && posted.hash() == closing.posted,
            "what it posted does not follow from its lines",
        ),
        (
            before.is_none_or(|before| {
                run.engine == before.engine || (closing.repriced && run.engine > before.engine)
            }),
            "it changes the period's engine version without repricing",
        ),
        (is_all_accepted, "it has a blocker that was not accepted"),
    ];
    match checks.into_iter().find(|(holds, _)| !holds) {
        Some((_, cause)) => Err(Error::Corrupt(format!(
            "leaf {} ({} {}) does not stand: {cause}",
            leaf.index,
            leaf.event.name(),
            closing.period
        ))),
        None => Ok(()),
    }
}

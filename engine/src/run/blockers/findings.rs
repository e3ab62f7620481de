//! Words what was found in the usage as blockers.

use chargebook_format::blob::Hash;
use chargebook_format::codec::Canonical;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::scaled::Quantity;
use chargebook_format::words::{about, count, suggest};

use crate::call::{Finding, Findings, Occurrences};
use crate::plan::Plan;

/// A run words this many findings of one kind, and counts the rest.
const SHOWN: usize = 50;

pub(super) fn blockers(plan: &Plan<'_>, findings: &Findings) -> Vec<Blocker> {
    let all: Vec<(&Finding, &Occurrences)> = findings.all.iter().collect();
    let mut blockers = Vec::new();
    for of_kind in all.chunk_by(|(a, _), (b, _)| a.kind == b.kind) {
        let (shown, rest) = of_kind.split_at(of_kind.len().min(SHOWN));
        for (finding, occurrences) in shown {
            let size = size(finding, occurrences).shown();
            blockers.push(word(plan, finding, occurrences).about(&finding.subject, size));
        }
        blockers.extend(one_for_all(rest));
    }
    blockers
}

/// How much is at stake, which an acceptance records.
fn size(finding: &Finding, occurrences: &Occurrences) -> Quantity {
    match finding.kind {
        BlockerKind::Overlap => Quantity::of_count(occurrences.count),
        _ => occurrences.quantity,
    }
}

/// One blocker for some findings of one kind. Its subject changes whenever they do.
fn one_for_all(findings: &[(&Finding, &Occurrences)]) -> Option<Blocker> {
    let (first, _) = findings.first()?;
    let mut encoded = Vec::new();
    let mut total = Quantity::ZERO;
    for (finding, occurrences) in findings {
        finding.put(&mut encoded);
        total.add(size(finding, occurrences));
    }
    let message = format!("and {} like these", count(findings.len(), "more case"));
    let blocker = Blocker::new(first.kind, message, "clear those above, and run again");
    Some(blocker.about(format!("others {}", Hash::of(&encoded).short()), total.shown()))
}

fn word(plan: &Plan<'_>, finding: &Finding, occurrences: &Occurrences) -> Blocker {
    let Finding { kind, reason, subject, .. } = finding;
    let program = plan.program;
    let example = &occurrences.example;
    let quantity = about(occurrences.quantity.shown());
    let of_sku =
        if subject.is_empty() { String::new() } else { format!(" of {}", plan.sku_name(subject)) };
    let blocker = |message: String, remedy: &str| Blocker::new(*kind, message, remedy);
    match (kind, finding.step.and_then(|step| program.steps.get(step))) {
        (BlockerKind::Unrated, Some(step)) => blocker(
            format!(
                "step `{}` cannot price a quantity of {quantity}{of_sku}, first met in {example}: {reason}",
                step.spec.name
            ),
            "give the step what it lacks in book.toml, or correct the usage and send it with --amend",
        ),
        (BlockerKind::Unrated, None) => blocker(
            format!(
                "no base step selects a quantity of {quantity}{of_sku}, first met in {example}"
            ),
            "widen the `match`, `for`, `from` or `until` of a rate card, or add one",
        ),
        (BlockerKind::OutdatedPolicy, Some(step)) => blocker(
            format!(
                "step `{subject}` is pinned to an old `{}`, which {reason}: {quantity} {}, first in {example}",
                step.spec.policy, program.rules.currency.code
            ),
            "move to the corrected module with `chargebook policy upgrade`",
        ),
        (BlockerKind::Overlap, _) => blocker(
            format!(
                "workload `{subject}` is on one device twice at once ({}), first as {example}",
                count(occurrences.count, "pair")
            ),
            "both stay billed until one is voided: chargebook void ID --reason TEXT",
        ),
        _ if subject.is_empty() => blocker(
            format!(
                "a quantity of {quantity} names no cost center and matches no owner rule, first in {example}"
            ),
            "add an [[owner]] rule that matches its labels",
        ),
        _ => blocker(
            format!(
                "a quantity of {quantity} names `{subject}`, which is no open cost center, first in {example}"
            ),
            &remedy_for_name(plan, subject),
        ),
    }
}

/// For usage that names something which is no open cost center.
fn remedy_for_name(plan: &Plan<'_>, name: &str) -> String {
    let tree = &plan.program.tree;
    if tree.find(name).is_some_and(|center| center != tree.unassigned()) {
        return "move its `until` later, or add an [[owner]] rule for this usage".to_owned();
    }
    let known = plan.program.rules.cost_centers.iter().map(|center| center.name.as_str());
    suggest(name, known, "declare it under [cost_centers], or as an alias of one")
}

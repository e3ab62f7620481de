//! Trouble met in usage, tallied day by day and then worded as blockers.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;

use super::{Blocker, BlockerKind, Plan};
use crate::blob::Hash;
use crate::canonical;
use crate::codec::Canonical;
use crate::money::shown;
use crate::program::Step;
use crate::words::{about, count, suggest};

/// A run words this many findings of one kind, and counts the rest.
const SHOWN: usize = 50;

canonical! {
    #[derive(PartialOrd, Ord)]
    pub(crate) struct Finding {
        pub kind: BlockerKind,
        pub step: Option<usize>,
        pub reason: String,
        /// The SKU, the cost center that was named, the workload or the step.
        pub subject: String,
    }

    pub(crate) struct Tally {
        pub count: u64,
        pub quantity: i128,
        /// The first one met.
        pub example: String,
    }

    #[derive(Default)]
    pub(crate) struct Findings {
        pub all: BTreeMap<Finding, Tally>,
    }
}

impl Tally {
    /// The size of its blocker, scaled by 10^12.
    fn size(&self, kind: BlockerKind) -> i128 {
        match kind {
            BlockerKind::Overlap => i128::from(self.count) * Decimal::ONE.scaled(),
            _ => self.quantity,
        }
    }
}

impl Findings {
    pub fn note(&mut self, finding: Finding, quantity: i128, example: impl FnOnce() -> String) {
        let tally = self.all.entry(finding).or_insert_with(|| Tally {
            count: 0,
            quantity: 0,
            example: example(),
        });
        tally.count += 1;
        tally.quantity += quantity;
    }

    /// With no `step`, it is usage that no base step selects.
    pub fn unrated(
        &mut self,
        step: Option<usize>,
        reason: &str,
        sku: &str,
        quantity: i128,
        example: impl FnOnce() -> String,
    ) {
        let finding = Finding {
            kind: BlockerKind::Unrated,
            step,
            reason: reason.to_owned(),
            subject: sku.to_owned(),
        };
        self.note(finding, quantity, example);
    }

    /// An outdated module's `fault` concerns that amount.
    pub fn outdated(
        &mut self,
        step: &Step,
        fault: &str,
        amount: i128,
        example: impl FnOnce() -> String,
    ) {
        let finding = Finding {
            kind: BlockerKind::OutdatedPolicy,
            step: Some(step.index),
            reason: fault.to_owned(),
            subject: step.spec.name.clone(),
        };
        self.note(finding, amount, example);
    }

    pub fn merge(&mut self, later: Self) {
        for (finding, more) in later.all {
            let (count, quantity) = (more.count, more.quantity);
            let tally = self.all.entry(finding).or_insert(Tally { count: 0, quantity: 0, ..more });
            tally.count += count;
            tally.quantity += quantity;
        }
    }

    pub fn blockers(&self, plan: &Plan<'_>) -> Vec<Blocker> {
        let all: Vec<_> = self.all.iter().collect();
        let mut blockers = Vec::new();
        for findings in all.chunk_by(|a, b| a.0.kind == b.0.kind) {
            blockers.extend(
                findings.iter().take(SHOWN).map(|(finding, tally)| word(plan, finding, tally)),
            );
            if let Some(more) = findings.len().checked_sub(SHOWN).filter(|more| *more > 0) {
                let message = format!("and {} like these", count(more, "more case"));
                let remedy = "clear those above, and run again";
                let rest = &findings[SHOWN..];
                let mut subjects = Vec::new();
                for (finding, _) in rest {
                    finding.put(&mut subjects);
                }
                let size = rest.iter().map(|(finding, tally)| tally.size(finding.kind)).sum();
                let subject = format!("others {}", Hash::of(&subjects).short());
                let blocker = Blocker::new(findings[0].0.kind, message, remedy);
                blockers.push(blocker.about(subject, shown(size)));
            }
        }
        blockers
    }
}

fn word(plan: &Plan<'_>, finding: &Finding, tally: &Tally) -> Blocker {
    let (Finding { kind, reason, subject, .. }, example) = (finding, &tally.example);
    let (program, quantity) = (plan.program, about(shown(tally.quantity)));
    let of_sku =
        if subject.is_empty() { String::new() } else { format!(" of {}", plan.sku_name(subject)) };
    let (message, remedy) = match (kind, finding.step.and_then(|step| program.steps.get(step))) {
        (BlockerKind::Unrated, Some(step)) => (
            format!("step `{}` cannot price a quantity of {quantity}{of_sku}, first met in {example}: {reason}", step.spec.name),
            "give the step what it lacks in book.toml, or correct the usage and send it with --amend".to_owned(),
        ),
        (BlockerKind::Unrated, None) => (
            format!("no base step selects a quantity of {quantity}{of_sku}, first met in {example}"),
            "widen the `match`, `for`, `from` or `until` of a rate card, or add one".to_owned(),
        ),
        (BlockerKind::OutdatedPolicy, Some(step)) => (
            format!("step `{subject}` is pinned to an old `{}`, which {reason}: {quantity} {}, first in {example}", step.spec.policy, program.rules.currency.code),
            "move to the corrected module with `chargebook policy upgrade`".to_owned(),
        ),
        (BlockerKind::Overlap, _) => (
            format!("workload `{subject}` is on one device twice at once ({}), first as {example}", count(tally.count, "pair")),
            "both stay billed until one is voided: chargebook void ID --reason TEXT".to_owned(),
        ),
        _ if subject.is_empty() => (
            format!("a quantity of {quantity} names no cost center and matches no owner rule, first in {example}"),
            "add an [[owner]] rule that matches its labels".to_owned(),
        ),
        _ => (
            format!("a quantity of {quantity} names `{subject}`, which is no open cost center, first in {example}"),
            match program.tree.find(subject).filter(|center| *center != program.tree.unassigned()) {
                Some(_) => "move its `until` later, or add an [[owner]] rule for this usage".to_owned(),
                None => {
                    let known = program.rules.cost_centers.iter().map(|center| center.name.as_str());
                    suggest(subject, known, "declare it under [cost_centers], or as an alias of one")
                }
            },
        ),
    };
    Blocker::new(*kind, message, remedy).about(subject, shown(tally.size(*kind)))
}

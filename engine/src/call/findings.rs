//! Trouble met in usage, counted as it is met. The run words it as blockers at its end.

use std::collections::BTreeMap;

use chargebook_format::canonical;
use chargebook_format::record::BlockerKind;
use chargebook_format::scaled::{Amount, Quantity};

use crate::program::Step;

canonical! {
    #[derive(PartialOrd, Ord)]
    pub struct Finding {
        pub kind: BlockerKind,
        pub step: Option<usize>,
        pub reason: String,
        /// The SKU, the cost center that was named, the workload or the step.
        pub subject: String,
    }

    pub struct Occurrences {
        pub count: u64,
        pub quantity: Quantity,
        /// The first case that was met.
        pub example: String,
    }

    #[derive(Default)]
    pub struct Findings {
        pub all: BTreeMap<Finding, Occurrences>,
    }
}

impl Findings {
    pub fn note(&mut self, finding: Finding, quantity: Quantity, example: impl FnOnce() -> String) {
        let occurrences = self.all.entry(finding).or_insert_with(|| Occurrences {
            count: 0,
            quantity: Quantity::ZERO,
            example: example(),
        });
        occurrences.count += 1;
        occurrences.quantity.add(quantity);
    }

    /// With no `step`, the finding is of usage that no base step selects.
    pub fn unrated(
        &mut self,
        step: Option<usize>,
        reason: &str,
        sku: &str,
        quantity: Quantity,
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
        amount: Amount,
        example: impl FnOnce() -> String,
    ) {
        let finding = Finding {
            kind: BlockerKind::OutdatedPolicy,
            step: Some(step.index),
            reason: fault.to_owned(),
            subject: step.spec.name.clone(),
        };
        self.note(finding, amount.as_quantity(), example);
    }

    pub fn merge(&mut self, later: Self) {
        for (finding, more) in later.all {
            let count = more.count;
            let quantity = more.quantity;
            let occurrences = self.all.entry(finding).or_insert(Occurrences {
                count: 0,
                quantity: Quantity::ZERO,
                ..more
            });
            occurrences.count += count;
            occurrences.quantity.add(quantity);
        }
    }
}

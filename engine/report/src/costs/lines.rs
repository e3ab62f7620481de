//! A month's lines and corrections, each cut into its parts on the bills.

use chargebook_format::facts::Dictionary;
use foldhash::HashMap;

use super::bills::Bills;
use super::month::{BilledLine, BilledMonth, Kind, Role};
use crate::line_cause::LineCauses;

/// A bill, a step, a rule, and the numbers of a SKU and of dimensions.
type LineKey = (u32, u16, u32, u32, u32);

/// What a month's index says of one rule.
#[derive(Clone, Copy)]
struct KnownRule {
    step: u16,
    place: u32,
    role: Role,
    counts_usage: bool,
}

pub(super) struct Lines<'a> {
    /// Only those that the reader may see.
    pub all: Vec<BilledLine<'a>>,
    places: HashMap<LineKey, u32>,
}

/// By the names of the step and the rule.
fn known_rules<'a>(month: &BilledMonth<'a>) -> HashMap<(&'a str, &'a str), KnownRule> {
    let mut known = HashMap::default();
    for ((spec, indexed), step) in month.rules.steps.iter().zip(&month.index.steps).zip(0..) {
        for ((rule, counts_usage), place) in indexed.rules.iter().zip(0..) {
            let role = match rule.as_str() {
                "credit" if indexed.is_commitment => Role::CommitmentCredit,
                "committed" if indexed.is_commitment => Role::Committed,
                "unused" if indexed.is_commitment => Role::Unused,
                _ => Role::Other,
            };
            let found = KnownRule { step, place, role, counts_usage: *counts_usage };
            known.insert((spec.name.as_str(), rule.as_str()), found);
        }
    }
    known
}

impl<'a> Lines<'a> {
    /// Without `texts`, `find` finds no line.
    pub fn new(
        month: &BilledMonth<'a>,
        bills: &mut Bills<'a>,
        mut texts: Option<&mut Dictionary>,
    ) -> Self {
        let BilledMonth { rules, run, corrections, .. } = *month;
        let known = known_rules(month);
        let causes = LineCauses::new(rules, run);
        let own = run.movements.lines.iter().map(|line| (line, None));
        let corrected = corrections
            .iter()
            .flat_map(|it| it.movements.lines.iter().map(|line| (line, Some(it.corrects))));
        let mut lines = Self { all: Vec::new(), places: HashMap::default() };
        for (line, corrects) in own.chain(corrected) {
            let rule =
                known.get(&(line.step.as_str(), line.rule.as_str())).filter(|_| corrects.is_none());
            let (role, counts_usage) = match (rule, corrects) {
                (Some(rule), _) => (rule.role, rule.counts_usage),
                (_, Some(_)) => (Role::Correction, false),
                _ => (Role::Other, false),
            };
            let cause = causes.of(line);
            for (bill, part) in bills.parts(line, corrects) {
                if let (Some(rule), Some(texts)) = (rule, &mut texts) {
                    let pairs =
                        line.dimensions.iter().flat_map(|(name, value)| [name, "\0", value, "\0"]);
                    let [sku, dimensions] =
                        [&line.sku, &pairs.collect::<String>()].map(|text| texts.add(text));
                    let key = (bill, rule.step, rule.place, sku, dimensions);
                    lines.places.insert(key, lines.all.len() as u32);
                }
                lines.all.push(BilledLine {
                    line,
                    bill,
                    part,
                    role,
                    corrects,
                    counts_usage,
                    cause,
                });
            }
        }
        lines
    }

    /// The line that a rule's charges for that usage are on. A step that failed has charges and no line.
    pub fn find(&self, kind: Kind, step: u16, rule: u32) -> Option<u32> {
        self.places.get(&(kind.bill, step, rule, kind.sku, kind.dimensions)).copied()
    }
}

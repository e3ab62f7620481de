//! A response, read back into verdicts and refused where the engine would refuse it.

use std::collections::BTreeMap;

use crate::abi::{APPLIED, Manifest, Message, SKIPPED, Stage, Subject};
use crate::error::misuse;
use crate::request::decimal;
use crate::{Decimal, Error, Name, Result};

/// A request's inputs, in the order in which they were sent.
#[derive(Default)]
pub(super) struct Inputs {
    /// Its kind, its number in the test, and who pays for it.
    all: Vec<(Subject, usize, Name)>,
    /// Of each bucket.
    pub quantities: Vec<Decimal>,
}

impl Inputs {
    pub fn add(&mut self, subject: Subject, given: usize, payer: Name) {
        self.all.push((subject, given, payer));
    }

    fn of(&self, subject: Subject) -> impl Iterator<Item = (usize, &Name)> {
        self.all.iter().filter(move |input| input.0 == subject).map(|input| (input.1, &input.2))
    }
}

/// What became of a rule on one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It charged, credited or weighed.
    Applied,
    /// It does not concern the input.
    Skipped,
    /// It could not price the input.
    Unrated,
}

/// One application of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Charge {
    /// How much was charged for.
    pub quantity: Decimal,
    /// The price of one unit.
    pub rate: Decimal,
    /// The amount, or in an allocate policy the weight.
    pub amount: Decimal,
    /// What [`Rules::for_sku`](crate::Rules::for_sku) named.
    pub sku: Option<Name>,
}

/// What one rule said about one input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// The rule's name.
    pub rule: String,
    /// The input's number, from 0. Slices, buckets and cost centers count in the order in which
    /// the test gave them, and pools follow by name. Hours count by time, and members by name.
    pub input: usize,
    /// The cost center or target that its charges go to.
    pub payer: Name,
    /// Whether the rule applied.
    pub outcome: Outcome,
    /// Why.
    pub reason: String,
    /// One for each time that the rule applied.
    pub charges: Vec<Charge>,
}

impl Verdict {
    /// The sum of its charges.
    pub fn amount(&self) -> Decimal {
        self.charges.iter().map(|charge| charge.amount).sum()
    }
}

/// All that a policy answered in one call. Amounts are exact, and not rounded to a currency.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    verdicts: Vec<Verdict>,
    taken: BTreeMap<usize, Decimal>,
}

impl Report {
    /// Every verdict, rule by rule and then input by input.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    /// What a rule said about the [input](Verdict::input) of that number. Panics if either is
    /// unknown.
    #[track_caller]
    pub fn verdict(&self, rule: &str, input: usize) -> &Verdict {
        match self.verdicts.iter().find(|verdict| verdict.rule == rule && verdict.input == input) {
            Some(verdict) => verdict,
            None => misuse(format_args!("there is no verdict of rule `{rule}` on input {input}")),
        }
    }

    /// The sum of all charges, or of all weights.
    pub fn total(&self) -> Decimal {
        self.verdicts.iter().map(Verdict::amount).sum()
    }

    /// What one cost center was charged, or the weight of one target.
    pub fn total_for(&self, payer: &str) -> Decimal {
        self.verdicts.iter().filter(|verdict| verdict.payer == *payer).map(Verdict::amount).sum()
    }

    /// How much was taken of the bucket of that number. Panics if there is none.
    #[track_caller]
    pub fn taken(&self, bucket: usize) -> Decimal {
        match self.taken.get(&bucket) {
            Some(taken) => *taken,
            None => misuse(format_args!("there is no bucket {bucket}")),
        }
    }

    pub(super) fn read(
        response: &Message<'_>,
        manifest: &Manifest,
        skus: &[Name],
        inputs: &Inputs,
    ) -> Result<Self> {
        let byte = |column, row| response.column::<u8>(column)?.get(row);
        let number = |column, row| {
            decimal(response.decimals(column).and_then(|cells| cells.get(row)).unwrap_or(0))
        };
        let mut charges = (0..).map(|row| {
            let sku = response.column::<i32>("charge.sku").and_then(|cells| cells.get(row));
            Charge {
                quantity: number("charge.quantity", row),
                rate: number("charge.rate", row),
                amount: number("charge.amount", row),
                sku: sku.and_then(|sku| skus.get(usize::try_from(sku).ok()?)).cloned(),
            }
        });
        let mut verdicts = Vec::new();
        for rule in &manifest.rules {
            let first = verdicts.len();
            for (input, payer) in inputs.of(rule.on) {
                let row = verdicts.len();
                let [reason, count] = ["verdict.reason", "verdict.charges"]
                    .map(|column| byte(column, row).map_or(0, usize::from));
                verdicts.push(Verdict {
                    rule: rule.name.clone(),
                    input,
                    payer: payer.clone(),
                    outcome: match byte("verdict.outcome", row) {
                        Some(APPLIED) => Outcome::Applied,
                        Some(SKIPPED) => Outcome::Skipped,
                        _ => Outcome::Unrated,
                    },
                    reason: manifest.reasons.get(reason).cloned().unwrap_or_default(),
                    charges: charges.by_ref().take(count).collect(),
                });
            }
            verdicts[first..].sort_by_key(|verdict| verdict.input);
        }
        let mut amounts =
            verdicts.iter().flat_map(|verdict| &verdict.charges).map(|one| one.amount);
        if manifest.stage == Stage::Allocate
            && let Some(weight) = amounts.find(|weight| weight.is_negative())
        {
            return Err(Error::new(format!("the weight {weight} is negative")));
        }
        let mut taken = BTreeMap::new();
        for (row, (given, _)) in inputs.of(Subject::Bucket).enumerate() {
            let part = number("bucket.taken", row);
            let whole = inputs.quantities[row];
            if part.is_negative() || part > whole {
                return Err(Error::new(format!("it takes {part} of a bucket of {whole}")));
            }
            taken.insert(given, part);
        }
        Ok(Self { verdicts, taken })
    }
}

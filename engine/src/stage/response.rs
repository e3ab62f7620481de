//! Reads a policy's response. Nothing in it is believed until it has been checked here.

use std::ops::Range;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{APPLIED, Cell, Column, Message, SKIPPED, Stage, Subject, UNRATED};
use ethnum::I256;

use crate::codec::named_enum;
use crate::money::shown;
use crate::program::Step;
use crate::sandbox::Fault;
use crate::words::excerpt;

const COLUMNS: [&str; 8] = [
    "verdict.outcome",
    "verdict.reason",
    "verdict.charges",
    "charge.quantity",
    "charge.rate",
    "charge.amount",
    "charge.sku",
    "bucket.taken",
];

named_enum! {
    pub enum Outcome {
        Applied = "applied",
        Skipped = "skipped",
        Unrated = "unrated",
    }
}

/// How many inputs of each kind a request has. `main` is its slices, buckets or targets.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Inputs {
    pub main: usize,
    pub hours: usize,
    pub members: usize,
}

impl Inputs {
    fn of(self, subject: Subject) -> usize {
        match subject {
            Subject::Hour => self.hours,
            Subject::Member => self.members,
            Subject::Call => 1,
            Subject::Slice | Subject::Bucket | Subject::Target => self.main,
        }
    }

    pub fn verdicts(self, step: &Step) -> usize {
        step.rules.iter().map(|rule| self.of(rule.on)).sum()
    }
}

/// What one rule said about one input.
pub(crate) struct Verdict {
    pub rule: usize,
    pub input: usize,
    pub outcome: Outcome,
    pub reason: usize,
    pub charges: Range<usize>,
}

/// Its numbers are scaled by 10^12.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub quantity: i128,
    pub rate: i128,
    pub amount: i128,
    /// An index into the step's declared SKUs.
    pub sku: Option<usize>,
}

pub(crate) struct Response<'a> {
    step: &'a Step,
    inputs: Inputs,
    outcomes: &'a [u8],
    reasons: &'a [u8],
    counts: &'a [u8],
    quantities: Column<'a, i128>,
    rates: Column<'a, i128>,
    amounts: Column<'a, i128>,
    skus: Column<'a, i32>,
    taken: Column<'a, i128>,
}

/// The message and the parameter's path, if the policy answered with an error.
pub(crate) fn refusal(message: &Message<'_>) -> Option<(String, String)> {
    let path = message.texts("error.path").next().unwrap_or_default();
    Some((excerpt(message.texts("error.message").next()?, 1000), excerpt(path, 1000)))
}

pub(crate) fn invalid(cause: impl std::fmt::Display) -> Fault {
    Fault(format!("gave an invalid response: {cause}"))
}

/// A column of exactly `rows` cells. One that is `optional` or has no rows may be left out.
fn sized<'a, T: Cell>(
    message: &Message<'a>,
    name: &str,
    rows: usize,
    optional: bool,
) -> Result<Column<'a, T>, Fault> {
    match (message.column::<T>(name), message.names().filter(|column| *column == name).count()) {
        (Some(column), 1) if column.len() == rows => Ok(column),
        (Some(column), 1) => {
            Err(invalid(format_args!("`{name}` has {} rows, not {rows}", column.len())))
        }
        (None, 0) if optional || rows == 0 => Ok(Column::default()),
        _ => Err(invalid(format_args!("`{name}` is missing, repeated or of the wrong type"))),
    }
}

impl<'a> Response<'a> {
    pub fn parse(bytes: &'a [u8], step: &'a Step, inputs: Inputs) -> Result<Self, Fault> {
        let message = Message::parse(bytes).map_err(invalid)?;
        if let Some((cause, _)) = refusal(&message) {
            return Err(Fault(format!("returned an error: {cause}")));
        }
        if let Some(name) = message.names().find(|name| !COLUMNS.contains(name)) {
            return Err(invalid(format_args!("it has the unknown column `{}`", excerpt(name, 60))));
        }
        let verdicts =
            |name| sized::<u8>(&message, name, inputs.verdicts(step), false).map(Column::bytes);
        let (outcomes, reasons) = (verdicts("verdict.outcome")?, verdicts("verdict.reason")?);
        let counts = verdicts("verdict.charges")?;
        let charges = counts.iter().map(|count| usize::from(*count)).sum();
        let buckets = if step.stage == Stage::Adjust { inputs.main } else { 0 };
        let response = Self {
            step,
            inputs,
            outcomes,
            reasons,
            counts,
            quantities: sized(&message, "charge.quantity", charges, false)?,
            rates: sized(&message, "charge.rate", charges, false)?,
            amounts: sized(&message, "charge.amount", charges, false)?,
            skus: sized(&message, "charge.sku", charges, true)?,
            taken: sized(&message, "bucket.taken", buckets, true)?,
        };
        response.check_verdicts()?;
        response.check_charges()?;
        Ok(response)
    }

    fn check_verdicts(&self) -> Result<(), Fault> {
        for (outcome, count) in self.outcomes.iter().zip(self.counts) {
            match (*outcome, *count) {
                (APPLIED, 1..) | (SKIPPED | UNRATED, 0) => {}
                (0, _) => return Err(invalid("a rule left an input unanswered")),
                (APPLIED, 0) => return Err(invalid("a rule applied and charged nothing")),
                (SKIPPED | UNRATED, _) => {
                    return Err(invalid("a rule that did not apply has a charge"));
                }
                _ => return Err(invalid(format_args!("{outcome} is no outcome"))),
            }
        }
        let reasons = self.step.policy.manifest().reasons.len();
        match self.reasons.iter().max().filter(|reason| usize::from(**reason) >= reasons) {
            Some(reason) => Err(invalid(format_args!("reason {reason} is not in its manifest"))),
            None => Ok(()),
        }
    }

    fn check_charges(&self) -> Result<(), Fault> {
        for row in 0..self.amounts.len() {
            let Charge { quantity, rate, amount, sku } = self.charge(row);
            if [quantity, rate, amount].iter().any(|number| Decimal::from_scaled(*number).is_none())
            {
                return Err(invalid("a quantity, rate or amount overflows 10^15"));
            }
            if !is_product(quantity, rate, amount) {
                let [quantity, rate, amount] = [quantity, rate, amount].map(shown);
                return Err(invalid(format_args!("{amount} is not {quantity} x {rate}")));
            }
            if self.step.stage == Stage::Allocate && amount < 0 {
                return Err(invalid(format_args!("the weight {} is negative", shown(amount))));
            }
            if sku.is_some_and(|sku| sku >= self.step.skus.len()) {
                return Err(invalid("a charge names a SKU that the setup did not declare"));
            }
        }
        Ok(())
    }

    /// Rule by rule, and within a rule input by input.
    #[inline]
    pub fn each_verdict(&self, mut visit: impl FnMut(Verdict)) {
        let (mut row, mut next_charge) = (0, 0);
        for (rule, spec) in self.step.rules.iter().enumerate() {
            for input in 0..self.inputs.of(spec.on) {
                let outcome = match self.outcomes[row] {
                    APPLIED => Outcome::Applied,
                    SKIPPED => Outcome::Skipped,
                    _ => Outcome::Unrated,
                };
                let charges = next_charge..next_charge + usize::from(self.counts[row]);
                next_charge = charges.end;
                visit(Verdict { rule, input, outcome, reason: self.reasons[row].into(), charges });
                row += 1;
            }
        }
    }

    #[inline]
    fn charge(&self, row: usize) -> Charge {
        Charge {
            quantity: self.quantities.get(row).unwrap_or(0),
            rate: self.rates.get(row).unwrap_or(0),
            amount: self.amounts.get(row).unwrap_or(0),
            sku: self.skus.get(row).filter(|sku| *sku != -1).map(|sku| sku as usize),
        }
    }

    #[inline]
    pub fn charges(&self, verdict: &Verdict) -> impl Iterator<Item = Charge> {
        verdict.charges.clone().map(|row| self.charge(row))
    }

    pub fn reason(&self, verdict: &Verdict) -> &'a str {
        &self.step.policy.manifest().reasons[verdict.reason]
    }

    /// Not yet checked against the bucket, which only the caller has.
    pub fn taken(&self, bucket: usize) -> i128 {
        self.taken.get(bucket).unwrap_or(0)
    }
}

/// Whether `amount` is `quantity` x `rate`, when each may be off by one in its last decimal.
#[inline]
fn is_product(quantity: i128, rate: i128, amount: i128) -> bool {
    let one = Decimal::ONE.scaled();
    let slack = quantity.abs() + rate.abs() + one;
    match (i64::try_from(quantity), i64::try_from(rate), i64::try_from(amount)) {
        (Ok(_), Ok(_), Ok(_)) => (quantity * rate - amount * one).abs() <= slack,
        _ => {
            let wide = |a: i128, b: i128| I256::from(a).wrapping_mul(I256::from(b));
            wide(quantity, rate).wrapping_sub(wide(amount, one)).abs() <= I256::from(slack)
        }
    }
}

//! Reads a policy's response. Nothing in it is believed until it has been checked here.

use std::ops::Range;

use chargebook_format::named_enum;
use chargebook_format::scaled::{Amount, Quantity, Rate};
use chargebook_format::words::excerpt;
use chargebook_sandbox::Fault;
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{APPLIED, Column, Decimals, Message, SKIPPED, Stage, Subject, UNRATED};
use ethnum::I256;

use super::output::Subtotal;
use crate::program::{PolicyError, Step};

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
pub struct InputCounts {
    pub main: usize,
    pub hours: usize,
    pub members: usize,
}

impl InputCounts {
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
pub struct Verdict {
    pub rule: usize,
    pub input: usize,
    pub outcome: Outcome,
    pub reason: usize,
    pub charges: Range<usize>,
}

/// An allocate step's `amount` is a weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub quantity: Quantity,
    pub rate: Rate,
    pub amount: Amount,
    /// An index into the step's declared SKUs.
    pub sku: Option<usize>,
}

pub struct Response<'a> {
    step: &'a Step,
    inputs: InputCounts,
    outcomes: &'a [u8],
    reasons: &'a [u8],
    counts: &'a [u8],
    quantities: Decimals<'a>,
    rates: Decimals<'a>,
    amounts: Decimals<'a>,
    skus: Column<'a, i32>,
    taken: Decimals<'a>,
}

fn invalid(cause: impl std::fmt::Display) -> Fault {
    Fault(format!("gave an invalid response: {cause}"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Required,
    Optional,
}

/// A column of exactly `rows` cells. A column that is optional or has no rows may be left out.
fn sized<C: Default>(
    message: &Message<'_>,
    name: &str,
    found: Option<(C, usize)>,
    rows: usize,
    presence: Presence,
) -> Result<C, Fault> {
    match (found, message.names().filter(|column| *column == name).count()) {
        (Some((column, has)), 1) if has == rows => Ok(column),
        (Some((_, has)), 1) => Err(invalid(format_args!("`{name}` has {has} rows, not {rows}"))),
        (None, 0) if presence == Presence::Optional || rows == 0 => Ok(C::default()),
        _ => Err(invalid(format_args!("`{name}` is missing, repeated or of the wrong type"))),
    }
}

impl<'a> Response<'a> {
    pub fn parse(bytes: &'a [u8], step: &'a Step, inputs: InputCounts) -> Result<Self, Fault> {
        let message = Message::parse(bytes).map_err(invalid)?;
        if let Some(error) = PolicyError::in_response(&message) {
            return Err(Fault(format!("returned an error: {}", error.message)));
        }
        if let Some(name) = message.names().find(|name| !COLUMNS.contains(name)) {
            return Err(invalid(format_args!("it has the unknown column `{}`", excerpt(name, 60))));
        }
        let verdicts = |name| {
            let found = message.column::<u8>(name).map(|column| (column.bytes(), column.len()));
            sized(&message, name, found, inputs.verdicts(step), Presence::Required)
        };
        let decimals = |name, rows, presence| {
            let found = message.decimals(name).map(|column| (column, column.rows()));
            sized(&message, name, found, rows, presence)
        };
        let skus = message.column::<i32>("charge.sku").map(|column| (column, column.len()));
        let outcomes = verdicts("verdict.outcome")?;
        let reasons = verdicts("verdict.reason")?;
        let counts = verdicts("verdict.charges")?;
        let charges = counts.iter().map(|count| usize::from(*count)).sum();
        let buckets = if step.stage == Stage::Adjust { inputs.main } else { 0 };
        let response = Self {
            step,
            inputs,
            outcomes,
            reasons,
            counts,
            quantities: decimals("charge.quantity", charges, Presence::Required)?,
            rates: decimals("charge.rate", charges, Presence::Required)?,
            amounts: decimals("charge.amount", charges, Presence::Required)?,
            skus: sized(&message, "charge.sku", skus, charges, Presence::Optional)?,
            taken: decimals("bucket.taken", buckets, Presence::Optional)?,
        };
        response.check_verdicts()?;
        response.check_charges()?;
        Ok(response)
    }

    fn check_verdicts(&self) -> Result<(), Fault> {
        // A pass with no branches is quick, and nearly always finds all well.
        let pairs = self.outcomes.iter().zip(self.counts);
        let is_sound = pairs.clone().fold(true, |is_sound, (outcome, count)| {
            is_sound
                & (APPLIED..=UNRATED).contains(outcome)
                & ((*outcome == APPLIED) == (*count > 0))
        });
        for (outcome, count) in pairs.take_while(|_| !is_sound) {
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
        let last = self.reasons.iter().copied().fold(0, u8::max);
        match Some(last).filter(|reason| usize::from(*reason) >= reasons) {
            Some(reason) => Err(invalid(format_args!("reason {reason} is not in its manifest"))),
            None => Ok(()),
        }
    }

    fn check_charges(&self) -> Result<(), Fault> {
        let is_declared = |sku: i32| sku == -1 || (sku as usize) < self.step.skus.len();
        if !self.skus.iter().all(is_declared) {
            return Err(invalid("a charge names a SKU that the setup did not declare"));
        }
        let is_weight = self.step.stage == Stage::Allocate;
        if let [Some(quantities), Some(rates), Some(amounts)] =
            [self.quantities, self.rates, self.amounts].map(longs)
            && !is_weight
            && quantities
                .zip(rates)
                .zip(amounts)
                .all(|((quantity, rate), amount)| is_long_product(quantity, rate, amount))
        {
            return Ok(());
        }
        for row in 0..self.amounts.rows() {
            let Charge { quantity, rate, amount, .. } = self.charge(row);
            if !(quantity.is_in_range() && rate.is_in_range() && amount.is_in_range()) {
                return Err(invalid("a quantity, rate or amount overflows 10^15"));
            }
            if !is_product(quantity, rate, amount) {
                return Err(invalid(format_args!("{amount} is not {quantity} x {rate}")));
            }
            if is_weight && amount.is_negative() {
                return Err(invalid(format_args!("the weight {amount} is negative")));
            }
        }
        Ok(())
    }

    /// Rule by rule, and within a rule input by input.
    #[inline]
    pub fn each_verdict(&self, mut visit: impl FnMut(Verdict)) {
        let mut row = 0;
        let mut next_charge = 0;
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

    /// Like `each_verdict`, and quick to pass over those that were skipped.
    #[inline]
    pub fn each_unskipped(&self, mut visit: impl FnMut(Verdict)) {
        let mut first_row = 0;
        let mut next_charge = 0;
        let mut inputs = Vec::new();
        for (rule, spec) in self.step.rules.iter().enumerate() {
            let outcomes = &self.outcomes[first_row..][..self.inputs.of(spec.on)];
            // Skips come in no pattern, so the others are listed with no branch to guess.
            inputs.resize(outcomes.len(), 0);
            let mut count = 0;
            for (outcome, input) in outcomes.iter().zip(0u32..) {
                inputs[count] = input;
                count += usize::from(*outcome != SKIPPED);
            }
            for input in inputs[..count].iter().map(|input| *input as usize) {
                let row = first_row + input;
                let outcome =
                    if outcomes[input] == APPLIED { Outcome::Applied } else { Outcome::Unrated };
                let charges = next_charge..next_charge + usize::from(self.counts[row]);
                next_charge = charges.end;
                visit(Verdict { rule, input, outcome, reason: self.reasons[row].into(), charges });
            }
            first_row += outcomes.len();
        }
    }

    #[inline(always)]
    fn charge(&self, row: usize) -> Charge {
        Charge {
            quantity: Quantity::from_scaled(self.quantities.get(row).unwrap_or(0)),
            rate: Rate::from_scaled(self.rates.get(row).unwrap_or(0)),
            amount: Amount::from_scaled(self.amounts.get(row).unwrap_or(0)),
            sku: self.skus.get(row).filter(|sku| *sku != -1).map(|sku| sku as usize),
        }
    }

    /// Each charge's quantity and amount.
    pub fn subtotals(&self) -> impl Iterator<Item = Subtotal> {
        (0..self.amounts.rows()).map(|row| {
            let Charge { quantity, amount, .. } = self.charge(row);
            Subtotal { quantity, amount }
        })
    }

    /// Like `subtotals` and quicker, if the numbers came in 64 bits.
    pub fn long_subtotals(&self) -> Option<impl Iterator<Item = Subtotal>> {
        let numbers = longs(self.quantities)?.zip(longs(self.amounts)?);
        Some(numbers.map(|(quantity, amount)| Subtotal {
            quantity: Quantity::from_scaled(quantity.into()),
            amount: Amount::from_scaled(amount.into()),
        }))
    }

    /// For a price step, whose rules all have the same inputs: each rule's numbers of charges.
    pub fn counts(&self) -> impl Iterator<Item = &[u8]> {
        self.counts.chunks(self.inputs.main.max(1))
    }

    pub fn charge_count(&self) -> usize {
        self.amounts.rows()
    }

    pub fn has_unrated(&self) -> bool {
        self.outcomes.contains(&UNRATED)
    }

    #[inline]
    pub fn charges(&self, verdict: &Verdict) -> impl Iterator<Item = Charge> {
        verdict.charges.clone().map(|row| self.charge(row))
    }

    pub fn reason(&self, verdict: &Verdict) -> &'a str {
        &self.step.policy.manifest().reasons[verdict.reason]
    }

    /// How much of a bucket an adjust step takes. Believe it only after `check_taken`.
    #[inline]
    pub fn taken(&self, bucket: usize) -> Quantity {
        Quantity::from_scaled(self.taken.get(bucket).unwrap_or(0))
    }

    /// Checks that the step takes no more of any bucket than it holds. Only the caller has the buckets.
    pub fn check_taken(&self, buckets: impl Iterator<Item = Quantity>) -> Result<(), Fault> {
        for (bucket, quantity) in buckets.enumerate() {
            let taken = self.taken(bucket);
            if !(Quantity::ZERO..=quantity).contains(&taken) {
                return Err(invalid(format_args!("it takes {taken} of a bucket of {quantity}")));
            }
        }
        Ok(())
    }
}

#[inline]
fn longs(decimals: Decimals<'_>) -> Option<impl Iterator<Item = i64>> {
    let Decimals::Long(column) = decimals else { return None };
    Some(column.bytes().as_chunks().0.iter().map(|cell| i64::from_le_bytes(*cell)))
}

/// Whether `amount` is `quantity` x `rate`, when each may be off by one in its last decimal.
fn is_product(quantity: Quantity, rate: Rate, amount: Amount) -> bool {
    let quantity = quantity.scaled();
    let rate = rate.scaled();
    let amount = amount.scaled();
    if let [Ok(quantity), Ok(rate), Ok(amount)] = [quantity, rate, amount].map(i64::try_from) {
        return is_long_product(quantity, rate, amount);
    }
    let one = Decimal::ONE.scaled();
    // Two 128-bit numbers cannot overflow 256 bits.
    let wide = |a: i128, b: i128| I256::from(a).wrapping_mul(I256::from(b));
    let slack = I256::from(quantity.abs() + rate.abs() + one);
    wide(quantity, rate).wrapping_sub(wide(amount, one)).abs() <= slack
}

/// Like `is_product`, for scaled numbers that fit in 64 bits.
#[inline]
fn is_long_product(quantity: i64, rate: i64, amount: i64) -> bool {
    let one = Decimal::ONE.scaled();
    let slack = u128::from(quantity.unsigned_abs()) + u128::from(rate.unsigned_abs()) + one as u128;
    (i128::from(quantity) * i128::from(rate) - i128::from(amount) * one).unsigned_abs() <= slack
}

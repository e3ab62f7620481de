//! Reads a policy's response. Nothing in it is believed until it has been checked here.

use std::ops::Range;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{APPLIED, Column, Decimals, Message, SKIPPED, Stage, Subject, UNRATED};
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
    quantities: Decimals<'a>,
    rates: Decimals<'a>,
    amounts: Decimals<'a>,
    skus: Column<'a, i32>,
    taken: Decimals<'a>,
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
fn sized<C: Default>(
    message: &Message<'_>,
    name: &str,
    found: Option<(C, usize)>,
    rows: usize,
    optional: bool,
) -> Result<C, Fault> {
    match (found, message.names().filter(|column| *column == name).count()) {
        (Some((column, has)), 1) if has == rows => Ok(column),
        (Some((_, has)), 1) => Err(invalid(format_args!("`{name}` has {has} rows, not {rows}"))),
        (None, 0) if optional || rows == 0 => Ok(C::default()),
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
        let verdicts = |name| {
            let found = message.column::<u8>(name).map(|column| (column.bytes(), column.len()));
            sized(&message, name, found, inputs.verdicts(step), false)
        };
        let decimals = |name, rows, optional| {
            sized(&message, name, message.decimals(name).map(|it| (it, it.rows())), rows, optional)
        };
        let skus = message.column::<i32>("charge.sku").map(|column| (column, column.len()));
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
            quantities: decimals("charge.quantity", charges, false)?,
            rates: decimals("charge.rate", charges, false)?,
            amounts: decimals("charge.amount", charges, false)?,
            skus: sized(&message, "charge.sku", skus, charges, true)?,
            taken: decimals("bucket.taken", buckets, true)?,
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
            && quantities.zip(rates).zip(amounts).all(|((q, r), a)| is_long_product(q, r, a))
        {
            return Ok(());
        }
        for row in 0..self.amounts.rows() {
            let Charge { quantity, rate, amount, .. } = self.charge(row);
            if [quantity, rate, amount].iter().any(|number| Decimal::from_scaled(*number).is_none())
            {
                return Err(invalid("a quantity, rate or amount overflows 10^15"));
            }
            if !is_product(quantity, rate, amount) {
                let [quantity, rate, amount] = [quantity, rate, amount].map(shown);
                return Err(invalid(format_args!("{amount} is not {quantity} x {rate}")));
            }
            if is_weight && amount < 0 {
                return Err(invalid(format_args!("the weight {} is negative", shown(amount))));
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

    #[inline(always)]
    fn charge(&self, row: usize) -> Charge {
        Charge {
            quantity: self.quantities.get(row).unwrap_or(0),
            rate: self.rates.get(row).unwrap_or(0),
            amount: self.amounts.get(row).unwrap_or(0),
            sku: self.skus.get(row).filter(|sku| *sku != -1).map(|sku| sku as usize),
        }
    }

    /// Each charge's quantity and amount.
    pub fn numbers(&self) -> impl Iterator<Item = (i128, i128)> {
        (0..self.amounts.rows()).map(|row| self.charge(row)).map(|it| (it.quantity, it.amount))
    }

    /// The same, and quicker, if they came as longs.
    pub fn long_numbers(&self) -> Option<impl Iterator<Item = (i128, i128)>> {
        let numbers = longs(self.quantities)?.zip(longs(self.amounts)?);
        Some(numbers.map(|(quantity, amount)| (quantity.into(), amount.into())))
    }

    /// For a price step, whose rules all have the same inputs: each rule's numbers of charges.
    pub fn counts(&self) -> impl Iterator<Item = &[u8]> {
        self.counts.chunks(self.inputs.main.max(1))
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

    /// Not yet checked against the bucket, which only the caller has.
    pub fn taken(&self, bucket: usize) -> i128 {
        self.taken.get(bucket).unwrap_or(0)
    }
}

#[inline]
fn longs(decimals: Decimals<'_>) -> Option<impl Iterator<Item = i64>> {
    let Decimals::Long(column) = decimals else { return None };
    Some(column.bytes().as_chunks().0.iter().map(|cell| i64::from_le_bytes(*cell)))
}

/// Whether `amount` is `quantity` x `rate`, when each may be off by one in its last decimal.
fn is_product(quantity: i128, rate: i128, amount: i128) -> bool {
    if let [Ok(quantity), Ok(rate), Ok(amount)] = [quantity, rate, amount].map(i64::try_from) {
        return is_long_product(quantity, rate, amount);
    }
    let one = Decimal::ONE.scaled();
    let wide = |a: i128, b: i128| I256::from(a).wrapping_mul(I256::from(b));
    let slack = I256::from(quantity.abs() + rate.abs() + one);
    wide(quantity, rate).wrapping_sub(wide(amount, one)).abs() <= slack
}

#[inline]
fn is_long_product(quantity: i64, rate: i64, amount: i64) -> bool {
    let one = Decimal::ONE.scaled();
    let slack = u128::from(quantity.unsigned_abs()) + u128::from(rate.unsigned_abs()) + one as u128;
    (i128::from(quantity) * i128::from(rate) - i128::from(amount) * one).unsigned_abs() <= slack
}

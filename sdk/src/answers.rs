//! Collects a policy's verdicts, and writes them as a response once every rule has answered.

use crate::abi::{APPLIED, RuleSpec, SKIPPED, Subject, UNRATED, Writer};
use crate::request::Request;
use crate::{Decimal, Error, Name, Result};

pub(crate) mod sealed {
    pub trait Place {
        fn place(&self) -> (crate::abi::Subject, usize);
    }
}

/// Something that rules answer on: a bucket, an hour, a member, the whole usage, or a target.
pub trait Input: sealed::Place {}

/// One rule's answers.
struct Sheet {
    rule: RuleSpec,
    /// Its name where the policy's constants have it, which is mostly where a verdict has it too.
    constant: &'static str,
    outcomes: Vec<u8>,
    reasons: Vec<u8>,
    counts: Vec<u8>,
    charges: Vec<Charge>,
    /// The input of its last charge.
    last_input: u32,
    /// The last reason that it gave, and that reason's number.
    last_reason: (&'static str, u8),
}

/// In place of a charge's quantity: its rate is then its place among the wide charges.
const WIDE: i64 = i64::MIN;

#[derive(Clone, Copy)]
struct Charge {
    /// Its quantity, rate and amount, unless one of them needs more than 64 bits.
    numbers: [i64; 3],
    input: u32,
    /// An index into the declared SKUs, or -1.
    sku: i32,
}

/// Where an adjust or allocate policy gives its verdicts.
pub struct Answers {
    sheets: Vec<Sheet>,
    reasons: &'static [&'static str],
    skus: Vec<Name>,
    /// By bucket, once any is taken.
    taken: Vec<Decimal>,
    buckets: usize,
    wide: Vec<[Decimal; 3]>,
    is_in_order: bool,
    /// Rules mostly answer in order, so the one after the last is tried first.
    next_rule: usize,
}

impl Answers {
    pub(crate) fn new(
        request: &Request<'_>,
        rules: impl Iterator<Item = (&'static str, RuleSpec)>,
        reasons: &'static [&'static str],
        skus: Vec<Name>,
    ) -> Self {
        let sheet = |(constant, rule): (_, RuleSpec)| {
            let inputs = if rule.on == Subject::Call { 1 } else { request.count(rule.on) };
            let last_reason = (reasons.first().copied().unwrap_or("\0"), 0);
            let [outcomes, reasons, counts] = [(); 3].map(|()| vec![0; inputs]);
            let charges = Vec::with_capacity(inputs.min(4096));
            Sheet { rule, constant, outcomes, reasons, counts, charges, last_input: 0, last_reason }
        };
        let sheets = rules.map(sheet).collect();
        Self {
            sheets,
            reasons,
            skus,
            taken: Vec::new(),
            wide: Vec::new(),
            is_in_order: true,
            buckets: request.count(Subject::Bucket),
            next_rule: 0,
        }
    }

    /// The rules, to answer on that input.
    #[inline]
    pub fn on(&mut self, input: &impl Input) -> Rules<'_> {
        let (subject, row) = input.place();
        self.at(subject, row)
    }

    #[inline]
    pub(crate) fn at(&mut self, subject: Subject, row: usize) -> Rules<'_> {
        Rules { answers: self, subject, row, sku: -1 }
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>> {
        for sheet in &mut self.sheets {
            if sheet.outcomes.contains(&0) {
                let row = sheet.outcomes.iter().take_while(|outcome| **outcome != 0).count();
                return Err(Error::new(format!(
                    "rule `{}` gave no answer on {} {row}: apply it, skip it or call it unrated",
                    sheet.rule.name,
                    sheet.rule.on.name()
                )));
            }
            if !self.is_in_order {
                sheet.charges.sort_by_key(|charge| charge.input);
            }
        }
        let sheets = || self.sheets.iter();
        let count: usize = sheets().map(|sheet| sheet.charges.len()).sum();
        let verdicts: usize = sheets().map(|sheet| sheet.outcomes.len()).sum();
        let mut out = Writer::default();
        out.reserve(verdicts * 3 + count * 28 + self.taken.len() * 16 + 512);
        out.joined("verdict.outcome", sheets().map(|sheet| &sheet.outcomes[..]));
        out.joined("verdict.reason", sheets().map(|sheet| &sheet.reasons[..]));
        out.joined("verdict.charges", sheets().map(|sheet| &sheet.counts[..]));
        let charges = || sheets().flat_map(|sheet| &sheet.charges);
        let names = ["charge.quantity", "charge.rate", "charge.amount"];
        if self.wide.is_empty() {
            let cells = out.longs(names, count);
            let mut first = 0;
            for sheet in sheets() {
                transpose(&sheet.charges, cells, first);
                first += sheet.charges.len();
            }
        } else {
            for (at, name) in names.iter().enumerate() {
                let number = |charge: &Charge| match charge.numbers {
                    [WIDE, place, _] => self.wide[place as usize][at].scaled(),
                    numbers => numbers[at].into(),
                };
                out.column(name, charges().map(number));
            }
        }
        if !self.skus.is_empty() {
            out.column("charge.sku", charges().map(|charge| charge.sku));
        }
        if self.taken.iter().any(|taken| !taken.is_zero()) {
            out.column("bucket.taken", self.taken.iter().map(|taken| taken.scaled()));
        }
        Ok(out.finish())
    }
}

/// Writes the charges' numbers into three columns, from row `first` on.
#[inline(never)]
fn transpose(charges: &[Charge], columns: &mut [[u8; 8]], first: usize) {
    let (quantities, rest) = columns.split_at_mut(columns.len() / 3);
    let (rates, amounts) = rest.split_at_mut(quantities.len());
    let cells = quantities[first..].iter_mut().zip(&mut rates[first..]).zip(&mut amounts[first..]);
    for (((quantity, rate), amount), Charge { numbers, .. }) in cells.zip(charges) {
        *quantity = numbers[0].to_le_bytes();
        *rate = numbers[1].to_le_bytes();
        *amount = numbers[2].to_le_bytes();
    }
}

/// A policy's rules, on one input. Each must be applied, skipped or called unrated.
pub struct Rules<'a> {
    answers: &'a mut Answers,
    subject: Subject,
    row: usize,
    sku: i32,
}

impl Rules<'_> {
    /// Charges `quantity` x `rate`, or credits it if that is negative. In an allocate policy the
    /// product is added to the target's weight. A rule may apply more than once, as tiers do.
    #[inline(always)]
    pub fn apply(
        &mut self,
        rule: &str,
        reason: &str,
        quantity: Decimal,
        rate: Decimal,
    ) -> Result<()> {
        let amount = quantity.checked_mul(rate).ok_or_else(|| overflow(rule))?;
        self.charge(rule, reason, [quantity, rate, amount])
    }

    /// Charges an exact `amount` for `quantity`, at whatever rate that makes.
    pub fn apply_amount(
        &mut self,
        rule: &str,
        reason: &str,
        quantity: Decimal,
        amount: Decimal,
    ) -> Result<()> {
        let rate = match amount.checked_div(quantity) {
            Some(rate) => rate,
            None if amount.is_zero() => Decimal::ZERO,
            None => return Err(overflow(rule)),
        };
        self.charge(rule, reason, [quantity, rate, amount])
    }

    /// Adds `weight` to an allocation target's weight.
    pub fn weigh(&mut self, rule: &str, reason: &str, weight: Decimal) -> Result<()> {
        self.charge(rule, reason, [weight, Decimal::ONE, weight])
    }

    /// Says that the rule does not concern this input.
    #[inline(always)]
    pub fn skip(&mut self, rule: &str, reason: &str) -> Result<()> {
        self.answer(rule, reason, SKIPPED).map(drop)
    }

    /// Skips every rule that has not answered on this input.
    #[inline]
    pub fn skip_rest(&mut self, reason: &str) -> Result<()> {
        let (_, reason) = reason_named(self.answers.reasons, reason)?;
        let sheets = self.answers.sheets.iter_mut();
        for sheet in sheets.filter(|sheet| sheet.rule.on == self.subject) {
            if sheet.outcomes[self.row] == 0 {
                (sheet.outcomes[self.row], sheet.reasons[self.row]) = (SKIPPED, reason);
            }
        }
        Ok(())
    }

    /// Says that the rule should price this input and cannot, which blocks the close. In an
    /// allocate policy it leaves the step's money in its pool.
    pub fn unrated(&mut self, rule: &str, reason: &str) -> Result<()> {
        self.answer(rule, reason, UNRATED).map(drop)
    }

    /// Takes `quantity` of this bucket, so that later steps see only the rest. The step's charges
    /// on the bucket leave with the part that it takes.
    pub fn take(&mut self, quantity: Decimal) -> Result<()> {
        if self.subject != Subject::Bucket {
            return Err(Error::new("only part of a bucket can be taken"));
        }
        self.answers.taken.resize(self.answers.buckets, Decimal::ZERO);
        let taken = &mut self.answers.taken[self.row];
        *taken = taken.checked_add(quantity).ok_or_else(|| overflow("take"))?;
        Ok(())
    }

    /// Puts the charges of a rule that is not on a bucket on the line of this SKU, which
    /// [`Setup::sku`](crate::Setup::sku) must have declared.
    pub fn for_sku(mut self, sku: &Name) -> Result<Self> {
        let index = self.answers.skus.iter().position(|declared| declared == sku);
        let missing = || Error::new(format!("SKU `{sku}` is not declared: call Setup::sku"));
        self.sku = index.ok_or_else(missing)? as i32;
        Ok(self)
    }

    #[inline(always)]
    fn charge(&mut self, rule: &str, reason: &str, numbers: [Decimal; 3]) -> Result<()> {
        let row = self.row;
        let [quantity, rate, amount] = numbers;
        let quantity = quantity.scaled();
        let rate = rate.scaled();
        let amount = amount.scaled();
        let long = [quantity as i64, rate as i64, amount as i64];
        let mut charge = Charge { numbers: long, input: row as u32, sku: self.sku };
        if quantity != i128::from(long[0])
            || rate != i128::from(long[1])
            || amount != i128::from(long[2])
            || long[0] == WIDE
        {
            charge.numbers = [WIDE, self.answers.wide.len() as i64, 0];
            self.answers.wide.push(numbers);
        }
        let sheet = self.answer(rule, reason, APPLIED)?;
        let is_late = std::mem::replace(&mut sheet.last_input, charge.input) > charge.input;
        sheet.charges.push(charge);
        if is_late {
            self.answers.is_in_order = false;
        }
        Ok(())
    }

    /// The linker merges equal literals, so comparing addresses nearly always finds a name.
    #[inline(always)]
    fn answer(&mut self, rule: &str, reason: &str, outcome: u8) -> Result<&mut Sheet> {
        let row = self.row;
        let Answers { sheets, next_rule, reasons, .. } = &mut *self.answers;
        let is_it = |sheet: &Sheet| std::ptr::eq(sheet.constant, rule);
        let index = if sheets.first().is_some_and(is_it) {
            0
        } else if sheets.get(*next_rule).is_some_and(is_it) {
            *next_rule
        } else {
            rule_named(sheets, *next_rule, rule)?
        };
        let sheet = &mut sheets[index];
        *next_rule = index.wrapping_add(1);
        if sheet.rule.on != self.subject {
            return Err(fault(rule, "answered on the wrong kind of input"));
        }
        if !std::ptr::eq(sheet.last_reason.0, reason) {
            sheet.last_reason = reason_named(reasons, reason)?;
        }
        if sheet.outcomes[row] != 0 {
            return sheet.answer_again(rule, row, outcome).map(|()| sheet);
        }
        (sheet.outcomes[row], sheet.reasons[row]) = (outcome, sheet.last_reason.1);
        if outcome == APPLIED {
            sheet.counts[row] = 1;
        }
        Ok(sheet)
    }
}

impl Sheet {
    #[inline(never)]
    fn answer_again(&mut self, rule: &str, row: usize, outcome: u8) -> Result<()> {
        if (self.outcomes[row], outcome) != (APPLIED, APPLIED) {
            return Err(fault(rule, "gave two answers on one input"));
        }
        self.counts[row] = self.counts[row]
            .checked_add(1)
            .ok_or_else(|| fault(rule, "applied more than 255 times to one input"))?;
        Ok(())
    }
}

#[inline(never)]
fn rule_named(sheets: &[Sheet], first: usize, rule: &str) -> Result<usize> {
    let is_named = |sheet: &Sheet| std::ptr::eq(sheet.constant, rule) || sheet.rule.name == rule;
    let found = (first..sheets.len()).chain(0..first).find(|index| is_named(&sheets[*index]));
    found.ok_or_else(|| fault(rule, "is not declared: add it to RULES"))
}

#[inline]
fn reason_named(known: &[&'static str], reason: &str) -> Result<(&'static str, u8)> {
    let index = match known.iter().position(|known| std::ptr::eq(*known, reason)) {
        Some(index) => index,
        None => reason_spelt(known, reason)?,
    };
    Ok((known[index], index as u8))
}

#[inline(never)]
fn reason_spelt(known: &[&str], reason: &str) -> Result<usize> {
    let found = known.iter().position(|known| *known == reason);
    found.ok_or_else(|| Error::new(format!("reason `{reason}` is not declared: add it to REASONS")))
}

#[cold]
fn fault(rule: &str, cause: &str) -> Error {
    Error::new(format!("rule `{rule}` {cause}"))
}

#[cold]
fn overflow(rule: &str) -> Error {
    fault(rule, "overflowed: amounts, quantities and rates end at 10^15")
}

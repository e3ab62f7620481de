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

#[derive(Clone, Copy)]
struct Charge {
    quantity: Decimal,
    rate: Decimal,
    amount: Decimal,
    input: u32,
    /// An index into the declared SKUs, or -1.
    sku: i32,
}

/// One rule's answers.
struct Sheet {
    rule: RuleSpec,
    outcomes: Vec<u8>,
    reasons: Vec<u8>,
    counts: Vec<u8>,
    charges: Vec<Charge>,
}

/// Where an adjust or allocate policy gives its verdicts.
pub struct Answers {
    sheets: Vec<Sheet>,
    reasons: &'static [&'static str],
    skus: Vec<Name>,
    taken: Vec<Decimal>,
    /// Rules mostly answer in order, so the search for the next starts after the last.
    last_rule: usize,
}

impl Answers {
    pub(crate) fn new(
        request: &Request<'_>,
        rules: Vec<RuleSpec>,
        reasons: &'static [&'static str],
        skus: Vec<Name>,
    ) -> Self {
        let sheet = |rule: RuleSpec| {
            let inputs = if rule.on == Subject::Call { 1 } else { request.count(rule.on) };
            let blank = || vec![0; inputs];
            let charges = Vec::with_capacity(inputs.min(4096));
            Sheet { rule, outcomes: blank(), reasons: blank(), counts: blank(), charges }
        };
        let taken = vec![Decimal::ZERO; request.count(Subject::Bucket)];
        Self { sheets: rules.into_iter().map(sheet).collect(), reasons, skus, taken, last_rule: 0 }
    }

    /// The rules, to answer on that input.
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
            if let Some(row) = sheet.outcomes.iter().position(|outcome| *outcome == 0) {
                return Err(Error::new(format!(
                    "rule `{}` gave no answer on {} {row}: apply it, skip it or call it unrated",
                    sheet.rule.name,
                    sheet.rule.on.name()
                )));
            }
            if !sheet.charges.is_sorted_by_key(|charge| charge.input) {
                sheet.charges.sort_by_key(|charge| charge.input);
            }
        }
        let sheets = &self.sheets;
        let verdicts =
            |column: fn(&Sheet) -> &[u8]| sheets.iter().map(column).collect::<Vec<_>>().concat();
        let charges = || sheets.iter().flat_map(|sheet| &sheet.charges);
        let size = |sheet: &Sheet| sheet.outcomes.len() * 3 + sheet.charges.len() * 52;
        let mut out = Writer::default();
        out.reserve(sheets.iter().map(size).sum::<usize>() + self.taken.len() * 16 + 512);
        out.bytes("verdict.outcome", &verdicts(|sheet| &sheet.outcomes));
        out.bytes("verdict.reason", &verdicts(|sheet| &sheet.reasons));
        out.bytes("verdict.charges", &verdicts(|sheet| &sheet.counts));
        out.column("charge.quantity", charges().map(|charge| charge.quantity.scaled()));
        out.column("charge.rate", charges().map(|charge| charge.rate.scaled()));
        out.column("charge.amount", charges().map(|charge| charge.amount.scaled()));
        if !self.skus.is_empty() {
            out.column("charge.sku", charges().map(|charge| charge.sku));
        }
        if self.taken.iter().any(|taken| !taken.is_zero()) {
            out.column("bucket.taken", self.taken.iter().map(|taken| taken.scaled()));
        }
        Ok(out.finish())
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
    #[inline]
    #[track_caller]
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
    #[inline]
    pub fn skip(&mut self, rule: &str, reason: &str) -> Result<()> {
        self.answer(rule, reason, SKIPPED).map(drop)
    }

    /// Skips every rule that has not answered on this input.
    pub fn skip_rest(&mut self, reason: &str) -> Result<()> {
        let reason = self.reason(reason)?;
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

    #[inline]
    fn charge(&mut self, rule: &str, reason: &str, numbers: [Decimal; 3]) -> Result<()> {
        let [quantity, rate, amount] = numbers;
        let (row, sku) = (self.row, self.sku);
        let sheet = self.answer(rule, reason, APPLIED)?;
        sheet.counts[row] = sheet.counts[row]
            .checked_add(1)
            .ok_or_else(|| fault(rule, "applied more than 255 times to one input"))?;
        sheet.charges.push(Charge { quantity, rate, amount, input: row as u32, sku });
        Ok(())
    }

    #[inline]
    fn answer(&mut self, rule: &str, reason: &str, outcome: u8) -> Result<&mut Sheet> {
        let reason = self.reason(reason)?;
        let Answers { sheets, last_rule, .. } = &mut *self.answers;
        let mut order = (*last_rule + 1..sheets.len()).chain(0..sheets.len());
        *last_rule = order
            .find(|index| same(&sheets[*index].rule.name, rule))
            .ok_or_else(|| fault(rule, "is not declared: add it to RULES"))?;
        let sheet = &mut sheets[*last_rule];
        if sheet.rule.on != self.subject {
            return Err(fault(rule, "answered on the wrong kind of input"));
        }
        match sheet.outcomes[self.row] {
            0 => (sheet.outcomes[self.row], sheet.reasons[self.row]) = (outcome, reason),
            APPLIED if outcome == APPLIED => {}
            _ => return Err(fault(rule, "gave two answers on one input")),
        }
        Ok(sheet)
    }

    #[inline]
    fn reason(&self, reason: &str) -> Result<u8> {
        let known = self.answers.reasons;
        // The linker merges equal literals, so comparing addresses nearly always settles it.
        let index = known.iter().position(|known| std::ptr::eq(*known, reason));
        match index.or_else(|| known.iter().position(|known| *known == reason)) {
            Some(index) => Ok(index as u8),
            None => {
                Err(Error::new(format!("reason `{reason}` is not declared: add it to REASONS")))
            }
        }
    }
}

/// Names are short, and a call to `memcmp` costs more than this loop.
#[inline]
fn same(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().zip(b.bytes()).all(|(a, b)| a == b)
}

#[cold]
fn fault(rule: &str, cause: &str) -> Error {
    Error::new(format!("rule `{rule}` {cause}"))
}

fn overflow(rule: &str) -> Error {
    fault(rule, "overflowed: amounts, quantities and rates end at 10^15")
}

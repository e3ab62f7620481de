//! The credit for an upheld dispute: how much it may be, and taking it back when a restatement
//! refunds the same usage.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{DisputedLine, Entry};
use chargebook_engine::ledger::{CreditLimit, Line, Netting, Version, paid_for};
use chargebook_engine::log::Event;
use chargebook_engine::money::{Currency, Money};
use chargebook_engine::program::Program;
use chargebook_engine::report::PaidForUsage;
use chargebook_engine::run::{Run, Trail};
use chargebook_sdk::Decimal;

use super::disputes::{Dispute, Upholding};
use super::statement::find;
use super::{App, View, entry};
use crate::error::{Error, Kind, Problem, Result};
use crate::store::{Db, NOW, StoredRun};

/// A disputed line, in the latest run of its own period.
pub(super) struct StandingLine {
    stored: StoredRun,
    trail: Trail,
    line: Line,
    paid_for_own_usage: Option<Money>,
}

/// Part of a credit that a restatement takes back, by an entry in the first open period.
#[derive(PartialEq)]
pub(super) struct TakeBack {
    disputed: DisputedLine,
    amount: Money,
}

fn money(amount: Option<&String>, currency: &Currency) -> Result<Money> {
    let amount: Decimal =
        amount.map_or(Ok(Decimal::ZERO), |it| it.parse()).map_err(Error::corrupt)?;
    Ok(currency.round(amount.scaled(), || "a credit".to_owned())?)
}

/// The disputes that have credits on the run's lines, oldest first, with what stands of each credit.
fn standing_credits<'r>(
    db: &mut Db<'_>,
    run: &'r Run,
    currency: &Currency,
) -> Result<Vec<(Dispute, &'r Line, Money)>> {
    let mut disputes = db.disputes(NOW, NOW)?;
    disputes.retain(|dispute| dispute.credited.is_some() && dispute.period >= run.period());
    if disputes.is_empty() {
        return Ok(Vec::new());
    }
    let lines: BTreeMap<String, &Line> =
        run.movements.lines.iter().map(|line| (line.id(run.period()), line)).collect();
    let mut credits = Vec::new();
    for dispute in disputes.into_iter().rev() {
        let Some(line) = lines.get(&dispute.line) else { continue };
        let credited = money(dispute.credited.as_ref(), currency)?;
        let standing = credited.minus(money(dispute.taken_back.as_ref(), currency)?);
        credits.push((dispute, *line, standing));
    }
    Ok(credits)
}

fn disputed_line(id: u64, line: &Line, Version { run, tree }: Version<'_>) -> DisputedLine {
    DisputedLine {
        id,
        period: run.period(),
        line: Line { parts: line.parts_at(tree, run.period().last_hour()), ..line.clone() },
        paid: paid_for(line, &run.movements.lines, tree),
    }
}

fn wrong_amount(cause: String, remedy: &str) -> Error {
    Problem::new(cause, remedy).of_field("amount").into()
}

impl StandingLine {
    /// The most that may still be credited.
    fn limit(&self, db: &mut Db<'_>, dispute: &Dispute) -> Result<Money> {
        let Trail { run, program, .. } = &self.trail;
        let currency = &program.rules.currency;
        let standing = standing_credits(db, run, currency)?;
        let credits: Vec<_> = standing.iter().map(|(_, line, amount)| (*line, *amount)).collect();
        let limit = CreditLimit {
            line: &self.line,
            lines: &run.movements.lines,
            tree: &program.tree,
            paid_for_own_usage: self.paid_for_own_usage,
            credits: &credits,
        };
        // A correction is contested by itself, and may be less than its line.
        let contested = money(Some(&dispute.amount), currency)?;
        if contested <= Money::ZERO {
            return Ok(limit.left());
        }
        let same = standing
            .iter()
            .filter(|(it, ..)| (&it.line, it.period) == (&dispute.line, dispute.period));
        let uncredited = contested.minus(same.map(|(.., amount)| *amount).sum());
        Ok(limit.left().min(uncredited).max(Money::ZERO))
    }
}

impl App<'_> {
    /// `None` if the line is gone. A correction has the id of the line that it corrects, so its own
    /// period may be an earlier one than the dispute's.
    pub(super) fn standing_line(&self, dispute: &Dispute) -> Result<Option<StandingLine>> {
        let closings = self.read(|db| db.closings(NOW))?;
        let corrected = closings.posted_in(dispute.period).map(|stored| stored.closing.period);
        for period in corrected.chain([dispute.period]).collect::<BTreeSet<_>>().into_iter().rev() {
            let stored = self.stored_run(period, View::Corrected)?;
            let audit = self.open(stored)?;
            let mut lines = audit.trail.run.movements.lines.iter();
            let Some(line) = lines.find(|line| line.id(period) == dispute.line).cloned() else {
                continue;
            };
            let paid_for_own_usage = match PaidForUsage::new(&audit.trail.program, &line) {
                Some(mut paid) => {
                    Some(audit.walk(Some(&mut paid)).and_then(|_| Ok(paid.finish()?))?)
                }
                None => None,
            };
            return Ok(Some(StandingLine { stored, trail: audit.trail, line, paid_for_own_usage }));
        }
        Ok(None)
    }

    /// The entry is made in the disputed period if that is open, and else in the first that is.
    pub(super) fn credit(
        &self,
        db: &mut Db<'_>,
        program: &Program,
        dispute: &mut Dispute,
        standing: Option<&StandingLine>,
        upholding: &Upholding,
    ) -> Result<()> {
        const OTHERWISE: &str = "credit no more than that, or close the dispute as settled; a manual entry has no such limit";
        let currency = &program.rules.currency;
        let Some(standing) = standing else {
            let cause =
                format!("the line is gone, so {} is left to credit", currency.format(Money::ZERO));
            return Err(wrong_amount(cause, "close the dispute as settled"));
        };
        let closings = db.closings(NOW)?;
        if find(db, &closings, standing.trail.run.period(), View::Corrected)?.0.run
            != standing.stored.run
        {
            return Err(Kind::Conflict
                .because("the line has just been computed again", "look at it, and try again"));
        }
        let limit = standing.limit(db, dispute)?;
        let most = currency.format(limit);
        let amount: Decimal = match &upholding.amount {
            Some(typed) => typed
                .trim()
                .parse()
                .map_err(|cause| wrong_amount(format!("it {cause}"), "correct it"))?,
            None if standing.line.amount < Money::ZERO => {
                let cause =
                    "the line is a discount, so it does not say how much more is due".to_owned();
                return Err(wrong_amount(
                    cause,
                    &format!("give the amount to credit, up to {most}"),
                ));
            }
            None if limit == Money::ZERO => {
                let cause = format!("{most} is left to credit on this line");
                return Err(wrong_amount(cause, "close the dispute as settled"));
            }
            None => currency.decimal(limit),
        };
        if !amount.is_positive() {
            return Err(wrong_amount(
                format!("{amount} is no amount to credit"),
                "give a positive amount",
            ));
        }
        if amount > currency.decimal(limit) {
            let cause = format!(
                "{amount} is more than the {most} that is left to credit: the line was contested at {} and is now {}, and credits stop at what the team paid for that usage, net",
                dispute.amount,
                currency.format(standing.line.amount)
            );
            return Err(wrong_amount(cause, OTHERWISE));
        }
        let pool = dispute.pool.as_ref().map(|pool| format!("pool:{pool}"));
        let debit = upholding.debit.clone().or(pool);
        let entry = Entry {
            debit: debit.ok_or_else(|| {
                Error::new("the line has no pool to bear it", "name an account to debit")
            })?,
            credit: dispute.cost_center.clone(),
            amount,
            reason: format!("dispute {}: {}", dispute.id, &*upholding.reason),
            dispute: Some(disputed_line(dispute.id, &standing.line, standing.trail.version())),
        };
        let period = dispute.period.max(closings.first_open().unwrap_or(dispute.period));
        self.enter(db, period, entry::checked(program, period, entry)?)?;
        dispute.credited = Some(format!("{amount:.*}", currency.digits as usize));
        dispute.credited_in = Some(period);
        Ok(())
    }

    /// Enters the opposite of each credit's own entry, for the amount that is taken back.
    pub(super) fn take_back(
        &self,
        db: &mut Db<'_>,
        period: Period,
        take_backs: &[TakeBack],
        currency: &Currency,
    ) -> Result<()> {
        for TakeBack { disputed, amount } in take_backs {
            let lost =
                || Error::corrupt(format_args!("the credit of dispute {} is missing", disputed.id));
            let mut dispute = db.dispute(disputed.id)?.ok_or_else(lost)?;
            let credit = credit_entry(db, &dispute)?.ok_or_else(lost)?;
            let entry = Entry {
                debit: credit.credit,
                credit: credit.debit,
                amount: currency.decimal(*amount),
                reason: format!(
                    "dispute {}: taken back, as restating {} refunds the usage",
                    dispute.id, disputed.period
                ),
                dispute: Some(disputed.clone()),
            };
            self.enter(db, period, entry)?;
            let taken_back = money(dispute.taken_back.as_ref(), currency)?.plus(*amount);
            dispute.taken_back = Some(currency.format(taken_back));
            db.put_dispute(&dispute)?;
        }
        Ok(())
    }
}

/// The entry that upholding the dispute made.
fn credit_entry(db: &mut Db<'_>, dispute: &Dispute) -> Result<Option<Entry>> {
    let reason =
        format!("dispute {}: {}", dispute.id, dispute.decision.as_deref().unwrap_or_default());
    Ok(db.leaves_of("entry", NOW)?.into_iter().find_map(|leaf| match leaf.event {
        Event::Entry(manual)
            if Some(manual.period) == dispute.credited_in && manual.entry.reason == reason =>
        {
            Some(manual.entry)
        }
        _ => None,
    }))
}

/// How much of each credit the change from `before` to `after` refunds again. The run itself nets
/// the credits that are among its own `entries`.
pub(super) fn take_backs(
    db: &mut Db<'_>,
    [before, after]: [Version<'_>; 2],
    entries: &[Entry],
    currency: &Currency,
) -> Result<Vec<TakeBack>> {
    let in_run: BTreeSet<u64> =
        entries.iter().filter_map(|it| Some(it.dispute.as_ref()?.id)).collect();
    let mut credits = standing_credits(db, before.run, currency)?;
    credits.sort_by_key(|(dispute, ..)| !in_run.contains(&dispute.id));
    let mut netting = Netting::default();
    let mut take_backs = Vec::new();
    for (dispute, line, standing) in credits {
        let disputed = disputed_line(dispute.id, line, before);
        let now = paid_for(line, &after.run.movements.lines, after.tree);
        let amount = netting.net(line, standing, [disputed.paid, now], after.tree);
        if amount > Money::ZERO && !in_run.contains(&dispute.id) {
            take_backs.push(TakeBack { disputed, amount });
        }
    }
    Ok(take_backs)
}

impl TakeBack {
    /// As the restatement shows it among its corrections.
    pub fn line(&self) -> Line {
        self.disputed
            .line
            .taken_back(format!("dispute-{}-taken-back", self.disputed.id), self.amount)
    }
}

//! The credit for an upheld dispute: how much it may be, and taking it back when a restatement
//! refunds the same usage.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_engine::program::Program;
use chargebook_engine::run::RecordedRun;
use chargebook_format::calendar::Period;
use chargebook_format::facts::{DisputedLine, Entry};
use chargebook_format::ledger::{CreditLimit, EntrySide, Line, LineKind, Netting, Paid, paid_for};
use chargebook_format::log::{Event, ManualEntry};
use chargebook_format::money::{Currency, Money};
use chargebook_format::party::Party;
use chargebook_format::record::{Run, RunWithTree};
use chargebook_report::{Figure, PaidForUsage};
use chargebook_sdk::Decimal;
use chargebook_store::{Db, Dispute, DisputeId, NOW, StoredRun};

use super::entry::{self, enter};
use super::typed_amount::typed_amount;
use crate::context::WholeTenant;
use crate::stored::period::{StoredPeriod, find_run};
use crate::stored::view::View;

/// What an approver says in upholding a dispute.
pub(crate) struct Credit<'a> {
    pub amount: Option<&'a str>,
    pub debit: Option<&'a str>,
    pub reason: &'a str,
}

/// A disputed line, in the latest run of its own period.
pub(crate) struct StandingLine {
    stored: StoredRun,
    recorded: RecordedRun,
    line: Line,
    paid_for_own_usage: Option<Money>,
}

/// Part of a credit that a restatement takes back, by an entry in the first open period.
#[derive(PartialEq)]
pub(crate) struct TakeBack {
    disputed: DisputedLine,
    amount: Money,
}

/// An upheld dispute's credit on one of a period's lines.
struct StandingCredit {
    dispute: Dispute,
    /// As it was credited. A reprice may since have renamed its step, or left no such line.
    line: Line,
    /// The part of the credit that has not been taken back, or netted by the run.
    amount: Money,
    /// The number of its entry, if that is in the line's own period, whose runs net it themselves.
    own_entry: Option<usize>,
}

/// A manual entry, with its number among those of its period.
struct NumberedEntry {
    period: Period,
    number: usize,
    entry: Entry,
}

fn money(amount: Option<Figure>, currency: &Currency) -> Result<Money> {
    Ok(currency.round(amount.unwrap_or_default().amount(), || "a credit".to_owned())?)
}

/// What the entry with this number credits in the run. `None` if the run is older than the entry.
fn credited_by(run: &Run, number: usize) -> Option<Money> {
    let kind = LineKind::Entry { number, side: EntrySide::Credit };
    run.movements.lines.iter().find(|line| line.kind() == kind).map(|line| line.amount.negated())
}

/// The credits on the lines of the run's period, the oldest first.
fn standing_credits(
    db: &mut Db<'_>,
    run: &Run,
    currency: &Currency,
) -> Result<Vec<StandingCredit>> {
    let period = run.period();
    let mut disputes = db.disputes(NOW, NOW)?;
    disputes.retain(|dispute| dispute.credited.is_some() && dispute.period >= period);
    if disputes.is_empty() {
        return Ok(Vec::new());
    }
    let entries = numbered_entries(db)?;
    let lines: BTreeMap<String, &Line> =
        run.movements.lines.iter().map(|line| (line.id(period), line)).collect();
    let mut credits = Vec::new();
    for dispute in disputes.into_iter().rev() {
        let made = credit_entry(&entries, &dispute);
        let disputed = made.and_then(|made| made.entry.dispute.as_ref());
        let line = match disputed {
            Some(disputed) => (disputed.period == period).then_some(&disputed.line),
            // The first release's entries do not say which line they credit.
            None => lines.get(&dispute.line).copied(),
        };
        let Some(line) = line.cloned() else { continue };
        let own_entry =
            made.filter(|made| disputed.is_some() && made.period == period).map(|made| made.number);
        let amount = match own_entry.and_then(|number| credited_by(run, number)) {
            Some(netted) => netted,
            None => money(dispute.credited, currency)?.minus(money(dispute.taken_back, currency)?),
        };
        credits.push(StandingCredit { dispute, line, amount, own_entry });
    }
    Ok(credits)
}

fn disputed_line(
    DisputeId(id): DisputeId,
    line: &Line,
    RunWithTree { run, tree }: RunWithTree<'_>,
) -> DisputedLine {
    DisputedLine {
        id,
        period: run.period(),
        line: Line { parts: line.parts_at(tree, run.period().last_hour()).into(), ..line.clone() },
        paid: paid_for(line, &run.movements.lines, tree),
    }
}

fn wrong_amount(cause: String, remedy: &str) -> Error {
    Problem::new(cause, remedy).of_field("amount").into()
}

impl StandingLine {
    /// The most that may still be credited.
    fn limit(&self, db: &mut Db<'_>, dispute: &Dispute) -> Result<Money> {
        let RecordedRun { run, program, .. } = &self.recorded;
        let currency = &program.rules.currency;
        let standing = standing_credits(db, run, currency)?;
        let credits: Vec<_> = standing.iter().map(|credit| (&credit.line, credit.amount)).collect();
        let limit = CreditLimit {
            line: &self.line,
            lines: &run.movements.lines,
            tree: &program.tree,
            paid_for_own_usage: self.paid_for_own_usage,
            credits: &credits,
        };
        // A correction is contested by itself, and may be less than its line.
        let contested = money(Some(dispute.amount), currency)?;
        if contested <= Money::ZERO {
            return Ok(limit.left());
        }
        let on_same_line = standing.iter().filter(|credit| {
            credit.dispute.line == dispute.line && credit.dispute.period == dispute.period
        });
        let uncredited = contested.minus(on_same_line.map(|credit| credit.amount).sum());
        Ok(limit.left().min(uncredited).max(Money::ZERO))
    }

    /// The amount that the approver typed, or else the most that may be credited.
    fn amount_to_credit(
        &self,
        db: &mut Db<'_>,
        dispute: &Dispute,
        typed: Option<&str>,
        currency: &Currency,
    ) -> Result<Decimal> {
        let limit = self.limit(db, dispute)?;
        let most = currency.format(limit);
        let amount: Decimal = match typed {
            Some(typed) => typed_amount(typed, currency)?,
            None if self.line.amount < Money::ZERO => {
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
                currency.format(self.line.amount)
            );
            let remedy = "credit no more than that, or close the dispute as settled; a manual entry has no such limit";
            return Err(wrong_amount(cause, remedy));
        }
        Ok(amount)
    }
}

/// The disputed line as it now stands, or `None` if it is gone. A correction has the id of the line
/// that it corrects, so that line's period may be earlier than the dispute's.
pub(crate) fn standing_line(
    tenant: &WholeTenant<'_>,
    dispute: &Dispute,
) -> Result<Option<StandingLine>> {
    let closings = tenant.read(|db| db.closings(NOW))?;
    let corrected = closings.posted_in(dispute.period).map(|stored| stored.closing.period);
    for period in corrected.chain([dispute.period]).collect::<BTreeSet<_>>().into_iter().rev() {
        let latest = StoredPeriod::open(&tenant.as_viewer(), period, View::Corrected)?;
        let stored = latest.stored;
        let audit = latest.audit()?;
        let mut lines = audit.recorded.run.movements.lines.iter();
        let Some(line) = lines.find(|line| line.id(period) == dispute.line).cloned() else {
            continue;
        };
        let paid_for_own_usage = match PaidForUsage::new(&audit.recorded.program, &line) {
            Some(mut paid) => {
                audit.walk(Some(&mut paid))?;
                Some(paid.finish()?)
            }
            None => None,
        };
        return Ok(Some(StandingLine {
            stored,
            recorded: audit.recorded,
            line,
            paid_for_own_usage,
        }));
    }
    Ok(None)
}

/// Enters the credit in the disputed period if that is open, and else in the first open period.
pub(crate) fn enter_credit(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    program: &Program,
    dispute: &mut Dispute,
    standing: Option<&StandingLine>,
    upholding: &Credit<'_>,
) -> Result<()> {
    let currency = &program.rules.currency;
    let Some(standing) = standing else {
        let cause =
            format!("the line is gone, so {} is left to credit", currency.format(Money::ZERO));
        return Err(wrong_amount(cause, "close the dispute as settled"));
    };
    let closings = db.closings(NOW)?;
    let latest = find_run(db, &closings, standing.recorded.run.period(), View::Corrected)?;
    if latest.run != standing.stored.run {
        return Err(Kind::Conflict
            .because("the line has just been computed again", "look at it, and try again"));
    }
    let amount = standing.amount_to_credit(db, dispute, upholding.amount, currency)?;
    let pool = dispute.pool.as_ref().map(|pool| Party::Pool(pool.clone()));
    let debit = upholding.debit.map(|typed| Party::parse(typed).into_owned()).or(pool);
    let entry = Entry {
        debit: debit.ok_or_else(|| {
            Error::new("the line has no pool to bear it", "name an account to debit")
        })?,
        credit: Party::CostCenter(dispute.cost_center.clone()),
        amount,
        reason: credit_reason(dispute, upholding.reason),
        dispute: Some(disputed_line(dispute.id, &standing.line, standing.recorded.with_tree())),
    };
    let period = dispute.period.max(closings.first_open().unwrap_or(dispute.period));
    enter(tenant, db, period, entry::checked(program, period, entry)?)?;
    dispute.credited = Some(Figure::from(amount).padded(currency.digits));
    dispute.credited_in = Some(period);
    Ok(())
}

/// Enters the opposite of each credit's own entry, for the amount that is taken back.
pub(crate) fn take_back(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    period: Period,
    take_backs: &[TakeBack],
    currency: &Currency,
) -> Result<()> {
    for TakeBack { disputed, amount } in take_backs {
        let lost =
            || Error::corrupt(format_args!("the credit of dispute {} is missing", disputed.id));
        let mut dispute = db.dispute(DisputeId(disputed.id))?.ok_or_else(lost)?;
        let entries = numbered_entries(db)?;
        let credit = credit_entry(&entries, &dispute).ok_or_else(lost)?.entry.clone();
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
        enter(tenant, db, period, entry)?;
        let taken_back = money(dispute.taken_back, currency)?.plus(*amount);
        dispute.taken_back = Some(Figure::money(taken_back, currency));
        db.put_dispute(&dispute)?;
    }
    Ok(())
}

/// The reason of a credit's entry. `credit_entry` finds the entry again by this text.
fn credit_reason(dispute: &Dispute, decision: &str) -> String {
    format!("dispute {}: {decision}", dispute.id)
}

fn numbered_entries(db: &mut Db<'_>) -> Result<Vec<NumberedEntry>> {
    let mut counts: BTreeMap<Period, usize> = BTreeMap::new();
    let mut entries = Vec::new();
    for leaf in db.leaves_of("entry", NOW)? {
        if let Event::Entry(ManualEntry { period, entry }) = leaf.event {
            let count = counts.entry(period).or_default();
            *count += 1;
            entries.push(NumberedEntry { period, number: *count, entry });
        }
    }
    Ok(entries)
}

/// The entry that upholding the dispute made.
fn credit_entry<'a>(entries: &'a [NumberedEntry], dispute: &Dispute) -> Option<&'a NumberedEntry> {
    let reason = credit_reason(dispute, dispute.decision.as_deref().unwrap_or_default());
    entries.iter().find(|it| Some(it.period) == dispute.credited_in && it.entry.reason == reason)
}

/// How much of each credit the change from `before` to `after` refunds again. The run itself nets
/// the credits that are among its own entries, and only the rest of a fall is taken back.
pub(crate) fn take_backs(
    db: &mut Db<'_>,
    before: RunWithTree<'_>,
    after: RunWithTree<'_>,
    currency: &Currency,
) -> Result<Vec<TakeBack>> {
    let credits = standing_credits(db, before.run, currency)?;
    let mut netting = Netting::default();
    for StandingCredit { line, amount, own_entry, .. } in &credits {
        if let Some(left) = own_entry.and_then(|number| credited_by(after.run, number)) {
            netting.count(line, amount.minus(left));
        }
    }
    let mut take_backs = Vec::new();
    for credit in credits.iter().filter(|credit| credit.own_entry.is_none()) {
        let line = &credit.line;
        let disputed = disputed_line(credit.dispute.id, line, before);
        let now = paid_for(line, &after.run.movements.lines, after.tree);
        let paid = Paid { then: disputed.paid, now };
        let amount = netting.net(line, credit.amount, paid, after.tree);
        if amount > Money::ZERO {
            take_backs.push(TakeBack { disputed, amount });
        }
    }
    Ok(take_backs)
}

impl TakeBack {
    /// The line that the restatement shows for it, among its corrections.
    pub fn line(&self) -> Line {
        self.disputed.line.taken_back(self.disputed.id, self.amount)
    }
}

//! `close`: computes a period afresh, then posts and signs it, all or nothing.

use std::collections::BTreeSet;

use std::io::{self, BufWriter, Write};

use chargebook_base::clock::now;
use chargebook_base::error::{Code, Error, Kind, Result};
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Calendar, Instant, Period};
use chargebook_format::log::Event;
use chargebook_format::record::BlockerKind;
use chargebook_format::words::list;
use chargebook_report::{InvoiceSummary, Statement};
use chargebook_sandbox::memory::{self, Items};
use chargebook_store::{Closings, Db, Job, NOW, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acceptances::AcceptedBlockers;
use super::blockers;
use super::compute::{Days, compute};
use super::estimates::warn_of_open_estimates;
use super::posting::{Posting, post_closing};
use super::withdraw::{load_and_withdraw, withdrawal_reason};
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, JobOperation, Operation, UseCase};
use crate::reason::{self, Reason};
use crate::stored::inputs::FactQuery;
use crate::stored::invoices::issued_by;
use crate::stored::jobs::{NewJob, start_job};
use crate::stored::late::overtaken;
use crate::stored::period::StoredPeriod;
use crate::stored::rules::with_current_book;
use crate::stored::signing::check_key;
use crate::stored::summaries::summarise_close;
use crate::stored::view::View;

#[derive(Serialize)]
pub struct Closed {
    /// A draft, if blockers stopped the close.
    #[serde(flatten)]
    pub statement: Statement,
    /// What the period's close issued.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invoices: Vec<InvoiceSummary>,
    /// Set if this request posted nothing, because the period had been closed before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_already: Option<EarlierClose>,
    #[serde(skip)]
    pub outcome: CloseOutcome,
}

impl Closed {
    /// It is here for the same reason as [`Statement::write_pretty_json`].
    #[inline(never)]
    pub fn write_pretty_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 18, out);
        serde_json::to_writer_pretty(&mut out, self)?;
        out.flush()
    }
}

#[derive(Serialize)]
pub struct EarlierClose {
    pub by: String,
    /// In RFC 3339.
    pub at: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseOutcome {
    Posted,
    /// It was posted, and is the tenant's first close.
    PostedFirst,
    ClosedAlready,
    Blocked,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Closing")]
pub struct ClosePeriod {
    pub period: Period,
    /// Close in spite of these kinds of blocker. It takes a reason.
    #[serde(default)]
    pub accept: Vec<BlockerKind>,
    pub reason: Option<Reason>,
    /// Close only the draft with this `review` id.
    pub expect: Option<Hash>,
    /// Start the books with this period, though an earlier one has a draft.
    #[serde(default)]
    pub first: bool,
    /// Withdraw the facts that have vanished. It takes a reason, and the role `ingest` too.
    #[serde(default)]
    pub withdraw: bool,
}

impl Operation for ClosePeriod {
    const ENDPOINT: Endpoint = Endpoint {
        id: "close",
        route: "POST /periods/{period}/close",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Compute a period afresh, then post and sign it",
    };
}

impl UseCase for ClosePeriod {
    type Reply = Closed;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Closed> {
        let tenant = viewer.whole_tenant()?;
        let period = self.period;
        let accepted = self.accepted_blockers()?;
        let withdraw = withdrawal_reason(tenant, self.withdraw, &self.reason)?;
        if is_closed(&tenant.read(|db| db.closings(NOW))?, period)? {
            return self.stored_close(viewer, CloseOutcome::ClosedAlready);
        }
        let calendar = ended_calendar(tenant, period)?;
        tenant.read(|db| self.check_start(db))?;
        tenant.read(|db| check_key(tenant, db))?;

        // Withdrawing would change the draft, so it could not be the one that is expected.
        let withdraw = if self.expect.is_none() { withdraw } else { None };
        let (program, log_size) = load_and_withdraw(tenant, period, withdraw)?;
        if Calendar::new(period, &program.rules.timezone)? != calendar {
            return Err(overtaken("rules have changed"));
        }
        let query = FactQuery::of(tenant.engine(), &program, calendar);
        let mut computed = compute(tenant, &program, query, log_size, Days::ExecuteAll)?;
        let outside_blockers = tenant.read(|db| blockers::of_open_period(db, period, log_size))?;
        computed.inputs.blockers = outside_blockers.clone();
        computed.block_on_misspelt_drivers(&program);
        computed.block_on_unapproved(tenant, &program)?;
        let acceptances = accepted.acceptances(&computed, &[]);

        let (corrections_seen, draft) = tenant.read(|db| {
            let corrections = db.closings(NOW)?.posted_in(period).count();
            Ok((corrections, computed.statement(db, &program, &acceptances)?))
        })?;
        check_review(self.expect, &draft)?;
        if !draft.blockers.is_empty() {
            tenant.write(|db| computed.keep_as_draft(db))?;
            warn_of_open_estimates(tenant, period)?;
            return self.blocked(draft);
        }

        let outcome = tenant.write(|db| {
            let closings = db.closings(NOW)?;
            if is_closed(&closings, period)? {
                return Ok(CloseOutcome::ClosedAlready);
            }
            self.check_start(db)?;
            if closings.posted_in(period).count() != corrections_seen {
                return Err(overtaken("corrections have changed: an earlier period was restated"));
            }
            if db.latest_rules()? != Some(program.hash) {
                return Err(overtaken("rules have changed"));
            }
            let size_now = db.log_size()?;
            if size_now != log_size
                && blockers::of_open_period(db, period, size_now)? != outside_blockers
            {
                return Err(overtaken("blockers have changed"));
            }
            let posting = Posting {
                computed: &computed,
                program: &program,
                before: None,
                movements: &computed.run.movements,
                posted_in: period,
                repriced: false,
                accepted: acceptances,
                reason: reason::text_of(&self.reason),
                is_public: false,
            };
            post_closing(tenant, db, posting)?;
            db.drop_draft(period)?;
            Ok(if closings.all.is_empty() {
                CloseOutcome::PostedFirst
            } else {
                CloseOutcome::Posted
            })
        })?;
        // The close is read from the store, and a month's lines are not to be held twice.
        let line_count = draft.lines.len();
        drop((draft, computed));
        memory::release_if_many(Items::Lines(line_count));
        warn_of_open_estimates(tenant, period)?;
        self.stored_close(viewer, outcome)
    }
}

impl JobOperation for ClosePeriod {
    fn start(self, tenant: &WholeTenant<'_>) -> Result<Job> {
        let task = Task::Close {
            period: self.period,
            accept: self.accepted_blockers()?.into_kinds(),
            reason: reason::text_of(&self.reason).to_owned(),
            expect: self.expect,
            first: self.first,
        };
        let withdraw = withdrawal_reason(tenant, self.withdraw, &self.reason)?;
        start_job(tenant, NewJob { task, withdraw, slot: None })
    }
}

impl ClosePeriod {
    pub fn new(period: Period) -> Self {
        Self {
            period,
            accept: Vec::new(),
            reason: None,
            expect: None,
            first: false,
            withdraw: false,
        }
    }

    fn accepted_blockers(&self) -> Result<AcceptedBlockers<'_>> {
        if !self.accept.is_empty() {
            reason::required(&self.reason, "accepting a blocker")?;
        }
        AcceptedBlockers::new(&self.accept, reason::text_of(&self.reason), self.withdraw)
    }

    fn check_start(&self, db: &mut Db<'_>) -> Result<()> {
        if self.first { Ok(()) } else { check_nothing_earlier(db, self.period) }
    }

    fn blocked(&self, draft: Statement) -> Result<Closed> {
        let has_vanished = draft.blockers.iter().any(|it| it.kind == BlockerKind::Vanished);
        if self.withdraw && self.expect.is_some() && has_vanished {
            return Err(Kind::Conflict.because(
                "the draft that was reviewed still bills the vanished facts, so nothing was withdrawn or posted",
                format!("run {} with --withdraw, review it, and close it with that draft's review id", self.period),
            ));
        }
        Ok(Closed {
            statement: draft,
            invoices: Vec::new(),
            closed_already: None,
            outcome: CloseOutcome::Blocked,
        })
    }

    fn stored_close(&self, viewer: &Viewer<'_>, outcome: CloseOutcome) -> Result<Closed> {
        let period = self.period;
        let tenant = viewer.whole_tenant()?;
        let stored = StoredPeriod::open(viewer, period, View::Closed)?;
        if outcome != CloseOutcome::ClosedAlready {
            compact(tenant, &stored);
        }
        let statement = stored.statement(None)?;
        let is_unexpected =
            self.expect.is_some_and(|id| id != statement.review && id != statement.digest);
        if outcome == CloseOutcome::ClosedAlready && is_unexpected {
            return Err(Code::PeriodClosed.because(
                format!("{period} is closed already, and not as the draft that was expected"),
                format!("see what was posted with `chargebook statement {period}`"),
            ));
        }
        let close = stored
            .closings
            .of(period)
            .next()
            .ok_or_else(|| Error::corrupt("a close is missing"))?;
        if outcome == CloseOutcome::ClosedAlready {
            let date = close.leaf.time.date_in(&stored.rules.timezone);
            tenant.progress().warn(&format!(
                "{period} was closed already, and nothing has changed: {} closed it{}",
                close.leaf.actor,
                date.map(|date| format!(" on {date}")).unwrap_or_default()
            ));
        }
        let closed_already = (outcome == CloseOutcome::ClosedAlready).then(|| EarlierClose {
            by: close.leaf.actor.clone(),
            at: close.leaf.time.to_string(),
        });
        let issued = tenant.read(|db| issued_by(db, close))?;
        Ok(Closed {
            statement,
            invoices: issued.iter().map(InvoiceSummary::new).collect(),
            closed_already,
            outcome,
        })
    }
}

/// The period's calendar. It is an error if the period has not ended.
fn ended_calendar(tenant: &WholeTenant<'_>, period: Period) -> Result<Calendar> {
    let calendar =
        with_current_book(tenant, |book| Ok(Calendar::new(period, &book.rules.timezone)?))?;
    if calendar.end > Instant::from_micros(now()) {
        return Err(Code::PeriodNotEnded.because(
            format!("{period} has not ended"),
            format!(
                "close it after {}; until then, `run` gives a draft",
                calendar.show(calendar.end)
            ),
        ));
    }
    Ok(calendar)
}

/// Why a close of the open period would be refused, whatever its draft says.
pub fn close_refusal(tenant: &WholeTenant<'_>, period: Period) -> Result<Option<Error>> {
    let closings = tenant.read(|db| db.closings(NOW))?;
    let checked = ended_calendar(tenant, period)
        .and_then(|_| is_closed(&closings, period))
        .and_then(|_| tenant.read(|db| check_key(tenant, db)));
    Ok(checked.err().map(Error::for_tenant))
}

/// Whether closing the period would be the first close, and pass over an earlier one.
pub fn would_skip_periods(tenant: &WholeTenant<'_>, period: Period) -> Result<bool> {
    tenant.read(|db| Ok(!skipped_periods(db, period)?.is_empty()))
}

fn check_review(expected: Option<Hash>, draft: &Statement) -> Result<()> {
    let Statement { period, review, total, currency, .. } = draft;
    let cause = match expected {
        None => return Ok(()),
        Some(expected) if expected == *review => return Ok(()),
        Some(expected) if expected == draft.digest => {
            format!("{period} has corrections or blockers, which a digest does not cover")
        }
        Some(_) => format!(
            "{period} is not the draft that was reviewed: its facts, rules, corrections or blockers have changed, and it now comes to {total} {currency}"
        ),
    };
    Err(Code::ReviewChanged.because(
        format!("{cause}, so nothing was posted"),
        format!("run {period} again, review it, and close it with that draft's review id"),
    ))
}

/// If nothing is closed yet, the earlier periods that have a draft or a manual entry.
fn skipped_periods(db: &mut Db<'_>, period: Period) -> Result<BTreeSet<Period>> {
    if db.closings(NOW)?.first_open().is_some() {
        return Ok(BTreeSet::new());
    }
    let mut earlier: BTreeSet<Period> = db.draft_periods()?.into_iter().collect();
    for leaf in db.leaves_of("entry", NOW)? {
        if let Event::Entry(manual) = leaf.event {
            earlier.insert(manual.period);
        }
    }
    earlier.retain(|other| *other < period);
    Ok(earlier)
}

/// Nothing posts before the first close, so it must not pass over a period by accident.
fn check_nothing_earlier(db: &mut Db<'_>, period: Period) -> Result<()> {
    let earlier = skipped_periods(db, period)?;
    let Some(earliest) = earlier.first() else { return Ok(()) };
    Err(Code::FirstCloseSkips.because(
        format!(
            "this is the first close, and {} could never be posted after it",
            list(earlier.iter().map(Period::to_string))
        ),
        format!("close {earliest} first; or, to start the books with {period}, add --first"),
    ))
}

/// Whether the period is closed already. It is an error if it is neither that nor the next.
fn is_closed(closings: &Closings, period: Period) -> Result<bool> {
    match (closings.of(period).next(), closings.first_open()) {
        (Some(_), _) => Ok(true),
        (None, Some(next)) if period > next => Err(Code::EarlierPeriodOpen.because(
            format!("periods close in order, and {next} is still open"),
            format!("close {next} first"),
        )),
        (None, Some(next)) if period < next => Err(Code::BeforeFirstClose.because(
            format!("{period} is before the first close, and nothing posts before that"),
            format!("put what it owes into {next} with `chargebook entry`"),
        )),
        _ => Ok(false),
    }
}

/// Makes later loads and queries quicker. The month is closed whatever comes of it.
fn compact(tenant: &WholeTenant<'_>, closed: &StoredPeriod<'_>) {
    let merged = tenant.stage(|db| db.compact_ids());
    if let Err(error) = merged.and_then(|()| summarise_close(tenant, closed)) {
        let cause = error.for_tenant();
        tenant.progress().warn(&format!(
            "{} is closed, but the store was not compacted, which only costs time: {cause}",
            closed.period
        ));
    }
}

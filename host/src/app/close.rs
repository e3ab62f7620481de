//! `close`: computes a period afresh, then posts and signs it, all or nothing.

use std::collections::BTreeSet;

use chargebook_engine::EngineVersion;
use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::{Calendar, Period};
use chargebook_engine::log::Event;
use chargebook_engine::report::Statement;
use chargebook_engine::words::list;

use super::basis::Needs;
use super::posting::{Posting, overtaken};
use super::{App, Consent, Load, View, blockers};
use crate::error::{Kind, Result};
use crate::store::{Closings, Db, NOW};

#[derive(Clone, Copy, Default)]
pub struct CloseOptions<'a> {
    pub consent: Consent<'a>,
    /// The review id of the only draft that may be closed.
    pub expect: Option<Hash>,
    /// Whether the books start here, though an earlier period has a draft.
    pub first: bool,
}

pub struct Closed {
    /// A draft, if blockers stopped the close.
    pub statement: Statement,
    /// Whether this call posted it.
    pub posted: bool,
    pub is_first: bool,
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
    Err(Kind::Conflict.because(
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
    Err(Kind::Conflict.because(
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
        (None, Some(next)) if period > next => Err(Kind::Conflict.because(
            format!("periods close in order, and {next} is still open"),
            format!("close {next} first"),
        )),
        (None, Some(next)) if period < next => Err(Kind::Conflict.because(
            format!("{period} is before the first close, and nothing posts before that"),
            format!("put what it owes into {next} with `chargebook entry`"),
        )),
        _ => Ok(false),
    }
}

impl App<'_> {
    pub fn periods_skipped_by_closing(&self, period: Period) -> Result<BTreeSet<Period>> {
        self.read(|db| skipped_periods(db, period))
    }

    pub fn close(
        &self,
        load: Load<'_>,
        period: Period,
        options: CloseOptions<'_>,
    ) -> Result<Closed> {
        let CloseOptions { consent, expect, first } = options;
        let closed = |posted: bool, is_first| {
            let statement = self.statement(period, View::Closed, None)?;
            if !posted && expect.is_some_and(|id| id != statement.review && id != statement.digest)
            {
                return Err(Kind::Conflict.because(
                    format!("{period} is closed already, and not as the draft that was expected"),
                    format!("see what was posted with `chargebook statement {period}`"),
                ));
            }
            Ok(Closed { statement, posted, is_first })
        };
        let check_start =
            |db: &mut Db<'_>| if first { Ok(()) } else { check_nothing_earlier(db, period) };
        if is_closed(&self.read(|db| db.closings(NOW))?, period)? {
            return closed(false, false);
        }
        let calendar = match load {
            Load::Book(book, _) => Calendar::new(period, &book.rules.timezone)?,
            Load::Stored => Calendar::new(period, &self.active_book()?.rules.timezone)?,
        };
        if calendar.end > crate::files::now() {
            return Err(Kind::Conflict.because(
                format!("{period} has not ended"),
                format!(
                    "close it after {}; until then, `run` gives a draft",
                    calendar.show(calendar.end)
                ),
            ));
        }
        self.read(check_start)?;
        self.read(|db| self.check_key(db))?;
        let (program, log_size) = self.load(load, period)?;
        if Calendar::new(period, &program.rules.timezone)? != calendar {
            return Err(overtaken("rules have changed"));
        }
        let needs = Needs::of(EngineVersion::NEWEST, &program, calendar);
        let mut computed = self.compute(&program, needs, log_size, false)?;
        let outside = self.read(|db| blockers::of_open_period(db, period, log_size))?;
        computed.basis.blockers = outside.clone();
        computed.block_on_misspelt_drivers(&program);
        let accepted = consent.acceptances(&computed, &[]);
        let (corrections_seen, draft) = self.read(|db| {
            let corrections = db.closings(NOW)?.posted_in(period).count();
            Ok((corrections, computed.statement(db, &program, &accepted)?))
        })?;
        check_review(expect, &draft)?;
        if !draft.blockers.is_empty() {
            self.write(|db| computed.keep_as_draft(db))?;
            return Ok(Closed { statement: draft, posted: false, is_first: false });
        }
        let (posted, is_first) = self.write(|db| {
            let (closings, now) = (db.closings(NOW)?, db.log_size()?);
            if is_closed(&closings, period)? {
                return Ok((false, false));
            }
            check_start(db)?;
            if closings.posted_in(period).count() != corrections_seen {
                return Err(overtaken("corrections have changed: an earlier period was restated"));
            }
            if db.latest_rules()? != Some(program.hash) {
                return Err(overtaken("rules have changed"));
            }
            if now != log_size && blockers::of_open_period(db, period, now)? != outside {
                return Err(overtaken("blockers have changed"));
            }
            let movements = &computed.run.movements;
            self.post(
                db,
                Posting {
                    computed: &computed,
                    movements,
                    posted_in: period,
                    repriced: false,
                    accepted,
                    reason: consent.reason,
                },
            )?;
            db.drop_draft(period).map(|()| (true, closings.0.is_empty()))
        })?;
        closed(posted, is_first)
    }
}

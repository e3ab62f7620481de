//! `close`: computes a period afresh, then posts and signs it, all or nothing.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::{Calendar, Period};
use chargebook_engine::report::Statement;

use super::posting::{Consent, Posting, overtaken};
use super::{App, Load, View, late};
use crate::error::{Kind, Result};
use crate::store::{Closings, NOW};

pub struct Closed {
    /// A draft, if blockers stopped the close.
    pub statement: Statement,
    /// Whether this call posted it.
    pub posted: bool,
    pub is_first: bool,
}

fn check_digest(expected: Option<Hash>, found: Hash, period: Period) -> Result<()> {
    match expected.filter(|expected| *expected != found) {
        Some(expected) => Err(Kind::Conflict.because(
            format!(
                "the digest of {period} is {found}, not the expected {expected}, so nothing was posted"
            ),
            format!(
                "its facts or rules have changed: review `chargebook run {period}`, and close with that digest"
            ),
        )),
        None => Ok(()),
    }
}

/// Whether the period is closed already. It is an error if it is neither that nor the next.
fn is_closed(closings: &Closings, period: Period, expected: Option<Hash>) -> Result<bool> {
    match (closings.of(period).next(), closings.first_open()) {
        (Some(close), _) => check_digest(expected, close.closing.digest, period).map(|()| true),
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
    pub fn close(
        &self,
        load: Load<'_>,
        period: Period,
        consent: Consent<'_>,
        expected: Option<Hash>,
    ) -> Result<Closed> {
        let closed = |posted, is_first| {
            Ok(Closed { statement: self.statement(period, View::Closed, None)?, posted, is_first })
        };
        if is_closed(&self.read(|db| db.closings(NOW))?, period, expected)? {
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
        self.read(|db| self.check_key(db))?;
        let (program, log_size) = self.load(load, period)?;
        if Calendar::new(period, &program.rules.timezone)? != calendar {
            return Err(overtaken("rules have changed"));
        }
        let mut computed = self.compute(&program, calendar, log_size, false)?;
        check_digest(expected, computed.run.digest(), period)?;
        computed.basis.blockers = self.read(|db| late::blockers(db, period, log_size))?;
        let accepted = consent.acceptances(&computed, &[]);
        let draft = self.read(|db| computed.statement(db, &program, &accepted))?;
        if !draft.blockers.is_empty() {
            self.write(|db| computed.keep_as_draft(db))?;
            return Ok(Closed { statement: draft, posted: false, is_first: false });
        }
        let (posted, is_first) = self.write(|db| {
            let (closings, now) = (db.closings(NOW)?, db.log_size()?);
            if is_closed(&closings, period, expected)? {
                return Ok((false, false));
            }
            if db.latest_rules()? != Some(program.hash) {
                return Err(overtaken("rules have changed"));
            }
            if now != log_size && late::blockers(db, period, now)? != computed.basis.blockers {
                return Err(overtaken("earlier periods have changed"));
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

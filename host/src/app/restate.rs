//! `restate`: computes a closed period from today's facts, and posts the differences.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::{Correction, Statement, Status};
use chargebook_engine::run::Run;

use super::posting::{Consent, Posting, overtaken};
use super::{App, Load};
use crate::book::Book;
use crate::error::{Kind, Result};
use crate::store::NOW;

/// The rules to restate under.
#[derive(Clone, Copy)]
pub enum Pricing<'a> {
    /// Those of the period's close, or of its latest reprice.
    AsClosed,
    Today,
    Of(&'a Book),
}

impl App<'_> {
    /// Its statement has the corrections alone. Nothing is posted if it has blockers, or if the
    /// period's facts and rules are as they were last posted.
    pub fn restate(
        &self,
        load: Load<'_>,
        period: Period,
        consent: Consent<'_>,
        pricing: Pricing<'_>,
    ) -> Result<Statement> {
        let closings = self.read(|db| self.check_key(db).and_then(|()| db.closings(NOW)))?;
        let Some(latest) = closings.of(period).next_back() else {
            return Err(Kind::Conflict.because(
                format!("{period} is not closed, so there is nothing to restate"),
                format!("`chargebook run {period}` takes in what has changed"),
            ));
        };
        let before: Run = self.read(|db| db.document(latest.closing.run))?;
        let other = match pricing {
            Pricing::AsClosed => Some(self.stored_program(before.rules)?),
            Pricing::Of(other) => Some(self.program(other)?),
            Pricing::Today => None,
        };
        let (today, log_size) = self.load(load, period)?;
        let program = other.unwrap_or(today);
        let computed = self.compute(&program, before.calendar.clone(), log_size, false)?;
        let inherited: Vec<_> =
            closings.of(period).flat_map(|stored| stored.closing.accepted.clone()).collect();
        let (accepted, movements) = (
            consent.acceptances(&computed, &inherited),
            computed.run.movements.since(&before.movements),
        );
        let spellings =
            before.spellings.clone().into_iter().chain(computed.run.spellings.clone()).collect();
        let corrections = [Correction { corrects: period, movements, spellings }];
        let mut statement =
            Statement::new(&program.rules, &computed.run, Status::Restated, &corrections, None)?
                .with_blockers(&[], &accepted);
        if !statement.blockers.is_empty() || computed.run.digest() == latest.closing.digest {
            return Ok(statement);
        }
        statement.posted_in = Some(self.write(|db| {
            let now = db.closings(NOW)?;
            if now.of(period).next_back().map(|stored| stored.leaf.index) != Some(latest.leaf.index)
            {
                return Err(overtaken("ledger has changed: another restatement was posted"));
            }
            if matches!(pricing, Pricing::Today) && db.latest_rules()? != Some(program.hash) {
                return Err(overtaken("rules have changed"));
            }
            Self::keep_rules(db, &program)?;
            let (posted_in, repriced) =
                (now.first_open().unwrap_or(period.next()), program.hash != before.rules);
            let movements = &corrections[0].movements;
            self.post(
                db,
                Posting {
                    computed: &computed,
                    movements,
                    posted_in,
                    repriced,
                    accepted,
                    reason: consent.reason,
                },
            )
            .map(|()| posted_in)
        })?);
        Ok(statement)
    }
}

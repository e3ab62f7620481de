//! `restate`: computes a closed period from today's facts, and posts the differences.

use chargebook_engine::EngineVersion;
use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::ledger::Version;
use chargebook_engine::report::{Correction, Statement, Status};
use chargebook_engine::run::Run;

use super::basis::Needs;
use super::credits::{self, TakeBack};
use super::posting::{Posting, overtaken};
use super::rules::tree_of;
use super::unknown_names::UsageSince;
use super::{App, Consent, Load, blockers};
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

#[derive(Clone, Copy)]
pub struct RestateOptions<'a> {
    pub consent: Consent<'a>,
    pub pricing: Pricing<'a>,
    /// Whether to show the corrections and post nothing.
    pub dry_run: bool,
    /// The review id of the only corrections that may be posted.
    pub expect: Option<Hash>,
}

fn check_review(expected: Option<Hash>, statement: &Statement) -> Result<()> {
    let Statement { period, review, total, currency, .. } = statement;
    if expected.is_none_or(|expected| expected == *review) {
        return Ok(());
    }
    Err(Kind::Conflict.because(
        format!(
            "the corrections of {period} are not those that were reviewed, so nothing was posted; they now come to {total} {currency}"
        ),
        "preview the restatement again, and post it with the new review id",
    ))
}

impl App<'_> {
    /// Its statement has the corrections alone. Nothing is posted if it has blockers, or if the
    /// period's facts and rules are as they were last posted.
    pub fn restate(
        &self,
        load: Load<'_>,
        period: Period,
        options: RestateOptions<'_>,
    ) -> Result<Statement> {
        let RestateOptions { consent, pricing, dry_run, expect } = options;
        if !dry_run {
            self.read(|db| self.check_key(db))?;
        }
        let closings = self.read(|db| db.closings(NOW))?;
        let Some(latest) = closings.of(period).next_back() else {
            return Err(Kind::Conflict.because(
                format!("{period} is not closed, so there is nothing to restate"),
                format!("`chargebook run {period}` takes in what has changed"),
            ));
        };
        let before: Run = self.read(|db| db.document(latest.closing.run))?;
        let (other, engine) = match pricing {
            Pricing::AsClosed => (Some(self.stored_program(before.rules)?), before.engine),
            Pricing::Of(other) => (Some(self.program(other)?), EngineVersion::NEWEST),
            Pricing::Today => (None, EngineVersion::NEWEST),
        };
        let (today, log_size) = self.load(load, period)?;
        let program = other.as_ref().unwrap_or(&today);
        let repriced = program.hash != before.rules || engine != before.engine;
        let needs = Needs::of(engine, program, before.calendar.clone());
        let mut computed = self.compute(program, needs, log_size, false)?;

        let outside = self.read(|db| blockers::of_closed_period(db, period, log_size))?;
        let outside = self.without_previewed(outside);
        let priced = closings.of(period).rfind(|it| it.is_close() || it.closing.repriced);
        let posted_at = priced.unwrap_or(latest).closing.facts_at;
        let usage = UsageSince { calendar: &before.calendar, posted_at, log_size };
        computed.basis.blockers = self.unknown_name_blockers(program, &today, &usage)?;
        computed.basis.blockers.extend_from_slice(&outside);
        computed.block_on_misspelt_drivers(program);
        let inherited = self.earlier_acceptances(&closings, period, &computed)?;
        let accepted = consent.acceptances(&computed, &inherited);

        let tree_before = tree_of(&self.read(|db| db.document(before.rules))?)?;
        let versions = [
            Version { run: &before, tree: &tree_before },
            Version { run: &computed.run, tree: &program.tree },
        ];
        let movements = versions[1].since(versions[0]);
        let currency = &program.rules.currency;
        let entries = &computed.snapshot.facts.entries;
        let take_backs = self.read(|db| credits::take_backs(db, versions, entries, currency))?;
        let mut shown = movements.clone();
        shown.lines.extend(take_backs.iter().map(TakeBack::line));
        let spellings =
            before.spellings.clone().into_iter().chain(computed.run.spellings.clone()).collect();
        let corrections = [Correction { corrects: period, movements: shown, spellings }];
        let mut statement =
            Statement::new(&program.rules, &computed.run, Status::Restated, &corrections, None)?
                .with_blockers(&computed.basis.blockers, &accepted);
        let accepts_nothing_new =
            computed.blockers().all(|blocker| inherited.iter().any(|it| it.covers(blocker)));
        if computed.run.digest() == latest.closing.digest && accepts_nothing_new {
            return Ok(statement);
        }
        check_review(expect, &statement)?;
        if dry_run || !statement.blockers.is_empty() {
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
            let size_now = db.log_size()?;
            if size_now != log_size && blockers::of_closed_period(db, period, size_now)? != outside
            {
                return Err(overtaken("blockers have changed"));
            }
            Self::keep_rules(db, program)?;
            let posted_in = now.first_open().unwrap_or(period.next());
            if credits::take_backs(db, versions, entries, currency)? != take_backs {
                return Err(overtaken("credits have changed: a dispute was upheld"));
            }
            self.take_back(db, posted_in, &take_backs, currency)?;
            let posting = Posting {
                computed: &computed,
                movements: &movements,
                posted_in,
                repriced,
                accepted,
                reason: consent.reason,
            };
            self.post(db, posting).map(|()| posted_in)
        })?);
        Ok(statement)
    }
}

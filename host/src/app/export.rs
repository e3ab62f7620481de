//! `export`: gathers a period for a file. Each result writes itself, so nothing is written until
//! all that can be refused has passed.

use std::collections::BTreeMap;

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{Entry, Facts};
use chargebook_engine::report::{Charges, Meter, Statement, Status, Subtree};
use chargebook_engine::rules::{Rules, Tree};
use chargebook_engine::run::Run;
use chargebook_engine::words::count;

use super::basis::Basis;
use super::rules::tree_of;
use super::statement::{corrections, find};
use super::{App, Audit, View};
use crate::error::Result;
use crate::export::Statements;
use crate::export::focus::Focus;
use crate::store::{Closings, Db, NOW, StoredRun};

/// By the period corrected: its run before the restatements that posted into `period`, and after.
fn restated(closings: &Closings, period: Period) -> BTreeMap<Period, [StoredRun; 2]> {
    let runs = |corrected| {
        let before = closings.of(corrected).rfind(|stored| stored.closing.posted_in < period)?;
        let after = closings.of(corrected).rfind(|stored| stored.closing.posted_in == period)?;
        Some((corrected, [before.stored_run(), after.stored_run()]))
    };
    closings.posted_in(period).filter_map(|stored| runs(stored.closing.period)).collect()
}

impl App<'_> {
    /// The run to report on. If it is a draft, the listener is told.
    pub(super) fn reported(
        &self,
        db: &mut Db<'_>,
        closings: &Closings,
        period: Period,
        view: View,
    ) -> Result<(StoredRun, Status)> {
        let (stored, closing) = find(db, closings, period, view)?;
        if closing.is_some() {
            return Ok((
                stored,
                if view == View::Closed { Status::Closed } else { Status::Corrected },
            ));
        }
        let (run, basis): (Run, Basis) = (db.document(stored.run)?, db.document(stored.basis)?);
        let blockers = match run.blockers.len() + basis.blockers.len() {
            0 => String::new(),
            number => {
                format!("; it has {}, so charges may be missing or wrong", count(number, "blocker"))
            }
        };
        self.listener.warn(&format!("{period} is not closed: this is its latest draft{blockers}"));
        Ok((stored, Status::Draft))
    }

    /// Leaves only those reasons that this person may read, in an export that is narrowed to `team`.
    fn withhold_reasons(
        &self,
        tree: &Tree,
        period: Period,
        team: Option<&str>,
        entries: &mut [Entry],
    ) {
        Subtree::under(tree, period, self.within).withhold_reasons(entries);
        Subtree::of_team(tree, period, team).withhold_dispute_reasons(entries);
    }

    fn charges(&self, audit: &mut Audit<'_>, team: Option<&str>) -> Result<Charges> {
        let mut meter = Meter::default();
        audit.walk(Some(&mut meter))?;
        // The reasons are hashed, so they may change only after the walk.
        let trail = &mut audit.trail;
        self.withhold_reasons(
            &trail.program.tree,
            trail.run.period(),
            team,
            &mut trail.facts.entries,
        );
        Ok(Charges::new(trail, &meter))
    }

    pub fn focus(&self, period: Period, cost_center: Option<&str>) -> Result<Focus> {
        let ((stored, status), restated) = self.read(|db| {
            let closings = db.closings(NOW)?;
            Ok((self.reported(db, &closings, period, View::Closed)?, restated(&closings, period)))
        })?;
        let mut audit = self.open(stored)?;
        let team = self.team(&audit.trail.program.rules, period, cost_center)?;
        let span =
            |audit: &Audit<'_>| audit.trail.run.calendar.start()..audit.trail.run.calendar.end;
        let mut all = self.charges(&mut audit, team)?;
        let mut spans = BTreeMap::from([(period, span(&audit))]);
        for (corrected, [before, after]) in restated {
            let (mut before, mut after) = (self.open(before)?, self.open(after)?);
            all.correct(
                corrected,
                self.charges(&mut before, team)?,
                self.charges(&mut after, team)?,
            );
            spans.insert(corrected, span(&after));
        }
        all.narrow(&audit.trail, team)?;
        if team.is_some() {
            let currency = &audit.trail.program.rules.currency;
            all.tie_to(&self.statement(period, View::Closed, team)?, currency);
        }
        let Rules { tenant, currency, .. } = audit.trail.program.rules;
        Ok(Focus { tenant, period, currency, status, spans, charges: all })
    }

    pub fn statements(&self, period: Period, cost_center: Option<&str>) -> Result<Statements> {
        self.read(|db| {
            let closings = db.closings(NOW)?;
            let (stored, status) = self.reported(db, &closings, period, View::Closed)?;
            let (run, corrections): (Run, _) =
                (db.document(stored.run)?, corrections(db, &closings, period)?);
            let rules: Rules = db.document(run.rules)?;
            let team = self.team(&rules, period, cost_center)?;
            let mut entries = db.document::<Facts>(run.facts)?.entries;
            self.withhold_reasons(&tree_of(&rules)?, period, team, &mut entries);
            Ok(Statements {
                statement: Statement::new(&rules, &run, status, &corrections, team)?,
                currency: rules.currency,
                timezone: rules.timezone,
                entries,
            })
        })
    }
}

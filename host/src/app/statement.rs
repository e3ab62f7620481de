//! `statement`: what is stored for a period.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::{Correction, LineRow, Statement, Status};
use chargebook_engine::rules::Rules;
use chargebook_engine::run::Run;
use chargebook_engine::words::list;

use super::App;
use super::basis::Basis;
use crate::error::{Kind, Result};
use crate::store::{Closings, Db, NOW, StoredClosing, StoredRun};

/// Which run of a closed period is meant. An open period has only its latest draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Closed,
    /// Its latest restatement, if it has one.
    Corrected,
}

impl View {
    pub fn of(corrected: bool) -> Self {
        if corrected { Self::Corrected } else { Self::Closed }
    }

    pub(super) fn pick<T>(self, mut closings: impl DoubleEndedIterator<Item = T>) -> Option<T> {
        if self == Self::Closed { closings.next() } else { closings.next_back() }
    }
}

/// The run to show, and its closing unless it is a draft.
pub(super) fn find<'a>(
    db: &mut Db<'_>,
    closings: &'a Closings,
    period: Period,
    view: View,
) -> Result<(StoredRun, Option<&'a StoredClosing>)> {
    if let Some(stored) = view.pick(closings.of(period)) {
        return Ok((stored.stored_run(), Some(stored)));
    }
    if let Some(draft) = db.draft(period)? {
        return Ok((draft, None));
    }
    let others = db.draft_periods()?;
    let others = if others.is_empty() {
        String::new()
    } else {
        format!("; there are drafts of {}", list(others.iter().rev().map(Period::to_string)))
    };
    Err(Kind::Missing.because(
        format!("{period} has not been run"),
        format!("compute it with `chargebook run {period}`{others}"),
    ))
}

/// What restatements have posted into the period.
pub(super) fn corrections(
    db: &mut Db<'_>,
    closings: &Closings,
    period: Period,
) -> Result<Vec<Correction>> {
    let correction = |StoredClosing { closing, .. }: &StoredClosing| {
        let mut spellings = db.spellings()?;
        spellings.extend(db.document::<Run>(closing.run)?.spellings);
        Ok(Correction {
            corrects: closing.period,
            movements: db.document(closing.posted)?,
            spellings,
        })
    };
    closings.posted_in(period).map(correction).collect()
}

impl App<'_> {
    pub(super) fn stored_run(&self, period: Period, view: View) -> Result<StoredRun> {
        self.read(|db| {
            let closings = db.closings(NOW)?;
            Ok(find(db, &closings, period, view)?.0)
        })
    }

    /// Those of the period's stored run.
    pub(super) fn rules_of(&self, period: Period, view: View) -> Result<Rules> {
        self.read(|db| {
            let closings = db.closings(NOW)?;
            let stored = find(db, &closings, period, view)?.0;
            let rules = db.document::<Run>(stored.run)?.rules;
            db.document(rules)
        })
    }

    /// The lines of the period's statement, in all the cost centers that the person may see.
    pub fn visible_lines(&self, period: Period) -> Result<Vec<LineRow>> {
        let Some(tops) = self.within else {
            return Ok(self.statement(period, View::Closed, None)?.lines);
        };
        let mut lines = Vec::new();
        for top in tops {
            match self.statement(period, View::Closed, Some(top)) {
                Err(error) if error.kind == Kind::Missing && tops.len() > 1 => {}
                statement => lines.extend(statement?.lines),
            }
        }
        Ok(lines)
    }

    /// As corrected, a period has its own lines alone: what it owes, wherever that was posted.
    pub fn statement(
        &self,
        period: Period,
        view: View,
        cost_center: Option<&str>,
    ) -> Result<Statement> {
        let statement = self.read(|db| {
            let closings = db.closings(NOW)?;
            let (stored, closing) = find(db, &closings, period, view)?;
            let (run, basis): (Run, Basis) = (db.document(stored.run)?, db.document(stored.basis)?);
            let (status, corrections) = match (closing, view) {
                (None, _) => (Status::Draft, corrections(db, &closings, period)?),
                (Some(_), View::Closed) => (Status::Closed, corrections(db, &closings, period)?),
                (Some(_), View::Corrected) => (Status::Corrected, Vec::new()),
            };
            let accepted = closing.map_or(&[][..], |stored| &stored.closing.accepted);
            let rules = db.document(run.rules)?;
            let team = self.team(&rules, period, cost_center)?;
            Ok(Statement::new(&rules, &run, status, &corrections, team)?
                .with_blockers(&basis.blockers, accepted))
        })?;
        // Blockers and counts are the whole tenant's.
        Ok(match self.within {
            Some(_) => Statement {
                blockers: Vec::new(),
                accepted: Vec::new(),
                records: 0,
                evaluations: 0,
                ..statement
            },
            None => statement,
        })
    }
}

//! What is read from a run's stored totals: budgets, anomalies, activity, and the change between months.

use std::collections::BTreeMap;

use chargebook_engine::calendar::Period;
use chargebook_engine::report::{
    Activity, Anomaly, Budgets, Correction, Outlook, Status, Variance,
};
use chargebook_engine::rules::{Rules, Tree};
use chargebook_engine::run::{Overview, Run};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::rules::tree_of;
use super::statement::{corrections, find};
use super::{App, View};
use crate::book::Book;
use crate::error::{Error, Kind, Result};
use crate::store::{Db, NOW};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Anomalies {
    pub period: Period,
    pub currency: String,
    pub anomalies: Vec<Anomaly>,
}

/// A month that has been run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PeriodRow {
    pub period: Period,
    pub status: Status,
}

/// That of its latest run, if it has one.
pub(super) fn overview(db: &mut Db<'_>, period: Period) -> Result<Option<Overview>> {
    let closings = db.closings(NOW)?;
    match find(db, &closings, period, View::Corrected) {
        Err(error) if error.kind == Kind::Missing => Ok(None),
        found => db
            .document::<Basis>(found?.0.basis)
            .and_then(|basis| db.document(basis.overview))
            .map(Some),
    }
}

/// A run's stored totals, with the cost center that they are to be narrowed to.
pub struct Totals {
    rules: Rules,
    tree: Tree,
    run: Run,
    overview: Overview,
    corrections: Vec<Correction>,
    is_closed: bool,
    only: Option<String>,
}

impl Totals {
    fn outlook(&self) -> Result<Outlook<'_>> {
        Ok(Outlook::new(
            &self.rules,
            &self.tree,
            (&self.run, &self.overview),
            self.is_closed,
            self.only.as_deref(),
        )?)
    }

    pub fn activity(&self) -> Result<Activity> {
        Ok(self.outlook()?.activity())
    }

    pub fn anomalies(&self) -> Result<Anomalies> {
        let (period, currency) = (self.run.period(), self.rules.currency.code.clone());
        Ok(Anomalies { period, currency, anomalies: self.outlook()?.anomalies() })
    }

    pub fn budgets(&self, book: &Book) -> Result<Budgets> {
        Ok(self.outlook()?.budgets(&book.budgets.of(self.run.period()), &self.corrections))
    }

    pub fn variance(&self, later: &Self) -> Result<Variance> {
        if self.rules.currency != later.rules.currency {
            return Err(Error::new(
                "the two months were run in different currencies",
                "run the older one again",
            ));
        }
        Ok(self.outlook()?.variance(&later.outlook()?))
    }
}

impl App<'_> {
    pub fn totals(&self, period: Period, view: View, cost_center: Option<&str>) -> Result<Totals> {
        self.read(|db| {
            let closings = db.closings(NOW)?;
            let (stored, closing) = find(db, &closings, period, view)?;
            let (run, basis): (Run, Basis) = (db.document(stored.run)?, db.document(stored.basis)?);
            let rules: Rules = db.document(run.rules)?;
            Ok(Totals {
                only: self.team(&rules, period, cost_center)?.map(str::to_owned),
                tree: tree_of(&rules)?,
                overview: db.document(basis.overview)?,
                corrections: corrections(db, &closings, period)?,
                is_closed: closing.is_some(),
                rules,
                run,
            })
        })
    }

    /// Each month is taken as corrected.
    pub fn variance(
        &self,
        from: Period,
        to: Period,
        cost_center: Option<&str>,
    ) -> Result<Variance> {
        self.totals(from, View::Corrected, cost_center)?.variance(&self.totals(
            to,
            View::Corrected,
            cost_center,
        )?)
    }

    /// The newest first.
    pub fn periods(&self) -> Result<Vec<PeriodRow>> {
        self.read(|db| {
            let mut periods: BTreeMap<_, _> =
                db.draft_periods()?.into_iter().map(|period| (period, Status::Draft)).collect();
            periods
                .extend(db.closings(NOW)?.latest().map(|it| (it.closing.period, Status::Closed)));
            Ok(periods
                .into_iter()
                .rev()
                .map(|(period, status)| PeriodRow { period, status })
                .collect())
        })
    }
}

//! The months of a range as cells of cost, for a query or an export.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use chargebook_base::error::{Error, Kind, Result};
use chargebook_engine::run::{CostIndex, DayCosts};
use chargebook_format::blob::Blob;
use chargebook_format::calendar::{Period, PeriodRange};
use chargebook_format::codec::Document;
use chargebook_format::money::Currency;
use chargebook_format::record::Run;
use chargebook_format::rules::{Rules, Tree};
use chargebook_report::costs::{BilledMonth, MonthCosts};
use chargebook_report::{Correction, Coverage, MonthState};

use crate::billing::outdated::outdated_note;
use crate::context::Viewer;
use crate::stored::period::StoredPeriod;
use crate::stored::range::{coverage, note_waiting_corrections, nothing_run};
use crate::stored::rules::{in_force, tree_of};
use crate::stored::summaries::{keep_summary, read_costs, summary};
use crate::stored::view::View;

/// All that a month's cells are made from.
pub struct CostInputs {
    pub(crate) rules: Rules,
    pub(crate) run: Arc<Run>,
    pub(crate) corrections: Vec<Correction>,
    pub(crate) index: CostIndex,
    /// The blobs of the index's days.
    pub(crate) days: Vec<Blob>,
    /// The cost centers that the reader is limited to.
    pub(crate) tops: Option<Vec<String>>,
    pub(crate) latest_tree: Arc<Tree>,
    pub(crate) todays_tree: Arc<Tree>,
}

impl CostInputs {
    fn billed_month(&self) -> BilledMonth<'_> {
        let Self { rules, run, corrections, index, tops, latest_tree, todays_tree, .. } = self;
        let tops = tops.as_deref();
        BilledMonth { rules, run, corrections, index, tops, latest_tree, todays_tree }
    }

    pub fn with_cells<T>(&self, read: impl FnOnce(&MonthCosts<'_>) -> Result<T>) -> Result<T> {
        let days = self.days.iter().map(|blob| DayCosts::decode(&blob.unpack()?));
        read(&MonthCosts::new(&self.billed_month(), days)?)
    }
}

pub(crate) struct RangeCosts<'a> {
    viewer: Viewer<'a>,
    view: View,
    coverage: Coverage,
    /// That of the range's last month that has been run, like `currency`.
    tree: Arc<Tree>,
    pub currency: Currency,
    todays_tree: Arc<Tree>,
    /// What was found in reading the months: that one is out of date, or has no team of the viewer.
    month_notes: Mutex<BTreeMap<Period, String>>,
}

impl<'a> RangeCosts<'a> {
    /// It is an error if no month has been run.
    pub(crate) fn open(viewer: &Viewer<'a>, range: PeriodRange, view: View) -> Result<Self> {
        let mut coverage = coverage(viewer.unfiltered(), range)?;
        let last =
            coverage.periods(MonthState::is_counted).pop().ok_or_else(|| nothing_run(&coverage))?;
        if view == View::Closed && viewer.limit().is_none() {
            note_waiting_corrections(viewer, &mut coverage)?;
        }
        let today = viewer.unfiltered().read(|db| {
            let version = in_force(db)?;
            db.document(version.rules)
        })?;
        let rules = StoredPeriod::open(viewer, last, view)?.rules;
        Ok(Self {
            viewer: viewer.clone(),
            view,
            coverage,
            tree: tree_of(&rules)?.into(),
            currency: rules.currency,
            todays_tree: tree_of(&today)?.into(),
            month_notes: Mutex::default(),
        })
    }

    /// Takes the other range's names of cost centers, and its currency.
    pub(crate) fn name_like(&mut self, other: &Self) {
        (self.tree, self.currency) = (Arc::clone(&other.tree), other.currency.clone());
    }

    /// With notes on the months that were read. All its notes are also warnings.
    pub fn into_coverage(self) -> Coverage {
        let mut coverage = self.coverage;
        coverage.notes.extend(
            self.month_notes.into_inner().unwrap_or_else(PoisonError::into_inner).into_values(),
        );
        for note in &coverage.notes {
            self.viewer.unfiltered().progress().warn_anyone(note);
        }
        coverage
    }

    fn note_on(&self, stored: &StoredPeriod<'_>) -> Result<Option<String>> {
        match stored.team(None) {
            Err(error) if error.kind == Kind::Missing => Ok(Some(format!(
                "{} is not counted, as it has no cost center that you may see.",
                stored.period
            ))),
            _ => outdated_note(&self.viewer, stored),
        }
    }

    /// Those that have been run, in order.
    pub fn periods(&self) -> Vec<Period> {
        self.coverage.periods(MonthState::is_counted)
    }

    pub fn month(&self, period: Period) -> Result<CostInputs> {
        let stored = self.stored(period)?;
        let (index, days) = self.day_costs(&stored)?;
        self.inputs(&stored, index, days)
    }

    /// For a query that needs no cells. A month gets a summary if it has none that adds up.
    pub fn with_summary<T>(
        &self,
        period: Period,
        read: impl FnOnce(&MonthCosts<'_>) -> Result<T>,
    ) -> Result<T> {
        let tenant = self.viewer.unfiltered();
        let stored = self.stored(period)?;
        let run = stored.stored.run;
        // The index tells only which rule a line is of, and no summed row shows that.
        let mut inputs = self.inputs(&stored, CostIndex::default(), Vec::new())?;
        if let Some(summary) = summary(tenant, run)?
            && let Some(costs) = MonthCosts::of_summary(&inputs.billed_month(), summary)
        {
            return read(&costs);
        }
        (inputs.index, inputs.days) = self.day_costs(&stored)?;
        inputs.with_cells(|costs| {
            keep_summary(tenant, run, costs);
            read(costs)
        })
    }

    fn stored(&self, period: Period) -> Result<StoredPeriod<'_>> {
        self.viewer.unfiltered().progress().proceed()?;
        let stored = StoredPeriod::open(&self.viewer, period, self.view)?;
        if stored.rules.currency != self.currency {
            return Err(Error::new(
                format!(
                    "{period} was run in {}, and another month in {}",
                    stored.rules.currency.code, self.currency.code
                ),
                "run the month with the older currency again",
            ));
        }
        let note = self.note_on(&stored)?.map(|note| (period, note));
        self.month_notes.lock().unwrap_or_else(PoisonError::into_inner).extend(note);
        Ok(stored)
    }

    /// A run of the first release has no index, so its audit trail is read, which takes longer.
    fn day_costs(&self, stored: &StoredPeriod<'_>) -> Result<(CostIndex, Vec<Blob>)> {
        match stored.inputs.costs {
            Some(index) => self.viewer.unfiltered().read(|db| read_costs(db, index)),
            None => stored.audit()?.costs(),
        }
    }

    fn inputs(
        &self,
        stored: &StoredPeriod<'_>,
        index: CostIndex,
        days: Vec<Blob>,
    ) -> Result<CostInputs> {
        let corrections =
            if self.view == View::Closed { stored.corrections()? } else { Vec::new() };
        Ok(CostInputs {
            rules: stored.rules.clone(),
            run: Arc::clone(&stored.run),
            corrections,
            index,
            days,
            tops: self.viewer.limit().map(<[String]>::to_vec),
            latest_tree: Arc::clone(&self.tree),
            todays_tree: Arc::clone(&self.todays_tree),
        })
    }
}

//! The forecast as people read it: the bills of its months, added up by window and cost center.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::Result;
use chargebook_format::calendar::{Calendar, Instant, Period, PeriodOrRange};
use chargebook_format::money::Money;
use chargebook_format::rules::Rules;
use chargebook_format::scaled::Quantity;
use chargebook_format::words::count;
use schemars::JsonSchema;
use serde::Serialize;

use super::history::History;
use super::past::PastForecast;
use super::ranges::Ranges;
use super::series::{CONFIDENCE_PERCENT, RANGE_MIN_DAYS, WEEK};
use crate::projection::Spending;
use crate::{Budget, Budgets, Figure, Subtree};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Forecast {
    pub currency: String,
    /// The cost center that it is narrowed to.
    pub cost_center: Option<String>,
    /// Where the known usage ends.
    pub through: Option<String>,
    /// How often a range is meant to hold.
    pub confidence: Figure,
    /// The month, its fiscal quarter and its fiscal year. There are none with too little history.
    pub windows: Vec<ForecastWindow>,
    /// The year's months, for all that is in view.
    pub months: Vec<ForecastMonth>,
    /// What the forecast would have said of the latest months, at the same point in each.
    pub past: Vec<PastForecast>,
    /// A sentence for each thing that is missing, or that makes the figures less sure.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ForecastWindow {
    pub window: PeriodOrRange,
    /// Parents before their children.
    pub cost_centers: Vec<ForecastRow>,
    pub total: ForecastRow,
}

/// Each amount is for the cost center and all below it, over the whole window.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ForecastRow {
    pub name: String,
    pub depth: usize,
    /// Its own, or else the sum of those below it.
    pub budget: Option<Figure>,
    pub spent: Figure,
    pub forecast: Figure,
    /// The range, unless the history is too short for one.
    pub low: Option<Figure>,
    pub high: Option<Figure>,
    /// The part that is a parent's own, and of no cost center below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<OwnForecast>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct OwnForecast {
    pub spent: Figure,
    pub forecast: Figure,
    /// Whether a team moves in or out, so that the amounts also hold what it spends under this
    /// parent before it leaves, less what it spends elsewhere before it comes.
    pub has_moves: bool,
}

impl OwnForecast {
    /// It follows the parent's name.
    pub fn label(&self) -> &'static str {
        if self.has_moves { "itself, and moves" } else { "itself" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MonthStage {
    Closed,
    /// It is over, and is not closed.
    Ended,
    Running,
    Ahead,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ForecastMonth {
    pub period: Period,
    pub stage: MonthStage,
    pub amount: Figure,
    /// The year up to this month's end, and its range.
    pub cumulative: Figure,
    pub low: Option<Figure>,
    pub high: Option<Figure>,
}

/// A month's bills, of which `projected` is the forecast.
pub struct MonthToCount {
    pub stage: MonthStage,
    pub bills: Budgets,
}

pub struct WindowToCount {
    pub window: PeriodOrRange,
    pub months: Vec<Period>,
    /// Each cost center's own, for the whole window.
    pub budgets: Vec<Budget>,
}

pub struct ForecastInputs<'a> {
    pub rules: &'a Rules,
    pub within: &'a Subtree<'a>,
    pub history: &'a History,
    /// The year's months that have bills, in order.
    pub months: &'a [MonthToCount],
    pub windows: &'a [WindowToCount],
}

/// What is spent and forecast over some months.
#[derive(Default)]
struct Sums {
    by_center: BTreeMap<u32, Spending>,
    /// By the name of each top-level cost center that the book no longer has.
    dropped: BTreeMap<String, Spending>,
    total: Spending,
}

impl ForecastRow {
    /// How it stands against its budget, in a few words.
    pub fn standing(&self) -> &'static str {
        match self.budget {
            Some(budget) if self.spent > budget => "over budget",
            Some(budget) if self.forecast > budget => "heading over",
            Some(budget) if self.high.is_some_and(|high| high > budget) => "may go over",
            _ => "",
        }
    }
}

impl MonthStage {
    pub fn words(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Ended => "ended, not closed",
            Self::Running => "running",
            Self::Ahead => "ahead",
        }
    }
}

impl Forecast {
    /// It has no figures, and says why.
    pub fn too_early(rules: &Rules, history_days: usize) -> Self {
        let note = format!(
            "There is too little history for a forecast: {} of recent usage, where it takes {WEEK}.",
            count(history_days, "day")
        );
        Self { notes: vec![note], ..Self::empty(rules) }
    }

    fn empty(rules: &Rules) -> Self {
        Self {
            currency: rules.currency.code.clone(),
            cost_center: None,
            through: None,
            confidence: Figure::ratio(CONFIDENCE_PERCENT, 100).unwrap_or_default(),
            windows: Vec::new(),
            months: Vec::new(),
            past: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn new(inputs: &ForecastInputs<'_>) -> Result<Self> {
        let ForecastInputs { rules, within, history, .. } = *inputs;
        let mut forecast = Self::empty(rules);
        forecast.cost_center = within.tops().first().map(|top| within.tree.name(*top).to_owned());
        if let Some(period) = Period::at(history.horizon.through, &rules.timezone) {
            forecast.through =
                Some(Calendar::new(period, &rules.timezone)?.show(history.horizon.through));
        }
        let mut ranges = Ranges::new(history, within);
        for window in inputs.windows {
            forecast.windows.push(inputs.window(window, &mut ranges)?);
        }
        let mut so_far = Spending::default();
        for MonthToCount { stage, bills } in inputs.months {
            let mut own = Sums::default();
            inputs.add(bills, &mut own);
            so_far.add(own.total);
            let error = ranges.error(None, inputs.end_of(bills.period)?);
            let year = inputs.row("", 0, None, so_far, error);
            forecast.months.push(ForecastMonth {
                period: bills.period,
                stage: *stage,
                amount: Figure::money(own.total.projected, &rules.currency),
                cumulative: year.forecast,
                low: year.low,
                high: year.high,
            });
        }
        if history.days < RANGE_MIN_DAYS {
            forecast.notes.push(format!(
                "There is too little history for a range: {} days of usage, where it takes {RANGE_MIN_DAYS}.",
                history.days
            ));
        }
        if !history.has_gpu_time_in_last_week() {
            let note = "No GPU time was used in the last week that is known, so none is forecast.";
            forecast.notes.push(note.to_owned());
        }
        Ok(forecast)
    }
}

impl ForecastInputs<'_> {
    fn end_of(&self, period: Period) -> Result<Instant> {
        Ok(Calendar::new(period, &self.rules.timezone)?.end)
    }

    fn add(&self, bills: &Budgets, sums: &mut Sums) {
        let money = |figure: Figure| self.rules.currency.rounded(figure.amount().shown());
        // Of two cost centers that have since been merged, one may hold the other.
        let mut above: Vec<Option<u32>> = Vec::new();
        for row in &bills.cost_centers {
            let spending = Spending { spent: money(row.spent), projected: money(row.projected) };
            let center = self.within.tree.find(&row.name);
            above.truncate(row.depth);
            match center {
                Some(_) if above.contains(&center) => {}
                Some(center) => sums.by_center.entry(center).or_default().add(spending),
                None if row.depth > 0 => {}
                None => sums.dropped.entry(row.name.clone()).or_default().add(spending),
            }
            if row.depth == 0 {
                sums.total.add(spending);
            }
            above.push(center);
        }
    }

    /// The cost centers from the top of what is in view down to this one. Empty if it is outside.
    fn path_to(&self, center: u32) -> Vec<u32> {
        let lineage = self.within.tree.lineage(center, self.within.end);
        let mut path: Vec<u32> = lineage.take_while(|it| self.within.holds(Some(*it))).collect();
        path.reverse();
        path
    }

    /// By cost center, its own budget or else the sum of those below it. `None` is all that is in view.
    fn budgets(&self, stated: &[Budget]) -> BTreeMap<Option<u32>, Money> {
        let found = |budget: &Budget| {
            let center = self.within.tree.find(&budget.cost_center)?;
            let amount = self.rules.currency.rounded(budget.amount);
            self.within.holds(Some(center)).then_some((Some(center), amount))
        };
        let own: BTreeMap<Option<u32>, Money> = stated.iter().filter_map(found).collect();
        let mut all = own.clone();
        for (center, amount) in own.iter().filter_map(|(center, it)| Some(((*center)?, *it))) {
            let above = self.path_to(center).into_iter().rev().skip(1).map(Some).chain([None]);
            for parent in above.take_while(|parent| !own.contains_key(parent)) {
                all.entry(parent).or_default().add(amount);
            }
        }
        all
    }

    /// The parents that one of the cost centers leaves or joins, from the first of the months on.
    fn parents_with_moves(
        &self,
        months: &[Period],
        centers: impl Iterator<Item = u32>,
    ) -> BTreeSet<u32> {
        let (tree, end) = (self.within.tree, self.within.end);
        let mut parents = BTreeSet::new();
        let Some((first, last)) = months.first().zip(months.last()) else { return parents };
        for center in centers {
            let parent_at = |hour| tree.lineage(center, hour).nth(1);
            for stretch in tree.stretches(center, first.hours().start..last.hours().end) {
                if parent_at(stretch.start) != parent_at(end) {
                    parents.extend([stretch.start, end].into_iter().filter_map(parent_at));
                }
            }
        }
        parents
    }

    fn window(&self, window: &WindowToCount, ranges: &mut Ranges<'_>) -> Result<ForecastWindow> {
        let mut sums = Sums::default();
        for month in self.months.iter().filter(|it| window.months.contains(&it.bills.period)) {
            self.add(&month.bills, &mut sums);
        }
        let end = match window.months.last() {
            Some(last) => self.end_of(*last)?,
            None => self.history.horizon.through,
        };
        let budgets = self.budgets(&window.budgets);
        let mut paths = BTreeSet::new();
        for center in sums.by_center.keys().chain(budgets.keys().flatten()) {
            let path = self.path_to(*center);
            paths.extend((1..=path.len()).map(|depth| path[..depth].to_vec()));
        }
        let spending_of = |center: u32| sums.by_center.get(&center).copied().unwrap_or_default();
        let mut of_children: BTreeMap<u32, Spending> = BTreeMap::new();
        for path in &paths {
            if let [.., parent, child] = path[..] {
                of_children.entry(parent).or_default().add(spending_of(child));
            }
        }
        let with_moves = self.parents_with_moves(&window.months, sums.by_center.keys().copied());
        let mut rows = Vec::new();
        for path in paths {
            let Some(&center) = path.last() else { continue };
            let spending = spending_of(center);
            let budget = budgets.get(&Some(center)).copied();
            let error = ranges.error(Some(center), end);
            let row =
                self.row(self.within.tree.name(center), path.len() - 1, budget, spending, error);
            let own = of_children.get(&center).map(|below| OwnForecast {
                spent: Figure::money(spending.spent.minus(below.spent), &self.rules.currency),
                forecast: Figure::money(
                    spending.projected.minus(below.projected),
                    &self.rules.currency,
                ),
                has_moves: with_moves.contains(&center),
            });
            let own = own.filter(|own| !own.spent.is_zero() || !own.forecast.is_zero());
            rows.push(ForecastRow { own, ..row });
        }
        for (name, spending) in sums.dropped.iter().filter(|_| self.within.is_whole()) {
            rows.push(self.row(name, 0, None, *spending, Some(Quantity::ZERO)));
        }
        // The budgets of some teams say nothing of what all may spend.
        let is_covered =
            |row: &ForecastRow| row.depth > 0 || row.budget.is_some() || row.forecast.is_zero();
        let budget = budgets.get(&None).copied().filter(|_| rows.iter().all(is_covered));
        let total = self.row("Total", 0, budget, sums.total, ranges.error(None, end));
        Ok(ForecastWindow { window: window.window, cost_centers: rows, total })
    }

    /// `error` is a part of what is still to come.
    fn row(
        &self,
        name: &str,
        depth: usize,
        budget: Option<Money>,
        Spending { spent, projected }: Spending,
        error: Option<Quantity>,
    ) -> ForecastRow {
        let currency = &self.rules.currency;
        let figure = |money| Figure::money(money, currency);
        let to_come = currency.exact(projected.minus(spent)).abs();
        let part = |part: Quantity| {
            currency.rounded(to_come.prorated(part, Quantity::ONE).unwrap_or(to_come).shown())
        };
        ForecastRow {
            name: name.to_owned(),
            depth,
            budget: budget.map(figure),
            spent: figure(spent),
            forecast: figure(projected),
            low: error.map(|error| figure(projected.minus(part(error.min(Quantity::ONE))))),
            high: error.map(|error| figure(projected.plus(part(error)))),
            own: None,
        }
    }
}

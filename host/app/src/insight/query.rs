//! `query`: the costs of a range of months, by any keys.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::progress::Progress;
use chargebook_format::calendar::{PeriodOrRange, PeriodRange};
use chargebook_format::words::suggest;
use chargebook_report::Coverage;
use chargebook_report::costs::{CostAnswer, CostKey, CostQuery, CostTable, MonthCosts};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::month_costs::RangeCosts;
use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::view::View;

const MAX_KEYS: usize = 6;
const MAX_FILTERS: usize = 100;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CostReport {
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Whether each month is as corrected, with no corrections of other months.
    pub corrected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared_with: Option<Coverage>,
    /// The names of the labels that the usage has.
    pub labels: BTreeSet<String>,
    #[serde(flatten)]
    pub answer: CostAnswer,
}

/// The rows add up to the statements. A correction counts in the month that it was posted in.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueryCosts {
    pub period: PeriodOrRange,
    /// Keys with commas between them: `period`, `day`, `cost_center`, `step`, `rule`, `pool`,
    /// `category`, `sku`, `class`, `cluster`, `workload` or `label.NAME`.
    #[serde(default)]
    pub by: String,
    /// Filters such as `sku=H100*` or `cost_center!=lab`, one to a line.
    #[serde(default, rename = "where")]
    pub filters: String,
    /// Only this many rows, and one more with the rest.
    pub top: Option<usize>,
    /// An earlier range, to rank what grew since. Both are taken as corrected.
    pub compare: Option<PeriodOrRange>,
    /// Each month as its latest restatement has it.
    #[serde(default)]
    pub corrected: bool,
}

impl Operation for QueryCosts {
    const ENDPOINT: Endpoint = Endpoint {
        id: "query",
        route: "GET /periods/{period}/query",
        access: Access::BILLS,
        body: Body::None,
        summary: "Costs by any keys, in rows that add up to the statements",
    };
}

fn parsed<'a, T: FromStr<Err: Display>>(
    field: &str,
    texts: impl Iterator<Item = &'a str>,
) -> Result<Vec<T>> {
    let wrong =
        |cause: T::Err| Error::from(Problem::new(cause.to_string(), "correct it").of_field(field));
    texts.filter(|text| !text.trim().is_empty()).map(|text| text.parse().map_err(wrong)).collect()
}

/// A month is the range of itself alone.
pub(crate) fn as_range(period: PeriodOrRange) -> Result<PeriodRange> {
    match period {
        PeriodOrRange::Range(range) => Ok(range),
        PeriodOrRange::Period(month) => PeriodRange::between(month, month).map_err(Error::corrupt),
    }
}

impl QueryCosts {
    pub fn query(&self) -> Result<CostQuery> {
        let refused =
            |field, cause: String, remedy| Err(Problem::new(cause, remedy).of_field(field).into());
        let mut by: Vec<CostKey> = parsed("by", self.by.split(','))?;
        let mut seen = BTreeSet::new();
        by.retain(|key| seen.insert(key.clone()));
        let query = CostQuery { by, filters: parsed("where", self.filters.lines())? };
        if query.by.len() > MAX_KEYS {
            return refused(
                "by",
                format!("it has more than {MAX_KEYS} keys"),
                "use fewer, or `export costs` for all of them",
            );
        }
        if query.filters.len() > MAX_FILTERS {
            return refused(
                "where",
                format!("there are more than {MAX_FILTERS} filters"),
                "use a glob for several values",
            );
        }
        match query.by.iter().find(|key| matches!(key, CostKey::Period | CostKey::Day)) {
            Some(key) if self.compare.is_some() => refused(
                "by",
                format!("no `{key}` is in both ranges, so its rows cannot be compared"),
                "leave out that key, or the comparison",
            ),
            _ => Ok(query),
        }
    }

    pub fn view(&self) -> View {
        View::of(self.corrected || self.compare.is_some())
    }
}

impl UseCase for QueryCosts {
    type Reply = CostReport;

    fn perform(self, viewer: &Viewer<'_>) -> Result<CostReport> {
        let asked = self.query()?;
        let query = &if self.compare.is_some() { asked.for_comparison() } else { asked.clone() };
        let open = |period| RangeCosts::open(viewer, as_range(period)?, self.view());
        let range = open(self.period)?;
        let mut earlier = self.compare.map(open).transpose()?;
        if let Some(earlier) = &mut earlier {
            earlier.name_like(&range);
        }
        let labels = SeenLabels::new(query);
        let table_of = |range: &RangeCosts<'_>| {
            // Each month joins the others as it ends, so no row is moved twice.
            let all = Mutex::new(CostTable::default());
            let periods = range.periods();
            let add_month = |period| {
                let read = |costs: &MonthCosts<'_>| labels.table(query, costs);
                let month = match query.needs_cells() {
                    true => range.month(period)?.with_cells(read)?,
                    false => range.with_summary(period, read)?,
                };
                Ok(all.lock().unwrap_or_else(PoisonError::into_inner).join(month, periods.len())?)
            };
            let months = periods.par_iter().copied().with_max_len(1);
            let added: Result<()> =
                viewer.unfiltered().runtime().sandbox.work(|| months.try_for_each(add_month));
            added.map(|()| all.into_inner().unwrap_or_else(PoisonError::into_inner))
        };
        let table = table_of(&range)?;
        let before = earlier.as_ref().map(table_of).transpose()?;
        let answer = table.answer(&asked.by, before, self.top, &range.currency);
        if answer.rows.is_empty() && !asked.filters.is_empty() {
            let warning = "nothing matches the filters; group by a key to see its values";
            viewer.unfiltered().progress().warn_anyone(warning);
        }
        Ok(CostReport {
            labels: labels.finish(viewer.unfiltered().progress()),
            answer,
            coverage: range.into_coverage(),
            corrected: self.view() == View::Corrected,
            compared_with: earlier.map(RangeCosts::into_coverage),
        })
    }
}

/// Gathers the names of the labels that the usage has.
pub(crate) struct SeenLabels<'a> {
    named: BTreeSet<&'a str>,
    seen: Mutex<BTreeSet<String>>,
}

impl<'a> SeenLabels<'a> {
    pub fn new(query: &'a CostQuery) -> Self {
        let keys = query.by.iter().chain(query.filters.iter().map(|filter| &filter.key));
        let named = keys.filter_map(|key| {
            if let CostKey::Label(name) = key { Some(name.as_str()) } else { None }
        });
        Self { named: named.collect(), seen: Mutex::default() }
    }

    /// The month's table. It notes the month's labels.
    pub fn table(&self, query: &CostQuery, costs: &MonthCosts<'_>) -> Result<CostTable> {
        let names = costs.label_names().into_iter().map(str::to_owned);
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).extend(names);
        Ok(CostTable::of(query, costs)?)
    }

    /// Warns of a label that the query names and no usage has, since it is mostly misspelt.
    pub fn finish(self, progress: &dyn Progress) -> BTreeSet<String> {
        let seen = self.seen.into_inner().unwrap_or_else(PoisonError::into_inner);
        for name in self.named.into_iter().filter(|name| !seen.contains(*name)) {
            let remedy = suggest(name, seen.iter().map(String::as_str), "check its name");
            progress.warn_anyone(&format!("no usage has the label `{name}`; {remedy}"));
        }
        seen
    }
}

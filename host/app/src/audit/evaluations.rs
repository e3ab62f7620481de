//! `evaluations`: a period's rule evaluations, as rows.

use chargebook_base::error::Result;
use chargebook_engine::call::Outcome;
use chargebook_format::calendar::Period;
use chargebook_report::{EvaluationRow, Selection, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, RowCount};
use crate::stored::audit::Audit;
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Filters {
    /// Only this step's
    pub step: Option<String>,
    /// Only this rule's
    pub rule: Option<String>,
    /// Only this cost center's own
    pub cost_center: Option<String>,
    /// Only this SKU's
    pub sku: Option<String>,
    /// Only those on this usage record
    pub record: Option<String>,
    /// Only those that add up to this line
    pub line: Option<String>,
    /// Only those that are applied, skipped or unrated
    pub outcome: Option<Outcome>,
}

/// Its reply may be too long to hold, so the rows are streamed.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListEvaluations {
    pub period: Period,
    #[serde(flatten)]
    pub filters: Filters,
    /// Draw this many at random.
    pub sample: Option<RowCount>,
    #[serde(default)]
    pub seed: u64,
    #[serde(default)]
    pub corrected: bool,
}

impl Operation for ListEvaluations {
    const ENDPOINT: Endpoint = Endpoint {
        id: "evaluations",
        route: "GET /periods/{period}/evaluations",
        access: Access::BILLS,
        body: Body::None,
        summary: "Rule evaluations, as a file",
    };
}

pub type RowSink<'a> = dyn FnMut(EvaluationRow) + Send + 'a;

impl ListEvaluations {
    pub fn stream(self, viewer: &Viewer<'_>, sink: &mut RowSink<'_>) -> Result<()> {
        let audit = StoredPeriod::open(viewer, self.period, View::of(self.corrected))?.audit()?;
        self.stream_from(&audit, sink)
    }

    /// Gives `sink` the selected evaluations, in the run's order.
    pub fn stream_from(self, audit: &Audit<'_>, sink: &mut RowSink<'_>) -> Result<()> {
        let Filters { step, rule, cost_center, sku, record, line, outcome } = self.filters;
        let sample = self.sample.map(|RowCount(size)| (size, self.seed));
        let selection = Selection { step, rule, cost_center, sku, record, line, outcome, sample };
        let mut selector =
            Selector::new(&audit.recorded.program, selection, audit.visible(), sink)?;
        audit.walk(Some(&mut selector))?;
        selector.finish();
        Ok(())
    }
}

//! A month's cells of cost and queries of them, from its bundle.

use std::sync::Arc;

use chargebook_base::error::{Error, Result};
use chargebook_engine::run::RecordedRun;
use chargebook_format::calendar::PeriodOrRange;
use chargebook_report::{Coverage, MonthState, RangeMonth};

use super::cost_export::CostExport;
use super::month_costs::CostInputs;
use super::query::{CostReport, QueryCosts, SeenLabels, as_range};
use crate::audit::bundled::BundledMonth;
use crate::stored::view::View;

impl BundledMonth<'_> {
    fn cost_inputs(&self, view: View) -> Result<CostInputs> {
        let audit = self.audit(view)?;
        let (index, days) = audit.costs()?;
        let RecordedRun { run, program, .. } = audit.recorded;
        let corrections = if view == View::Closed { self.corrections(&run)? } else { Vec::new() };
        let tree = Arc::new(program.tree);
        let (rules, latest_tree, todays_tree) = (program.rules, Arc::clone(&tree), tree);
        Ok(CostInputs {
            rules,
            run: Arc::new(run),
            corrections,
            index,
            days,
            tops: None,
            latest_tree,
            todays_tree,
        })
    }

    pub fn cost_export(&self, view: View) -> Result<CostExport> {
        let month = self.cost_inputs(view)?;
        CostExport::new(month.rules.currency.clone(), vec![month])
    }

    pub fn query(&self, request: &QueryCosts) -> Result<CostReport> {
        if request.compare.is_some() {
            return Err(Error::new(
                "a bundle holds one month, so it has none to compare with",
                "leave out --compare",
            ));
        }
        let (query, period) = (request.query()?, self.period());
        let labels = SeenLabels::new(&query);
        let month = self.cost_inputs(request.view())?;
        let table = month.with_cells(|costs| labels.table(&query, costs))?;
        let answer = table.answer(&query.by, None, request.top, &month.rules.currency);
        let labels = labels.finish(self.progress);
        let months = vec![RangeMonth { period, state: MonthState::Closed }];
        let coverage = Coverage::new(as_range(PeriodOrRange::Period(period))?, months);
        Ok(CostReport {
            coverage,
            corrected: request.corrected,
            compared_with: None,
            labels,
            answer,
        })
    }
}

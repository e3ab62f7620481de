//! A closed month's statement, ledger and explanations, from its bundle alone.

mod exports;
mod invoices;

use chargebook_base::error::{Error, Result};
use chargebook_base::progress::{Progress, WorkSize};
use chargebook_engine::replay::{Trust, check_bundle};
use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Facts;
use chargebook_format::ledger::{Movements, Posted};
use chargebook_format::log::{Closing, Leaf};
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use chargebook_report::{
    Correction, Journal, LineExplanation, LogRow, Restatement, Sample, Statement, Status,
    month_log_rows,
};

use super::explain::{Explanation, LineCorrection, Question};
use super::sample::DrawSample;
use crate::runtime::Runtime;
use crate::stored::audit::Audit;
use crate::stored::view::View;

/// A bundle that has replayed. Who signed it has not been checked.
pub struct BundledMonth<'a> {
    bundle: &'a Bundle,
    runtime: &'a Runtime,
    pub(crate) progress: &'a dyn Progress,
}

/// Announces the replay of all the bundle's runs, day by day.
pub fn begin_replay(bundle: &Bundle, progress: &dyn Progress) {
    let days = bundle.month.log.calendar.days().len() * bundle.own().count();
    progress.begin(&format!("Replaying {}", bundle.period), WorkSize::Days(days as u64));
}

impl<'a> BundledMonth<'a> {
    pub fn replay(
        bundle: &'a Bundle,
        runtime: &'a Runtime,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        begin_replay(bundle, progress);
        check_bundle(bundle, &Trust::default(), runtime, &|| progress.advance(1), &mut |_| Ok(()))?;
        Ok(Self { bundle, runtime, progress })
    }

    pub fn period(&self) -> Period {
        self.bundle.period
    }

    fn closing(&self, view: View) -> Result<(&'a Leaf, &'a Closing)> {
        view.pick(self.bundle.own()).ok_or_else(|| Error::corrupt("it has no close"))
    }

    fn rules(&self, hash: Hash) -> Result<&'a Rules> {
        self.bundle.month.rules.get(&hash).ok_or_else(|| Error::corrupt("it lacks a run's rules"))
    }

    fn run(&self, view: View) -> Result<Run> {
        Ok(self.bundle.document(self.closing(view)?.1.run)?)
    }

    /// What was posted in the month: earlier months' restatements, and its own close.
    fn posted_here(&self) -> Result<Vec<(&'a Leaf, &'a Closing)>> {
        Ok(self.bundle.incoming().chain([self.closing(View::Closed)?]).collect())
    }

    pub fn audit(&self, view: View) -> Result<Audit<'a>> {
        Audit::of_bundle(self.bundle, self.closing(view)?, self.runtime, self.progress)
    }

    /// What restatements of earlier months posted into the month of the `run`.
    pub(crate) fn corrections(&self, run: &Run) -> Result<Vec<Correction>> {
        let correction = |(leaf, restatement): (&Leaf, &Closing)| {
            let mut spellings = run.spellings.clone();
            spellings.extend(restatement.corrected.iter().flat_map(|it| it.spellings.clone()));
            let movements = self.bundle.document(restatement.posted)?;
            let corrects = restatement.period;
            Ok(Correction {
                corrects,
                movements,
                spellings,
                restatement: Some(Restatement::of(leaf)),
            })
        };
        self.bundle.incoming().map(correction).collect()
    }

    /// As corrected, a period has its own lines alone.
    pub fn statement(&self, view: View, cost_center: Option<&str>) -> Result<Statement> {
        let (_, closing) = self.closing(view)?;
        let run = self.run(view)?;
        let (status, corrections) = match view {
            View::Closed => (Status::Closed, self.corrections(&run)?),
            View::Corrected => (Status::Corrected, Vec::new()),
        };
        let statement =
            Statement::new(self.rules(run.rules)?, &run, status, &corrections, cost_center)?;
        let costs = self.bundle.document::<Facts>(run.facts)?.costs;
        Ok(statement
            .with_descriptions(&costs)
            .with_blockers(&closing.other_blockers, &closing.accepted))
    }

    pub fn journal(&self) -> Result<Journal> {
        let mut posted = Vec::new();
        for (leaf, closing) in self.posted_here()? {
            let movements: Movements = self.bundle.document(closing.posted)?;
            let postings = movements.postings(closing.period);
            posted.extend(Posted::all(leaf.index, closing.posted_in, closing.period, postings));
        }
        let run = self.run(View::Closed)?;
        let currency = &self.rules(run.rules)?.currency;
        let reasons = self.bundle.incoming().map(|(leaf, _)| (leaf.index, leaf.reason.clone()));
        let costs = self.bundle.document::<Facts>(run.facts)?.costs;
        Ok(Journal::new(self.period(), true, currency, &posted, &reasons.collect(), &costs))
    }

    pub fn log(&self) -> Result<Vec<LogRow>> {
        Ok(month_log_rows(self.bundle)?)
    }

    pub fn sample(&self, request: &DrawSample) -> Result<Sample> {
        let view = View::of(request.corrected);
        request.draw(&self.statement(view, None)?, || self.audit(view))
    }

    pub fn explain(&self, view: View, question: Question<'_>, limit: usize) -> Result<Explanation> {
        let audit = self.audit(view)?;
        if let Some(id) = audit.unknown_line(question)
            && let Some(correction) = self.explain_correction(&audit, id, limit)?
        {
            return Ok(correction);
        }
        audit.explain(question, limit)
    }

    /// Looks among the month's own restatements, and those of earlier months that posted into it.
    fn explain_correction(
        &self,
        audit: &Audit<'_>,
        id: &str,
        limit: usize,
    ) -> Result<Option<Explanation>> {
        let Self { bundle, runtime, progress } = *self;
        let currency = &audit.recorded.program.rules.currency;
        let restatements = bundle.incoming().chain(bundle.own().skip(1));
        let read_posted = |posted| Ok(bundle.document(posted)?);
        let found =
            LineCorrection::find(restatements, read_posted, id, &audit.visible(), currency)?;
        let Some(correction) = found else { return Ok(None) };
        if correction.row.corrects != self.period() {
            let lines = self.statement(View::Closed, None)?.lines;
            let line = lines.iter().rfind(|line| line.id == correction.id);
            let alone = |line| LineExplanation::of_correction_alone(line, currency, correction.row);
            return Ok(line.map(|line| Explanation::Line(Box::new(alone(line)))));
        }
        for (leaf, closing) in bundle.own().rev() {
            if let Some(line) = correction.line_in(&bundle.document(closing.run)?) {
                let audit = Audit::of_bundle(bundle, (leaf, closing), runtime, progress)?;
                return correction.explain(&audit, line, limit).map(Some);
            }
        }
        Ok(None)
    }
}

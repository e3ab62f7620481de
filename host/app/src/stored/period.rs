//! What is stored for a period: its close, its latest restatement or its latest draft.

use std::sync::Arc;

use chargebook_base::error::{Code, Kind, Result};
use chargebook_engine::run::Overview;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_format::facts::Facts;
use chargebook_format::ledger::Invoice;
use chargebook_format::record::{Acceptance, BlockerKind, Run};
use chargebook_format::rules::Rules;
use chargebook_format::words::{count, excerpt, list};
use chargebook_report::{Correction, LineRow, Restatement, Statement, Status, Subtree};
use chargebook_sandbox::memory;
use chargebook_store::{Closings, Db, NOW, StoredClosing, StoredRun};

use super::audit::Audit;
use super::inputs::RunInputs;
use super::invoices::UnpostedRun;
use super::rules::tree_of;
use super::view::View;
use crate::context::Viewer;

/// The size of a run of about 80,000 lines, which takes about 20 MiB to read.
const LARGE_RUN_BYTES: usize = 4 << 20;
/// A run's bytes and the run that they decode to take at least this many times its encoded size.
const DECODED_TIMES: usize = 2;

/// The run that `view` picks for a closed period, or else the period's draft.
pub(crate) fn find_run(
    db: &mut Db<'_>,
    closings: &Closings,
    period: Period,
    view: View,
) -> Result<StoredRun> {
    if let Some(stored) = view.pick(closings.of(period)) {
        return Ok(stored.stored_run());
    }
    if let Some(draft) = db.draft(period)? {
        return Ok(draft);
    }
    let others = db.draft_periods()?;
    let others = if others.is_empty() {
        String::new()
    } else {
        format!("; there are drafts of {}", list(others.iter().rev().map(Period::to_string)))
    };
    Err(Code::PeriodNotRun.because(
        format!("{period} has not been run"),
        format!("compute it with `chargebook run {period}`{others}"),
    ))
}

pub(crate) fn run_facts(db: &mut Db<'_>, stored: StoredRun) -> Result<Facts> {
    let inputs: RunInputs = db.document(stored.inputs)?;
    db.document(inputs.facts)
}

/// What restatements have posted into the period.
pub(crate) fn corrections(
    db: &mut Db<'_>,
    closings: &Closings,
    period: Period,
) -> Result<Vec<Correction>> {
    let correction = |StoredClosing { leaf, closing, .. }: &StoredClosing| {
        let mut spellings = db.spellings()?;
        spellings.extend(db.document::<Run>(closing.run)?.spellings);
        Ok(Correction {
            corrects: closing.period,
            movements: db.document(closing.posted)?,
            spellings,
            restatement: Some(Restatement::of(leaf)),
        })
    };
    closings.posted_in(period).map(correction).collect()
}

/// The overview of the period's latest run, if it has been run.
pub(crate) fn overview(db: &mut Db<'_>, period: Period) -> Result<Option<Overview>> {
    let closings = db.closings(NOW)?;
    let stored = match find_run(db, &closings, period, View::Corrected) {
        Err(error) if error.kind == Kind::Missing => return Ok(None),
        found => found?,
    };
    let inputs: RunInputs = db.document(stored.inputs)?;
    db.document(inputs.overview).map(Some)
}

/// A period's stored run, as one viewer may see it.
pub(crate) struct StoredPeriod<'a> {
    viewer: Viewer<'a>,
    pub period: Period,
    pub status: Status,
    pub stored: StoredRun,
    pub run: Arc<Run>,
    pub inputs: RunInputs,
    pub rules: Rules,
    /// All of the tenant's closes and restatements, as they stood when the period was opened.
    pub closings: Closings,
    accepted: Vec<Acceptance>,
}

impl<'a> StoredPeriod<'a> {
    pub fn open(viewer: &Viewer<'a>, period: Period, view: View) -> Result<Self> {
        let tenant = viewer.unfiltered();
        let open = |is_its_turn: bool| {
            tenant.read(|db| {
                let closings = db.closings(NOW)?;
                let stored = find_run(db, &closings, period, view)?;
                let packed = db.blob(stored.run)?;
                let size = packed.stated_size().unwrap_or_default();
                if size > LARGE_RUN_BYTES && !is_its_turn {
                    return Ok(None);
                }
                let closing = view.pick(closings.of(period));
                let status = match (closing, view) {
                    (None, _) => Status::Draft,
                    (Some(_), View::Closed) => Status::Closed,
                    (Some(_), View::Corrected) => Status::Corrected,
                };
                let accepted = closing.map(|it| it.closing.accepted.clone()).unwrap_or_default();
                let run = tenant.runtime().open_runs.get_or_decode(stored.run, || {
                    memory::check_room(size.saturating_mul(DECODED_TIMES))?;
                    Ok(Run::decode(&packed.unpack()?)?)
                })?;
                Ok(Some(Self {
                    viewer: viewer.clone(),
                    period,
                    status,
                    stored,
                    inputs: db.document(stored.inputs)?,
                    rules: db.document(run.rules)?,
                    run,
                    closings,
                    accepted,
                }))
            })
        };
        let mut is_its_turn = false;
        loop {
            if let Some(opened) = open(is_its_turn)? {
                return Ok(opened);
            }
            tenant.progress().wait_for_large_read()?;
            is_its_turn = true;
        }
    }

    /// The cost center to narrow a report to: the one that was asked for, or else the viewer's own.
    pub fn team<'n>(&'n self, asked: Option<&'n str>) -> Result<Option<&'n str>> {
        let Some(tops) = self.viewer.limit() else { return Ok(asked) };
        let tree = tree_of(&self.rules)?;
        let visible = Subtree::under(&tree, self.period, Some(tops));
        let own = tops.iter().map(String::as_str).find(|top| visible.holds_name(top));
        match asked.or(own).filter(|name| visible.holds_name(name)) {
            Some(name) => Ok(Some(name)),
            None => Err(Kind::Missing.because(
                format!(
                    "{} has no cost center `{}` that you may see",
                    self.period,
                    excerpt(asked.unwrap_or(&tops.join(", ")), 100)
                ),
                format!("you may see {}, and all below", list(tops)),
            )),
        }
    }

    /// What restatements have posted into the period.
    pub fn corrections(&self) -> Result<Vec<Correction>> {
        self.viewer.unfiltered().read(|db| corrections(db, &self.closings, self.period))
    }

    /// What closing the draft would issue. None, if an exchange rate that it may need is missing.
    pub fn draft_invoices(&self, db: &mut Db<'_>) -> Result<Vec<Invoice>> {
        let Self { run, rules, .. } = self;
        if run.blockers.iter().any(|blocker| blocker.kind == BlockerKind::NoRate) {
            return Ok(Vec::new());
        }
        UnpostedRun { run, facts: &db.document(run.facts)?, rules }.draft_invoices(db)
    }

    /// The run's recorded calls, to be asked about.
    pub fn audit(&self) -> Result<Audit<'a>> {
        Audit::of_store(&self.viewer, self.stored)
    }

    /// As corrected, a period has its own lines alone: what it owes, wherever that was posted.
    pub fn statement(&self, cost_center: Option<&str>) -> Result<Statement> {
        let corrections =
            if self.status == Status::Corrected { Vec::new() } else { self.corrections()? };
        self.statement_with(&corrections, cost_center)
    }

    /// The period's own lines, and those of the `corrections`.
    pub fn statement_with(
        &self,
        corrections: &[Correction],
        cost_center: Option<&str>,
    ) -> Result<Statement> {
        let team = self.team(cost_center)?;
        let facts: Facts = self.viewer.unfiltered().read(|db| db.document(self.run.facts))?;
        let statement = Statement::new(&self.rules, &self.run, self.status, corrections, team)?
            .with_descriptions(&facts.costs)
            .with_blockers(&self.inputs.blockers, &self.accepted);
        if self.viewer.limit().is_none() {
            return Ok(statement);
        }
        Ok(Statement {
            is_limited: true,
            blockers: Vec::new(),
            accepted: Vec::new(),
            records: 0,
            evaluations: 0,
            ..statement
        })
    }

    /// The statement's lines that are `wanted`, in all the cost centers that the viewer may see.
    pub fn visible_lines(&self, wanted: impl Fn(&LineRow) -> bool) -> Result<Vec<LineRow>> {
        let Some(tops) = self.viewer.limit() else {
            return Ok(self.statement(None)?.lines.iter().filter(wanted).collect());
        };
        let mut lines = Vec::new();
        for top in tops {
            match self.statement(Some(top)) {
                Err(error) if error.kind == Kind::Missing && tops.len() > 1 => {}
                statement => lines.extend(statement?.lines.iter().filter(&wanted)),
            }
        }
        Ok(lines)
    }

    /// For a report or an export, whose reader could take a draft for a close.
    pub fn warn_if_draft(&self) {
        if self.status != Status::Draft {
            return;
        }
        let mut warning = format!("{} is not closed: this is its latest draft", self.period);
        let blocker_count = self.run.blockers.len() + self.inputs.blockers.len();
        if blocker_count > 0 {
            let blockers = count(blocker_count, "blocker");
            warning += &format!("; it has {blockers}, so charges may be missing or wrong");
        }
        self.viewer.unfiltered().progress().warn(&warning);
    }
}

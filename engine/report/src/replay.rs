//! What a replay found, for an auditor's file.

use crate::Figure;
use std::collections::BTreeMap;

use chargebook_engine::program::Compiler;
use chargebook_engine::replay::{ReplayedRun, Trust, check_bundle};
use chargebook_format::Result;
use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::Period;
use chargebook_format::ledger::Movements;
use chargebook_format::log::{Closing, Event, Leaf, base64};
use chargebook_format::money::{Currency, Money};
use serde::Serialize;

use crate::log::LogRow;
use crate::statement::{AcceptedRow, PoolRow};

#[derive(Clone, Debug, Serialize)]
pub struct ReplayReport {
    pub tenant: String,
    pub period: Period,
    pub currency: String,
    /// The close's.
    pub digest: Hash,
    pub origin: String,
    pub log_size: u64,
    pub root: String,
    /// The key that signed the checkpoint.
    pub signer: String,
    /// Whether that is the key that the auditor gave, or was handed over to by it.
    pub signer_checked: bool,
    /// The size of the filed checkpoint that the log was shown to extend.
    pub since: Option<u64>,
    /// The close, then each restatement.
    pub runs: Vec<RunReport>,
    /// Corrections of earlier periods, which were checked against their leaves and not replayed.
    pub incoming: Vec<IncomingRow>,
    /// Amendments, voids, manual entries and reprices that concern the period.
    pub overrides: Vec<LogRow>,
    #[serde(skip)]
    money: Currency,
    #[serde(skip)]
    candidates: Vec<Leaf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RunReport {
    pub leaf: LogRow,
    pub digest: Hash,
    pub engine: u32,
    pub timezone: String,
    pub records: u64,
    pub calls: usize,
    pub evaluations: u64,
    pub lines: usize,
    pub total: Figure,
    /// The sum of the lines that it posted: for a restatement, its corrections.
    pub posted: Figure,
    pub posted_in: Period,
    pub pools: Vec<PoolRow>,
    pub sources: Vec<SourceRow>,
    pub modules: Vec<ModuleRow>,
    pub accepted: Vec<AcceptedRow>,
    /// Periods whose totals it took in, which were checked against their leaves.
    pub earlier: Vec<Period>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceRow {
    pub source: String,
    pub records: u64,
    pub gpu_hours: Figure,
    pub other_quantity: Figure,
}

#[derive(Clone, Debug, Serialize)]
pub struct ModuleRow {
    pub policy: String,
    pub version: String,
    pub hash: Hash,
    /// The digest of its source, as the module itself states it.
    pub source: Option<String>,
    pub steps: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct IncomingRow {
    pub leaf: LogRow,
    pub corrects: Period,
    pub lines: usize,
    pub total: Figure,
}

fn total(movements: &Movements) -> Money {
    movements.lines.iter().map(|line| line.amount).sum()
}

/// Replays a bundle, and reports what it holds. `progress` hears of each day.
pub fn replay(
    bundle: &Bundle,
    trust: &Trust,
    compiler: &dyn Compiler,
    progress: &(dyn Fn() + Sync),
) -> Result<ReplayReport> {
    let mut report = ReplayReport::new(bundle, trust);
    check_bundle(bundle, trust, compiler, progress, &mut |run| report.add_run(run))?;
    for (leaf, closing) in bundle.incoming() {
        report.add_incoming(leaf, closing, &bundle.document(closing.posted)?);
    }
    Ok(report)
}

impl ReplayReport {
    fn new(bundle: &Bundle, trust: &Trust) -> Self {
        let is_override = |leaf: &&Leaf| match &leaf.event {
            Event::Entry(manual) => manual.period == bundle.period,
            Event::Restate(closing) => closing.repriced && closing.period == bundle.period,
            event => event.touches().is_some(),
        };
        Self {
            tenant: String::new(),
            period: bundle.period,
            currency: String::new(),
            digest: Hash::default(),
            origin: bundle.checkpoint.origin.clone(),
            log_size: bundle.checkpoint.size,
            root: base64(&bundle.checkpoint.root),
            signer: bundle.history.keys.last().map(|(_, key)| key.to_string()).unwrap_or_default(),
            signer_checked: !trust.keys.is_empty(),
            since: trust.since.as_ref().map(|since| since.size),
            runs: Vec::new(),
            incoming: Vec::new(),
            overrides: Vec::new(),
            money: Currency { code: String::new(), digits: 0 },
            candidates: bundle.history.leaves.iter().filter(is_override).cloned().collect(),
        }
    }

    fn add_run(&mut self, replayed: ReplayedRun<'_>) {
        let ReplayedRun { leaf, closing, recorded, run, posted } = replayed;
        let rules = &recorded.program.rules;
        let calendar = &run.calendar;
        if self.runs.is_empty() {
            self.tenant = rules.tenant.clone();
            self.currency = rules.currency.code.clone();
            self.digest = closing.digest;
            self.money = rules.currency.clone();
            let concerns = |leaf: &&Leaf| {
                leaf.event
                    .touches()
                    .is_none_or(|span| span.start < calendar.end && span.end > calendar.start())
            };
            self.overrides = self.candidates.iter().filter(concerns).map(LogRow::new).collect();
        }
        let mut modules: BTreeMap<Hash, ModuleRow> = BTreeMap::new();
        for step in &recorded.program.steps {
            let manifest = step.policy.manifest();
            let hash = step.spec.module;
            let source = manifest.build.as_ref().map(|build| build.source.clone());
            let row = || ModuleRow {
                policy: step.spec.policy.clone(),
                version: manifest.version.clone(),
                hash,
                source,
                steps: Vec::new(),
            };
            modules.entry(hash).or_insert_with(row).steps.push(step.spec.name.clone());
        }
        let mut modules: Vec<ModuleRow> = modules.into_values().collect();
        modules.sort_by(|a, b| a.policy.cmp(&b.policy));
        let sources = run.sources.iter().map(|(source, total)| SourceRow {
            source: source.clone(),
            records: total.records,
            gpu_hours: total.gpu_hours.into(),
            other_quantity: total.other_quantity.into(),
        });
        let pools = run.movements.pools().into_iter();
        self.runs.push(RunReport {
            leaf: LogRow::new(leaf),
            digest: closing.digest,
            engine: run.engine.number(),
            timezone: rules.timezone.clone(),
            records: run.records(),
            calls: run.calls.len(),
            evaluations: run.evaluations(),
            lines: run.movements.lines.len(),
            total: Figure::money(total(&run.movements), &self.money),
            posted: Figure::money(total(posted), &self.money),
            posted_in: closing.posted_in,
            pools: pools
                .map(|(key, total)| {
                    PoolRow::new(recorded.program.pool_name(&key), total, &self.money)
                })
                .collect(),
            sources: sources.collect(),
            modules,
            accepted: run
                .blockers
                .iter()
                .chain(&closing.other_blockers)
                .filter_map(|blocker| AcceptedRow::of(blocker, &closing.accepted))
                .collect(),
            earlier: recorded.facts.earlier.iter().map(|carry| carry.period).collect(),
        });
    }

    fn add_incoming(&mut self, leaf: &Leaf, closing: &Closing, posted: &Movements) {
        let total = Figure::money(total(posted), &self.money);
        self.incoming.push(IncomingRow {
            leaf: LogRow::new(leaf),
            corrects: closing.period,
            lines: posted.lines.len(),
            total,
        });
    }
}

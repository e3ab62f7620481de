//! What a replay found, for an auditor's file.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::blob::Hash;
use crate::bundle::Bundle;
use crate::calendar::Period;
use crate::ledger::Movements;
use crate::log::{Checkpoint, Closing, Event, Leaf, Verifier, base64};
use crate::money::{Currency, Money, shown};
use crate::report::{AcceptedRow, LogRow, PoolRow};
use crate::run::{Run, Trail};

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
    pub total: String,
    /// The sum of the lines that it posted: for a restatement, its corrections.
    pub posted: String,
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
    pub gpu_hours: String,
    pub other_quantity: String,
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
    pub total: String,
}

fn total(movements: &Movements) -> Money {
    movements.lines.iter().map(|line| line.amount).sum()
}

impl ReplayReport {
    pub(super) fn new(
        bundle: &Bundle,
        trusted: Option<&Verifier>,
        since: Option<&Checkpoint>,
    ) -> Self {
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
            signer_checked: trusted.is_some(),
            since: since.map(|since| since.size),
            runs: Vec::new(),
            incoming: Vec::new(),
            overrides: Vec::new(),
            money: Currency { code: String::new(), digits: 0 },
            candidates: bundle.history.leaves.iter().filter(is_override).cloned().collect(),
        }
    }

    pub(super) fn add_run(
        &mut self,
        leaf: &Leaf,
        closing: &Closing,
        trail: &Trail,
        run: &Run,
        posted: &Movements,
    ) {
        let (rules, calendar) = (&trail.program.rules, &run.calendar);
        if self.runs.is_empty() {
            (self.tenant, self.currency, self.digest) =
                (rules.tenant.clone(), rules.currency.code.clone(), closing.digest);
            self.money = rules.currency.clone();
            let concerns = |leaf: &&Leaf| {
                leaf.event
                    .touches()
                    .is_none_or(|(start, end)| start < calendar.end && end > calendar.start())
            };
            self.overrides = self.candidates.iter().filter(concerns).map(LogRow::new).collect();
        }
        let mut modules: BTreeMap<Hash, ModuleRow> = BTreeMap::new();
        for step in &trail.program.steps {
            let (manifest, hash) = (step.policy.manifest(), step.spec.module);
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
            gpu_hours: shown(total.gpu_hours).to_string(),
            other_quantity: shown(total.other_quantity).to_string(),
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
            total: self.money.format(total(&run.movements)),
            posted: self.money.format(total(posted)),
            posted_in: closing.posted_in,
            pools: pools
                .map(|(key, total)| PoolRow::new(trail.program.pool_name(&key), total, &self.money))
                .collect(),
            sources: sources.collect(),
            modules,
            accepted: run
                .blockers
                .iter()
                .chain(&closing.other_blockers)
                .filter_map(|blocker| AcceptedRow::of(blocker, &closing.accepted))
                .collect(),
            earlier: trail.facts.earlier.iter().map(|carry| carry.period).collect(),
        });
    }

    pub(super) fn add_incoming(&mut self, leaf: &Leaf, closing: &Closing, posted: &Movements) {
        let total = self.money.format(total(posted));
        self.incoming.push(IncomingRow {
            leaf: LogRow::new(leaf),
            corrects: closing.period,
            lines: posted.lines.len(),
            total,
        });
    }
}

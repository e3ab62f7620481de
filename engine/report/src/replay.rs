//! What a replay found, for an auditor's file.

use std::collections::BTreeMap;

use chargebook_engine::program::Compiler;
use chargebook_engine::replay::{ReplayedRun, Trust, check_bundle};
use chargebook_engine::run::RecordedRun;
use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::Period;
use chargebook_format::ledger::Movements;
use chargebook_format::log::base64;
use chargebook_format::money::Money;
use chargebook_format::record::AcceptanceIndex;
use chargebook_format::{Error, Result};
use serde::Serialize;

use crate::changes::{self, ChangeRow};
use crate::findings::Findings;
use crate::provenance::{FileRow, loaded_files, rule_versions};
use crate::rule_changes::between_rules;
use crate::statement::{AcceptedRow, PoolRow};
use crate::{CostRow, Figure, LogRow, OverrideRow};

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
    /// The leaves that replaced a lost key. No key from before one vouches for the signer.
    pub breaks_of_trust: Vec<LogRow>,
    /// The size of the filed checkpoint that the log was shown to extend.
    pub since: Option<u64>,
    /// The stamped checkpoints from the close on.
    pub stamps: Vec<StampRow>,
    /// The close, then each restatement.
    pub runs: Vec<RunReport>,
    /// Corrections of earlier periods, which were checked against their leaves and not replayed.
    pub incoming: Vec<IncomingRow>,
    /// The versions of the rules since the close before, each with its author and approver.
    pub rules: Vec<OverrideRow>,
    pub files: Vec<FileRow>,
    /// Amendments, voids, entries, tables, reprices, and every change to the facts after the close.
    pub overrides: Vec<OverrideRow>,
    /// What differs first between the log's facts and those that were last posted, if anything does.
    pub awaits_restatement: Option<String>,
    /// What an auditor should look at, besides the flagged rules and overrides.
    pub flags: Vec<String>,
    /// The checks that could not be made, because an earlier release wrote the bundle or its leaves.
    pub too_old_for: Vec<String>,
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
    /// For a restatement, how its facts and rules differ from those that were posted before.
    pub changes: Vec<ChangeRow>,
    pub pools: Vec<PoolRow>,
    pub costs: Vec<CostRow>,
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
    /// The standard policy that a release of Chargebook shipped with just these bytes, if one did.
    pub released_as: Option<String>,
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

/// What an authority's stamp shows of a checkpoint.
#[derive(Clone, Debug, Serialize)]
pub struct StampRow {
    /// The size of the checkpoint.
    pub size: u64,
    /// The log had those leaves at this time.
    pub time: String,
    pub authority: String,
    /// Whether the authority is one that the auditor named.
    pub authority_checked: bool,
}

fn total(movements: &Movements) -> Money {
    movements.lines.iter().map(|line| line.amount).sum()
}

/// Replays a bundle, and reports what it holds. `progress` hears of each day. The caller checks
/// the stamps, and adds them.
pub fn replay(
    bundle: &Bundle,
    trust: &Trust,
    compiler: &dyn Compiler,
    progress: &(dyn Fn() + Sync),
) -> Result<ReplayReport> {
    let mut runs = Vec::new();
    let mut findings = Findings::new(bundle);
    check_bundle(bundle, trust, compiler, progress, &mut |replayed| {
        runs.push(RunReport::new(bundle, trust, &replayed)?);
        findings.add_run(&replayed)
    })?;
    let (rules, (_, close)) = (bundle.month.rules_at_close().zip(bundle.own().next()))
        .ok_or_else(|| Error::Corrupt("its close has no rules".to_owned()))?;
    let mut incoming = Vec::new();
    for (leaf, closing) in bundle.incoming() {
        let posted: Movements = bundle.document(closing.posted)?;
        incoming.push(IncomingRow {
            leaf: LogRow::new(leaf),
            corrects: closing.period,
            lines: posted.lines.len(),
            total: Figure::money(total(&posted), &rules.currency),
        });
    }
    let keys = &bundle.history.keys;
    let breaks = keys.all.iter().filter(|logged| logged.breaks_trust);
    Ok(ReplayReport {
        tenant: rules.tenant.clone(),
        period: bundle.period,
        currency: rules.currency.code.clone(),
        digest: close.digest,
        origin: bundle.checkpoint.origin.clone(),
        log_size: bundle.checkpoint.size,
        root: base64(&bundle.checkpoint.root),
        signer: keys.latest(),
        signer_checked: !trust.keys.is_empty(),
        breaks_of_trust: breaks.map(|logged| LogRow::new(&logged.leaf)).collect(),
        since: trust.since.as_ref().map(|since| since.size),
        stamps: Vec::new(),
        runs,
        incoming,
        rules: rule_versions(bundle).into_iter().map(OverrideRow::needing_approval).collect(),
        files: loaded_files(bundle),
        overrides: findings.overrides(rules)?,
        awaits_restatement: findings.late_data.clone(),
        flags: findings.flags.clone(),
        too_old_for: findings.too_old_for(),
    })
}

fn modules(recorded: &RecordedRun, trust: &Trust) -> Vec<ModuleRow> {
    let mut modules: BTreeMap<Hash, ModuleRow> = BTreeMap::new();
    for step in &recorded.program.steps {
        let manifest = step.policy.manifest();
        let hash = step.spec.module;
        let row = || ModuleRow {
            policy: step.spec.policy.clone(),
            version: manifest.version.clone(),
            hash,
            released_as: trust.released.get(&hash).cloned(),
            source: manifest.build.as_ref().map(|build| build.source.clone()),
            steps: Vec::new(),
        };
        modules.entry(hash).or_insert_with(row).steps.push(step.spec.name.clone());
    }
    let mut modules: Vec<ModuleRow> = modules.into_values().collect();
    modules.sort_by(|a, b| a.policy.cmp(&b.policy));
    modules
}

impl RunReport {
    fn new(bundle: &Bundle, trust: &Trust, replayed: &ReplayedRun<'_>) -> Result<Self> {
        let ReplayedRun { leaf, closing, recorded, before, run, posted, .. } = *replayed;
        let rules = &recorded.program.rules;
        let currency = &rules.currency;
        let sources = run.sources.iter().map(|(source, total)| SourceRow {
            source: source.clone(),
            records: total.records,
            gpu_hours: total.gpu_hours.into(),
            other_quantity: total.other_quantity.into(),
        });
        let pool = |(key, total): (String, _)| {
            PoolRow::new(recorded.program.pool_name(&key), total, currency)
        };
        let changes = before.into_iter().flat_map(|before| {
            let usage = changes::between_sources(&before.run.sources, &run.sources);
            let facts = changes::between_facts(&before.facts, &recorded.facts);
            [usage, facts, between_rules(&before.program.rules, rules)].concat()
        });
        let accepted = AcceptanceIndex::of(&closing.accepted);
        let blockers = run.blockers.iter().chain(&closing.other_blockers);
        Ok(Self {
            leaf: LogRow::new(leaf),
            digest: closing.digest,
            engine: run.engine.number(),
            timezone: rules.timezone.clone(),
            records: run.records(),
            calls: run.calls.len(),
            evaluations: run.evaluations(),
            lines: run.movements.lines.len(),
            total: Figure::money(total(&run.movements), currency),
            posted: Figure::money(total(posted), currency),
            posted_in: closing.posted_in,
            changes: changes::listed(changes),
            pools: run.movements.pools().into_iter().map(pool).collect(),
            costs: CostRow::all(&recorded.facts, currency, &bundle.month.log, closing.facts_at)?,
            sources: sources.collect(),
            modules: modules(recorded, trust),
            accepted: blockers.filter_map(|it| AcceptedRow::of(it, &accepted)).collect(),
            earlier: recorded.facts.earlier.iter().map(|carry| carry.period).collect(),
        })
    }
}

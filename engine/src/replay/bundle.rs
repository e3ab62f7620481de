//! Goes through a bundle's closes and restatements, in order.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::ledger::Movements;
use chargebook_format::log::{
    Checkpoint, Closing, InvoicesRoot, KeyChain, Leaf, LoggedKey, Verifier,
};
use chargebook_format::month::read_segment;
use chargebook_format::record::Run;
use chargebook_format::words::list;
use chargebook_format::{Error, Result};
use chargebook_sandbox::memory::{self, Items};
use chargebook_sandbox::{Sandbox, limits};
use chargebook_sdk::abi::fold;

use super::closing::ClosingCheck;
use super::days::BundleDays;
use super::difference;
use super::second_person::{AboveLimit, Measure, unapproved};
use crate::program::Compiler;
use crate::run::RecordedRun;

use rayon::prelude::*;

/// What the auditor brings.
#[derive(Default)]
pub struct Trust {
    /// If there are any keys, one must be the log's key, or an earlier key that handed over to it.
    pub keys: Vec<Verifier>,
    /// A checkpoint that was filed earlier.
    pub since: Option<Checkpoint>,
    /// The name of each standard policy that a release of Chargebook has shipped, by its module's hash.
    pub released: BTreeMap<Hash, String>,
}

/// A close or restatement that replayed as it was recorded.
pub struct ReplayedRun<'a> {
    pub leaf: &'a Leaf,
    pub closing: &'a Closing,
    pub recorded: &'a RecordedRun,
    /// The run that was last posted for the period.
    pub before: Option<&'a RecordedRun>,
    /// The run as it was computed again, so its blockers have this release's wording.
    pub run: &'a Run,
    pub posted: &'a Movements,
    /// The overrides that it posted, though they needed a second person and had none.
    pub above_limit: Vec<AboveLimit>,
}

/// Refuses a log whose latest key none of the `trusted` keys vouches for. No keys check nothing.
pub fn check_signer(keys: &KeyChain, trusted: &[Verifier]) -> Result<()> {
    let is_trusted = |logged: &LoggedKey| trusted.contains(&logged.key);
    if trusted.is_empty() || keys.unbroken().iter().any(is_trusted) {
        return Ok(());
    }
    if let Some(LoggedKey { leaf, .. }) =
        keys.unbroken().first().filter(|_| keys.all.iter().any(is_trusted))
    {
        return Err(Error::refused(
            format!(
                "leaf {} says that the log's key was lost, so that key does not vouch for the bundle's signer. {} gave the reason: {}",
                leaf.index, leaf.actor, leaf.reason
            ),
            "anyone can say so: ask the tenant, by another channel, whether it is true and for the new key",
        ));
    }
    Err(Error::refused(
        format!(
            "the bundle is not signed by that key, nor by one that it handed over to; its log has {}",
            list(keys.all.iter().map(|logged| logged.key.to_string()))
        ),
        "check where the bundle came from; for one made before a rotation, use the key of that time",
    ))
}

/// Shows each of the period's runs to `on_run`, the close first. `progress` hears of each day.
/// A mismatch is an [`Error::Corrupt`].
pub fn check_bundle(
    bundle: &Bundle,
    trust: &Trust,
    compiler: &dyn Compiler,
    progress: &(dyn Fn() + Sync),
    on_run: &mut dyn FnMut(ReplayedRun<'_>) -> Result<()>,
) -> Result<()> {
    let history = &bundle.history;
    let sandbox = compiler.sandbox();
    check_signer(&history.keys, &trust.keys)?;
    if let Some(cause) = trust.since.as_ref().and_then(|since| history.check_checkpoint(since)) {
        return Err(Error::Corrupt(format!("the checkpoint given with --since {cause}")));
    }
    check_segments(bundle, sandbox)?;
    let mut before: Option<RecordedRun> = None;
    let mut posted_facts_at = 0;
    let mut issued = Vec::new();
    let blobs = |hash, limit| bundle.blob(hash, limit);
    for (leaf, closing) in bundle.own() {
        bundle.check_proof(leaf)?;
        let recorded = RecordedRun::open(closing.run, &blobs, compiler)?;
        let days = BundleDays::new(bundle, leaf, &recorded.run, progress);
        let mut replayed = recorded.recompute(sandbox, &days, None, None)?;
        if let Some(difference) = difference::first(&recorded, &replayed, sandbox, &days, &blobs)? {
            let cause = days.first_unlogged(&replayed).unwrap_or_default() + &difference;
            return Err(Error::Corrupt(format!("leaf {} does not replay: {cause}", leaf.index)));
        }
        // The lines are equal, so one copy serves both runs.
        replayed.movements.lines = recorded.run.movements.lines.clone();
        memory::release_if_many(Items::Lines(replayed.movements.lines.len()));
        let responses: BTreeSet<_> = recorded.run.responses().collect();
        sandbox.work(|| {
            responses
                .par_iter()
                .try_for_each(|hash| blobs(*hash, limits::response_bytes(usize::MAX)).map(drop))
        })?;
        let posted: Movements = bundle.document(closing.posted)?;
        let check = ClosingCheck {
            history,
            month: &bundle.month,
            leaf,
            closing,
            recorded: &recorded,
            segments: &bundle.month.log.segments(closing.facts_at),
            before: before.as_ref(),
            posted: &posted,
            issued: &issued,
        };
        check.check(&|hash| bundle.fetch(hash))?;
        let above_limit = find_above_limit(bundle, &check, posted_facts_at, sandbox)?;
        on_run(ReplayedRun {
            leaf,
            closing,
            recorded: &recorded,
            before: before.as_ref(),
            run: &replayed,
            posted: &posted,
            above_limit,
        })?;
        posted_facts_at = closing.facts_at;
        before = Some(recorded);
        issued.extend(posted.invoices);
    }
    for (leaf, closing) in bundle.incoming() {
        bundle.check_proof(leaf)?;
        let posted: Movements = bundle.document(closing.posted)?;
        if closing.invoices != InvoicesRoot::of(&posted.invoices) {
            return Err(Error::Corrupt(format!(
                "leaf {} signs other invoices than it posts",
                leaf.index
            )));
        }
        let mut spellings = closing.corrected.iter().flat_map(|under| &under.spellings);
        if spellings.any(|(key, spelling)| fold(spelling) != *key) {
            return Err(Error::Corrupt(format!("leaf {} spells one SKU as another", leaf.index)));
        }
    }
    bundle.check_nothing_else()
}

/// Reads every segment of the month, since a run reads only those that stand.
fn check_segments(bundle: &Bundle, sandbox: &Sandbox) -> Result<()> {
    let mut by_blob: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for segment in bundle.month.log.all_segments() {
        by_blob.entry(segment.blob).or_default().push(segment);
    }
    sandbox.work(|| {
        by_blob.par_iter().try_for_each(|(blob, segments)| {
            let bytes = bundle.fetch(*blob)?;
            let mut distinct =
                segments.chunk_by(|a, b| (a.records, &a.extent) == (b.records, &b.extent));
            distinct.try_for_each(|same| read_segment(same[0], &bytes).map(drop))
        })
    })
}

/// Among the leaves from `first_leaf` on, which are those that no earlier closing has posted.
fn find_above_limit(
    bundle: &Bundle,
    check: &ClosingCheck<'_>,
    first_leaf: u64,
    sandbox: &Sandbox,
) -> Result<Vec<AboveLimit>> {
    let ClosingCheck { month, leaf, closing, recorded, .. } = *check;
    let controls = month.in_force(closing.facts_at).map(|version| &version.change.controls);
    let Some(limit) = controls.and_then(|controls| controls.second_person_above) else {
        return Ok(Vec::new());
    };
    let measure = Measure {
        log: &month.log,
        log_size: closing.facts_at,
        run: &recorded.run,
        plan: &recorded.plan()?,
        sandbox,
        days: &BundleDays::new(bundle, leaf, &recorded.run, &|| {}),
        blobs: &|hash, limit| bundle.blob(hash, limit),
    };
    measure.above_limit(unapproved(&month.log, first_leaf..closing.facts_at, leaf.index), limit)
}

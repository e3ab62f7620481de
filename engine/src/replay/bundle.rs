//! Goes through a bundle's closes and restatements, in order.

use std::collections::BTreeSet;

use chargebook_format::bundle::Bundle;
use chargebook_format::ledger::Movements;
use chargebook_format::log::{Checkpoint, Closing, Leaf, Verifier};
use chargebook_format::record::Run;
use chargebook_format::words::list;
use chargebook_format::{Error, Result};
use chargebook_sandbox::limits;

use super::closing::check_closing;
use super::days::BundleDays;
use super::difference;
use crate::program::Compiler;
use crate::run::RecordedRun;

use rayon::prelude::*;

/// What the auditor brings.
#[derive(Default)]
pub struct Trust {
    /// If there are any keys, one must be the log's key, or an earlier key of the log.
    pub keys: Vec<Verifier>,
    /// A checkpoint that was filed earlier.
    pub since: Option<Checkpoint>,
}

/// A close or restatement that replayed as it was recorded.
pub struct ReplayedRun<'a> {
    pub leaf: &'a Leaf,
    pub closing: &'a Closing,
    pub recorded: &'a RecordedRun,
    /// The run as it was computed again, so its blockers have this release's wording.
    pub run: &'a Run,
    pub posted: &'a Movements,
}

/// Shows each of the period's runs to `on_run`, the close first. `progress` hears of each day.
/// A mismatch is an [`Error::Corrupt`].
pub fn check_bundle(
    bundle: &Bundle,
    trust: &Trust,
    compiler: &dyn Compiler,
    progress: &(dyn Fn() + Sync),
    on_run: &mut dyn FnMut(ReplayedRun<'_>),
) -> Result<()> {
    let history = &bundle.history;
    let trusted = history.keys.iter().map(|(_, key)| key).find(|key| trust.keys.contains(key));
    if !trust.keys.is_empty() && trusted.is_none() {
        return Err(Error::refused(
            format!(
                "the bundle is not signed by that key, nor by one that it handed over to; its log has {}",
                list(history.keys.iter().map(|(_, key)| key.to_string()))
            ),
            "check where the bundle came from; for one made before a rotation, use the key of that time",
        ));
    }
    if let Some(cause) = trust.since.as_ref().and_then(|since| history.check_checkpoint(since)) {
        return Err(Error::Corrupt(format!("the checkpoint given with --since {cause}")));
    }
    let mut before: Option<RecordedRun> = None;
    let blobs = |hash, limit| bundle.blob(hash, limit);
    for (leaf, closing) in bundle.own() {
        bundle.check_proof(leaf)?;
        let recorded = RecordedRun::open(closing.run, &blobs, compiler)?;
        let days = BundleDays::new(bundle, &recorded.run, progress);
        let replayed = recorded.recompute(compiler.sandbox(), &days, None, None)?;
        if let Some(difference) =
            difference::first(&recorded, &replayed, compiler.sandbox(), &days, &blobs)?
        {
            return Err(Error::Corrupt(format!(
                "leaf {} does not replay: {difference}",
                leaf.index
            )));
        }
        let responses: BTreeSet<_> = recorded.run.responses().collect();
        compiler.sandbox().work(|| {
            responses
                .par_iter()
                .try_for_each(|hash| blobs(*hash, limits::response_bytes(usize::MAX)).map(drop))
        })?;
        let posted: Movements = bundle.document(closing.posted)?;
        check_closing(history, leaf, &recorded, before.as_ref(), &posted)?;
        on_run(ReplayedRun { leaf, closing, recorded: &recorded, run: &replayed, posted: &posted });
        before = Some(recorded);
    }
    for (leaf, closing) in bundle.incoming() {
        bundle.check_proof(leaf)?;
        bundle.document::<Movements>(closing.posted)?;
    }
    bundle.check_nothing_else()
}

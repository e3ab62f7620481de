//! Replays a bundle: computes each of its runs again from the facts, and compares everything.

mod difference;
mod report;
mod standing;

use rayon::prelude::*;

pub use self::report::{ReplayReport, RunReport};
pub use self::standing::check_closing;
use crate::bundle::{Bundle, BundleDays};
use crate::ledger::Movements;
use crate::log::{Checkpoint, Verifier};
use crate::run::{Compiler, Trail};
use crate::sandbox::limits;
use crate::words::list;
use crate::{Error, Result};

/// What the auditor brings.
#[derive(Default)]
pub struct Trust {
    /// If there are any, one must be the log's key or one that it was rotated from.
    pub keys: Vec<Verifier>,
    /// A checkpoint that was filed earlier.
    pub since: Option<Checkpoint>,
}

/// `progress` hears of each day. A mismatch is an [`Error::Corrupt`].
pub fn replay(
    bundle: &Bundle,
    trust: &Trust,
    compiler: &dyn Compiler,
    progress: &(dyn Fn() + Sync),
) -> Result<ReplayReport> {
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
    if let Some(cause) = trust.since.as_ref().and_then(|since| history.dispute(since)) {
        return Err(Error::Corrupt(format!("the checkpoint given with --since {cause}")));
    }
    let (mut report, mut before) =
        (ReplayReport::new(bundle, trusted, trust.since.as_ref()), None::<Trail>);
    let blobs = |hash, limit| bundle.blob(hash, limit);
    for (leaf, closing) in bundle.own() {
        bundle.check_proof(leaf)?;
        let trail = Trail::open(closing.run, &blobs, compiler)?;
        let days = BundleDays::new(bundle, &trail.run, progress);
        let replayed = trail.again(compiler.sandbox(), &days, None, None)?;
        if let Some(difference) =
            difference::first(&trail, &replayed, compiler.sandbox(), &days, &blobs)?
        {
            return Err(Error::Corrupt(format!(
                "leaf {} does not replay: {difference}",
                leaf.index
            )));
        }
        let responses: std::collections::BTreeSet<_> = trail.run.responses().collect();
        compiler.sandbox().work(|| {
            responses
                .par_iter()
                .try_for_each(|hash| blobs(*hash, limits::response_bytes(usize::MAX)).map(drop))
        })?;
        let posted: Movements = bundle.document(closing.posted)?;
        check_closing(history, leaf, &trail, before.as_ref(), &posted)?;
        report.add_run(leaf, closing, &trail, &replayed, &posted);
        before = Some(trail);
    }
    for (leaf, closing) in bundle.incoming() {
        bundle.check_proof(leaf)?;
        report.add_incoming(leaf, closing, &bundle.document(closing.posted)?);
    }
    bundle.check_nothing_else()?;
    Ok(report)
}

//! Which blockers a close or a restatement passes. Each acceptance covers one subject and size.

use std::collections::BTreeSet;

use chargebook_base::error::{Error, Result};
use chargebook_format::calendar::Period;
use chargebook_format::record::{Acceptance, AcceptanceIndex, Blocker, BlockerKind};
use chargebook_store::Closings;

use super::compute::Computed;
use crate::context::WholeTenant;
use crate::stored::audit::Audit;

/// The kinds of blocker that a close or restatement may pass, and why.
pub struct AcceptedBlockers<'a> {
    accept: Vec<BlockerKind>,
    reason: &'a str,
}

impl<'a> AcceptedBlockers<'a> {
    /// Refuses a kind that cannot be accepted. `withdraws` says whether the request also withdraws
    /// the facts that have vanished.
    pub fn new(kinds: &[BlockerKind], reason: &'a str, withdraws: bool) -> Result<Self> {
        if let Some(kind) = kinds.iter().find(|kind| !kind.is_acceptable()) {
            return Err(Error::new(format!("`{}` cannot be accepted", kind.name()), "clear it"));
        }
        if withdraws && kinds.contains(&BlockerKind::Vanished) {
            return Err(Error::new(
                "withdrawing takes the vanished facts off the bill, and accepting `vanished` keeps them",
                "choose one of the two",
            ));
        }
        let mut accept = kinds.to_vec();
        accept.sort();
        accept.dedup();
        Ok(Self { accept, reason })
    }

    /// The accepted kinds, sorted and without repeats.
    pub fn into_kinds(self) -> Vec<BlockerKind> {
        self.accept
    }
}

impl Computed<'_> {
    /// The run's own blockers, and those from outside it.
    pub(crate) fn blockers(&self) -> impl Iterator<Item = &Blocker> {
        self.run.blockers.iter().chain(&self.inputs.blockers)
    }
}

impl AcceptedBlockers<'_> {
    /// The acceptances to record: one for each blocker in the run that is accepted, earlier or now.
    pub(crate) fn acceptances(
        &self,
        computed: &Computed<'_>,
        inherited: &[Acceptance],
    ) -> Vec<Acceptance> {
        let inherited = AcceptanceIndex::of(inherited);
        let acceptance = |blocker: &Blocker| {
            let earlier = inherited.covering(blocker).pop();
            let is_accepted_now = self.accept.contains(&blocker.kind);
            match earlier {
                Some(earlier) => Some(Acceptance::of(blocker, &earlier.reason)),
                None => is_accepted_now.then(|| Acceptance::of(blocker, self.reason)),
            }
        };
        computed.blockers().filter_map(acceptance).collect()
    }
}

/// What the period's close and restatements accepted, each with its subject and size.
pub(crate) fn earlier_acceptances(
    tenant: &WholeTenant<'_>,
    closings: &Closings,
    period: Period,
    computed: &Computed<'_>,
) -> Result<Vec<Acceptance>> {
    // Accepting `vanished` settles those facts, so a later blocker is always about others.
    let kinds: BTreeSet<BlockerKind> = computed.blockers().map(|blocker| blocker.kind).collect();
    let is_needed = |accepted: &&Acceptance| {
        accepted.kind != BlockerKind::Vanished && kinds.contains(&accepted.kind)
    };
    let mut all = Vec::new();
    for stored in closings.of(period) {
        let needed = stored.closing.accepted.iter().filter(is_needed);
        let (sized, by_kind): (Vec<_>, Vec<_>) = needed.partition(|it| it.extent.is_some());
        all.extend(sized.into_iter().cloned());
        if by_kind.is_empty() {
            continue;
        }
        // The first layout has no sizes, so they are measured on the run that was accepted.
        let run = Audit::of_store(&tenant.as_viewer(), stored.stored_run())?.walk(None)?;
        for blocker in run.blockers {
            if let Some(accepted) = by_kind.iter().find(|accepted| accepted.kind == blocker.kind) {
                all.push(Acceptance::of(&blocker, &accepted.reason));
            }
        }
    }
    Ok(all)
}

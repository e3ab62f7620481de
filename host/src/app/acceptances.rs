//! Which blockers a close or a restatement passes. Each acceptance covers one subject and size.

use chargebook_engine::calendar::Period;
use chargebook_engine::run::{Acceptance, Blocker, BlockerKind};

use super::App;
use super::compute::Computed;
use crate::error::Result;
use crate::store::Closings;

/// The kinds of blocker that may be passed, and why the whole thing is being done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Consent<'a> {
    pub accept: &'a [BlockerKind],
    pub reason: &'a str,
}

impl Computed<'_> {
    /// The run's own blockers, and those from outside it.
    pub(super) fn blockers(&self) -> impl Iterator<Item = &Blocker> {
        self.run.blockers.iter().chain(&self.basis.blockers)
    }
}

impl Consent<'_> {
    /// The acceptances to record: one for each blocker in the run that is accepted, earlier or now.
    pub(super) fn acceptances(
        &self,
        computed: &Computed<'_>,
        inherited: &[Acceptance],
    ) -> Vec<Acceptance> {
        let acceptance = |blocker: &Blocker| {
            let earlier = inherited.iter().rfind(|accepted| accepted.covers(blocker));
            let is_accepted_now =
                self.accept.contains(&blocker.kind) && blocker.kind.is_acceptable();
            match earlier {
                Some(earlier) => Some(Acceptance::of(blocker, &earlier.reason)),
                None => is_accepted_now.then(|| Acceptance::of(blocker, self.reason)),
            }
        };
        computed.blockers().filter_map(acceptance).collect()
    }
}

impl App<'_> {
    /// What the period's close and restatements accepted, each with its subject and size.
    pub(super) fn earlier_acceptances(
        &self,
        closings: &Closings,
        period: Period,
        computed: &Computed<'_>,
    ) -> Result<Vec<Acceptance>> {
        // Accepting `vanished` settles those facts, so a later blocker is always about others.
        let is_needed = |accepted: &&Acceptance| {
            accepted.kind != BlockerKind::Vanished
                && computed.blockers().any(|it| it.kind == accepted.kind)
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
            for blocker in self.open(stored.stored_run())?.walk(None)?.blockers {
                let accepted = by_kind.iter().find(|accepted| accepted.kind == blocker.kind);
                all.extend(accepted.map(|accepted| Acceptance::of(&blocker, &accepted.reason)));
            }
        }
        Ok(all)
    }
}

//! Whether a stored draft or close is behind what the store now holds, found without running it.

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::log::Event;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_report::Status;
use chargebook_store::{Db, NOW, StoredClosing};

use super::blockers;
use crate::context::Viewer;
use crate::stored::inputs::RunInputs;
use crate::stored::late;
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

/// What a limited viewer is told, since the details are the whole tenant's.
const SOMETHING_CHANGED: &str = "its facts or rules have changed";

#[derive(Default)]
pub struct Outdated {
    /// Each as in "its costs have changed". There is none if the period is up to date.
    pub causes: Vec<String>,
    /// The draft's blockers that no longer stand.
    pub cleared: Vec<Blocker>,
}

/// What a stored run was computed from. It can be kept, since it has none of the run's lines.
pub(crate) struct RunBasis {
    period: Period,
    status: Status,
    rules: Hash,
    log_size: u64,
    inputs: RunInputs,
    /// The period's close or latest restatement.
    latest: Option<StoredClosing>,
}

impl RunBasis {
    pub fn of(stored: &StoredPeriod<'_>) -> Self {
        Self {
            period: stored.period,
            status: stored.status,
            rules: stored.run.rules,
            log_size: stored.stored.log_size,
            inputs: stored.inputs.clone(),
            latest: stored.closings.of(stored.period).next_back().cloned(),
        }
    }

    /// A sentence that says why the period is out of date, if it is.
    pub fn outdated_note(&self, viewer: &Viewer<'_>) -> Result<Option<String>> {
        let Outdated { causes, .. } = Outdated::find(viewer, self)?;
        let (period, words) = (self.period, causes.join("; "));
        Ok((!causes.is_empty()).then(|| match self.status {
            Status::Draft => {
                format!("{period} is out of date until its draft is run again: {words}.")
            }
            _ => format!("{period} is out of date until it is restated: {words}."),
        }))
    }
}

impl Outdated {
    /// A closed period is compared as it was last posted. New rules do not outdate it.
    pub(crate) fn find(viewer: &Viewer<'_>, basis: &RunBasis) -> Result<Self> {
        let found = viewer.unfiltered().read(|db| {
            let log_size = db.log_size()?;
            let Some(latest) = &basis.latest else {
                return Self::of_draft(db, basis, log_size);
            };
            let change = late::change_since_posting(db, latest, log_size)?;
            let causes = change.map(|change| format!("its {}", change.words));
            Ok(Self { causes: causes.into_iter().collect(), cleared: Vec::new() })
        })?;
        if viewer.limit().is_some() && !found.causes.is_empty() {
            return Ok(Self { causes: vec![SOMETHING_CHANGED.to_owned()], cleared: Vec::new() });
        }
        Ok(found)
    }

    fn of_draft(db: &mut Db<'_>, draft: &RunBasis, log_size: u64) -> Result<Self> {
        let mut found = Self::default();
        let has_log_grown = log_size != draft.log_size;
        if db.latest_rules()? != Some(draft.rules) {
            found.causes.push("the rules have changed".to_owned());
        }
        // The end of a month changes its exchange rates, with nothing added to the log.
        if has_log_grown || draft.inputs.query.is_running {
            let change = late::change_since_draft(db, &draft.inputs, log_size)?;
            found.causes.extend(change.map(|words| format!("its {words}")));
        }
        let has_queued_usage = db.has_queued_usage(&draft.inputs.query.calendar.whole_span())?;
        if has_queued_usage && found.causes.is_empty() {
            found.causes.push("usage has been posted since".to_owned());
        }
        if has_log_grown {
            found.compare_blockers(db, draft, log_size)?;
        }
        Ok(found)
    }

    /// Compares the blockers that come from outside the run.
    fn compare_blockers(&mut self, db: &mut Db<'_>, draft: &RunBasis, log_size: u64) -> Result<()> {
        let then = &draft.inputs.blockers;
        let now = blockers::of_open_period(db, draft.period, log_size)?;
        let is_cleared = |blocker: &&Blocker| match blocker.kind {
            BlockerKind::LateData | BlockerKind::Vanished | BlockerKind::NoCost => {
                !now.iter().any(|it| (it.kind, &it.message) == (blocker.kind, &blocker.message))
            }
            _ => false,
        };
        self.cleared = then.iter().filter(is_cleared).cloned().collect();
        let new = now.iter().filter(|blocker| !then.contains(blocker));
        self.causes.extend(new.map(|blocker| format!("it has a new blocker: {}", blocker.message)));
        for blocker in &self.cleared {
            if !now.iter().any(|it| it.kind == blocker.kind && !then.contains(it)) {
                self.causes.push(format!("a blocker `{}` has been cleared", blocker.kind.name()));
            }
        }
        if then.iter().any(|blocker| blocker.kind == BlockerKind::Unapproved)
            && has_new_approval(db, draft)?
        {
            self.causes.push("overrides have been approved".to_owned());
        }
        self.causes.dedup();
        Ok(())
    }
}

fn has_new_approval(db: &mut Db<'_>, draft: &RunBasis) -> Result<bool> {
    Ok(db.leaves_of("approval", NOW)?.iter().any(|leaf| {
        leaf.index >= draft.log_size
            && matches!(&leaf.event, Event::Approval(approval) if approval.period == draft.period)
    }))
}

/// A sentence that says why the period is out of date, if it is.
pub(crate) fn outdated_note(
    viewer: &Viewer<'_>,
    stored: &StoredPeriod<'_>,
) -> Result<Option<String>> {
    RunBasis::of(stored).outdated_note(viewer)
}

/// For a page that shows a part of a month that has been run.
pub fn outdated_note_of(viewer: &Viewer<'_>, period: Period) -> Result<Option<String>> {
    outdated_note(viewer, &StoredPeriod::open(viewer, period, View::Corrected)?)
}

/// For a report or an export, whose reader could take an old run for today's.
pub(crate) fn warn_if_outdated(viewer: &Viewer<'_>, stored: &StoredPeriod<'_>) -> Result<()> {
    if let Some(note) = outdated_note(viewer, stored)? {
        viewer.unfiltered().progress().warn(&note);
    }
    Ok(())
}

//! A recorded run, opened from the store or from a bundle, to be asked about.

use chargebook_base::error::{Error, Result};
use chargebook_base::progress::{Progress, WorkSize};
use chargebook_engine::call::Observer;
use chargebook_engine::replay::BundleDays;
use chargebook_engine::run::RecordedRun;
use chargebook_format::bundle::Bundle;
use chargebook_format::facts::Segments;
use chargebook_format::log::Leaf;
use chargebook_format::record::Run;
use chargebook_report::Subtree;
use chargebook_store::StoredRun;

use super::inputs::{StoredDays, segments};
use super::rules::blob_reader;
use super::view::View;
use crate::context::{Viewer, WholeTenant};
use crate::runtime::Runtime;

enum Origin<'a> {
    Store(WholeTenant<'a>, Segments),
    /// With the leaf of the run's close or restatement.
    Bundle(&'a Bundle, &'a Leaf),
}

pub struct Audit<'a> {
    pub recorded: RecordedRun,
    /// The cost centers that the reader is limited to.
    limit: Option<Vec<String>>,
    origin: Origin<'a>,
    runtime: &'a Runtime,
    progress: &'a dyn Progress,
}

impl<'a> Audit<'a> {
    pub(crate) fn of_store(viewer: &Viewer<'a>, stored: StoredRun) -> Result<Self> {
        let tenant = viewer.unfiltered();
        let recorded = RecordedRun::open(stored.run, &blob_reader(tenant), tenant.runtime())?;
        let segments = tenant.read(|db| segments(db, &recorded.run.calendar, stored.log_size))?;
        Ok(Self {
            recorded,
            limit: viewer.limit().map(<[String]>::to_vec),
            origin: Origin::Store(*tenant, segments),
            runtime: tenant.runtime(),
            progress: tenant.progress(),
        })
    }

    pub fn of_bundle(
        bundle: &'a Bundle,
        view: View,
        runtime: &'a Runtime,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let (leaf, closing) =
            view.pick(bundle.own()).ok_or_else(|| Error::corrupt("it has no close"))?;
        let recorded =
            RecordedRun::open(closing.run, &|hash, limit| bundle.blob(hash, limit), runtime)?;
        Ok(Self { recorded, limit: None, origin: Origin::Bundle(bundle, leaf), runtime, progress })
    }

    /// The cost centers that the reader may see.
    pub(crate) fn visible(&self) -> Subtree<'_> {
        Subtree::under(
            &self.recorded.program.tree,
            self.recorded.run.period(),
            self.limit.as_deref(),
        )
    }

    /// Goes through the run from its recorded responses.
    pub(crate) fn walk(&self, observer: Option<&mut dyn Observer>) -> Result<Run> {
        let recorded = &self.recorded;
        let sandbox = &self.runtime.sandbox;
        self.progress.begin(
            &format!("Reading the audit trail of {}", recorded.run.period()),
            WorkSize::Days(recorded.run.usage.len() as u64),
        );
        Ok(match &self.origin {
            Origin::Store(tenant, segments) => recorded.walk(
                sandbox,
                &StoredDays { tenant, segments },
                &blob_reader(tenant),
                observer,
            ),
            Origin::Bundle(bundle, leaf) => {
                let advance = || self.progress.advance(1);
                recorded.walk(
                    sandbox,
                    &BundleDays::new(bundle, leaf, &recorded.run, &advance),
                    &|hash, limit| bundle.blob(hash, limit),
                    observer,
                )
            }
        }?)
    }
}

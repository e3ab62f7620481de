//! A recorded run, opened from the store or from a bundle, to be asked about.

use chargebook_engine::Result as EngineResult;
use chargebook_engine::blob::Hash;
use chargebook_engine::bundle::{Bundle, BundleDays};
use chargebook_engine::calendar::Period;
use chargebook_engine::report::{EvaluationRow, Selection, Selector, Subtree};
use chargebook_engine::run::{Outcome, Run, Trail, Witness};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::archive::Reading;
use super::basis::Segments;
use super::{Amount, App, Listener, View};
use crate::error::Result;
use crate::modules::Runtime;
use crate::store::StoredRun;

#[derive(Default, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct Filters {
    /// Only this step's
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
    /// Only this rule's
    #[arg(long, value_name = "NAME")]
    pub rule: Option<String>,
    /// Only this cost center's own
    #[arg(long, value_name = "NAME")]
    pub cost_center: Option<String>,
    /// Only this SKU's
    #[arg(long, value_name = "NAME")]
    pub sku: Option<String>,
    /// Only those on this usage record
    #[arg(long, value_name = "ID")]
    pub record: Option<String>,
    /// Only those that add up to this line
    #[arg(long, value_name = "ID")]
    pub line: Option<String>,
    /// Only those that are applied, skipped or unrated
    #[arg(long, value_parser = |name: &str| Outcome::named(name).ok_or("it is not applied, skipped or unrated"))]
    pub outcome: Option<Outcome>,
}

enum Origin<'a> {
    Store(App<'a>, Segments),
    Bundle(&'a Bundle),
}

pub struct Audit<'a> {
    pub trail: Trail,
    /// The cost centers that the reader is limited to.
    within: Option<&'a [String]>,
    origin: Origin<'a>,
    runtime: &'a Runtime,
    listener: &'a dyn Listener,
}

impl<'a> App<'a> {
    pub(super) fn blobs(&self) -> impl Fn(Hash, usize) -> EngineResult<Vec<u8>> + Sync {
        |hash, limit| self.read(|db| db.blob(hash))?.unpack_within(limit)
    }

    pub(super) fn open(&self, stored: StoredRun) -> Result<Audit<'a>> {
        let trail = Trail::open(stored.run, &self.blobs(), self.runtime)?;
        let segments = self.read(|db| Segments::read(db, &trail.run.calendar, stored.log_size))?;
        Ok(Audit {
            within: self.within,
            trail,
            origin: Origin::Store(*self, segments),
            runtime: self.runtime,
            listener: self.listener,
        })
    }

    pub fn audit(&self, period: Period, view: View) -> Result<Audit<'a>> {
        self.open(self.stored_run(period, view)?)
    }
}

impl<'a> Audit<'a> {
    pub fn of_bundle(
        bundle: &'a Bundle,
        view: View,
        runtime: &'a Runtime,
        listener: &'a dyn Listener,
    ) -> Result<Self> {
        let run = view.pick(bundle.own()).map(|(_, closing)| closing.run).unwrap_or_default();
        let trail = Trail::open(run, &|hash, limit| bundle.blob(hash, limit), runtime)?;
        Ok(Self { trail, within: None, origin: Origin::Bundle(bundle), runtime, listener })
    }

    /// All that the reader may see.
    pub(super) fn visible(&self) -> Subtree<'_> {
        Subtree::under(&self.trail.program.tree, self.trail.run.period(), self.within)
    }

    /// Goes through the run from its recorded responses.
    pub(super) fn walk(&self, witness: Option<&mut dyn Witness>) -> Result<Run> {
        let (trail, sandbox) = (&self.trail, &self.runtime.sandbox);
        self.listener.begin(
            &format!("Reading the audit trail of {}", trail.run.period()),
            Amount::Days(trail.run.usage.len() as u64),
        );
        Ok(match &self.origin {
            Origin::Store(app, segments) => {
                trail.walk(sandbox, &Reading { app: *app, segments }, &app.blobs(), witness)
            }
            Origin::Bundle(bundle) => {
                let advance = || self.listener.advance(1);
                trail.walk(
                    sandbox,
                    &BundleDays::new(bundle, &trail.run, &advance),
                    &|hash, limit| bundle.blob(hash, limit),
                    witness,
                )
            }
        }?)
    }

    /// Streams the selected evaluations, in the run's order. `sample` is a size and a seed.
    pub fn evaluations(
        &self,
        filters: Filters,
        sample: Option<(usize, u64)>,
        emit: &mut (dyn FnMut(EvaluationRow) + Send),
    ) -> Result<()> {
        let Filters { step, rule, cost_center, sku, record, line, outcome } = filters;
        let selection = Selection { step, rule, cost_center, sku, record, line, outcome, sample };
        let mut selector = Selector::new(&self.trail.program, selection, self.visible(), emit)?;
        self.walk(Some(&mut selector)).map(|_| selector.finish())
    }
}

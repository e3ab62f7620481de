//! `sample`: a seeded sample of a period's records or lines.

use chargebook_base::error::{Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_report::{Population, RecordDraw, Sample, Sampling, Statement};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, RowCount, UseCase};
use crate::stored::audit::Audit;
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

pub const DEFAULT_SIZE: u16 = 25;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrawSample {
    pub period: Period,
    #[serde(default)]
    pub of: Population,
    /// How many to draw. The default is 25.
    pub size: Option<RowCount>,
    /// The same seed draws the same sample.
    #[serde(default)]
    pub seed: u64,
    /// Give each item a chance in proportion to its amount.
    #[serde(default)]
    pub by_amount: bool,
    #[serde(default)]
    pub corrected: bool,
}

impl Operation for DrawSample {
    const ENDPOINT: Endpoint = Endpoint {
        id: "sample",
        route: "GET /periods/{period}/sample",
        access: Access::LEDGER,
        body: Body::None,
        summary: "A seeded sample of usage records or of lines",
    };
}

impl UseCase for DrawSample {
    type Reply = Sample;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Sample> {
        viewer.whole_tenant()?;
        let stored = StoredPeriod::open(viewer, self.period, View::of(self.corrected))?;
        stored.warn_if_draft();
        self.draw(&stored.statement(None)?, || stored.audit())
    }
}

impl DrawSample {
    /// `open_run` opens the statement's run.
    pub(super) fn draw<'a>(
        &self,
        statement: &Statement,
        open_run: impl FnOnce() -> Result<Audit<'a>>,
    ) -> Result<Sample> {
        let Self { of, size, seed, by_amount, .. } = *self;
        let size = size.map_or(DEFAULT_SIZE.into(), |RowCount(size)| size);
        if size == 0 {
            return Err(Kind::Malformed.because("the sample's `size` is 0", "give 1 or more"));
        }
        let sampling = Sampling { of, size, seed, by_amount };
        match of {
            Population::Lines => Ok(Sample::of_lines(statement, sampling)),
            Population::Records => {
                let audit = open_run()?;
                let mut draw = RecordDraw::new(sampling);
                audit.walk(Some(&mut draw))?;
                let mut collector = draw.finish(statement, audit.visible());
                audit.walk(Some(&mut collector))?;
                Ok(collector.finish())
            }
        }
    }
}

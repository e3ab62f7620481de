//! A view of a computation from inside, for explaining it.

use std::ops::Range;

use chargebook_sdk::abi::RuleSpec;

use super::{Charge, Outcome, Place, Plan};
use crate::facts::{NumberField, Usage};
use crate::program::Step;
use crate::stage::kinds::Kind;
use crate::stage::slices::{Slice, Slices};

pub trait Witness: Send {
    /// Whether it wants to see this step's evaluations.
    fn follows(&self, _: &Step) -> bool {
        true
    }

    /// Each of a day's slices comes before that day's evaluations.
    fn slice(&mut self, _: &SliceView<'_>) {}

    fn evaluation(&mut self, evaluation: &Evaluation<'_>);
}

/// What one rule said about one input.
pub struct Evaluation<'a> {
    pub plan: &'a Plan<'a>,
    pub place: Place,
    pub step: &'a Step,
    pub rule: &'a RuleSpec,
    pub outcome: Outcome,
    pub reason: &'a str,
    pub charges: &'a [Charge],
    pub on: Seen<'a>,
}

impl Evaluation<'_> {
    /// The lower-case SKU of the line that a charge goes to.
    pub(crate) fn sku(&self, charge: Option<&Charge>) -> &str {
        match (&self.on.input, charge.and_then(|charge| charge.sku)) {
            (Input::Time(_), Some(sku)) => &self.step.skus[sku],
            _ => self.on.sku,
        }
    }
}

pub struct Seen<'a> {
    /// A cost center as the book spells it, or `pool:NAME`.
    pub payer: &'a str,
    pub sku: &'a str,
    /// As pairs.
    pub dimensions: &'a str,
    pub input: Input<'a>,
}

pub enum Input<'a> {
    Slice(SliceView<'a>),
    Bucket {
        span: Range<i64>,
        class: &'a str,
        quantity: i128,
        amount: i128,
        taken: i128,
    },
    /// An hour, a member or a whole call.
    Time(Range<i64>),
    Target,
}

#[derive(Clone, Copy)]
pub struct SliceView<'a> {
    slices: &'a Slices<'a>,
    slice: &'a Slice,
    /// Its place among the day's slices.
    pub(crate) index: usize,
}

impl<'a> SliceView<'a> {
    pub(crate) fn new(slices: &'a Slices<'a>, index: usize) -> Self {
        Self { slices, slice: &slices.all[index], index }
    }

    fn kind(&self) -> &'a Kind {
        self.slices.kinds.get(self.slice.kind)
    }

    /// The same for those of a day's slices that every step treats alike.
    pub(crate) fn kind_number(&self) -> u32 {
        self.slice.kind
    }

    pub(crate) fn center(&self) -> u32 {
        self.kind().center
    }

    /// Its part of a total of its record, if the record reports that.
    pub(crate) fn part(&self, field: NumberField) -> Option<i128> {
        let (records, row) = self.record();
        Some(self.slices.part(self.slice, records.number(field, row)?))
    }

    pub(crate) fn plan(&self) -> &'a Plan<'a> {
        self.slices.plan
    }

    /// The day's records, and this slice's row among them.
    pub(crate) fn record(&self) -> (&'a Usage, usize) {
        (&self.slices.usage.records, self.slice.record as usize)
    }

    pub(crate) fn id(&self) -> &'a str {
        self.slices.usage.records.id(self.slice.record as usize)
    }

    pub(crate) fn source(&self) -> &'a str {
        self.slices.usage.sources.get(self.slice.record as usize)
    }

    pub(crate) fn span(&self) -> Range<i64> {
        self.slices.span(self.slice)
    }

    pub(crate) fn quantity(&self) -> i128 {
        self.slice.quantity
    }

    pub(crate) fn cost_center(&self) -> &'a str {
        self.plan().program.tree.name(self.kind().center)
    }

    pub(crate) fn sku(&self) -> &'a str {
        self.slices.kinds.text(self.kind().sku)
    }

    pub(crate) fn class(&self) -> &'a str {
        self.slices.kinds.text(self.kind().class)
    }

    pub(crate) fn unit(&self) -> &'a str {
        self.slices.kinds.text(self.kind().unit)
    }

    pub(crate) fn dimensions(&self) -> &'a str {
        self.slices.kinds.text(self.kind().dimensions)
    }

    /// Whether the step's `match` holds for it.
    pub(crate) fn matches(&self, step: &Step) -> bool {
        step.matches(self.slices.kinds.text(self.kind().filters))
    }

    /// Whether a price or adjust step selects it.
    pub(crate) fn is_selected_by(&self, step: &Step) -> bool {
        let local = self.plan().calendar.hours[self.slice.hour as usize].local;
        self.matches(step) && step.covers(&self.plan().program.tree, self.kind().center, local)
    }
}

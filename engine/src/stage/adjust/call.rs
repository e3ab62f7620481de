//! One call of an adjust step: its buckets, and whom each verdict on them concerns.

use chargebook_format::calendar::Span;
use chargebook_format::party::Party;
use chargebook_sdk::abi::Subject;

use super::buckets::{Bucket, Buckets};
use crate::call::{EvaluatedInput, Input, InputCounts, Response, Verdict};
use crate::plan::{Kinds, Plan, UsageKind};
use crate::program::Step;
use crate::stage::cells::Cells;

pub(super) struct AdjustCall<'a> {
    pub plan: &'a Plan<'a>,
    pub step: &'a Step,
    pub kinds: &'a Kinds,
    /// As they were before the step.
    pub pool: &'a Cells,
    /// The places in the calendar of the hours in which the step is in force.
    pub hours: &'a [u32],
    /// The step's `for`, or else the one cost center that the call is about.
    pub holder: u32,
    pub buckets: Buckets,
}

impl<'a> AdjustCall<'a> {
    pub fn input_counts(&self) -> InputCounts {
        InputCounts {
            main: self.buckets.all.len(),
            hours: self.hours.len(),
            members: self.buckets.members.len(),
        }
    }

    #[inline]
    pub fn kind(&self, bucket: &Bucket) -> &'a UsageKind {
        self.kinds.get(bucket.kind)
    }

    /// The places of the bucket's cells among the pool's.
    #[inline]
    pub fn cells(&self, bucket: &Bucket) -> &[u32] {
        &self.buckets.cells[bucket.cells()]
    }

    pub fn describe(&self, bucket: usize) -> String {
        let bucket = &self.buckets.all[bucket];
        let kind = self.kind(bucket);
        let sku = self.plan.sku_name(self.kinds.text(kind.sku));
        let center = self.plan.program.tree.name(kind.center);
        let when = match bucket.hour() {
            Some(hour) => format!(" at {}", self.plan.local_hour(self.hours[hour])),
            None => String::new(),
        };
        format!("the bucket of {sku} of `{center}`{when}")
    }

    /// Whom a verdict's charges go to. A policy has no say in this, so none can leave the scope.
    pub fn payer(&self, verdict: &Verdict) -> u32 {
        match self.step.rules[verdict.rule].on {
            Subject::Bucket => self.kind(&self.buckets.all[verdict.input]).center,
            Subject::Member => self.buckets.members[verdict.input].center,
            _ => self.holder,
        }
    }

    /// The instants of one of the call's hours, or with `None` of all its hours.
    fn span(&self, hour: Option<usize>) -> Span {
        let hours = hour.map_or(self.hours, |hour| &self.hours[hour..=hour]);
        let span =
            |hour: Option<&u32>| self.plan.calendar.span(hour.map_or(0, |hour| *hour as usize));
        span(hours.first()).start..span(hours.last()).end
    }

    pub fn evaluated(&self, verdict: &Verdict, response: &Response<'_>) -> EvaluatedInput<'a> {
        let subject = self.step.rules[verdict.rule].on;
        let payer = Party::CostCenter(self.plan.program.tree.name(self.payer(verdict)));
        if subject != Subject::Bucket {
            let span = self.span((subject == Subject::Hour).then_some(verdict.input));
            return EvaluatedInput { payer, sku: "", dimensions: "", input: Input::Time(span) };
        }
        let bucket = &self.buckets.all[verdict.input];
        let kind = self.kind(bucket);
        EvaluatedInput {
            payer,
            sku: self.kinds.text(kind.sku),
            dimensions: self.kinds.text(kind.dimensions),
            input: Input::Bucket {
                span: self.span(bucket.hour()),
                class: self.kinds.text(kind.class),
                quantity: bucket.quantity,
                amount: bucket.amount,
                taken: response.taken(verdict.input),
            },
        }
    }
}

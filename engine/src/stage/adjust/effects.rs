//! Takes in the response of an adjust step: its charges in sum, and what they do to the pool's cells.

use std::ops::Range;

use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sandbox::Fault;
use chargebook_sdk::abi::Subject;
use foldhash::HashMap;

use super::call::AdjustCall;
use super::timing::Fee;
use crate::call::{CellCharge, Outcome, Output, Payer, Response, Subtotal, Sum, SumKey};
use crate::stage::cells::{Cell, Cells};

/// What a response does to the pool's cells. Calls run side by side, so it is applied after them all.
#[derive(Default)]
pub(super) struct Effects {
    /// The cells of the changed buckets, bucket by bucket.
    cells: Vec<u32>,
    buckets: Vec<BucketChange>,
    fees: Vec<Fee>,
}

struct BucketChange {
    /// A range of the effects' `cells`.
    cells: Range<usize>,
    charged: Amount,
    taken: Quantity,
}

impl Effects {
    /// `lists` are the pool's price lists that have the step as a source.
    pub fn apply(self, pool: &mut Cells, lists: &[usize]) {
        for BucketChange { cells, charged, taken } in self.buckets {
            pool.settle(&self.cells[cells], charged, taken, lists);
        }
        for Fee { center, hour, amount } in self.fees {
            pool.fees.entry((center, hour)).or_default().add(amount);
        }
    }
}

impl AdjustCall<'_> {
    pub fn take_in(&self, response: &Response<'_>, output: &mut Output) -> Result<Effects, Fault> {
        let step = self.step;
        let buckets = &self.buckets.all;
        response.check_taken(buckets.iter().map(|bucket| bucket.quantity))?;
        let mut effects = Effects::default();
        effects.buckets.reserve(buckets.len().min(response.charge_count()));
        let mut charged = vec![Amount::ZERO; buckets.len()];
        let mut sums: HashMap<SumKey, Subtotal> = HashMap::default();
        response.each_unskipped(|verdict| {
            let subject = step.rules[verdict.rule].on;
            let center = self.payer(&verdict);
            let bucket = buckets.get(verdict.input).filter(|_| subject == Subject::Bucket);
            for charge in response.charges(&verdict) {
                let payer = match bucket {
                    Some(bucket) => Payer::of_kind(bucket.kind),
                    None => Payer::of_fee(center, charge.sku),
                };
                let key = |moved_at| SumKey::new(step, verdict.rule, payer, moved_at);
                let amount = charge.amount;
                if self.plan.moves.has(center) {
                    for (moved_at, part) in self.split_at_moves(&verdict, &charge) {
                        sums.entry(key(moved_at)).or_default().add(part);
                    }
                } else {
                    sums.entry(key(0))
                        .or_default()
                        .add(Subtotal { quantity: charge.quantity, amount });
                }
                match subject {
                    Subject::Bucket => charged[verdict.input].add(amount),
                    Subject::Hour => {
                        effects.fees.push(Fee { center, hour: self.hours[verdict.input], amount });
                    }
                    _ => effects.fees.extend(self.spread_over_time(center, amount)),
                }
            }
            if verdict.outcome == Outcome::Unrated {
                let sku = bucket.map_or("", |bucket| self.kinds.text(self.kind(bucket).sku));
                let quantity = bucket.map_or(Quantity::ZERO, |bucket| bucket.quantity);
                let reason = response.reason(&verdict);
                let example = || format!("cost center `{}`", self.plan.program.tree.name(center));
                output.findings.unrated(Some(step.index), reason, sku, quantity, example);
            }
        });
        output.sums.extend(sums.into_iter().map(|(key, subtotal)| Sum { key, subtotal }));
        if self.plan.engine.has_list_prices() && step.is_outdated() {
            self.note_outdated_results(response, output);
        }
        for (row, (bucket, charged)) in buckets.iter().zip(charged).enumerate() {
            let taken = response.taken(row);
            if !charged.is_zero() || !taken.is_zero() {
                let start = effects.cells.len();
                effects.cells.extend(self.cells(bucket));
                let cells = start..effects.cells.len();
                effects.buckets.push(BucketChange { cells, charged, taken });
            }
        }
        Ok(effects)
    }

    /// Spreads each charge on a bucket over the bucket's cells.
    pub fn trace_charges(&self, response: &Response<'_>, traced: &mut Vec<CellCharge>) {
        let (step, pool) = (self.step.index as u16, &self.pool.all);
        traced.reserve(response.charge_count());
        response.each_unskipped(|verdict| {
            if self.step.rules[verdict.rule].on != Subject::Bucket {
                return;
            }
            let mut whole = Subtotal::default();
            for charge in response.charges(&verdict) {
                whole.add(Subtotal { quantity: charge.quantity, amount: charge.amount });
            }
            let rule = verdict.rule as u32;
            let of_cell = |(cell, subtotal): (&u32, Subtotal)| {
                let Cell { kind, hour, .. } = pool[*cell as usize];
                CellCharge { step, rule, kind, hour, subtotal }
            };
            let bucket = &self.buckets.all[verdict.input];
            match (self.cells(bucket), bucket.hour()) {
                // The bucket is in the processor's cache, and its cell is not.
                ([_], Some(hour)) => {
                    let (kind, hour) = (bucket.kind, self.hours[hour]);
                    traced.push(CellCharge { step, rule, kind, hour, subtotal: whole });
                }
                ([only], None) => traced.push(of_cell((only, whole))),
                (cells, _) => {
                    let so_far = cells.iter().map(|cell| &pool[*cell as usize]);
                    let so_far = so_far
                        .map(|cell| Subtotal { quantity: cell.quantity, amount: cell.amount });
                    traced.extend(cells.iter().zip(whole.spread_over(so_far)).map(of_cell));
                }
            }
        });
    }
}

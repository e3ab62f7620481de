//! What each adjust policy charges, and what it takes from later steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_format::EngineVersion;

use super::charge::{Basis, Charge};
use super::month::Month;
use super::number::Number;
use super::slices::Slice;
use super::{Blockers, LineKey, auction};
use crate::world::{Adjust, Commitment, Hour, Milli, Name, Step, Tier, hours, hours_of};

/// One adjust step at work on one month.
struct Adjusting<'a> {
    month: &'a Month<'a>,
    step: &'a Step,
    charges: &'a mut Vec<Charge>,
    blockers: &'a mut Blockers,
}

type Usage<'a, 'b> = Vec<&'b mut Slice<'a>>;

pub fn run(
    month: &Month<'_>,
    step: &Step,
    policy: &Adjust,
    slices: &mut [Slice<'_>],
    charges: &mut Vec<Charge>,
    blockers: &mut Blockers,
) {
    let mut adjusting = Adjusting { month, step, charges, blockers };
    let on_demand = slices.iter_mut().filter(|slice| {
        month.selects(step, slice) && !slice.record.spot && slice.quantity.is_positive()
    });
    match policy {
        Adjust::Commit(commitment) => adjusting.commit(commitment, on_demand.collect()),
        Adjust::Allowance { sku, quantity } => {
            let usage = on_demand.filter(|slice| ["*", slice.record.sku].contains(sku)).collect();
            for usage in grouped(usage, |slice| step.unit.unwrap_or(slice.team)) {
                adjusting.allowance(&Number::milli(*quantity), usage);
            }
        }
        Adjust::Tiers { sku, graduated, tiers } => {
            let usage = on_demand.filter(|slice| ["*", slice.record.sku].contains(sku)).collect();
            for usage in grouped(usage, |slice| step.unit.unwrap_or(slice.team)) {
                adjusting.tiers(tiers, *graduated, usage);
            }
        }
        Adjust::Subscription { fee, minimum } => adjusting.subscription(*fee, *minimum),
        Adjust::Auction { sku, gpus, reserve } => {
            let usage = on_demand.filter(|slice| ["*", slice.record.sku].contains(sku)).collect();
            adjusting.auction(sku, *gpus, *reserve, usage);
        }
    }
}

/// In the order of their keys.
fn grouped<'a, 'b, K: Ord>(
    usage: Usage<'a, 'b>,
    key: impl Fn(&Slice<'a>) -> K,
) -> Vec<Usage<'a, 'b>> {
    let mut groups = BTreeMap::<K, Usage<'a, 'b>>::new();
    usage.into_iter().for_each(|slice| groups.entry(key(slice)).or_default().push(slice));
    groups.into_values().collect()
}

/// Each is one team's usage of one SKU for one project.
fn buckets<'a, 'b>(usage: Usage<'a, 'b>) -> Vec<Usage<'a, 'b>> {
    grouped(usage, |slice| (slice.team, slice.record.sku, slice.project))
}

fn sum(usage: &Usage<'_, '_>, term: impl Fn(&Slice<'_>) -> Number) -> Number {
    usage.iter().map(|slice| term(slice)).sum()
}

fn quantity(usage: &Usage<'_, '_>) -> Number {
    usage.iter().map(|slice| &slice.quantity).sum()
}

fn length(range: &Range<i64>) -> i64 {
    (range.end - range.start).max(0)
}

/// Shares the amount out among spans of time, by their sizes, whatever the signs of those.
fn shared(amount: &Number, sizes: BTreeMap<i64, Number>) -> Vec<(i64, Number)> {
    if sizes.len() == 1 {
        return sizes.into_keys().map(|start| (start, amount.clone())).collect();
    }
    let total: Number = sizes.values().map(Number::abs).sum();
    let sizes = sizes.into_iter().filter(|_| total.is_positive());
    sizes.map(|(start, size)| (start, amount.times(&size.abs()).over(&total))).collect()
}

impl<'a> Adjusting<'a> {
    fn in_force(&self) -> impl Iterator<Item = &'a Hour> + use<'a> {
        let step = self.step;
        self.month.calendar.iter().filter(move |hour| step.holds(hour.local))
    }

    fn fee_line(&self, team: Name, rule: Name, sku: Name) -> LineKey {
        LineKey { sku: sku.trim_matches('*'), ..LineKey::of_step(team, self.step, rule) }
    }

    /// It falls evenly on those of the local `hours` in which the step covers the team.
    fn charge_fee(&mut self, key: LineKey, hours: Range<i64>, amount: &Number) {
        let mut counts = BTreeMap::<i64, i64>::new();
        for hour in self.in_force().filter(|hour| hours.contains(&hour.local)) {
            *counts.entry(self.month.era(hour.local)).or_default() += 1;
        }
        counts.retain(|era, _| self.month.covers(self.step, key.team, *era));
        let sizes = counts.into_iter().map(|(era, count)| (era, Number::whole(count)));
        for (era, part) in shared(amount, sizes.collect()) {
            self.charges.push(Charge::new(key, Basis::Fee, era, part));
        }
    }

    /// A credit falls on the team's stretches by `size`, and any other charge by quantity. What a
    /// later step counts of it always goes by quantity.
    fn charge_bucket(
        &mut self,
        bucket: &Usage<'_, '_>,
        rule: Name,
        amount: &Number,
        size: impl Fn(&Slice<'_>) -> Number,
    ) {
        let mut stretches = BTreeMap::<i64, Number>::new();
        let mut eras = BTreeMap::<i64, Number>::new();
        let is_credit = amount.negated().is_positive();
        for slice in bucket {
            let size = if is_credit { size(slice) } else { slice.quantity.clone() };
            stretches
                .entry(self.month.stretch(slice.team, slice.hour.local))
                .or_default()
                .add(&size);
            eras.entry(self.month.era(slice.hour.local)).or_default().add(&slice.quantity);
        }
        let key = bucket[0].line(self.step, rule);
        let nothing = |hour| Charge::new(key, Basis::Usage, hour, Number::default());
        for (hour, amount) in shared(amount, stretches) {
            self.charges.push(Charge { amount, ..nothing(hour) });
        }
        for (hour, counted) in shared(amount, eras) {
            self.charges.push(Charge { counted, ..nothing(hour) });
        }
    }

    /// What a commitment or a tier credits.
    fn replaced(&self) -> impl Fn(&Slice<'_>) -> Number + Copy + use<> {
        let pool = self.step.pool;
        let replaces_all = self.month.rules.has_first_modules;
        move |slice| if replaces_all { slice.amount(pool) } else { slice.list_price(pool) }
    }

    /// Takes this part of the bucket, credits what it replaces, and charges `amount` for it.
    fn reprice(&mut self, bucket: Usage<'_, '_>, part: &Number, rule: Name, amount: &Number) {
        let pool = self.step.pool;
        let credit = sum(&bucket, self.replaced()).times(part);
        let cancelled = credit.minus(&sum(&bucket, |slice| slice.list_price(pool)).times(part));
        if cancelled.millionths() != 0 && self.month.version != EngineVersion::V1 {
            self.blockers.raise("outdated_policy");
        }
        self.charge_bucket(&bucket, "credit", &credit.negated(), |slice| slice.list_price(pool));
        self.charge_bucket(&bucket, rule, amount, |slice| slice.quantity.clone());
        self.take(bucket, part);
    }

    fn take(&self, usage: Usage<'_, '_>, part: &Number) {
        let pool = self.step.pool;
        let rest = Number::whole(1).minus(part);
        for slice in usage {
            slice.quantity = slice.quantity.times(&rest);
            slice.amounts.insert(pool, slice.amount(pool).times(&rest));
            slice.list_prices.insert(pool, slice.list_price(pool).times(&rest));
        }
    }

    fn allowance(&mut self, free: &Number, usage: Usage<'_, '_>) {
        let pool = self.step.pool;
        let part = free.over(&quantity(&usage)).min(&Number::whole(1));
        for bucket in buckets(usage) {
            let credit = sum(&bucket, |slice| slice.amount(pool)).times(&part);
            self.charge_bucket(&bucket, "free", &credit.negated(), |slice| slice.amount(pool));
            self.take(bucket, &part);
        }
    }

    /// Every form is a sum to spend in each hour, and a price at which usage draws on it. The
    /// holder owes all of it, less what usage paid.
    fn commit(&mut self, commitment: &Commitment, mut usage: Usage<'_, '_>) {
        let milli = Number::milli;
        let replaced = self.replaced();
        let price = |slice: &Slice<'_>| match commitment {
            Commitment::Gpus { sku, price, .. } => {
                ["*", slice.record.sku].contains(sku).then(|| milli(*price))
            }
            Commitment::Discount { .. } if !replaced(slice).is_positive() => None,
            Commitment::Discount { discount, .. } => {
                Some(replaced(slice).times(&milli(1000 - discount)).over(&slice.quantity))
            }
            Commitment::Prices { prices, .. } => {
                prices.get(slice.record.sku).or(prices.get("*")).copied().map(milli)
            }
        };
        let cost = |slice: &Slice<'_>| slice.quantity.times(&price(slice).unwrap());
        let (hourly, sku) = match commitment {
            Commitment::Gpus { sku, gpus, price } => (milli(*gpus).times(&milli(*price)), *sku),
            Commitment::Discount { spend, .. } | Commitment::Prices { spend, .. } => {
                (milli(*spend), "")
            }
        };
        let spend_in = |minutes: i64| hourly.times(&Number::ratio(minutes, 60));
        let unused = self.fee_line(self.step.unit.unwrap(), "unused", sku);
        let mut minutes = BTreeMap::<i64, i64>::new();
        for hour in self.in_force() {
            *minutes.entry(self.month.era(hour.local)).or_default() += length(&hour.minutes);
        }
        for (era, minutes) in minutes {
            self.charges.push(Charge::new(unused, Basis::Fee, era, spend_in(minutes)));
        }
        usage.retain(|slice| price(slice).is_some());
        for usage in grouped(usage, |slice| slice.hour.minutes.start) {
            let hour = usage[0].hour;
            let by_sku = !matches!(commitment, Commitment::Gpus { .. });
            let mut groups = grouped(usage, |slice| by_sku.then_some(slice.record.sku));
            groups.sort_by_cached_key(|usage| {
                let cost = sum(usage, cost);
                let listed = Some(sum(usage, replaced)).filter(Number::is_positive);
                let saving = listed.map(|it| Number::whole(1).minus(&cost.over(&it)).millionths());
                (Reverse(saving), cost.over(&quantity(usage)).millionths())
            });
            let spend = spend_in(length(&hour.minutes));
            let mut left = spend.clone();
            for usage in groups {
                let wanted = sum(&usage, cost);
                let part = left.over(&wanted).min(&Number::whole(1));
                left = left.minus(&wanted).at_least_zero();
                for slice in usage {
                    let amount = cost(slice).times(&part);
                    self.reprice(vec![slice], &part, "committed", &amount);
                }
            }
            self.charges.push(Charge::new(unused, Basis::Fee, hour.local, left.minus(&spend)));
        }
    }

    fn auction(&mut self, sku: Name, gpus: Milli, reserve: Milli, mut usage: Usage<'_, '_>) {
        let (month, step) = (self.month, self.step);
        for hour in self.in_force() {
            let bids = month.facts.bids.iter().flatten().filter(|bid| {
                bid.hours.contains(&hour.local) && month.covers(step, bid.team, hour.local)
            });
            let sale = auction::sell(&Vec::from_iter(bids), gpus, reserve);
            let mut won = sale.won;
            for (team, won) in &mut won {
                *won = won.times(&Number::ratio(length(&hour.minutes), 60));
                let midnight = hour.local / 24 * 24;
                let amount = won.times(&Number::milli(sale.price));
                self.charge_fee(self.fee_line(team, "won", sku), midnight..midnight + 24, &amount);
            }
            let tree = &month.rules.tree;
            let mut winners: Vec<Name> = won.keys().copied().collect();
            winners.sort_by_key(|team| Reverse(tree.parents(team, hour.local).len()));
            // Each winner's own usage comes first, and then that below it, from the nearest parent up.
            for is_own in [true, false] {
                for winner in &winners {
                    let covered = usage.iter_mut().map(|slice| &mut **slice).filter(|slice| {
                        slice.hour == hour
                            && slice.quantity.is_positive()
                            && (slice.team == *winner) == is_own
                            && tree.is_under(slice.team, winner, hour.local)
                    });
                    self.cover(covered.collect(), won.get_mut(winner).unwrap());
                }
            }
        }
    }

    /// Credits the list price of as much of the usage as there are GPU-hours left for.
    fn cover(&mut self, usage: Usage<'_, '_>, left: &mut Number) {
        if usage.is_empty() {
            return;
        }
        let wanted = quantity(&usage);
        let part = left.over(&wanted).min(&Number::whole(1));
        *left = left.minus(&wanted).at_least_zero();
        for slice in &usage {
            let credit = slice.list_price(self.step.pool).times(&part).negated();
            let key = slice.line(self.step, "credit");
            self.charges.push(Charge::new(key, Basis::Usage, slice.hour.local, credit));
        }
        self.take(usage, &part);
    }

    fn tiers(&mut self, tiers: &[Tier], graduated: bool, usage: Usage<'_, '_>) {
        let total = quantity(&usage);
        let holds =
            |tier: &Tier| tier.up_to.is_none_or(|edge| total.millionths() <= edge * 1_000_000);
        let reached = tiers.iter().position(holds).unwrap();
        let mut price = Number::default();
        let mut fees = 0;
        let mut priced = Number::default();
        let first = if graduated { 0 } else { reached };
        for tier in &tiers[first..=reached] {
            let edge = tier.up_to.filter(|_| !holds(tier)).map_or(total.clone(), Number::whole);
            price.add(&edge.minus(&priced).times(&Number::milli(tier.price)));
            fees += tier.fee.unwrap_or(0);
            priced = edge;
        }
        for usage in grouped(usage, |slice| slice.team) {
            let fee = Number::milli(fees).times(&quantity(&usage).over(&total));
            self.charge_fee(self.fee_line(usage[0].team, "fee", ""), hours(self.month.month), &fee);
            for bucket in buckets(usage) {
                let amount = price.times(&quantity(&bucket).over(&total));
                self.reprice(bucket, &Number::whole(1), "tier", &amount);
            }
        }
    }

    fn subscription(&mut self, fee: Option<i64>, minimum: Option<i64>) {
        let (month, step) = (self.month, self.step);
        let own = hours(month.month);
        let prorated = |amount: i64, over: Range<i64>| {
            Number::ratio(amount * length(&step.during(over.clone())), 1000 * length(&over))
        };
        let holder = step.unit.unwrap();
        let fee = prorated(fee.unwrap_or(0), own.clone());
        self.charge_fee(self.fee_line(holder, "fee", ""), own.clone(), &fee);
        let window = step.window(month.month);
        let settles = step.during(hours_of(month.month + 1..window.end)).is_empty();
        let Some(minimum) = minimum.filter(|_| settles) else { return };
        let counts = |charge: &&Charge| {
            charge.key.pool == step.pool && month.covers(step, charge.key.team, charge.hour)
        };
        let mut paid: Number = self.charges.iter().filter(counts).map(|it| &it.counted).sum();
        let is_member = |team| self.in_force().any(|hour| month.covers(step, team, hour.local));
        for (number, earlier) in month.earlier.range(window.start..) {
            for ((pool, team), cents) in &earlier.priced {
                if step.runs_in(*number, month.version) && *pool == step.pool && is_member(team) {
                    paid.add(&Number::ratio(*cents, 100));
                }
            }
        }
        let short = prorated(minimum, hours_of(window)).minus(&paid).at_least_zero();
        self.charge_fee(self.fee_line(holder, "minimum", ""), own, &short);
    }
}

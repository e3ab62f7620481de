//! The adjust stage: one step over a day or the period, with a call for each cost center it concerns.

mod outdated;
mod timing;

use std::ops::Range;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{NO_DECIMAL, Subject, Text, Writer, spread};
use foldhash::HashMap;

use super::buckets::{Bucket, Buckets, Group};
use super::cells::Cells;
use super::kinds::{Kind, Kinds};
use super::response::{Inputs, Outcome, Response, Verdict, invalid};
use crate::Result;
use crate::calendar::Day;
use crate::money::shown;
use crate::program::{BUCKET_UNIT, LIST_PRICE, Step};
use crate::run::{Input, Job, Output, Payer, Place, Plan, Seen};
use crate::sandbox::Fault;

/// `day` is `None` for a step that sees the whole period.
pub(crate) fn adjust(
    job: &Job<'_>,
    step: &Step,
    day: Option<&Day>,
    kinds: &Kinds,
    cells: &mut Cells,
) -> Result<Result<Output, Fault>> {
    let plan = job.plan;
    let span = day.map_or(0..plan.calendar.hours.len(), |day| day.hours.clone());
    let in_force = |hour: &usize| step.term.holds(plan.calendar.hours[*hour].local);
    let hours: Vec<u32> = span.filter(in_force).map(|hour| hour as u32).collect();
    if hours.is_empty() {
        return Ok(Ok(Output::default()));
    }
    let mut holders: Vec<u32> = step.scope.into_iter().collect();
    if holders.is_empty() {
        holders
            .extend(kinds.all.chunk_by(|a, b| a.center == b.center).map(|kinds| kinds[0].center));
    }
    let (preamble, before) = (plan.preamble(step)?, &*cells);
    let answered = job.each_call(&holders, |_, holder| {
        let Some(Buckets { members, cells, all: buckets, groups }) =
            Buckets::gather(plan, step, (day.is_some(), &hours), *holder, kinds, before)
        else {
            return Ok(Ok(Default::default()));
        };
        let (hours, holder) = (&hours[..], *holder);
        let call = Call {
            plan,
            step,
            kinds,
            pool: before,
            hours,
            holder,
            members,
            cells,
            buckets,
            groups,
        };
        let request = match call.request(preamble.clone()) {
            Ok(request) => request,
            Err(fault) => return Ok(Err(fault)),
        };
        let place = Place { day: day.map_or(0, Day::number), step: step.index, part: holder };
        let inputs =
            Inputs { main: call.buckets.len(), hours: hours.len(), members: call.members.len() };
        job.call(place, &request, inputs, &|bucket| call.describe(bucket), |response, output| {
            let effects = call.take_in(response, output)?;
            job.show(place, response, |verdict| call.seen(verdict, response));
            Ok(effects)
        })
    })?;
    let lists = plan.price_lists(&plan.program.pools[step.pool]).iter().enumerate();
    let lists: Vec<usize> =
        lists.filter(|(_, list)| list.sources.contains(&step.index)).map(|(at, _)| at).collect();
    Ok(answered.map(|(output, effects)| {
        for Effects { cells: indexes, buckets, fees } in effects {
            for (range, charged, taken) in buckets {
                cells.settle(&indexes[range], charged, taken, &lists);
            }
            fees.into_iter().for_each(|(key, fee)| *cells.fees.entry(key).or_default() += fee);
        }
        output
    }))
}

/// What a response does to the pool's cells.
#[derive(Default)]
struct Effects {
    cells: Vec<u32>,
    /// A range of `cells`, what was charged, and what was taken.
    buckets: Vec<(Range<usize>, i128, i128)>,
    fees: Vec<((u32, u32), i128)>,
}

struct Call<'a> {
    plan: &'a Plan<'a>,
    step: &'a Step,
    kinds: &'a Kinds,
    pool: &'a Cells,
    hours: &'a [u32],
    holder: u32,
    members: Vec<(u32, i128)>,
    cells: Vec<u32>,
    buckets: Vec<Bucket>,
    groups: Vec<Group>,
}

impl<'a> Call<'a> {
    fn kind(&self, bucket: &Bucket) -> &'a Kind {
        self.kinds.get(bucket.kind)
    }

    fn list_price(&self, bucket: &Bucket) -> Option<i128> {
        let list = self.step.price_list?;
        self.cells[bucket.cells()].iter().map(|cell| self.pool.list_price(list, *cell)).sum()
    }

    fn describe(&self, bucket: usize) -> String {
        let (bucket, tree) = (&self.buckets[bucket], &self.plan.program.tree);
        let when = bucket.hour().map(|hour| {
            format!(" at {}", self.plan.calendar.hours[self.hours[hour] as usize].local)
        });
        let (sku, center) = (
            self.plan.sku_name(self.kinds.text(self.kind(bucket).sku)),
            tree.name(self.kind(bucket).center),
        );
        format!("the bucket of {sku} of `{center}`{}", when.unwrap_or_default())
    }

    fn request(&self, mut out: Writer) -> Result<Vec<u8>, Fault> {
        let (plan, step, tree) = (self.plan, self.step, &self.plan.program.tree);
        let fits = |number| Decimal::from_scaled(number).is_some();
        let earlier = |center| plan.charged_earlier(step, center).0;
        let mut totals = self.members.iter().flat_map(|(center, total)| {
            [*total, plan.program.rules.currency.exact(earlier(*center))]
        });
        let listed = if step.reads(LIST_PRICE) { &self.buckets[..] } else { &[] };
        let list_prices: Vec<Option<i128>> = listed.iter().map(|it| self.list_price(it)).collect();
        if !self.buckets.iter().all(|it| fits(it.quantity) && fits(it.amount))
            || !totals.all(fits)
            || !list_prices.iter().flatten().copied().all(fits)
        {
            return Err(Fault("would get a bucket or total past 10^15, an overflow".to_owned()));
        }
        out.reserve(self.buckets.len() * 48 + self.hours.len() * 20 + 2048);
        out.column("bucket.count", [self.buckets.len() as i32]);
        out.column("hour.count", [self.hours.len() as i32]);
        out.column("member.count", [self.members.len() as i32]);
        let (period, window) = (plan.calendar.period.hours(), plan.window_hours(step));
        let in_force = |hours: &Range<_>| {
            [step.term.hours_of(hours), crate::rules::Term::default().hours_of(hours)]
        };
        let (buckets, members) = (self.buckets.iter(), self.members.iter());
        let hours = self.hours.iter().map(|hour| *hour as usize);
        for name in step.reads.iter().map(|read| read.name.as_str()) {
            let (buckets, members, hours) = (buckets.clone(), members.clone(), hours.clone());
            match name {
                "call.cost_center" => out.texts(name, [tree.key(self.holder)]),
                "call.span" => out.column(name, in_force(&period)),
                "call.window" => out.column(name, in_force(&window)),
                "call.settles" => {
                    out.bytes(name, &[u8::from(step.term.hours_of(&(period.end..window.end)) == 0)])
                }
                "hour.time" => {
                    out.column(name, hours.map(|hour| plan.calendar.hours[hour].local.hours()))
                }
                "hour.length" => out.column(name, hours.map(|hour| plan.lengths[hour])),
                "bucket.hour" => out.column(
                    name,
                    buckets.map(|bucket| bucket.hour().map_or(-1, |hour| hour as i32)),
                ),
                "bucket.member" => {
                    let member = |bucket: &Bucket| self.groups[bucket.group as usize].member as i32;
                    out.column(name, buckets.map(member));
                }
                "bucket.sku" => self.texts(&mut out, name, |kind| kind.sku),
                "bucket.class" => self.texts(&mut out, name, |kind| kind.class),
                "bucket.quantity" => out.column(name, buckets.map(|bucket| bucket.quantity)),
                "bucket.amount" => out.column(name, buckets.map(|bucket| bucket.amount)),
                LIST_PRICE => {
                    out.column(name, list_prices.iter().map(|it| it.unwrap_or(NO_DECIMAL)))
                }
                BUCKET_UNIT => self.texts(&mut out, name, |kind| kind.unit),
                "member.name" => out.texts(name, members.map(|member| tree.key(member.0))),
                "member.total" => out.column(name, members.map(|member| member.1)),
                "member.earlier" => out.column(
                    name,
                    members.map(|member| plan.program.rules.currency.exact(earlier(member.0))),
                ),
                _ => {}
            }
        }
        Ok(out.finish())
    }

    fn texts(&self, out: &mut Writer, name: &str, number: impl Fn(&Kind) -> u32) {
        let mut sent: HashMap<u32, Text> = HashMap::default();
        let mut by_group = vec![Text::NONE; self.groups.len()];
        for bucket in &self.buckets {
            let text = &mut by_group[bucket.group as usize];
            if *text == Text::NONE {
                let number = number(self.kind(bucket));
                *text = *sent.entry(number).or_insert_with(|| out.text(self.kinds.text(number)));
            }
        }
        out.column(name, self.buckets.iter().map(|bucket| by_group[bucket.group as usize]));
    }

    /// Whom a verdict's charges go to. A policy has no say in this, so none can leave the scope.
    fn payer(&self, verdict: &Verdict) -> u32 {
        match self.step.rules[verdict.rule].on {
            Subject::Bucket => self.kind(&self.buckets[verdict.input]).center,
            Subject::Member => self.members[verdict.input].0,
            _ => self.holder,
        }
    }

    fn take_in(&self, response: &Response<'_>, output: &mut Output) -> Result<Effects, Fault> {
        let (step, tree) = (self.step, &self.plan.program.tree);
        let (mut effects, mut charged) = (Effects::default(), vec![0; self.buckets.len()]);
        for (row, bucket) in self.buckets.iter().enumerate() {
            let taken = response.taken(row);
            if !(0..=bucket.quantity).contains(&taken) {
                return Err(invalid(format_args!(
                    "it takes {} of a bucket of {}",
                    shown(taken),
                    shown(bucket.quantity)
                )));
            }
        }
        let mut sums: HashMap<(u32, (Payer, u16)), (i128, i128)> = HashMap::default();
        response.each_verdict(|verdict| {
            if verdict.outcome == Outcome::Skipped {
                return;
            }
            let (on, center) = (step.rules[verdict.rule].on, self.payer(&verdict));
            let bucket = self.buckets.get(verdict.input).filter(|_| on == Subject::Bucket);
            for charge in response.charges(&verdict) {
                let payer = bucket.map_or(Payer::of_fee(center, charge.sku), |bucket| {
                    Payer::of_kind(bucket.kind)
                });
                let mut add = |moved_at: u16, quantity: i128, amount: i128| {
                    let sum = sums.entry((verdict.rule as u32, (payer, moved_at))).or_default();
                    *sum = (sum.0 + quantity, sum.1 + amount);
                };
                if self.plan.moves.has(center) {
                    let (stretches, by_quantity, by_amount) = self.stretches(&verdict, &charge);
                    let parts = spread(charge.quantity, &by_quantity)
                        .zip(spread(charge.amount, &by_amount));
                    for (moved_at, (quantity, amount)) in stretches.into_iter().zip(parts) {
                        add(moved_at, quantity, amount);
                    }
                } else {
                    add(0, charge.quantity, charge.amount);
                }
                match on {
                    Subject::Bucket => charged[verdict.input] += charge.amount,
                    Subject::Hour => {
                        effects.fees.push(((center, self.hours[verdict.input]), charge.amount))
                    }
                    _ => effects.fees.extend(self.over_time(center, charge.amount)),
                }
            }
            if verdict.outcome == Outcome::Unrated {
                let sku = bucket.map_or("", |bucket| self.kinds.text(self.kind(bucket).sku));
                let (quantity, reason) =
                    (bucket.map_or(0, |bucket| bucket.quantity), response.reason(&verdict));
                output.findings.unrated(Some(step.index), reason, sku, quantity, || {
                    format!("cost center `{}`", tree.name(center))
                });
            }
        });
        sums.into_iter()
            .for_each(|((rule, payer), sum)| output.add(step, rule as usize, payer, sum));
        if self.plan.engine.has_list_prices() && step.is_outdated() {
            self.note_outdated_results(response, output);
        }
        for (row, (bucket, charged)) in self.buckets.iter().zip(charged).enumerate() {
            let (taken, start) = (response.taken(row), effects.cells.len());
            if charged != 0 || taken != 0 {
                effects.cells.extend(&self.cells[bucket.cells()]);
                effects.buckets.push((start..effects.cells.len(), charged, taken));
            }
        }
        Ok(effects)
    }

    fn seen(&self, verdict: &Verdict, response: &Response<'_>) -> Seen<'a> {
        let span = |hour: Option<usize>| {
            let hours = hour.map_or(self.hours, |hour| &self.hours[hour..=hour]);
            let span =
                |hour: Option<&u32>| self.plan.calendar.span(hour.map_or(0, |hour| *hour as usize));
            span(hours.first()).start..span(hours.last()).end
        };
        let (on, payer) =
            (self.step.rules[verdict.rule].on, self.plan.program.tree.name(self.payer(verdict)));
        if on != Subject::Bucket {
            let input = Input::Time(span((on == Subject::Hour).then_some(verdict.input)));
            return Seen { payer, sku: "", dimensions: "", input };
        }
        let bucket = &self.buckets[verdict.input];
        let Kind { sku, class, dimensions, .. } = *self.kind(bucket);
        let [sku, class, dimensions] = [sku, class, dimensions].map(|text| self.kinds.text(text));
        let (quantity, amount, taken) =
            (bucket.quantity, bucket.amount, response.taken(verdict.input));
        Seen {
            payer,
            sku,
            dimensions,
            input: Input::Bucket { span: span(bucket.hour()), class, quantity, amount, taken },
        }
    }
}

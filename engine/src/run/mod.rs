//! Computes a period. A draft, a close, an explanation and a replay all come through [`Job::compute`].

mod activity;
mod blocker;
mod books;
mod capacity;
mod day;
mod entries;
mod failure;
mod findings;
mod gaps;
mod job;
mod moves;
mod one_day;
mod output;
mod overview;
mod period;
mod plan;
mod record;
mod sharing;
mod survey;
mod trail;
mod usage_drivers;
mod witness;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

pub(crate) use self::activity::Effort;
pub use self::blocker::{Acceptance, Blocker, BlockerKind};
use self::books::Books;
pub use self::day::DayTotals;
pub use self::failure::{FailedCall, Rerun, SavedCall};
pub use self::job::{Answers, Archive, Job};
pub use self::one_day::OneDay;
pub(crate) use self::output::{Output, Payer};
pub use self::overview::Overview;
pub(crate) use self::overview::Timeline;
use self::period::Priced;
pub use self::plan::Plan;
pub(crate) use self::record::{Call, Sharing, SourceTotal};
pub use self::record::{Place, Run};
pub use self::sharing::CREDIT_RULE;
pub(crate) use self::sharing::SHARE_RULE;
pub(crate) use self::trail::Blobs;
pub use self::trail::{Compiler, Trail};
use self::usage_drivers::Drivers;
pub use self::witness::Witness;
pub(crate) use self::witness::{Evaluation, Input, Seen, SliceView};
use crate::Result;
use crate::blob::Blob;
use crate::calendar::Day;
use crate::codec::Document;
use crate::facts::{Carry, PoolCarry};
use crate::money::{Money, shown};
pub(crate) use crate::stage::response::Charge;
pub use crate::stage::response::Outcome;

impl Job<'_> {
    /// The run, and the responses that belong to no one day.
    pub fn compute(&self) -> Result<(Run, Vec<Blob>)> {
        self.sandbox.work(|| self.finish(&self.days()?))
    }

    /// The same, with totals by day and hour for those who want more than the bill.
    pub fn compute_with_timeline(&self) -> Result<(Run, Vec<Blob>, Timeline)> {
        self.sandbox.work(|| {
            let days = self.days()?;
            // Steps seldom fail, so the overview need not wait to hear that none did.
            let (finished, mut overview) =
                rayon::join(|| self.finish(&days), || Overview::of(self.plan, &days, |_| true));
            let (run, responses) = finished?;
            if run.blockers.iter().any(|blocker| blocker.kind == BlockerKind::PolicyFailed) {
                let counted: BTreeSet<usize> =
                    run.calls.iter().map(|call| call.place.step).collect();
                overview = Overview::of(self.plan, &days, |step| counted.contains(&step));
            }
            Ok((run, responses, Timeline::new(self.plan, overview, days)))
        })
    }

    /// Computes one day alone, and hands it to the archive.
    pub fn compute_day(&self, day: &Day) -> Result<()> {
        self.sandbox.work(|| self.execute(day, &day::Failures::default()).map(drop))
    }

    fn execute(&self, day: &Day, failures: &day::Failures) -> Result<DayTotals> {
        self.archive.proceed()?;
        let (totals, responses) = day::compute(self, day, failures)?;
        self.archive.keep(day, &totals, responses).map(|()| totals)
    }

    fn day(&self, day: &Day, failures: &day::Failures) -> Result<DayTotals> {
        self.archive.finished(day)?.map_or_else(|| self.execute(day, failures), Ok)
    }

    /// Each thread takes the next day, so no more days are in memory than there are threads.
    fn days(&self) -> Result<Vec<(Day, DayTotals)>> {
        let (mut days, next, failures) =
            (self.plan.calendar.days(), AtomicUsize::new(0), day::Failures::default());
        // A new day takes longest, and the others can be read meanwhile.
        days.sort_by_cached_key(|day| self.archive.seems_finished(day));
        let take_days = |_| {
            let mut done = Vec::new();
            while let Some(day) = days.get(next.fetch_add(1, Ordering::Relaxed)) {
                let totals = self
                    .day(day, &failures)
                    .inspect_err(|_| next.store(days.len(), Ordering::Relaxed));
                done.push((day.clone(), totals));
            }
            done
        };
        let threads = if self.witness.is_some() { 1 } else { self.sandbox.threads() };
        let mut done: Vec<_> =
            (0..threads).into_par_iter().with_max_len(1).flat_map_iter(take_days).collect();
        done.sort_by_key(|(day, _)| day.date);
        done.into_iter().map(|(day, totals)| Ok((day, totals?))).collect()
    }

    fn finish(&self, days: &[(Day, DayTotals)]) -> Result<(Run, Vec<Blob>)> {
        let (plan, program) = (self.plan, self.plan.program);
        let (mut priced, mut books) = (Priced::of(self, days)?, Books::open(plan));
        priced.lines(plan)?.into_iter().for_each(|(center, line)| books.charge(center, line, true));
        if !plan.engine.enters_after_allocation() {
            books.enter_entries()?;
        }
        let drivers = Drivers::measure(plan, &priced, &books)?;
        let mut allocator = sharing::Allocator {
            job: self,
            priced: &mut priced,
            books: &mut books,
            drivers: &drivers,
            sharings: Vec::new(),
            weighed: Vec::new(),
        };
        allocator.run()?;
        let sharing::Allocator { sharings, weighed, .. } = allocator;
        if plan.engine.enters_after_allocation() {
            books.enter_entries()?;
            books.share_entries(&weighed)?;
        }
        let carry = Carry {
            period: plan.calendar.period,
            pools: carried_pools(plan, &books),
            drivers: drivers.carried(),
        };
        let (movements, mut blockers) = books.close()?;

        let (load, sources) = surveyed(plan, days);
        blockers.extend(priced.halts.blockers(plan));
        blockers.extend(priced.output.findings.blockers(plan));
        blockers.extend(gaps::check(plan));
        blockers.extend(gaps::silent_clusters(plan, &load));
        blockers.extend(capacity::check(plan, &load));
        blockers.extend(plan.foreign_costs());
        blockers.extend(unknown_targets(plan));
        blockers.sort_by_key(|blocker| blocker.kind);

        let Output { mut calls, mut responses, .. } = priced.output;
        calls.sort_by_key(|call| call.place);
        let setups =
            program.steps.iter().map(|step| self.record(&step.setup_response, &mut responses));
        let skus = priced.kinds.all.iter().map(|kind| priced.kinds.text(kind.sku));
        let skus = skus.chain(movements.lines.iter().map(|line| line.sku.as_str()));
        let spellings: BTreeMap<&String, &String> =
            skus.filter_map(|sku| plan.spellings.get_key_value(sku)).collect();
        let run = Run {
            engine: plan.engine,
            rules: program.hash,
            calendar: plan.calendar.clone(),
            facts: plan.facts.hash(),
            usage: days.iter().map(|(_, totals)| totals.usage).collect(),
            origins: days.iter().map(|(_, totals)| totals.origins).collect(),
            setups: setups.collect::<Result<_>>()?,
            calls,
            spellings: spellings
                .into_iter()
                .map(|(key, name)| (key.clone(), name.clone()))
                .collect(),
            movements,
            sharings,
            carry,
            blockers,
            sources,
        };
        Ok((run, responses))
    }
}

/// A blocker for each name that has drivers and is no cost center.
fn unknown_targets<'a>(plan: &'a Plan<'_>) -> impl Iterator<Item = Blocker> + 'a {
    plan.stated.strangers.iter().map(|(name, sum)| {
        let message = format!("drivers are given for `{name}`, which the rules do not declare");
        let remedy =
            "declare it with an `until`, or as an alias; a closed period then takes --reprice";
        Blocker::new(BlockerKind::Unassigned, message, remedy)
            .about(format!("drivers of {name}"), shown(*sum))
    })
}

fn carried_pools(plan: &Plan<'_>, books: &Books<'_>) -> BTreeMap<String, PoolCarry> {
    let key = |center: &u32| plan.program.tree.key(*center).to_owned();
    let carried = |pool: &books::PoolBook| {
        let entered = pool.entered.iter().filter(|(_, amount)| **amount != Money::ZERO);
        PoolCarry {
            funded: pool.funded,
            residual: pool.residual,
            charged: pool.charged.iter().map(|(center, sums)| (key(center), *sums)).collect(),
            parts: pool.parts.iter().map(|(center, parts)| (key(center), parts.clone())).collect(),
            entered: entered.map(|(center, amount)| (key(center), *amount)).collect(),
        }
    };
    books.pools.iter().map(|(key, pool)| (key.clone(), carried(pool))).collect()
}

fn surveyed(
    plan: &Plan<'_>,
    days: &[(Day, DayTotals)],
) -> (capacity::Load, BTreeMap<String, SourceTotal>) {
    let (mut load, mut sources) = (capacity::Load::new(), BTreeMap::<String, SourceTotal>::new());
    for (day, totals) in days {
        for (key, hours) in &totals.survey.load {
            let all = load.entry(key.clone()).or_insert_with(|| vec![0; plan.calendar.hours.len()]);
            all[day.hours.clone()].iter_mut().zip(hours).for_each(|(all, hour)| *all = *hour);
        }
        for (name, more) in &totals.survey.sources {
            let total = sources.entry(name.clone()).or_default();
            total.records += more.records;
            total.gpu_hours += more.gpu_hours;
            total.other_quantity += more.other_quantity;
        }
    }
    (load, sources)
}

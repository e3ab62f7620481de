//! One computation of a period: its days on all threads, and then the period as a whole.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use chargebook_format::Result;
use chargebook_format::calendar::Day;
use chargebook_sandbox::Sandbox;
use chargebook_sandbox::memory::{self, Items};

use super::day;
use super::day_pricing::FirstFailures;
use super::day_totals::DayTotals;
use super::failed_steps::FailedSteps;
use super::finish::{Finished, finish};
use super::overview::{Overview, Timeline};
use super::priced::PricedPeriod;
use super::store::DayStore;
use crate::call::{Answers, Caller, Observer};
use crate::plan::Plan;

use rayon::prelude::*;

pub struct Computation<'a> {
    caller: Caller<'a>,
    sandbox: &'a Sandbox,
    store: &'a dyn DayStore,
}

impl<'a> Computation<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        sandbox: &'a Sandbox,
        store: &'a dyn DayStore,
        answers: Answers<'a>,
    ) -> Self {
        let caller = Caller {
            plan,
            answers,
            monitor: Box::new(store),
            observer: None,
            traces_usage: store.keeps_costs(),
        };
        Self { caller, sandbox, store }
    }

    /// Shows every slice and evaluation to `observer`, in order, which takes one thread.
    #[must_use]
    pub fn seen_by(mut self, observer: &'a mut dyn Observer) -> Self {
        self.caller.observer = Some(Mutex::new(observer));
        self
    }

    pub fn compute(&self) -> Result<Finished> {
        self.sandbox.work(|| {
            let mut days = self.all_days()?;
            finish(&self.caller, PricedPeriod::join(self.caller.plan, &days), &mut days)
        })
    }

    /// Like `compute`, and also gives totals by day and hour.
    pub fn compute_with_timeline(&self) -> Result<(Finished, Timeline)> {
        let plan = self.caller.plan;
        self.sandbox.work(|| {
            let mut days = self.all_days()?;
            let failed = FailedSteps::of_days(plan, &days);
            let (priced, overview) = rayon::join(
                || PricedPeriod::join(plan, &days),
                || Overview::of(plan, &days, |step| failed.cause(step).is_none()),
            );
            let finished = finish(&self.caller, priced, &mut days)?;
            Ok((finished, Timeline::new(plan, overview, days)))
        })
    }

    /// Computes one day alone, and hands it to the store.
    pub fn compute_day(&self, day: &Day) -> Result<()> {
        self.store.proceed()?;
        self.sandbox.work(|| self.execute(day, &FirstFailures::default()).map(drop))
    }

    fn execute(&self, day: &Day, failures: &FirstFailures) -> Result<DayTotals> {
        let usage = self.store.usage(day)?;
        let record_count = usage.records.len();
        memory::release_if_many(Items::Records(record_count));
        let (totals, responses) = day::compute(&self.caller, self.store, day, &usage, failures)?;
        drop(usage);
        self.store.keep(day, &totals, responses)?;
        memory::release_if_many(Items::Records(record_count));
        Ok(totals)
    }

    fn reuse_or_execute(&self, day: &Day, failures: &FirstFailures) -> Result<DayTotals> {
        self.store.proceed()?;
        match self.store.finished(day)? {
            Some(totals) => Ok(totals),
            None => self.execute(day, failures),
        }
    }

    /// Each thread takes the next day, so no more days are in memory than there are threads.
    fn all_days(&self) -> Result<Vec<(Day, DayTotals)>> {
        let days = self.caller.plan.calendar.days();
        let next = AtomicUsize::new(0);
        let failures = FirstFailures::default();
        let take_days = |_| {
            let mut done = Vec::new();
            while let Some(day) = days.get(next.fetch_add(1, Ordering::Relaxed)) {
                let totals = self.reuse_or_execute(day, &failures);
                if totals.is_err() {
                    next.store(days.len(), Ordering::Relaxed);
                }
                done.push((day.clone(), totals));
            }
            done
        };
        let threads = if self.caller.observer.is_some() { 1 } else { self.sandbox.threads() };
        let mut done: Vec<_> =
            (0..threads).into_par_iter().with_max_len(1).flat_map_iter(take_days).collect();
        done.sort_by_key(|(day, _)| day.date);
        let days: Vec<_> =
            done.into_iter().map(|(day, totals)| Ok((day, totals?))).collect::<Result<_>>()?;
        memory::check_room(days.iter().map(|(_, totals)| totals.bytes_to_join()).sum())?;
        Ok(days)
    }
}

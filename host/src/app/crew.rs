//! Shares a run among workers, a day to a task.
//!
//! Workers start from the last day, and the run itself from the first. A worker only stores a day
//! where the run would look for it, so a task may be done twice or never, and the result is the same.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Day;
use chargebook_engine::codec::Document;
use chargebook_engine::run::{Answers, Job, Plan};
use serde::{Deserialize, Serialize};

use super::App;
use super::archive::Recording;
use super::basis::{Needs, Snapshot};
use crate::error::{Error, Result};
use crate::store::{DAY_TASK, Queued};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Crew {
    /// The job that the run is part of, for the workers' logs.
    pub job: u64,
    /// How many of a tenant's days may be with workers at once.
    pub lanes: u32,
    /// Whether the run waits for workers, rather than computing the days that none has taken.
    pub delegate: bool,
}

/// All that a worker needs to find a day's facts and rules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DayOrder {
    pub tenant: String,
    /// It stands for the run, and ends with it.
    pub lease: String,
    pub day: u32,
    rules: Hash,
    log_size: u64,
    /// The run's [`Needs`], encoded and in base64.
    needs: String,
    reuse: bool,
    pub crew: Crew,
}

fn key(lease: &str, day: &Day) -> String {
    format!("{lease}/{:02}", day.number())
}

impl Crew {
    pub(super) fn offer(self, run: &Recording<'_>, rules: Hash, snapshot: &Snapshot) -> Result<()> {
        let (app, calendar) = (run.app, &snapshot.needs.calendar);
        let mut order = DayOrder {
            tenant: app.tenant.to_owned(),
            lease: run.lease.to_owned(),
            day: 0,
            rules,
            log_size: snapshot.log_size,
            needs: BASE64_STANDARD.encode(snapshot.needs.encode()),
            reuse: run.reuse,
            crew: self,
        };
        app.store.stage(app.tenant, |db| {
            // Every run counts from 0, so one that has just come goes before the rest of a long one.
            let mut place = 0;
            for day in calendar.days().iter().rev() {
                if db.day_totals(run.key(day, true))?.is_none() {
                    order.day = day.number();
                    let lane = format!("/days/{}", place % self.lanes.max(1));
                    db.enqueue(DAY_TASK, &key(run.lease, day), &lane, place.into(), &order)?;
                    place += 1;
                }
            }
            Ok(())
        })
    }

    /// Returns once the day is stored, or no worker will store it.
    pub(super) fn wait_for(self, run: &Recording<'_>, day: &Day) -> Result<()> {
        let (app, key) = (run.app, key(run.lease, day));
        loop {
            let (stored, queued) =
                app.read(|db| Ok((db.day_totals(run.key(day, true))?, db.queued(&key)?)))?;
            match queued {
                _ if stored.is_some() => return Ok(()),
                Queued::Gone => return Ok(()),
                Queued::Waiting if !self.delegate => {
                    app.store.stage(app.tenant, |db| db.dequeue(&key))?
                }
                Queued::Waiting | Queued::Taken => std::thread::sleep(Duration::from_millis(50)),
            }
            app.listener.proceed()?;
        }
    }
}

impl App<'_> {
    /// Whether the run that gave this order still goes on.
    pub fn is_wanted(&self, order: &DayOrder) -> Result<bool> {
        self.read(|db| db.has_lease(&order.lease))
    }

    /// A day that is refused, or on which a policy fails, is left for the run to meet and report.
    pub fn compute_day(&self, order: &DayOrder) -> Result<()> {
        let needs = Needs::decode(&BASE64_STANDARD.decode(&order.needs).map_err(Error::corrupt)?)?;
        let program = self.stored_program(order.rules)?;
        let snapshot = self.read(|db| Snapshot::read(db, needs, order.log_size))?;
        let (calendar, spellings) = (&snapshot.needs.calendar, self.spellings(&program)?);
        let plan =
            Plan::new(snapshot.needs.engine, &program, calendar, &snapshot.facts, &spellings)?;
        let archive = Recording {
            app: App { crew: Some(order.crew), ..*self },
            segments: &snapshot.segments,
            period: calendar.period,
            plan_key: plan.day_key()?,
            reuse: order.reuse,
            stored: Default::default(),
            failure: Default::default(),
            lease: &order.lease,
        };
        let job = Job::new(&plan, &self.runtime.sandbox, &archive, Answers::Execute);
        let days = calendar.days();
        Ok(days
            .iter()
            .filter(|day| day.number() == order.day)
            .try_for_each(|day| job.compute_day(day))?)
    }
}

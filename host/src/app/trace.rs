//! A line explained at the cost of one day's usage: the other days come from their stored totals.

use chargebook_engine::Result as EngineResult;
use chargebook_engine::calendar::{Day, Period};
use chargebook_engine::codec::Document;
use chargebook_engine::facts::DayUsage;
use chargebook_engine::report::{DayRow, LineExplanation, LineTracer};
use chargebook_engine::run::{Archive, DayTotals, OneDay};
use chargebook_engine::words::excerpt;

use super::archive::Reading;
use super::basis::{Basis, Segments};
use super::disputes::Dispute;
use super::{App, View};
use crate::error::{Kind, Result};

pub struct Trace {
    /// Its usage is that of `day`. So are its terms and evaluations, if it `is_daily`.
    pub explanation: LineExplanation,
    pub day: Day,
    /// Whether its step is called for each day, and not once for the period.
    pub is_daily: bool,
    /// What each day charged to the line. It is empty if the line is not made day by day.
    pub days: Vec<DayRow>,
    pub dates: Vec<Day>,
    pub disputes: Vec<Dispute>,
}

struct Skimming<'a> {
    reading: Reading<'a>,
    /// By day. One that has none is read again.
    totals: Vec<Option<DayTotals>>,
}

impl Archive for Skimming<'_> {
    fn usage(&self, day: &Day) -> EngineResult<DayUsage> {
        self.reading.usage(day)
    }

    fn finished(&self, day: &Day) -> EngineResult<Option<DayTotals>> {
        Ok(self.totals.get((day.number() as usize).saturating_sub(1)).cloned().flatten())
    }

    fn proceed(&self) -> EngineResult<()> {
        self.reading.proceed()
    }
}

impl App<'_> {
    /// `day` is of the month. The default is the line's dearest, or else its cost center's.
    pub fn trace(
        &self,
        (period, view): (Period, View),
        id: &str,
        day: Option<u32>,
        limit: usize,
    ) -> Result<Trace> {
        let stored = self.stored_run(period, view)?;
        let audit = self.open(stored)?;
        let (trail, program) = (&audit.trail, &audit.trail.program);
        let missing =
            |what| Kind::Missing.because(format!("{period} has no {what}"), "see its statement");
        let (lines, visible) = (trail.run.movements.lines.iter(), audit.visible());
        let line = lines
            .filter(|line| visible.holds_name(&line.cost_center))
            .find(|line| line.id(period) == id)
            .ok_or_else(|| missing(format!("line `{}`", excerpt(id, 40))))?;

        let (mut totals, segments, disputes) = self.read(|db| {
            let mut totals = Vec::new();
            for key in db.document::<Basis>(stored.basis)?.day_keys {
                let blob = db.day_totals(key)?.map(|hash| db.blob(hash)).transpose()?;
                totals.push(blob.and_then(|blob| DayTotals::decode(&blob.unpack().ok()?).ok()));
            }
            let segments = Segments::read(db, &trail.run.calendar, stored.log_size)?;
            Ok((totals, segments, db.disputes_of(id)?))
        })?;
        let dates = trail.run.calendar.days();
        let charged: Vec<_> =
            totals.iter().map(|day| Some(day.as_ref()?.charged_to(program, line))).collect();
        let size = |place: &usize| charged[*place].map(|(own, all)| (own.unsigned_abs(), all));
        let dearest = (0..charged.len()).rev().max_by_key(size);
        let place = day.map_or(dearest, |day| (day as usize).checked_sub(1));
        let (place, day) = place
            .and_then(|place| Some((place, dates.get(place)?.clone())))
            .ok_or_else(|| missing("such day".to_owned()))?;
        totals.get_mut(place).map(Option::take);

        let plan = trail.plan()?;
        let mut tracer = LineTracer::new(&plan, &trail.run, line, visible, limit);
        let archive = Skimming { reading: Reading { app: *self, segments: &segments }, totals };
        let witness = &mut OneDay(&day, &mut tracer);
        trail.walk(&self.runtime.sandbox, &archive, &self.blobs(), Some(witness))?;

        let currency = &program.rules.currency;
        let row = |(day, charged): (&Day, &Option<(i128, i128)>)| {
            let amount = currency.format(currency.round((*charged)?.0, String::new).ok()?);
            Some(DayRow { date: day.date.to_string(), amount })
        };
        let has_days = charged.iter().flatten().any(|(own, _)| *own != 0);
        let days = dates.iter().zip(&charged).filter(|_| has_days).map(row).collect::<Option<_>>();
        let is_own = |step: usize| program.steps[step].spec.name == line.step;
        Ok(Trace {
            explanation: tracer.finish(),
            is_daily: trail.run.calls.iter().any(|it| it.place.day > 0 && is_own(it.place.step)),
            days: days.unwrap_or_default(),
            day,
            dates,
            disputes,
        })
    }
}

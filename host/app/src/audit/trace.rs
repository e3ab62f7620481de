//! A line explained at the cost of one day's usage: the other days come from their stored totals.

use chargebook_base::error::{Kind, Result};
use chargebook_engine::run::{DayCharges, OneDay};
use chargebook_format::calendar::{Day, Period};
use chargebook_format::words::excerpt;
use chargebook_report::{DayRow, Figure, LineExplanation, LineTracer};
use chargebook_store::Dispute;

use crate::context::Viewer;
use crate::stored::inputs::{StoredDays, TotalsFirst, day_totals, segments};
use crate::stored::period::StoredPeriod;
use crate::stored::rules::blob_reader;
use crate::stored::view::View;

pub struct Trace {
    /// Shows the usage of `day` alone. If `is_daily`, its terms and evaluations are also that day's.
    pub explanation: LineExplanation,
    pub day: Day,
    /// Whether the line's step is called for each day, and not once for the period.
    pub is_daily: bool,
    /// What each day charged to the line. It is empty if the line is not made day by day.
    pub days: Vec<DayRow>,
    pub dates: Vec<Day>,
    pub disputes: Vec<Dispute>,
}

/// Explains a line on one `day` of the month. The default is the day that charged the line most, or
/// else the day that charged its cost center most.
pub fn trace(
    viewer: &Viewer<'_>,
    period: Period,
    view: View,
    id: &str,
    day: Option<u32>,
    limit: usize,
) -> Result<Trace> {
    let tenant = viewer.unfiltered();
    let opened = StoredPeriod::open(viewer, period, view)?;
    let audit = opened.audit()?;
    let recorded = &audit.recorded;
    let program = &audit.recorded.program;
    let missing =
        |what| Kind::Missing.because(format!("{period} has no {what}"), "see its statement");
    let lines = recorded.run.movements.lines.iter();
    let visible = audit.visible();
    let line = lines
        .filter(|line| visible.holds_name(&line.cost_center))
        .find(|line| line.id(period) == id)
        .ok_or_else(|| missing(format!("line `{}`", excerpt(id, 40))))?;

    let (mut totals, segments, disputes) = tenant.read(|db| {
        let totals = day_totals(db, &opened.inputs.day_keys)?;
        let segments = segments(db, &recorded.run.calendar, opened.stored.log_size)?;
        Ok((totals, segments, db.disputes_of(id)?))
    })?;
    let dates = recorded.run.calendar.days();
    let charged: Vec<_> =
        totals.iter().map(|day| Some(day.as_ref()?.charged_to(program, line))).collect();
    let size = |place: &usize| charged[*place].map(|day| (day.to_line.abs(), day.to_cost_center));
    let dearest = (0..charged.len()).rev().max_by_key(size);
    let place = match day {
        Some(day) => (day as usize).checked_sub(1),
        None => dearest,
    };
    let place = place.filter(|place| *place < dates.len());
    let place = place.ok_or_else(|| missing("such day".to_owned()))?;
    let day = dates[place].clone();
    if let Some(shown_day) = totals.get_mut(place) {
        *shown_day = None;
    }

    let plan = recorded.plan()?;
    let mut tracer = LineTracer::new(&plan, &recorded.run, line, visible, limit);
    let store = TotalsFirst { stored: StoredDays { tenant, segments: &segments }, totals };
    let observer = &mut OneDay { day: &day, observer: &mut tracer };
    recorded.walk(&tenant.runtime().sandbox, &store, &blob_reader(tenant), Some(observer))?;

    let currency = &program.rules.currency;
    let row = |(day, charged): (&Day, &Option<DayCharges>)| {
        let amount =
            Figure::money(currency.round((*charged)?.to_line, String::new).ok()?, currency);
        Some(DayRow { date: day.date.to_string(), amount })
    };
    let has_days = charged.iter().flatten().any(|day| !day.to_line.is_zero());
    let days: Option<Vec<DayRow>> =
        if has_days { dates.iter().zip(&charged).map(row).collect() } else { None };
    let is_own = |step: usize| program.steps[step].spec.name == line.step;
    Ok(Trace {
        explanation: tracer.finish().with_costs(audit.cost_rows()?, limit),
        is_daily: recorded.run.calls.iter().any(|call| call.id.day > 0 && is_own(call.id.step)),
        days: days.unwrap_or_default(),
        day,
        dates,
        disputes,
    })
}

/// The period that a line of this period's statement corrects, if it is a correction.
pub fn corrected_period(
    viewer: &Viewer<'_>,
    posted_in: Period,
    id: &str,
) -> Result<Option<Period>> {
    let lines = StoredPeriod::open(viewer, posted_in, View::Closed)?.visible_lines()?;
    Ok(lines.into_iter().find(|line| line.id == id).and_then(|line| line.corrects))
}

//! A line explained at the cost of one day's usage: the other days come from their stored totals.

use std::ops::Range;

use chargebook_base::error::{Kind, Result};
use chargebook_engine::run::{DayCharges, OneDay};
use chargebook_format::calendar::{Day, Period};
use chargebook_format::ledger::Movements;
use chargebook_format::money::Money;
use chargebook_format::record::Run;
use chargebook_format::words::excerpt;
use chargebook_report::{
    DayRow, Figure, LineExplanation, LineHistory, LineTracer, Restatement, Subtree,
};
use chargebook_store::{Db, Dispute, StoredRun};

use crate::context::Viewer;
use crate::stored::audit::Audit;
use crate::stored::inputs::{RunInputs, StoredDays, TotalsFirst, day_totals, segments};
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
    /// `None` unless a restatement has changed the line.
    pub history: Option<LineHistory>,
    /// Whether the line is that of the period's latest run.
    pub is_latest: bool,
}

/// What to show of a line.
pub struct Focus {
    /// The day of the month. The default is the day that charged the line most, or else the day that
    /// charged its cost center most.
    pub day: Option<u32>,
    /// How many evaluations and cost rows to list.
    pub limit: usize,
    /// Which of the day's records to list, where the largest has place 0.
    pub records: Range<usize>,
}

fn line_amount(movements: &Movements, period: Period, id: &str) -> Option<Money> {
    movements.lines.iter().find(|line| line.id(period) == id).map(|line| line.amount)
}

/// The period's latest run that has the line, since a restatement may have removed it.
fn last_run_with(db: &mut Db<'_>, opened: &StoredPeriod<'_>, id: &str) -> Result<StoredRun> {
    for stored in opened.closings.of(opened.period).rev() {
        let run: Run = db.document(stored.closing.run)?;
        if line_amount(&run.movements, opened.period, id).is_some() {
            return Ok(stored.stored_run());
        }
    }
    Ok(opened.stored)
}

/// `closed` is the period as it was closed. `None` if no restatement has changed the line.
fn history(
    db: &mut Db<'_>,
    closed: &StoredPeriod<'_>,
    id: &str,
    visible: &Subtree<'_>,
) -> Result<Option<LineHistory>> {
    let period = closed.period;
    let as_closed = line_amount(&closed.run.movements, period, id).unwrap_or_default();
    let mut history = LineHistory::new(as_closed, &closed.rules.currency);
    for stored in closed.closings.of(period).filter(|stored| !stored.is_close()) {
        let posted: Movements = db.document(stored.closing.posted)?;
        if let Some(amount) = line_amount(&posted, period, id) {
            let restatement = Restatement::of(&stored.leaf).seen_from(visible);
            history.correct(amount, stored.closing.posted_in, restatement);
        }
    }
    Ok((!history.corrections.is_empty()).then_some(history))
}

/// Explains a line on one day of the month. A line that a restatement removed is shown, as
/// corrected, as it last stood.
pub fn trace(
    viewer: &Viewer<'_>,
    period: Period,
    view: View,
    id: &str,
    Focus { day, limit, records }: Focus,
) -> Result<Trace> {
    let tenant = viewer.unfiltered();
    let closed = StoredPeriod::open(viewer, period, View::Closed)?;
    let stored = match view {
        View::Closed => closed.stored,
        View::Corrected => tenant.read(|db| last_run_with(db, &closed, id))?,
    };
    let audit = Audit::of_store(viewer, stored)?;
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
        let inputs: RunInputs = db.document(stored.inputs)?;
        let totals = day_totals(db, &inputs.day_keys)?;
        let segments = segments(db, &recorded.run.calendar, stored.log_size)?;
        Ok((totals, segments, db.disputes_of(id)?))
    })?;
    let history = tenant.read(|db| history(db, &closed, id, &visible))?;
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
    let mut tracer =
        LineTracer::new(&plan, &recorded.run, line, visible, limit).listing_records(records);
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
        history,
        is_latest: closed
            .closings
            .of(period)
            .next_back()
            .is_none_or(|it| it.closing.run == stored.run),
    })
}

/// The period that a line of this period's statement corrects, if it is a correction.
pub fn corrected_period(
    viewer: &Viewer<'_>,
    posted_in: Period,
    id: &str,
) -> Result<Option<Period>> {
    let lines =
        StoredPeriod::open(viewer, posted_in, View::Closed)?.visible_lines(|line| line.id == id)?;
    Ok(lines.first().and_then(|line| line.corrects))
}

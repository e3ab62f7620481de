//! Cuts what a leaf does to usage into a part for each month, so that a bundle holds only its own.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_book::Book;
use chargebook_format::calendar::{Calendar, DAY, Period, Span, overlaps, time_zone};
use chargebook_format::facts::{Segment, Usage};
use chargebook_format::log::{Change, Scope, UsageChange};
use chargebook_format::rules::Rules;
use chargebook_store::{Db, Keep};
use jiff::tz::TimeZone;

/// The months of the tenant's time zone, each with its instants.
pub(crate) struct MonthCutter {
    zone: String,
    spans: BTreeMap<Period, Span>,
}

impl MonthCutter {
    /// `book` is the local book. With no rules at all it goes by UTC. Each part says which instants it is for, so the zone
    /// decides only how much of the neighbouring months a bundle shows.
    pub fn new(db: &mut Db<'_>, book: Option<&Book>) -> Result<Self> {
        let zone = match (book, db.latest_rules()?) {
            (Some(book), _) => book.rules.timezone.clone(),
            (None, Some(rules)) => db.document::<Rules>(rules)?.timezone,
            (None, None) => "UTC".to_owned(),
        };
        Ok(Self { zone, spans: BTreeMap::new() })
    }

    pub fn time_zone(&self) -> TimeZone {
        time_zone(&self.zone).unwrap_or(TimeZone::UTC)
    }

    fn span(&mut self, period: Period) -> Result<Span> {
        if let Some(span) = self.spans.get(&period) {
            return Ok(span.clone());
        }
        let span = Calendar::new(period, &self.zone)?.whole_span();
        self.spans.insert(period, span.clone());
        Ok(span)
    }

    /// The months that overlap an extent.
    fn months(&mut self, extent: &Span) -> Result<Vec<(Period, Span)>> {
        // The search starts two days early, since a clock that goes back at midnight blurs a month's edge.
        let earliest = Period::at(extent.start.plus_micros(-2 * DAY), &self.zone);
        let mut next = earliest.or(Period::new(1970, 1));
        let mut months = Vec::new();
        while let Some(period) = next {
            let span = self.span(period)?;
            next = Period::of(period.next().first_day()).filter(|_| span.end < extent.end);
            if overlaps(&span, extent) {
                months.push((period, span));
            }
        }
        Ok(months)
    }

    /// A part like `blank` for each month that the segments touch, with the month's records of each.
    pub fn parts(
        &mut self,
        db: &mut Db<'_>,
        blank: &UsageChange,
        segments: &[Segment],
    ) -> Result<Vec<(Scope, Change)>> {
        let mut by_month: BTreeMap<Period, (Span, Vec<Segment>)> = BTreeMap::new();
        for segment in segments {
            let months = self.months(&segment.extent)?;
            let records =
                (months.len() > 1).then(|| db.document::<Usage>(segment.blob)).transpose()?;
            for (period, span) in months {
                let cut = match &records {
                    Some(records) => cut(db, segment, records, &span)?,
                    None => Some(segment.clone()),
                };
                if let Some(cut) = cut {
                    by_month.entry(period).or_insert((span, Vec::new())).1.push(cut);
                }
            }
        }
        let part = |(period, (span, segments))| {
            (
                Scope::of_usage(period, span),
                Change::Usage(UsageChange { segments, ..blank.clone() }),
            )
        };
        Ok(by_month.into_iter().map(part).collect())
    }

    /// A part for each month in which a source that is being voided has those segments.
    pub fn void_parts(
        &mut self,
        source: &str,
        segments: &[Segment],
    ) -> Result<Vec<(Scope, Change)>> {
        let mut months = BTreeMap::new();
        for segment in segments {
            months.extend(self.months(&segment.extent)?);
        }
        let void =
            UsageChange { source: source.to_owned(), voids_source: true, ..UsageChange::default() };
        let part = |(period, span)| (Scope::of_usage(period, span), Change::Usage(void.clone()));
        Ok(months.into_iter().map(part).collect())
    }
}

/// The segment's records that touch a month, as a stored segment. `None` if there are none.
fn cut(
    db: &mut Db<'_>,
    segment: &Segment,
    records: &Usage,
    month: &Span,
) -> Result<Option<Segment>> {
    let touches = |row| overlaps(&records.extent(row), month);
    if (0..records.len()).all(touches) {
        return Ok(Some(segment.clone()));
    }
    let own = records.filtered(touches);
    if own.is_empty() {
        return Ok(None);
    }
    Ok(Some(Segment {
        blob: db.put_document(&own, Keep::Input)?,
        records: own.len() as u64,
        extent: own.whole_extent(),
        ..segment.clone()
    }))
}

//! `collect`: takes in what a collector made, so that sending it again never conflicts.

mod exports;
pub(super) mod hours;
mod merge;
pub(super) mod offer;

use std::ops::Range;

use chargebook_engine::facts::Collected;
use chargebook_engine::words::count;
use chargebook_sdk::LocalHour;
use serde::Serialize;

use self::hours::Hours;
use self::merge::Merge;
use self::offer::each_stored;
use super::histories::ByDay;
use super::{App, Listener, Manner};
use crate::book::Book;
use crate::collect::Rows;
use crate::collect::prometheus::{self, Collection, LOOKBACK, Request};
use crate::error::Result;

const GAPS_SHOWN: usize = 20;

/// What became of a collector's records.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Taken {
    pub source: String,
    pub added: u64,
    pub repeated: u64,
    pub amended: u64,
    /// Those that differ from a stored one, which stays.
    pub differing: u64,
    pub still_void: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Gathered {
    #[serde(flatten)]
    pub usage: Taken,
    /// Those that remain in the range, or that lead up to it.
    pub gaps: Vec<MissingHours>,
}

#[derive(Clone, Debug, Serialize)]
pub struct MissingHours {
    pub from: String,
    pub until: String,
    pub cause: String,
}

/// Each is a date or a time, in the book's zone unless it has an offset.
pub fn span(book: &Book, from: &str, until: &str) -> Result<Range<i64>> {
    let time = |field: &str, text: &str| {
        crate::import::cells::instant(text, &book.collectors.prometheus.site.zone)
            .map_err(|fault| crate::error::Problem::new(fault.cause, fault.remedy).of_field(field))
    };
    Ok(time("--from", from)?..time("--until", until)?)
}

/// The records that a collection would store.
pub fn preview(book: &Book, request: &Request<'_>, listener: &dyn Listener) -> Result<Rows> {
    let Collection { rows, collected, .. } = prometheus::collect(book, request, listener)?;
    report_gaps(&collected, &extent(&collected), listener);
    Ok(rows)
}

fn extent(collected: &Collected) -> Range<LocalHour> {
    let (first, last) = (collected.stretches.first(), collected.stretches.last());
    let none = LocalHour::from_hours(0);
    first.zip(last).map_or(none..none, |(first, last)| first.from..last.until)
}

/// Warns of the gaps in those hours, and of any that leads up to them.
pub(super) fn report_gaps(
    all: &Collected,
    hours: &Range<LocalHour>,
    listener: &dyn Listener,
) -> Vec<MissingHours> {
    let mut gaps = all.gaps(&(LocalHour::from_hours(0)..hours.end));
    gaps.retain(|gap| gap.until >= hours.start);
    gaps.iter().take(GAPS_SHOWN).for_each(|gap| listener.warn(&format!("usage_gap: {gap}")));
    if gaps.len() > GAPS_SHOWN {
        listener.warn(&format!("usage_gap: and {}", count(gaps.len() - GAPS_SHOWN, "more gap")));
    }
    let shown = gaps.into_iter().map(|gap| MissingHours {
        from: gap.from.to_string(),
        until: gap.until.to_string(),
        cause: gap.cause,
    });
    shown.collect()
}

impl App<'_> {
    /// Stores usage, capacity and gaps together. A stored hour is replaced if this collection has
    /// more of its data, or with `manner.amend` if it has as much.
    pub fn collect(
        &self,
        book: &Book,
        request: &Request<'_>,
        manner: Manner<'_>,
    ) -> Result<Gathered> {
        let Collection { rows, collected, hours, span } =
            prometheus::collect(book, request, self.listener)?;
        let source = match collected.cluster.as_str() {
            "" => "prometheus".to_owned(),
            cluster => format!("prometheus:{cluster}"),
        };
        let offer = self.offer(book, &source, rows)?;
        let (usage, all) = self.write(|db| {
            let stored = Hours::load(db, &source, &collected.cluster)?;
            let mut merge = Merge::new(stored, &collected, &hours, manner);
            let mut withdrawn = ByDay::default();
            each_stored(db, &source, &span, |records, row| {
                let span = records.span(row);
                if offer.has(records.id(row)) {
                    return;
                }
                if merge.withdraws_unshown(&span) {
                    withdrawn.push(records, row);
                } else if span.end - span.start > LOOKBACK {
                    merge.dispute(&span);
                }
            })?;
            let replaces = |new: &Range<i64>, _: &Range<i64>| merge.replaces(new);
            let mut outcome = self.take_offer(db, book, offer, manner, LOOKBACK, replaces)?;
            outcome.taken.amended += self.withdraw_unshown(db, &withdrawn, manner)?;
            outcome.disputed.iter().for_each(|record| merge.dispute(&record.span));
            Ok((outcome.taken, self.store_hours(db, &source, merge.finish(), manner)?))
        })?;
        Ok(Gathered { usage, gaps: report_gaps(&all, &extent(&collected), self.listener) })
    }
}

//! `collect`: takes in what a collector made, so that sending it again never conflicts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_engine::facts::{Collected, Sheet};
use chargebook_engine::words::{count, excerpt};
use chargebook_sdk::LocalHour;
use serde::Serialize;

use super::histories::{Shelf, histories};
use super::rules::check_fixed;
use super::{App, Listener, Manner};
use crate::book::Book;
use crate::collect::Rows;
use crate::collect::prometheus::{self, Collection, Request};
use crate::error::Result;
use crate::import::usage::{Batch, UsageFile};
use crate::import::{Report, Settings};
use crate::store::{Db, NOW};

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

/// A collector's records, as read for the store.
pub(super) struct Offer<'a> {
    source: &'a str,
    rows: Rows,
    batch: Option<Batch>,
    settings: Settings,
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
    report_gaps(&collected, &collected, listener);
    Ok(rows)
}

fn report_gaps(all: &Collected, new: &Collected, listener: &dyn Listener) -> Vec<MissingHours> {
    let Some((first, last)) = new.stretches.first().zip(new.stretches.last()) else {
        return Vec::new();
    };
    let mut gaps = all.gaps(&(LocalHour::from_hours(0)..last.until));
    gaps.retain(|gap| gap.until >= first.from);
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
        let Collection { rows, collected: new, hours } =
            prometheus::collect(book, request, self.listener)?;
        let source = match new.cluster.as_str() {
            "" => "prometheus".to_owned(),
            cluster => format!("prometheus:{cluster}"),
        };
        let offer = self.offer(book, &source, rows)?;
        let (usage, all) = self.write(|db| {
            let latest = db.sheets(NOW)?.get(&source).copied();
            let stored: Option<Sheet> = latest.map(|hash| db.document(hash)).transpose()?;
            let (all, replaced) = stored.unwrap_or_default().collected.joined(&new, manner.amend);
            let replaces = |span: &Range<i64>, _: &Range<i64>| {
                hours
                    .range(..=span.start)
                    .next_back()
                    .is_some_and(|(_, hour)| replaced.contains(hour))
            };
            let usage = self.take_offer(db, book, offer, manner, replaces)?;
            let sheet = Sheet { collected: all.clone(), ..Sheet::default() };
            self.store_sheet(db, &source, sheet, manner.reason)?;
            Ok((usage, all))
        })?;
        Ok(Gathered { usage, gaps: report_gaps(&all, &new, self.listener) })
    }

    pub(super) fn offer<'o>(
        &self,
        book: &Book,
        source: &'o str,
        mut rows: Rows,
    ) -> Result<Offer<'o>> {
        let settings = Settings::of(&book.rules);
        Ok(Offer { batch: self.read_rows(source, &mut rows, &settings)?, source, rows, settings })
    }

    fn read_rows(
        &self,
        source: &str,
        rows: &mut Rows,
        settings: &Settings,
    ) -> Result<Option<Batch>> {
        if rows.is_empty() {
            return Ok(None);
        }
        let file = UsageFile { name: source.to_owned(), path: Some(rows.path()?.to_owned()) };
        let mut report = Report::default();
        let (batch, _) = self.read_usage(vec![file], &BTreeMap::new(), settings, &mut report)?;
        self.conclude(&mut report).map(|()| Some(batch))
    }

    /// Where a record differs from the stored one of its id, `replaces` decides from their spans,
    /// the new one first. So a correction that someone made by hand outlasts the next collection.
    pub(super) fn take_offer(
        &self,
        db: &mut Db<'_>,
        book: &Book,
        offer: Offer<'_>,
        manner: Manner<'_>,
        replaces: impl Fn(&Range<i64>, &Range<i64>) -> bool,
    ) -> Result<Taken> {
        db.enrol()?;
        check_fixed(db, book)?;
        let Offer { source, mut rows, mut batch, settings } = offer;
        let mut taken = Taken { source: source.to_owned(), ..Taken::default() };
        let (mut left_out, mut example) = (BTreeSet::new(), None);
        if let Some(Batch { spool, pieces, ids, .. }) = &mut batch {
            let (hits, mut shelf) = (db.find_ids(ids)?, Shelf::new());
            for piece in pieces.iter().filter(|_| !hits.is_empty()) {
                let records = spool.records(piece)?;
                let ids: Vec<&str> = (0..records.len()).map(|row| records.id(row)).collect();
                for (row, history) in histories(db, &mut shelf, &ids, &hits)?.iter().enumerate() {
                    let Some(held) = history.standing.first().or(history.voided.last()) else {
                        continue;
                    };
                    let old = &held.among.records;
                    if held.is_same(&records, row) {
                        continue;
                    } else if history.standing.is_empty() {
                        taken.still_void += 1;
                    } else if replaces(&records.span(row), &old.span(held.row)) {
                        continue;
                    } else {
                        taken.differing += 1;
                        example.get_or_insert_with(|| {
                            let differences = old.differences(held.row, &records, row);
                            format!("`{}` ({differences})", excerpt(ids[row], 200))
                        });
                    }
                    left_out.insert(ids[row].to_owned());
                }
            }
        }
        if !left_out.is_empty() {
            let mut rest = Rows::new()?;
            for row in rows.read()? {
                let row = row?;
                if !left_out.contains(row.get("id")) {
                    rest.push(row)?;
                }
            }
            batch = self.read_rows(source, &mut rest, &settings)?;
        }
        let reason = if manner.amend { manner.reason } else { "more of its data has come" };
        let manner = Manner { amend: true, restore: false, reason };
        let stored = batch.map(|batch| self.store_usage(db, batch, &settings, manner, |_| false));
        for intake in stored.transpose()?.into_iter().flatten() {
            (taken.added, taken.repeated, taken.amended) =
                (intake.added, intake.repeated, intake.amended);
            taken.still_void += intake.still_void;
        }
        if let Some(example) = example {
            self.listener.warn(&format!(
                "{} left as stored, though now different, such as {example}; --amend --reason TEXT replaces those whose data has not expired",
                count(taken.differing, "record")
            ));
        }
        Ok(taken)
    }
}

//! The leaves, and the parts of leaves, that bear on one month.

use std::collections::BTreeSet;

use crate::blob::Fetch;
use crate::calendar::{Calendar, Instant, Period, overlaps};
use crate::log::{
    Change, Closing, Event, History, Leaf, Part, Person, RowsChange, Scope, UsageChange,
};
use crate::{Error, Result};

/// A change to the month's facts, with who made it and why.
pub struct Logged<T> {
    /// The index of its leaf.
    pub index: u64,
    pub time: Instant,
    /// The name of its leaf's event.
    pub kind: String,
    pub person: Person,
    pub reason: String,
    pub change: T,
}

impl<T> Logged<T> {
    /// Whether it only lists facts that the first release had loaded.
    pub fn is_carried_over(&self) -> bool {
        self.kind == Event::CARRY_OVER
    }

    /// Whether the change had been made when the log had that size.
    pub fn is_before(&self, log_size: u64) -> bool {
        self.index < log_size || self.is_carried_over()
    }
}

pub struct MonthLog {
    pub calendar: Calendar,
    /// The whole leaves that are shown to the month, in order.
    pub leaves: Vec<Leaf>,
    /// What was carried over comes first, and then the rest in order. So it is with `rows` too.
    pub usage: Vec<Logged<UsageChange>>,
    pub rows: Vec<Logged<RowsChange>>,
    /// How many leaves the first release wrote. They do not say which months they bear on.
    pub plain_size: u64,
    /// Whether the changes add up to all of the month's facts. After plain leaves, that takes a carry-over.
    pub is_complete: bool,
}

impl MonthLog {
    /// `tables` are the keys of the tables that the month's steps read.
    pub fn read(
        history: &History,
        calendar: &Calendar,
        tables: &BTreeSet<&str>,
        fetch: &Fetch<'_>,
    ) -> Result<Self> {
        let month = calendar.whole_span();
        let bears_on_month = |scope: &Scope| match (&scope.span, &scope.table) {
            (Some(span), _) => overlaps(span, &month),
            (None, Some(table)) => tables.contains(table.as_str()),
            (None, None) => scope.months.holds(calendar.period),
        };
        let carry_overs: Vec<u64> = history.indexes_of(Event::CARRY_OVER).collect();
        if carry_overs.len() > usize::from(history.plain_size() > 0) {
            return Err(Error::Corrupt(
                "the log carries facts over twice, or with nothing to carry over".to_owned(),
            ));
        }
        let mut log = Self {
            calendar: calendar.clone(),
            leaves: history.leaves_of(calendar.period, fetch)?,
            usage: Vec::new(),
            rows: Vec::new(),
            plain_size: history.plain_size(),
            is_complete: history.plain_size() == 0 || !carry_overs.is_empty(),
        };
        for header in &history.headers {
            for (scope, hash) in header.parts.iter().filter(|(scope, _)| bears_on_month(scope)) {
                let Part { person, reason, change, .. } = header.open_part(*hash, fetch)?;
                if !scope.fits(&change) {
                    let cause = format!("leaf {} has a part outside its scope", header.index);
                    return Err(Error::Corrupt(cause));
                }
                let (index, time, kind) = (header.index, header.time, header.kind.clone());
                match change {
                    Change::Usage(change) => {
                        log.usage.push(Logged { index, time, kind, person, reason, change });
                    }
                    Change::Rows(change) => {
                        log.rows.push(Logged { index, time, kind, person, reason, change });
                    }
                }
            }
        }
        log.usage.sort_by_key(|logged| !logged.is_carried_over());
        log.rows.sort_by_key(|logged| !logged.is_carried_over());
        log.check_segment_ids().map(|()| log)
    }

    /// Of two records with one id the first segment's stands, so a later leaf must not get ahead.
    fn check_segment_ids(&self) -> Result<()> {
        let mut highest = None;
        for parts in self.usage.chunk_by(|a, b| a.index == b.index) {
            let ids = parts.iter().flat_map(|part| &part.change.segments).map(|it| Some(it.id));
            if ids.clone().any(|id| id <= highest) {
                let cause = format!("leaf {} puts a segment before earlier ones", parts[0].index);
                return Err(Error::Corrupt(cause));
            }
            highest = ids.fold(highest, Ord::max);
        }
        Ok(())
    }

    pub fn period(&self) -> Period {
        self.calendar.period
    }

    /// Whether the leaf has a header, and so was written with all that a replay now checks.
    pub fn is_sealed(&self, leaf: &Leaf) -> bool {
        leaf.index >= self.plain_size
    }

    /// The month's close, then its restatements.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = (&Leaf, &Closing)> {
        self.closings().filter(|(_, closing)| closing.period == self.period())
    }

    /// The restatements of earlier months that posted into this one.
    pub fn incoming(&self) -> impl DoubleEndedIterator<Item = (&Leaf, &Closing)> {
        self.closings().filter(|(_, closing)| closing.period != self.period())
    }

    fn closings(&self) -> impl DoubleEndedIterator<Item = (&Leaf, &Closing)> {
        self.leaves.iter().filter_map(|leaf| Some((leaf, leaf.event.closing()?)))
    }

    /// The leaf in which another person than `author` approved the leaf with that index.
    pub fn approval_of(&self, index: u64, author: &Person) -> Option<&Leaf> {
        self.leaves.iter().find(|leaf| match &leaf.event {
            Event::Approval(approval) => {
                leaf.index > index
                    && approval.leaves.binary_search(&index).is_ok()
                    && !leaf.person().is_same(author)
            }
            _ => false,
        })
    }
}

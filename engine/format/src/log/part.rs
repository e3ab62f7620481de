//! The parts of a leaf that changes facts: what it changes in each month, apart from the other months.

use std::collections::BTreeMap;

use super::person::{ApprovedProposal, Person};
use crate::blob::Hash;
use crate::calendar::{Period, Span, overlaps};
use crate::facts::{Draws, FactRow, Segment};
use crate::{canonical, canonical_enum};

canonical! {
    /// The months that a part bears on. It is public, so that no bundle can leave out a part of its month.
    #[derive(PartialOrd, Ord)]
    pub struct Months {
        /// `None` for every month up to `last`.
        pub first: Option<Period>,
        /// `None` for every month from `first` on.
        pub last: Option<Period>,
    }

    pub struct Scope {
        pub months: Months,
        /// For usage, the month's instants in the time zone of the load. A later change of the zone
        /// moves a month's edges, so a part of usage bears on each month that overlaps this span.
        pub span: Option<Span>,
        /// For a table, its key. The part then bears only on months whose steps read the table.
        pub table: Option<String>,
    }

    pub struct Part as "chargebook/part" {
        pub salt: Hash,
        /// The index of its leaf.
        pub leaf: u64,
        pub person: Person,
        pub reason: String,
        pub change: Change,
    }

    #[derive(Default)]
    pub struct UsageChange {
        /// Empty for a void by id, and for what is carried over.
        pub source: String,
        /// For a load, the hash of the file's bytes.
        pub file: Option<Hash>,
        /// Whether all that the source had sent before is withdrawn.
        pub voids_source: bool,
        /// The new segments, each with only the records that touch the month.
        pub segments: Vec<Segment>,
    }

    /// A change to one source's costs, drivers, capacity, collected hours or tables.
    #[derive(Default)]
    pub struct RowsChange {
        pub source: String,
        /// The hash of the bytes of each file that the rows came from, by its name.
        pub files: BTreeMap<String, Hash>,
        pub proposal: Option<ApprovedProposal>,
        /// Whether the rows were voided or withdrawn, rather than replaced by a load.
        pub is_void: bool,
        pub removed: Vec<FactRow>,
        /// Each row, with the name of its file if it is a cost that came from one.
        pub added: Vec<(FactRow, String)>,
    }

    /// Shows what a closing hands on to later closings, without the rest of its leaf.
    pub struct SaltedCarry as "chargebook/salted-carry" {
        pub salt: Hash,
        pub carry: Hash,
        pub total_drawn: Draws [since V2],
    }
}

canonical_enum! {
    pub enum Change {
        Usage(UsageChange) = "usage",
        Rows(RowsChange) = "rows",
    }
}

impl Months {
    pub const ALL: Self = Self { first: None, last: None };

    pub fn only(period: Period) -> Self {
        Self { first: Some(period), last: Some(period) }
    }

    pub fn holds(&self, period: Period) -> bool {
        self.first.is_none_or(|first| first <= period)
            && self.last.is_none_or(|last| period <= last)
    }
}

impl RowsChange {
    /// The key of the table that it changes. A part changes one table, or else none.
    pub fn table(&self) -> Option<&str> {
        let mut rows = self.removed.iter().chain(self.added.iter().map(|(row, _)| row));
        rows.find_map(FactRow::table)
    }
}

impl Scope {
    pub fn of_rows(months: Months, table: Option<String>) -> Self {
        Self { months, span: None, table }
    }

    /// Whether the change is what the scope says: usage in its span, one table, or other rows.
    pub fn fits(&self, change: &Change) -> bool {
        match change {
            Change::Usage(change) => self.span.as_ref().is_some_and(|span| {
                let mut extents = change.segments.iter().map(|segment| &segment.extent);
                extents.all(|extent| overlaps(extent, span))
            }),
            Change::Rows(change) => {
                let mut rows = change.removed.iter().chain(change.added.iter().map(|(row, _)| row));
                self.span.is_none() && rows.all(|row| row.table() == self.table.as_deref())
            }
        }
    }

    pub fn of_usage(period: Period, span: Span) -> Self {
        Self { months: Months::only(period), span: Some(span), table: None }
    }
}

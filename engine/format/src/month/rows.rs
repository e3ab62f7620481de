//! A month's costs, drivers, capacity and tables, as they follow from the log.

use std::collections::{BTreeMap, BTreeSet};

use super::log::{Logged, MonthLog};
use crate::calendar::Period;
use crate::facts::{Cost, FactNeeds, FactRow, Facts, SourceFacts};
use crate::log::RowsChange;
use crate::{Error, Result};

/// Where one copy of a row came from.
#[derive(Clone, Copy)]
struct Origin<'a> {
    leaf: u64,
    file: &'a str,
}

/// Each source's rows after some changes.
pub struct LoggedRows<'a> {
    period: Period,
    by_source: BTreeMap<&'a str, BTreeMap<&'a FactRow, Vec<Origin<'a>>>>,
}

pub struct SourcedCost<'a> {
    pub cost: &'a Cost,
    pub source: &'a str,
    /// Empty if the log does not name the file.
    pub file: &'a str,
    /// The leaf that loaded it.
    pub leaf: u64,
}

impl<'a> LoggedRows<'a> {
    pub fn new(period: Period) -> Self {
        Self { period, by_source: BTreeMap::new() }
    }

    pub fn apply(&mut self, logged: &'a Logged<RowsChange>) -> Result<()> {
        let rows = self.by_source.entry(&logged.change.source).or_default();
        for row in &logged.change.removed {
            if rows.get_mut(row).and_then(Vec::pop).is_none() {
                let cause = format!("leaf {} removes a fact that the log never had", logged.index);
                return Err(Error::Corrupt(cause));
            }
            if rows[row].is_empty() {
                rows.remove(row);
            }
        }
        for (row, file) in &logged.change.added {
            rows.entry(row).or_default().push(Origin { leaf: logged.index, file });
        }
        Ok(())
    }

    /// The month's facts, with no entries and nothing that other periods hand on.
    pub fn facts(&self, needs: &FactNeeds<'_>) -> Facts {
        let is_wanted = |row: &FactRow| row.table().is_none_or(|key| needs.tables.contains(key));
        let sources = self.by_source.values().map(|rows| {
            let wanted = rows.iter().filter(|(row, _)| is_wanted(row));
            let copies = wanted.flat_map(|(row, origins)| std::iter::repeat_n(*row, origins.len()));
            SourceFacts::of_rows(self.period, copies)
        });
        Facts::of(needs, &Vec::from_iter(sources))
    }

    /// The leaves that loaded the rows of tables.
    pub fn leaves_of_tables(&self) -> BTreeSet<u64> {
        let rows = self.by_source.values().flatten().filter(|(row, _)| row.table().is_some());
        rows.flat_map(|(_, origins)| origins).map(|origin| origin.leaf).collect()
    }

    /// In the order of a run's costs.
    pub fn costs(&self) -> Vec<SourcedCost<'a>> {
        let mut costs = Vec::new();
        for (source, rows) in &self.by_source {
            for (row, origins) in rows {
                let FactRow::Cost(cost) = row else { continue };
                let sourced = |&Origin { leaf, file }| SourcedCost { cost, source, file, leaf };
                costs.extend(origins.iter().map(sourced));
            }
        }
        costs.sort_by_key(|sourced| sourced.cost);
        costs
    }
}

impl MonthLog {
    /// The rows that stood when the log had that size.
    pub fn rows_at(&self, log_size: u64) -> Result<LoggedRows<'_>> {
        let mut rows = LoggedRows::new(self.period());
        for logged in self.rows.iter().filter(|logged| logged.is_before(log_size)) {
            rows.apply(logged)?;
        }
        Ok(rows)
    }
}

//! What a load, an amendment or a void did to one month's usage, read from the records themselves.

use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::blob::Fetch;
use chargebook_format::facts::{Quantities, Segment, Usage};
use chargebook_format::log::UsageChange;
use chargebook_format::month::{Logged, MonthLog, read_segment};
use chargebook_format::rules::Rules;
use chargebook_format::words::{count, excerpt, list};

use crate::LogRow;
use crate::changes::{ChangeRow, listed};

/// Some records, as a count and their quantities.
#[derive(Default)]
struct Total {
    records: u64,
    quantities: Quantities,
}

impl Total {
    fn add(&mut self, rules: &Rules, records: &Usage, row: usize) {
        self.records += 1;
        self.quantities.add(rules, records, row);
    }

    fn words(&self) -> Option<String> {
        (self.records > 0)
            .then(|| format!("{}: {}", count(self.records, "record"), self.quantities))
    }
}

fn one_record(rules: &Rules, records: &Usage, row: usize) -> String {
    let mut quantities = Quantities::default();
    quantities.add(rules, records, row);
    format!("{quantities}, from {}", records.span(row).start)
}

/// The fields in which two versions of a record differ, as the old and the new one have them.
fn differing_fields(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> [String; 2] {
    [(old, new), (new, old)].map(|(own, other)| {
        let differing = own.iter().filter(|(name, value)| other.get(*name) != Some(value));
        let fields: Vec<String> =
            differing.map(|(name, value)| format!("{name} {}", excerpt(value, 100))).collect();
        if fields.is_empty() { "without those fields".to_owned() } else { fields.join(", ") }
    })
}

pub(crate) struct UsageReader<'a> {
    pub log: &'a MonthLog,
    /// They give the memory of each SKU.
    pub rules: &'a Rules,
    pub fetch: &'a Fetch<'a>,
}

impl UsageReader<'_> {
    fn records(&self, segment: &Segment) -> Result<Usage> {
        read_segment(segment, &(self.fetch)(segment.blob)?)
    }

    /// The leaf's row, with what it changed in the month.
    pub fn row(&self, logged: &Logged<UsageChange>) -> Result<LogRow> {
        let change = &logged.change;
        if change.voids_source {
            return self.voided_source(logged);
        }
        let (loaded, withdrawing): (Vec<&Segment>, Vec<&Segment>) =
            change.segments.iter().partition(|segment| segment.is_usage());
        let withdrawn: Vec<Usage> =
            withdrawing.into_iter().map(|it| self.records(it)).collect::<Result<_>>()?;
        let rows =
            withdrawn.iter().flat_map(|records| (0..records.len()).map(move |row| (records, row)));
        let mut removed: BTreeMap<&str, (&Usage, usize)> =
            rows.map(|(records, row)| (records.id(row), (records, row))).collect();
        let record = |id: &str| format!("record `{}`", excerpt(id, 100));

        let mut amendments = Vec::new();
        let mut added = Total::default();
        for segment in loaded {
            let records = self.records(segment)?;
            for row in 0..records.len() {
                let id = records.id(row);
                let Some((old, old_row)) = removed.remove(id) else {
                    added.add(self.rules, &records, row);
                    continue;
                };
                let [old, new] =
                    differing_fields(&old.fields(old_row), &records.fields(row)).map(Some);
                amendments.push(ChangeRow { what: record(id), old, new });
            }
        }
        let what = if change.source.is_empty() {
            format!("voided {}", list(removed.keys()))
        } else {
            let amended = amendments.len() + removed.len();
            let amended = if amended > 0 { format!(", {amended} amended") } else { String::new() };
            format!("{}: {}{amended}", change.source, count(added.records, "new record"))
        };
        let additions = added.words().map(|new| ChangeRow {
            what: "usage".to_owned(),
            old: None,
            new: Some(new),
        });
        let removals = removed.iter().map(|(id, (records, row))| ChangeRow {
            what: record(id),
            old: Some(one_record(self.rules, records, *row)),
            new: None,
        });
        let changes = listed(additions.into_iter().chain(amendments).chain(removals));
        Ok(LogRow { changes, ..LogRow::of_logged(logged, self.log.period(), what) })
    }

    /// It counts all that the source had sent, including what other voids had already withdrawn.
    fn voided_source(&self, logged: &Logged<UsageChange>) -> Result<LogRow> {
        let source = &logged.change.source;
        let mut sent = Total::default();
        for segment in self.log.segments(logged.index).0 {
            if segment.is_usage() && segment.source == *source {
                let records = self.records(&segment)?;
                for row in 0..records.len() {
                    sent.add(self.rules, &records, row);
                }
            }
        }
        let change =
            ChangeRow { what: format!("usage from {source}"), old: sent.words(), new: None };
        let row = LogRow::of_logged(logged, self.log.period(), format!("voided all from {source}"));
        Ok(LogRow { changes: vec![change], ..row })
    }
}

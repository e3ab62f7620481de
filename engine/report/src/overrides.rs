//! A month's overrides: all that people did to its amounts, beyond loading facts while it was open.

use chargebook_engine::replay::second_person::withdraws;
use chargebook_format::blob::Fetch;
use chargebook_format::calendar::overlaps;
use chargebook_format::facts::FactNeeds;
use chargebook_format::log::{Event, History, Leaf, Person, RowsChange};
use chargebook_format::month::{Logged, LoggedRows, MonthLog};
use chargebook_format::rules::{Controls, Rules};
use chargebook_format::{EngineVersion, Result};
use serde::Serialize;

use crate::LogRow;
use crate::changes::{self, ChangeRow};
use crate::log::ApprovalRow;
use crate::usage_changes::UsageReader;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct OverrideRow {
    #[serde(flatten)]
    pub leaf: LogRow,
    /// Why an auditor should look at it, if there is a reason.
    pub flag: Option<String>,
    /// Whether it came after the month was last posted, and the month's facts now differ from those posted.
    pub awaits_restatement: bool,
}

impl OverrideRow {
    /// Flags rules or a table that no second person approved.
    pub(crate) fn needing_approval(leaf: LogRow) -> Self {
        let flag = match &leaf.approval {
            Some(approval) if approval.approver.is_none() => Some("not approved".to_owned()),
            Some(approval) => token_flag(approval),
            None => None,
        };
        Self { leaf, flag, awaits_restatement: false }
    }

    fn plain(leaf: LogRow) -> Self {
        Self { leaf, flag: None, awaits_restatement: false }
    }
}

fn token_flag(approval: &ApprovalRow) -> Option<String> {
    approval.is_token_from_author.then(|| "approved with a token that its author issued".to_owned())
}

pub struct OverrideFinder<'a> {
    pub history: &'a History,
    pub log: &'a MonthLog,
    /// The month's rules.
    pub rules: &'a Rules,
    /// The controls that were in force when the log had some size at which a run read its facts, or
    /// at which a table was loaded.
    pub controls: &'a dyn Fn(u64) -> Controls,
    /// Whether the month is closed, and its facts now differ from those that were last posted.
    pub has_late_data: bool,
    pub fetch: &'a Fetch<'a>,
}

impl OverrideFinder<'_> {
    /// In the order of the log.
    pub fn find(&self) -> Result<Vec<OverrideRow>> {
        let mut rows = self.of_whole_leaves();
        rows.extend(self.of_usage()?);
        rows.extend(self.of_other_facts()?);
        rows.sort_by_key(|row| row.leaf.index);
        Ok(rows)
    }

    /// The close or restatement that first posted what a leaf did, with the size at which it read its facts.
    fn posted_by(&self, index: u64) -> Option<(&Leaf, u64)> {
        let mut closings = self.log.own().map(|(leaf, closing)| (leaf, closing.facts_at));
        closings.find(|(_, facts_at)| *facts_at > index)
    }

    fn controls_for(&self, index: u64) -> Controls {
        (self.controls)(self.posted_by(index).map_or(u64::MAX, |(_, facts_at)| facts_at))
    }

    fn is_after_close(&self, index: u64) -> bool {
        self.log.own().next().is_some_and(|(close, _)| close.index < index)
    }

    fn of_fact(&self, row: OverrideRow) -> OverrideRow {
        OverrideRow {
            awaits_restatement: self.has_late_data && self.posted_by(row.leaf.index).is_none(),
            ..row
        }
    }

    /// A load needs no approval. After the close, its second person is whoever restates the month.
    fn of_load(&self, leaf: LogRow, author: &Person) -> OverrideRow {
        let is_alone = self.is_after_close(leaf.index)
            && self.posted_by(leaf.index).is_some_and(|(it, _)| it.person().is_same(author));
        let flag = is_alone.then(|| "loaded after the close and restated by one person".to_owned());
        OverrideRow { flag, ..OverrideRow::plain(leaf) }
    }

    /// An entry, a void or an amendment, with its second person if it has had one.
    fn with_second_person(&self, leaf: LogRow, author: &Person) -> OverrideRow {
        let approver = self.log.approval_of(leaf.index, author).map(Leaf::person);
        let approval = ApprovalRow::new(author, approver.as_ref());
        let has_limit = self.controls_for(leaf.index).second_person_above.is_some();
        let is_posted_by_author =
            self.posted_by(leaf.index).is_some_and(|(it, _)| it.person().is_same(author));
        let flag = match approver {
            Some(_) => token_flag(&approval),
            None if has_limit => None,
            None if is_posted_by_author => {
                Some("made and posted by one person, and the book sets no limit".to_owned())
            }
            None => Some("no second person approved it, and the book sets no limit".to_owned()),
        };
        OverrideRow {
            leaf: LogRow { approval: Some(approval), ..leaf },
            flag,
            awaits_restatement: false,
        }
    }

    fn of_whole_leaves(&self) -> Vec<OverrideRow> {
        let period = self.log.period();
        let mut rows = Vec::new();
        for leaf in &self.log.leaves {
            match &leaf.event {
                Event::Entry(_) => {
                    rows.push(self.with_second_person(LogRow::new(leaf), &leaf.person()))
                }
                Event::Restate(closing) if closing.repriced && closing.period == period => {
                    rows.push(OverrideRow::plain(LogRow::new(leaf)));
                }
                Event::Codes(recoding) if recoding.posted_in != period => {
                    rows.push(OverrideRow::plain(LogRow::new(leaf)));
                }
                _ => {}
            }
        }
        let month = self.log.calendar.whole_span();
        for leaf in &self.history.plain {
            if leaf.event.touches().is_some_and(|span| overlaps(&span, &month)) {
                rows.push(self.of_fact(self.with_second_person(LogRow::new(leaf), &leaf.person())));
            }
        }
        rows
    }

    fn of_usage(&self) -> Result<Vec<OverrideRow>> {
        let reader = UsageReader { log: self.log, rules: self.rules, fetch: self.fetch };
        let mut rows = Vec::new();
        for logged in self.log.usage.iter().filter(|logged| !logged.is_carried_over()) {
            // Only a load that amends or restores records has a reason.
            if withdraws(&logged.change) {
                rows.push(self.with_second_person(reader.row(logged)?, &logged.person));
            } else if !logged.reason.is_empty() || self.is_after_close(logged.index) {
                rows.push(self.of_load(reader.row(logged)?, &logged.person));
            }
        }
        Ok(rows.into_iter().map(|row| self.of_fact(row)).collect())
    }

    fn of_other_facts(&self) -> Result<Vec<OverrideRow>> {
        let period = self.log.period();
        let closes = self.history.closings().filter(|(_, it)| it.period == it.posted_in);
        let close_before =
            closes.filter(|(_, it)| it.period < period).map(|(index, _)| index).next_back();
        // An earlier month may not have read a table, so its rows are listed for as long as they stand.
        let inherited = self.log.rows_at(close_before.unwrap_or(0))?.leaves_of_tables();
        let needs = FactNeeds::of(EngineVersion::NEWEST, period, self.rules);
        let mut standing = LoggedRows::new(period);
        let mut rows = Vec::new();
        for parts in Vec::from_iter(&self.log.rows).chunk_by(|a, b| a.index == b.index) {
            let first = parts[0];
            let is_void = parts.iter().any(|part| part.change.is_void);
            let is_late = self.is_after_close(first.index);
            let lists_all = (is_void || is_late) && !first.is_carried_over();
            let mut changes = apply(&mut standing, parts, lists_all.then_some(&needs))?;

            let controls = (self.controls)(first.index);
            let bears_on_month = (close_before < Some(first.index)
                || inherited.contains(&first.index))
                && !first.is_carried_over();
            let mut needs_approval = false;
            for part in parts.iter().filter(|_| bears_on_month) {
                let Some(table) = part.change.table() else { continue };
                needs_approval |= !controls.is_feed(table);
                if is_late || !controls.is_feed(table) {
                    changes.extend(changes::of_rows(&part.change));
                }
            }
            if changes.is_empty() {
                continue;
            }
            let leaf = LogRow::of_rows(parts, period, changes);
            rows.push(self.of_fact(match (is_void, needs_approval) {
                (_, true) => OverrideRow::needing_approval(leaf),
                (true, false) => self.with_second_person(leaf, &first.person),
                (false, false) => self.of_load(LogRow { approval: None, ..leaf }, &first.person),
            }));
        }
        Ok(rows)
    }
}

/// Applies one leaf's parts. With `needs`, it returns what they changed in the month, tables aside.
fn apply<'a>(
    standing: &mut LoggedRows<'a>,
    parts: &[&'a Logged<RowsChange>],
    needs: Option<&FactNeeds<'_>>,
) -> Result<Vec<ChangeRow>> {
    let before = needs.map(|needs| standing.facts(needs));
    for part in parts.iter().filter(|part| part.change.table().is_none()) {
        standing.apply(part)?;
    }
    let after = needs.map(|needs| standing.facts(needs));
    Ok(before
        .zip(after)
        .map(|(before, after)| changes::between_facts(&before, &after))
        .unwrap_or_default())
}

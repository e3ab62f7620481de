//! All that the log has for one closed month, besides the blobs of its runs and its segments.

use std::collections::{BTreeMap, BTreeSet};

use super::log::MonthLog;
use crate::blob::{Fetch, Hash};
use crate::calendar::Period;
use crate::codec::Document;
use crate::facts::{Draws, Facts};
use crate::ledger::AccountCodes;
use crate::log::{Closing, Event, History, Leaf, RulesChange};
use crate::record::RunHead;
use crate::rules::Rules;
use crate::{Error, Result};

/// A leaf that put rules in force.
pub struct LoggedRules {
    pub leaf: Leaf,
    pub change: RulesChange,
}

pub struct ClosedMonth {
    pub log: MonthLog,
    /// The versions of the rules that bear on the month, by their leaves.
    pub versions: BTreeMap<u64, LoggedRules>,
    /// The leaves of the versions whose changes shaped the month's runs, in order: from the version
    /// in force at the close before, to the last that a run used.
    pub shaping: Vec<u64>,
    /// Those versions and the version before them, the runs' own rules, those of incoming
    /// corrections, and those in force when invoices were issued. A bundle of the first format has only the runs' own.
    pub rules: BTreeMap<Hash, Rules>,
    /// By a closing of the month, the carry of each earlier period that its run took in.
    pub carries: BTreeMap<u64, BTreeMap<Period, Hash>>,
    /// By a closing of the month, what all closed periods had drawn on credits before it.
    pub total_drawn: BTreeMap<u64, Draws>,
    /// The account codes of the closings that are shown to the month. The first format has none.
    pub codes: BTreeMap<Hash, AccountCodes>,
}

impl ClosedMonth {
    /// `is_first_format` is for a bundle that holds no more than its runs need.
    pub fn read(
        history: &History,
        period: Period,
        is_first_format: bool,
        fetch: &Fetch<'_>,
    ) -> Result<Self> {
        let mut runs = Vec::new();
        let mut tables = BTreeSet::new();
        let mut carries = BTreeMap::new();
        let mut total_drawn = BTreeMap::new();
        for (index, _) in history.closings().filter(|(_, closing)| closing.period == period) {
            let leaf = history.open(index, fetch)?;
            let Some(closing) = leaf.event.closing() else { continue };
            let run = RunHead::read(&fetch(closing.run)?)?;
            let facts = Facts::decode(&fetch(run.facts)?)?;
            carries.insert(index, earlier_carries(history, closing, &facts, fetch)?);
            total_drawn.insert(index, history.total_drawn(index, fetch)?);
            tables.extend(facts.tables.into_keys());
            runs.push((run.rules, run.calendar));
        }
        let Some((_, calendar)) = runs.first() else {
            return Err(Error::Corrupt(format!("its log has no close of {period}")));
        };
        calendar.check()?;
        if calendar.period != period || runs.iter().any(|(_, other)| other != calendar) {
            return Err(Error::Corrupt(format!(
                "a run of {period} has other hours than its close"
            )));
        }
        let tables = tables.iter().map(String::as_str).collect();
        let mut month = Self {
            log: MonthLog::read(history, calendar, &tables, fetch)?,
            versions: BTreeMap::new(),
            shaping: Vec::new(),
            rules: BTreeMap::new(),
            carries,
            total_drawn,
            codes: BTreeMap::new(),
        };
        let mut wanted_rules = month.read_versions(history, fetch)?;
        if is_first_format {
            wanted_rules.clear();
        } else {
            month.read_codes(fetch)?;
        }
        let corrected = month.log.incoming().filter_map(|(_, closing)| closing.corrected.as_ref());
        wanted_rules.extend(corrected.flat_map(|under| [under.rules, under.rules_at_close]));
        wanted_rules.extend(runs.iter().map(|(rules, _)| *rules));
        let invoicing = month.log.own().filter(|(_, closing)| closing.invoices.count > 0);
        wanted_rules.extend(
            invoicing.filter_map(|(leaf, _)| Some(month.in_force(leaf.index)?.change.rules)),
        );
        for hash in wanted_rules {
            month.rules.insert(hash, Rules::decode(&fetch(hash)?)?);
        }
        Ok(month)
    }

    /// Returns the hashes of the rules that shaped the month, and of those before them.
    fn read_versions(&mut self, history: &History, fetch: &Fetch<'_>) -> Result<BTreeSet<Hash>> {
        let all: Vec<u64> = history.indexes_of(Event::RULES).collect();
        let count_before = |size: u64| all.partition_point(|index| *index < size);
        let mut closings = history.closings();
        let close_before =
            closings.rfind(|(_, it)| it.period == it.posted_in && it.period < self.log.period());
        let first = close_before.map_or(0, |(index, _)| count_before(index).saturating_sub(1));
        let priced = self
            .log
            .own()
            .filter(|(leaf, it)| it.repriced || matches!(leaf.event, Event::Close(_)));
        let end = priced.map(|(_, closing)| count_before(closing.facts_at)).max().unwrap_or(0);
        self.shaping = all.get(first..end).unwrap_or_default().to_vec();

        let compared = all.get(first.saturating_sub(1)..end).unwrap_or_default();
        let mut wanted: BTreeSet<u64> = compared.iter().copied().collect();
        let in_force = |size| count_before(size).checked_sub(1).map(|place| all[place]);
        for (leaf, closing) in self.log.own() {
            wanted.extend(in_force(closing.facts_at).into_iter().chain(in_force(leaf.index)));
        }
        let recodings = self.log.leaves.iter().filter(|leaf| matches!(leaf.event, Event::Codes(_)));
        wanted.extend(recodings.filter_map(|leaf| in_force(leaf.index)));
        let tables = self.log.rows.iter().filter(|logged| logged.change.table().is_some());
        wanted.extend(tables.filter_map(|logged| in_force(logged.index)));
        self.open_versions(history, wanted, fetch)?;

        // A later restatement or table may rest on other controls, and the auditor must see who set those.
        let controls = |index: &u64| self.versions.get(index).map(|it| &it.change.controls);
        if let Some(last) = self.shaping.last() {
            let mut later = self.versions.range(last..).map(|(index, _)| index);
            let newest = later.rfind(|index| controls(index) != controls(last)).unwrap_or(last);
            let since = all.iter().filter(|index| (last..=newest).contains(index));
            self.open_versions(history, since.copied().collect(), fetch)?;
        }
        Ok(compared
            .iter()
            .filter_map(|index| Some(self.versions.get(index)?.change.rules))
            .collect())
    }

    fn open_versions(
        &mut self,
        history: &History,
        indexes: BTreeSet<u64>,
        fetch: &Fetch<'_>,
    ) -> Result<()> {
        for index in indexes {
            let leaf = history.open(index, fetch)?;
            if let Event::Rules(change) = leaf.event.clone() {
                self.versions.insert(index, LoggedRules { leaf, change });
            }
        }
        Ok(())
    }

    fn read_codes(&mut self, fetch: &Fetch<'_>) -> Result<()> {
        let closings = self.log.own().chain(self.log.incoming());
        let hashes: BTreeSet<Hash> =
            closings.flat_map(|(leaf, _)| self.codings(leaf)).map(|(_, hash)| hash).collect();
        for hash in hashes {
            self.codes.insert(hash, AccountCodes::decode(&fetch(hash)?)?);
        }
        Ok(())
    }

    /// Each set of codes that a closing has had, with the leaf that gave it, the oldest first.
    pub fn codings<'a>(&'a self, closing: &'a Leaf) -> impl Iterator<Item = (&'a Leaf, Hash)> {
        let own = closing.event.closing().and_then(|it| it.codes).map(|codes| (closing, codes));
        own.into_iter().chain(self.log.leaves.iter().filter_map(|leaf| match &leaf.event {
            Event::Codes(recoding) => Some((leaf, *recoding.codes.get(&closing.index)?)),
            _ => None,
        }))
    }

    /// `None` only if the close's rules were not those in force, which a replay refuses.
    pub fn rules_at_close(&self) -> Option<&Rules> {
        let (_, close) = self.log.own().next()?;
        self.rules.get(&self.in_force(close.facts_at)?.change.rules)
    }

    /// The rules in force when the log had that size, which must be a size that a leaf of the month rests on.
    pub fn in_force(&self, log_size: u64) -> Option<&LoggedRules> {
        self.versions.range(..log_size).next_back().map(|(_, version)| version)
    }
}

/// The carry of each period that the facts name, by its last closing before the facts were read.
fn earlier_carries(
    history: &History,
    closing: &Closing,
    facts: &Facts,
    fetch: &Fetch<'_>,
) -> Result<BTreeMap<Period, Hash>> {
    let known = history.closings().filter(|(index, _)| *index < closing.facts_at);
    let latest: BTreeMap<_, _> =
        known.map(|(index, other)| (other.period, (index, other))).collect();
    let named = facts.earlier.iter().filter_map(|carry| latest.get(&carry.period));
    named
        .map(|(index, other)| Ok((other.period, history.carry_of(*index, other, fetch)?)))
        .collect()
}

//! What the store keeps of the book's files. A fact that a file loses counts until it is settled.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_format::EngineVersion;

use super::exchange::Rates;
use super::{Blockers, Entry, Facts, assets};
use crate::world::{
    Asset, BOOK_CURRENCY, Capacity, Cost, Credit, Files, Name, Record, Records, Rules, Sheet, Zone,
    hours,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settlement {
    Withdraw,
    Keep,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Given,
    /// By the file or the source with this name.
    Lost(Name),
    Kept,
}

const LOST_BY_THE_BOOK: State = State::Lost("(book)");

/// Facts by their keys.
#[derive(Clone)]
struct Held<K, V>(BTreeMap<K, (V, State)>);

impl<K: Ord + Clone, V: Clone> Held<K, V> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    fn values(&self) -> BTreeMap<K, V> {
        self.0.iter().map(|(key, (value, _))| (key.clone(), value.clone())).collect()
    }

    fn give(&mut self, given: &BTreeMap<K, V>) {
        self.0
            .extend(given.iter().map(|(key, value)| (key.clone(), (value.clone(), State::Given))));
    }

    /// A fact that was given and is no longer takes the state `missing`, or with none it goes.
    fn replace(&mut self, given: &BTreeMap<K, V>, missing: Option<State>) {
        self.0.retain(|_, (_, state)| *state != State::Given || missing.is_some());
        for (_, state) in self.0.values_mut().filter(|(_, state)| *state == State::Given) {
            *state = missing.unwrap();
        }
        self.give(given);
    }

    /// One month's costs, or its drivers.
    fn replace_month(&mut self, given: &BTreeMap<K, V>, is_closed: bool) {
        match (is_closed, given.is_empty()) {
            (true, true) => {}
            (true, false) | (false, true) => self.replace(given, Some(LOST_BY_THE_BOOK)),
            (false, false) => self.replace(given, None),
        }
    }

    /// Settles the lost facts that pass the test, and gives them with their sources.
    fn settle(&mut self, how: Settlement, test: impl Fn(&V) -> bool) -> Vec<(Name, V)> {
        let mut settled = Vec::new();
        self.0.retain(|_, (value, state)| match *state {
            State::Lost(source) if test(value) => {
                settled.push((source, value.clone()));
                *state = State::Kept;
                how == Settlement::Keep
            }
            _ => true,
        });
        settled
    }
}

#[derive(Clone)]
pub struct Stored {
    zone: Zone,
    /// As they were last loaded.
    files: Files,
    usage: Held<String, Record>,
    /// These two are by month.
    costs: Vec<Held<Name, Vec<Cost>>>,
    drivers: Vec<Held<(Name, Name), i64>>,
    assets: Held<Name, Asset>,
    /// The month that was the first open one when assets were first listed.
    assets_from: usize,
    credits: Held<Name, Credit>,
}

/// The ids that the file has lost, and how many more have only rolled off.
fn lost_rows<'a>(before: &'a Records, now: &Records) -> (Vec<&'a String>, usize) {
    let is_after_all = |new: &Record| {
        before.values().all(|old| new.start > old.start)
            || before.values().all(|old| new.end > old.end)
    };
    let is_before_all = |old: &Record| {
        now.values().all(|new| old.start < new.start) || now.values().all(|new| old.end < new.end)
    };
    let has_rolled = now.values().any(is_after_all);
    let missing = before.keys().filter(|id| !now.contains_key(*id));
    let (rolled_off, lost): (Vec<_>, _) =
        missing.partition(|id| has_rolled && is_before_all(&before[*id]));
    (lost, rolled_off.len())
}

impl Stored {
    /// Nothing has been loaded yet.
    pub fn new(zone: Zone, files: &Files) -> Self {
        Self {
            zone,
            files: Files { usage: BTreeMap::new(), ..files.clone() },
            usage: Held::new(),
            costs: vec![Held::new(); files.sheets.len()],
            drivers: vec![Held::new(); files.sheets.len()],
            assets: Held::new(),
            assets_from: 0,
            credits: Held::new(),
        }
    }

    /// Returns how many rows have rolled off.
    pub fn load(&mut self, files: &Files, closed: Range<usize>) -> usize {
        let first_open = if closed.is_empty() { 0 } else { closed.end };
        let open = self.zone.minutes(first_open).start..i64::MAX;
        let mut rolled_off = 0;
        for (path, before) in &self.files.usage {
            let (lost, rolled) = match files.usage.get(path) {
                Some(now) => lost_rows(before, now),
                None => (before.keys().filter(|id| before[*id].overlaps(&open)).collect(), 0),
            };
            rolled_off += rolled;
            lost.into_iter().for_each(|id| self.usage.0.get_mut(id).unwrap().1 = State::Lost(path));
        }
        files.usage.values().for_each(|records| self.usage.give(records));
        for (month, sheet) in files.sheets.iter().enumerate() {
            self.costs[month].replace_month(&sheet.costs, closed.contains(&month));
            self.drivers[month].replace_month(&sheet.drivers, closed.contains(&month));
        }
        if self.assets.0.is_empty() {
            self.assets_from = first_open;
        }
        self.assets.replace(&files.assets, Some(LOST_BY_THE_BOOK));
        self.credits.replace(&files.credits, Some(LOST_BY_THE_BOOK));
        self.files = files.clone();
        rolled_off
    }

    /// Settles the losses that block the month: its own, and if it is open those of closed months.
    /// `blockers` gains what they raised.
    pub fn settle(
        &mut self,
        how: Settlement,
        month: usize,
        closed: Range<usize>,
        blockers: &mut Blockers,
    ) {
        let mut months = BTreeSet::from([month]);
        if !closed.contains(&month) {
            months.extend(closed);
        }
        let mut block = |subject, size| blockers.count("vanished", subject, size);
        let zone = self.zone;
        let is_due = |record: &Record| months.iter().any(|it| record.overlaps(&zone.minutes(*it)));
        for (path, _) in self.usage.settle(how, is_due) {
            block(path.to_owned(), 1);
        }
        for month in &months {
            for (source, rows) in self.costs[*month].settle(how, |_| true) {
                block(format!("{source} costs of 2026-0{}", month + 1), rows.len());
            }
            for (source, _) in self.drivers[*month].settle(how, |_| true) {
                block(format!("{source} drivers of 2026-0{}", month + 1), 1);
            }
        }
        let counted = || months.range(self.assets_from..);
        let matters = |asset: &Asset| counted().any(|it| assets::in_month("", asset, *it).matters);
        for (source, _) in self.assets.settle(how, matters) {
            block(format!("{source} assets"), 1);
        }
        let holds = |credit: &Credit| months.iter().any(|month| credit.holds_in(*month));
        for (source, _) in self.credits.settle(how, holds) {
            block(format!("{source} credits"), 1);
        }
    }

    /// `sent` has the records that did not come in the book's files.
    pub fn facts(
        &self,
        month: usize,
        rules: &Rules,
        version: EngineVersion,
        sent: &Records,
        entries: &[Entry],
    ) -> Facts {
        let mut records = self.usage.values();
        records.extend(sent.clone());
        let minutes = self.zone.minutes(month);
        records.retain(|_, record| record.overlaps(&minutes));
        let sheet =
            Sheet { costs: self.costs[month].values(), drivers: self.drivers[month].values() };
        let assets = self.assets.0.iter().filter(|_| month >= self.assets_from);
        let asset_costs =
            assets.flat_map(|(name, (it, _))| assets::in_month(name, it, month).costs);
        let rates = Rates::new(&self.files.quotes, month, rules.averages_rates);
        let is_foreign = |currency: &Name| *currency != BOOK_CURRENCY;
        let of_costs = sheet.costs.values().flatten().map(|cost| cost.currency).filter(is_foreign);
        let of_customers = rules.customers.iter().map(|it| it.pricing.currency).filter(is_foreign);
        let mut credits = self.credits.values();
        credits.retain(|_, credit| credit.holds_in(month) && version != EngineVersion::V1);
        let bids = self.files.bids.iter().filter_map(|bid| bid.in_month(month));
        Facts {
            records,
            asset_costs: asset_costs.collect(),
            conversions: of_costs
                .filter_map(|code| Some((code, rates.route(code, BOOK_CURRENCY)?)))
                .collect(),
            invoice_conversions: of_customers
                .filter_map(|code| Some((code, rates.route(BOOK_CURRENCY, code)?)))
                .collect(),
            sheet,
            capacity: self.capacity(month),
            tariff: rules.reads_tariff().then(|| self.files.tariff.clone()),
            bids: rules.reads_bids().then(|| bids.collect()),
            credits,
            entries: entries.to_vec(),
        }
    }

    /// Cut to the month. A row that has ended still says that its SKU is to be checked.
    fn capacity(&self, month: usize) -> Vec<Capacity> {
        let Range { start, end } = hours(month);
        let cut = |row: &Capacity| Capacity {
            from: row.from.max(start),
            until: row.until.filter(|until| *until < end).map(|until| until.max(start)),
            gpus: if row.until.is_some_and(|until| until <= start) { 0 } else { row.gpus },
            ..*row
        };
        let mut rows: Vec<_> =
            self.files.capacity.iter().filter(|it| it.from < end).map(cut).collect();
        rows.sort_unstable();
        rows
    }
}

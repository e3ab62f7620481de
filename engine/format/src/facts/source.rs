//! One source's facts other than usage, over all periods.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Date;

use super::{
    AssetList, BIDS, Capacity, Collected, Cost, Credit, Delivery, DriverValue, ExchangeRate, Facts,
    PeriodRates, Table,
};
use crate::calendar::Period;
use crate::money::Currency;
use crate::rules::{Exchange, Rules, Term};
use crate::{EngineVersion, canonical};

canonical! {
    #[derive(Default)]
    pub struct SourceFacts as "chargebook/sheet" {
        pub costs: BTreeMap<Period, Vec<Cost>>,
        /// Values that count for one month.
        pub monthly_drivers: BTreeMap<Period, Vec<DriverValue>>,
        /// Values that hold from a date.
        pub standing_drivers: Vec<DriverValue>,
        pub capacity: Vec<Capacity>,
        pub tables: BTreeMap<String, Table>,
        pub collected: Collected,
        /// For a cloud bill, the imports that its costs are the sum of.
        pub deliveries: Vec<Delivery> [since V2],
        pub assets: AssetList [since V2],
        pub exchange_rates: Vec<ExchangeRate> [since V2],
        pub credits: Vec<Credit> [since V2],
    }
}

/// What decides which facts a period has.
pub struct FactNeeds<'a> {
    pub engine: EngineVersion,
    pub period: Period,
    /// The keys of the tables that its steps read.
    pub tables: BTreeSet<&'a str>,
    pub currency: &'a Currency,
    pub exchange: Exchange,
    /// The other currencies that customers are invoiced in.
    pub invoice_currencies: BTreeSet<&'a str>,
    /// Whether the period has yet to end.
    pub is_running: bool,
}

impl<'a> FactNeeds<'a> {
    /// For a period that has ended, and reads no table.
    pub fn of(engine: EngineVersion, period: Period, rules: &'a Rules) -> Self {
        let Rules { currency, exchange, .. } = rules;
        Self {
            engine,
            period,
            tables: BTreeSet::new(),
            currency,
            exchange: *exchange,
            invoice_currencies: rules.invoice_currencies(),
            is_running: false,
        }
    }
}

impl SourceFacts {
    /// These facts after the same source sent `new`: costs and monthly drivers are replaced for the
    /// periods that `new` mentions, and all else whole.
    #[must_use]
    pub fn replaced_by(mut self, mut new: Self) -> Self {
        for costs in new.costs.values_mut() {
            costs.sort();
        }
        for values in new.monthly_drivers.values_mut() {
            values.sort();
        }
        new.standing_drivers.sort();
        new.capacity.sort();
        new.assets.terms.sort();
        new.assets.disposals.sort();
        new.exchange_rates.sort();
        new.credits.sort();
        for table in new.tables.values_mut() {
            table.sort();
        }
        self.costs.append(&mut new.costs);
        self.monthly_drivers.append(&mut new.monthly_drivers);
        Self { costs: self.costs, monthly_drivers: self.monthly_drivers, ..new }
    }
}

impl Table {
    /// Columns by heading, and then rows by their cells. A cell's text stays: `3.10` may be a version.
    pub fn sort(&mut self) {
        let mut order: Vec<usize> = (0..self.header.len()).collect();
        order.sort_by_key(|column| &self.header[*column]);
        for cells in self.rows.iter_mut().chain([&mut self.header]) {
            let take =
                |column: &usize| cells.get_mut(*column).map(std::mem::take).unwrap_or_default();
            *cells = order.iter().map(take).collect();
        }
        self.rows.sort();
    }
}

impl Facts {
    /// What `sources` say about one period, and nothing else, so that a row for a later month is no
    /// change to this period.
    pub fn of(needs: &FactNeeds<'_>, sources: &[SourceFacts]) -> Self {
        let FactNeeds { engine, period, ref tables, currency, .. } = *needs;
        let mut facts = Self::default();
        for source in sources {
            facts.costs.extend(source.costs.get(&period).into_iter().flatten().cloned());
            facts
                .drivers
                .extend(source.monthly_drivers.get(&period).into_iter().flatten().cloned());
            facts.drivers.extend(rows_in_force(period, &source.standing_drivers).cloned());
            facts
                .capacity
                .extend(source.capacity.iter().filter_map(|row| capacity_within(period, row)));
            let read = source.tables.iter().filter(|(name, _)| tables.contains(name.as_str()));
            facts.tables.extend(read.map(|(name, table)| (name.clone(), table.clone())));
            let assets = source.assets.in_month(period, currency);
            facts.costs.extend(assets.iter().flat_map(|asset| asset.costs(currency)));
            let credits =
                source.credits.iter().filter(|it| engine.settles() && it.holds_in(period));
            facts.credits.extend(credits.cloned());
        }
        if engine.dates_bids() && tables.contains(BIDS) {
            let sent = sources.iter().filter_map(|source| source.tables.get(BIDS));
            facts.tables.extend(Table::bids_in(period, sent).map(|bids| (BIDS.to_owned(), bids)));
        }
        facts.credits.sort();
        facts.choose_rates(needs, sources);
        let hours = period.hours();
        let mut seen = Vec::new();
        for collected in sources.iter().map(|source| &source.collected) {
            facts.gaps.extend(collected.gaps(&hours));
            let capacity = collected.capacity(&hours);
            if engine.blocks_on_silent_clusters() && !capacity.is_empty() {
                facts.collected_clusters.push(collected.cluster.clone());
            }
            seen.extend(capacity);
        }
        facts.collected_clusters.sort();
        facts.collected_clusters.dedup();
        drop_declared(&mut seen, &facts.capacity);
        facts.capacity.append(&mut seen);
        facts.gaps.sort();
        facts.costs.sort();
        facts.drivers.sort();
        facts.capacity.sort();
        facts
    }

    fn choose_rates(&mut self, needs: &FactNeeds<'_>, sources: &[SourceFacts]) {
        let foreign = self.costs.iter().filter(|cost| !cost.is_in(needs.currency));
        let codes: BTreeSet<&String> = foreign.map(|cost| &cost.currency).collect();
        if codes.is_empty() && needs.invoice_currencies.is_empty() {
            return;
        }
        let all = sources.iter().flat_map(|source| &source.exchange_rates);
        let rates = PeriodRates::new(all, needs.period, needs.exchange, needs.is_running);
        let own = &needs.currency.code;
        let from = |code: &String| Some((code.clone(), rates.conversion(code, own)?));
        self.conversions = codes.into_iter().filter_map(from).collect();
        let to = |code: &&str| Some(((*code).to_owned(), rates.conversion(own, code)?));
        self.invoice_conversions = needs.invoice_currencies.iter().filter_map(to).collect();
    }
}

/// GPUs that are declared, and that a collector saw too, are there once.
fn drop_declared(seen: &mut Vec<Capacity>, declared: &[Capacity]) {
    if seen.is_empty() {
        return;
    }
    let mut clusters_by_sku: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for row in declared.iter().filter(|row| row.gpus.is_positive()) {
        clusters_by_sku.entry(&row.sku).or_default().insert(&row.cluster);
    }
    seen.retain(|Capacity { sku, cluster, .. }| {
        !clusters_by_sku.get(sku.as_str()).is_some_and(|clusters| {
            cluster.is_empty() || clusters.contains("") || clusters.contains(cluster.as_str())
        })
    });
}

/// Of sorted rows, the rows in force on some day of the period.
fn rows_in_force(period: Period, rows: &[DriverValue]) -> impl Iterator<Item = &DriverValue> {
    let series = rows.chunk_by(|a, b| (&a.driver, &a.target) == (&b.driver, &b.target));
    series.flat_map(move |rows| {
        let up_to = |day: Date| rows.partition_point(|row| row.from < Some(day));
        let second_day = Date::from_days(period.first_day().days() + 1);
        &rows[up_to(second_day).saturating_sub(1)..up_to(period.next().first_day())]
    })
}

/// A row that has ended stays, with no GPUs: its SKU is still one whose capacity is declared.
fn capacity_within(period: Period, row: &Capacity) -> Option<Capacity> {
    let hours = period.hours();
    let until = row.until.filter(|until| *until < hours.end);
    let term = Term { from: Some(row.from), until };
    let gpus = if term.hours_of(&hours) == 0 { Default::default() } else { row.gpus };
    let from = row.from.max(hours.start);
    let until = until.map(|until| until.max(hours.start));
    (row.from < hours.end).then(|| Capacity { gpus, from, until, ..row.clone() })
}

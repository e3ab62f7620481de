//! A statement's lines. They stay in the run that holds them, and each row is made when it is read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chargebook_format::calendar::Period;
use chargebook_format::ledger::{Line, Lines, Part};
use chargebook_format::money::{Currency, Money};
use chargebook_format::rules::{Parents, Tree};
use chargebook_sdk::abi::fold;
use serde::{Serialize, Serializer};

use crate::Figure;
use crate::line_row::{LineRow, PartRow, Restatement};

/// The rows in the order of their cost centers. A copy shares them.
#[derive(Clone, Debug)]
pub struct StatementLines {
    shared: Arc<Shared>,
    places: Arc<Vec<Place>>,
}

#[derive(Debug)]
struct Shared {
    currency: Currency,
    batches: Vec<LineBatch>,
    /// How the statement's rules spell each cost center that has lines.
    names: BTreeMap<u32, String>,
}

/// A period's own lines, or the corrections of one restatement.
#[derive(Debug)]
pub(crate) struct LineBatch {
    pub lines: Lines,
    /// The period that the lines are for.
    pub period: Period,
    pub is_correction: bool,
    pub restatement: Option<Restatement>,
    pub spellings: BTreeMap<String, String>,
}

/// Where a row's line is.
#[derive(Clone, Copy, Debug)]
struct Place {
    /// `DROPPED` if the rules no longer have the line's cost center.
    center: u32,
    batch: u32,
    line: u32,
}

const DROPPED: u32 = u32::MAX;

/// The sum of some of a statement's lines.
pub struct LineTotals {
    pub own: Figure,
    /// `None` if no line is a correction.
    pub corrections: Option<Figure>,
    pub total: Figure,
}

impl StatementLines {
    pub(crate) fn new(batches: Vec<LineBatch>, tree: &Tree, currency: &Currency) -> Self {
        let mut places = Vec::with_capacity(batches.iter().map(|batch| batch.lines.len()).sum());
        let mut names = BTreeMap::new();
        for (LineBatch { lines, .. }, batch) in batches.iter().zip(0..) {
            let mut first = 0;
            for own in lines.chunk_by(|one, next| one.cost_center == next.cost_center) {
                let center = tree.find(&own[0].cost_center);
                names.extend(center.map(|center| (center, tree.name(center).to_owned())));
                let center = center.unwrap_or(DROPPED);
                let end = first + own.len() as u32;
                places.extend((first..end).map(|line| Place { center, batch, line }));
                first = end;
            }
        }
        places.sort_by_key(|place| place.center);
        let shared = Shared { currency: currency.clone(), batches, names };
        Self { shared: Arc::new(shared), places: Arc::new(places) }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = LineRow> + ExactSizeIterator {
        self.places.iter().map(|place| self.row(*place))
    }

    /// The rows from that place on.
    pub fn starting_at(&self, first: usize) -> impl Iterator<Item = LineRow> {
        self.places.iter().skip(first).map(|place| self.row(*place))
    }

    /// The rows that are corrections.
    pub fn corrections(&self) -> impl Iterator<Item = LineRow> {
        let places = self.places.iter().filter(|place| self.batch(**place).is_correction);
        places.map(|place| self.row(*place))
    }

    pub fn has_corrections(&self) -> bool {
        self.places.iter().any(|place| self.batch(*place).is_correction)
    }

    /// Each restatement that has a line here, with the period that it corrects.
    pub fn restatements(&self) -> BTreeMap<&Restatement, Period> {
        let used: BTreeSet<u32> =
            self.places.chunk_by(|a, b| a.batch == b.batch).map(|same| same[0].batch).collect();
        let batches = used.into_iter().map(|batch| &self.shared.batches[batch as usize]);
        batches.filter_map(|batch| Some((batch.restatement.as_ref()?, batch.period))).collect()
    }

    /// Only the rows of the pool with that name, in any case.
    #[must_use]
    pub fn of_pool(&self, pool: &str) -> Self {
        let key = fold(pool);
        let is_of_pool = |line: &Line| !line.pool.is_empty() && fold(&line.pool) == key;
        let places = self.places.iter().copied().filter(|place| is_of_pool(self.line(*place)));
        Self { shared: Arc::clone(&self.shared), places: Arc::new(places.collect()) }
    }

    /// The keys of the pools that the period's own lines are charged for.
    pub(crate) fn charged_pools(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for place in self.places.iter().filter(|place| !self.batch(**place).is_correction) {
            names.insert(self.line(*place).pool.as_str());
        }
        names.remove("");
        names.into_iter().map(|name| fold(name).into_owned()).collect()
    }

    pub fn totals(&self) -> LineTotals {
        let mut own = Money::ZERO;
        let mut corrections: Option<Money> = None;
        for place in self.places.iter().copied() {
            let is_correction = self.batch(place).is_correction;
            let sum = if is_correction { corrections.get_or_insert_default() } else { &mut own };
            sum.add(self.line(place).amount);
        }
        let figure = |money| Figure::money(money, &self.shared.currency);
        LineTotals {
            own: figure(own),
            corrections: corrections.map(figure),
            total: figure(own.plus(corrections.unwrap_or_default())),
        }
    }

    fn batch(&self, place: Place) -> &LineBatch {
        &self.shared.batches[place.batch as usize]
    }

    fn line(&self, place: Place) -> &Line {
        &self.batch(place).lines[place.line as usize]
    }

    fn row(&self, place: Place) -> LineRow {
        let Shared { currency, names, .. } = &*self.shared;
        let batch = self.batch(place);
        let line = self.line(place);
        let mut row = LineRow::new(line, batch.period, currency, &batch.spellings);
        if let Some(name) = names.get(&place.center) {
            row.cost_center.clone_from(name);
        }
        let part = |(parents, part): (&Parents, &Part)| PartRow {
            parents: parents.clone(),
            amount: Figure::money(part.amount, currency),
        };
        LineRow {
            corrects: batch.is_correction.then_some(batch.period),
            restatement: batch.restatement.clone(),
            parts: line.parts.iter().map(part).collect(),
            ..row
        }
    }
}

impl Serialize for StatementLines {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

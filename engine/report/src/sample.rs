//! Seeded samples of usage records and of lines, for an auditor to check one by one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chargebook_engine::call::{Evaluation, Input, Observer, SliceView};
use chargebook_engine::program::Step;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::scaled::Amount;
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::Stage;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::usage_row::Tally;
use crate::{Figure, LineRow, Statement, Status, Subtree, UsageRow};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Population {
    #[default]
    Records,
    Lines,
}

#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
pub struct Sampling {
    pub of: Population,
    pub size: usize,
    pub seed: u64,
    /// Whether an item's chance grows with its amount. An item of no amount is then never drawn.
    pub by_amount: bool,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Sample {
    pub tenant: String,
    pub period: Period,
    pub currency: String,
    pub status: Status,
    pub digest: Hash,
    #[serde(flatten)]
    pub sampling: Sampling,
    /// How many items there were to draw from.
    pub population: u64,
    /// The sum of their amounts, with a credit counted as positive.
    pub population_amount: Figure,
    /// That sum for the items that were drawn.
    pub sample_amount: Figure,
    /// In the order of the draw, so a larger sample with the same seed starts with a smaller one.
    pub records: Vec<SampledRecord>,
    pub lines: Vec<LineRow>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct SampledRecord {
    /// Its `amount` is what price steps charged for it in the period.
    #[serde(flatten)]
    pub usage: UsageRow,
    /// Who was charged for it.
    pub cost_centers: Vec<String>,
}

/// Keeps the items with the highest weight divided by a random number: sequential Poisson sampling.
struct Draw<T> {
    sampling: Sampling,
    population: u64,
    population_amount: Amount,
    /// By their priority, and then by their hash. Each has its amount.
    drawn: BTreeMap<(Reverse<i128>, [u8; 32]), (T, Amount)>,
}

impl<T> Draw<T> {
    fn new(sampling: Sampling) -> Self {
        Self { sampling, population: 0, population_amount: Amount::ZERO, drawn: BTreeMap::new() }
    }

    /// No other item may have the same `name`.
    fn offer(&mut self, name: &str, amount: Amount, item: impl FnOnce() -> T) {
        let amount = amount.abs();
        self.population = self.population.saturating_add(1);
        self.population_amount.add(amount);
        let weight = if self.sampling.by_amount { amount.shown() } else { Decimal::ONE };
        if weight.is_zero() {
            return;
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.sampling.seed.to_le_bytes()).update(name.as_bytes());
        let hash: [u8; 32] = hasher.finalize().into();
        let random = u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]).max(1);
        let priority = weight.scaled().saturating_mul(1 << 32).checked_div(random.into());
        let key = (Reverse(priority.unwrap_or_default()), hash);
        if self.drawn.len() < self.sampling.size
            || self.drawn.last_key_value().is_some_and(|(last, _)| key < *last)
        {
            self.drawn.insert(key, (item(), amount));
            if self.drawn.len() > self.sampling.size {
                self.drawn.pop_last();
            }
        }
    }

    /// A sample with no rows yet, and the items that were drawn.
    fn finish(self, statement: &Statement) -> (Sample, Vec<T>) {
        let sample_amount: Amount = self.drawn.values().map(|(_, amount)| *amount).sum();
        let sample = Sample {
            tenant: statement.tenant.clone(),
            period: statement.period,
            currency: statement.currency.clone(),
            status: statement.status,
            digest: statement.digest,
            sampling: self.sampling,
            population: self.population,
            population_amount: self.population_amount.into(),
            sample_amount: sample_amount.into(),
            records: Vec::new(),
            lines: Vec::new(),
        };
        (sample, self.drawn.into_values().map(|(item, _)| item).collect())
    }
}

impl Sample {
    pub fn of_lines(statement: &Statement, sampling: Sampling) -> Self {
        let mut draw = Draw::new(sampling);
        // Two corrections of one line have the same id.
        let mut times_seen: HashMap<String, u32> = HashMap::default();
        for line in statement.lines.iter() {
            let times = times_seen.entry(line.id.clone()).or_default();
            *times = times.saturating_add(1);
            draw.offer(&format!("{} {times}", line.id), line.amount.amount(), || line.clone());
        }
        let (sample, lines) = draw.finish(statement);
        Self { lines, ..sample }
    }
}

/// The record that a price step charged, and how much.
fn charged<'a>(evaluation: &'a Evaluation<'_>) -> Option<(&'a str, Amount)> {
    let Input::Slice(slice) = &evaluation.on.input else { return None };
    Some((slice.id(), evaluation.charges.iter().map(|charge| charge.amount).sum()))
}

#[derive(Default)]
struct OpenRecord {
    amount: Amount,
    has_ended: bool,
}

/// Watches a run to draw records. A second pass, by the `RecordCollector`, then gathers their rows.
pub struct RecordDraw {
    draw: Draw<String>,
    /// The records of this day, and those that go on from an earlier day.
    open: HashMap<String, OpenRecord>,
}

impl RecordDraw {
    pub fn new(sampling: Sampling) -> Self {
        Self { draw: Draw::new(sampling), open: HashMap::default() }
    }

    fn offer(&mut self, is_due: impl Fn(&OpenRecord) -> bool) {
        for (id, record) in self.open.extract_if(|_, record| is_due(record)) {
            self.draw.offer(&id, record.amount, || id.clone());
        }
    }

    pub fn finish<'a>(mut self, statement: &Statement, within: Subtree<'a>) -> RecordCollector<'a> {
        self.offer(|_| true);
        let (sample, ids) = self.draw.finish(statement);
        let places = ids.into_iter().zip(0..).collect();
        RecordCollector { sample, within, places, found: BTreeMap::new() }
    }
}

impl Observer for RecordDraw {
    fn follows(&self, step: &Step) -> bool {
        step.stage == Stage::Price
    }

    fn slice(&mut self, slice: &SliceView<'_>) {
        if slice.index == 0 {
            self.offer(|record| record.has_ended);
        }
        let (records, row) = slice.record();
        self.open.entry(slice.id().to_owned()).or_default().has_ended |=
            slice.span().end >= records.span(row).end;
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if let Some((id, amount)) = charged(evaluation)
            && let Some(record) = self.open.get_mut(id)
        {
            record.amount.add(amount);
        }
    }
}

pub struct RecordCollector<'a> {
    sample: Sample,
    within: Subtree<'a>,
    /// Each drawn record's place in the draw, by its id.
    places: HashMap<String, usize>,
    /// By that place, its slices' sum and their cost centers.
    found: BTreeMap<usize, (Tally, Vec<String>)>,
}

impl RecordCollector<'_> {
    pub fn finish(self) -> Sample {
        let record = |(mut tally, cost_centers): (Tally, _)| {
            tally.amount.get_or_insert_default();
            SampledRecord { usage: tally.finish(), cost_centers }
        };
        Sample { records: self.found.into_values().map(record).collect(), ..self.sample }
    }
}

impl Observer for RecordCollector<'_> {
    fn follows(&self, step: &Step) -> bool {
        step.stage == Stage::Price
    }

    fn slice(&mut self, slice: &SliceView<'_>) {
        let Some(place) = self.places.get(slice.id()) else { return };
        let first = || (Tally::new(slice, &self.within), Vec::new());
        let (tally, cost_centers) = self.found.entry(*place).or_insert_with(first);
        tally.add(slice);
        if !cost_centers.iter().any(|name| name == slice.cost_center()) {
            cost_centers.push(slice.cost_center().to_owned());
        }
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if let Some((id, amount)) = charged(evaluation)
            && let Some((tally, _)) = self.places.get(id).and_then(|it| self.found.get_mut(it))
        {
            tally.amount.get_or_insert_default().add(amount);
        }
    }
}

//! Finds the one factor on a pool's prices at which it breaks even.
//!
//! What a set of prices recovers is measured: a recent month's usage is scaled to the planned
//! utilization, and billed under the pool's own steps. That allows for any discount that they give.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::program::{Pool, Program};
use chargebook_format::calendar::{
    Calendar, Day, ElapsedHours, Period, PeriodRange, in_hours, length_of,
};
use chargebook_format::facts::{Carry, Cost, DayUsage, SourceFacts, TextField, Usage};
use chargebook_format::money::Money;
use chargebook_format::rules::{Rules, Term};
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_format::words::{excerpt, list, suggest};
use chargebook_format::{Error, Result};
use chargebook_sdk::abi::{Stage, fold};
use chargebook_sdk::{Decimal, LocalHour};

use super::cards::{Card, POLICY, Price};
use super::report::{CapacityRow, PlannedRate, RateOutcome, RatePlan};
use crate::record_copies::{Change, Copies, gpu_hours_within};
use crate::{Figure, RecentFacts};

const PRICE_PLACES: u32 = 4;
/// Steps of ten points of utilization, at which the outcome is measured.
const OUTCOME_STEPS: [i128; 5] = [-2, -1, 0, 1, 2];
/// Prices that follow a straight line need two trials after the first.
const MOST_TRIALS: usize = 8;
/// The search ends within one part in this many of the amount to recover.
const PRECISION: i64 = 10_000_000_000;
/// Usage that would have to grow more than this tells nothing of the mix.
const MOST_GROWTH: u64 = 1_000_000;

pub struct RateQuestion<'a> {
    pub year: PeriodRange,
    pub pool: &'a str,
    /// Above 0, and at most 1.
    pub utilization: Decimal,
    pub budget: Option<Decimal>,
    pub first_open: Option<Period>,
    /// Of every closed period, as corrected.
    pub closed: &'a [Carry],
    /// How users spell each lower-case SKU.
    pub spellings: &'a BTreeMap<String, String>,
}

/// The month of the mix, to be billed under other rules with its usage scaled.
pub struct Trial {
    pub rules: Rules,
    /// By SKU, what its GPU time is multiplied by.
    growth: BTreeMap<String, Quantity>,
}

/// The month whose usage gives the mix of discounts.
struct Mix {
    period: Period,
    hours: Quantity,
    /// By SKU.
    gpu_hours: BTreeMap<String, Quantity>,
}

pub struct RatePlanner<'a> {
    program: &'a Program,
    question: &'a RateQuestion<'a>,
    pool: &'a Pool,
    months: Vec<Period>,
    /// The first hour of the year in which the pool has a rate card.
    start: LocalHour,
    cards: Vec<Card<'a>>,
    /// Prices of nothing have no ratios, so they are taken to be equal.
    is_free: bool,
    /// By SKU, the GPU-hours of each month.
    capacity: BTreeMap<String, Vec<Quantity>>,
    year_hours: Quantity,
    depreciation: Money,
    other_costs: Money,
    mix: Option<Mix>,
}

impl<'a> RatePlanner<'a> {
    pub fn new(
        program: &'a Program,
        sources: &[SourceFacts],
        question: &'a RateQuestion<'a>,
    ) -> Result<Self> {
        let RateQuestion { year, pool: name, .. } = *question;
        let pool = program.pool(&fold(name)).ok_or_else(|| {
            let remedy = suggest(name, program.pool_keys(), "name the `pool` of a rate card");
            Error::refused(format!("no step has the pool `{}`", excerpt(name, 60)), remedy)
        })?;
        let months = year.months(program.rules.fiscal_offset);
        let hours = hours_of(&months);
        let steps = pool.steps.iter().map(|index| &program.steps[*index]);
        let steps = steps.filter(|it| it.spec.policy == POLICY && it.term.hours_of(&hours) > 0);
        let starts = steps.clone().map(|step| step.term.from.unwrap_or(hours.start));
        let start = starts.min().map(|first| first.max(hours.start)).ok_or_else(|| {
            Error::refused(
                format!("pool `{}` has no `{POLICY}` step in {year}", pool.key),
                "add one with any prices: only their ratios count",
            )
        })?;
        let cards = steps.filter(|step| step.term.holds(start)).map(|it| Card::new(it, start));
        let cards: Vec<Card<'_>> = cards.collect();
        let mut planner = Self {
            is_free: cards.iter().flat_map(|card| &card.prices).all(|it| it.present.is_zero()),
            program,
            question,
            pool,
            months,
            start,
            cards,
            capacity: BTreeMap::new(),
            year_hours: Quantity::ZERO,
            depreciation: Money::ZERO,
            other_costs: Money::ZERO,
            mix: None,
        };
        planner.read_year(sources)?;
        Ok(planner)
    }

    fn read_year(&mut self, sources: &[SourceFacts]) -> Result<()> {
        let rules = &self.program.rules;
        let key = &self.pool.key;
        let has_cost = |costs: &Vec<Cost>| costs.iter().any(|it| it.pool == *key);
        let costed = sources.iter().flat_map(|source| &source.costs).filter(|it| has_cost(it.1));
        let first_cost = costed.map(|(period, _)| *period).min();
        let before = self.months.first().and_then(|first| first.previous());
        let recent =
            RecentFacts::new(rules, sources, before.max(first_cost).unwrap_or(Period::FIRST))?;
        for (place, &month) in self.months.iter().enumerate() {
            let calendar = Calendar::new(month, &rules.timezone)?;
            self.year_hours.add(in_hours(length_of(&calendar.whole_span())));
            let mut facts = RecentFacts::facts_of(rules, sources, month);
            recent.fill(month, &mut facts);
            let assets = sources.iter().flat_map(|it| it.assets.in_month(month, &rules.currency));
            let costs = assets.flat_map(|asset| Vec::from_iter(asset.costs(&rules.currency)));
            let own = costs.filter(|cost| cost.pool == *key);
            let depreciation: Money = own.map(|cost| rules.currency.rounded(cost.amount)).sum();
            let total = facts.pool_costs(&rules.currency)?.totals.remove(key).unwrap_or_default();
            self.depreciation.add(depreciation);
            self.other_costs.add(total.minus(depreciation));
            let elapsed = ElapsedHours::of(&calendar);
            for row in &facts.capacity {
                let hours = row.gpu_hours(&elapsed);
                if hours.is_positive() && self.price_of(&row.sku, &row.cluster).is_some() {
                    let none = || vec![Quantity::ZERO; self.months.len()];
                    self.capacity.entry(row.sku.clone()).or_insert_with(none)[place].add(hours);
                }
            }
        }
        let year = self.question.year;
        if self.capacity.is_empty() {
            return Err(Error::refused(
                format!("no SKU that pool `{key}` prices has any capacity in {year}"),
                "declare the GPUs in a file under `capacity` in [inputs], with the columns sku,gpus,from",
            ));
        }
        if self.question.budget.is_none() && self.cost() == Money::ZERO {
            return Err(Error::refused(
                format!("pool `{key}` has no recent costs, and no depreciation in {year}"),
                "give the year's cost as the budget",
            ));
        }
        Ok(())
    }

    fn price_of(&self, sku: &str, cluster: &str) -> Option<&Price> {
        let cards = self.cards.iter().filter(|card| card.admits("cluster", cluster));
        let prices = cards.filter_map(|card| Some((card, card.price_of(sku)?)));
        prices.min_by_key(|(card, price)| !card.is_for_everyone(price)).map(|(_, price)| price)
    }

    fn cost(&self) -> Money {
        let budget = self.question.budget.map(|it| self.program.rules.currency.rounded(it));
        budget.unwrap_or(self.depreciation.plus(self.other_costs))
    }

    /// Closed periods of the year itself are left out, since its cost has theirs already.
    fn balance(&self) -> Money {
        let closed = self.question.closed.iter();
        let earlier = closed.filter(|carry| Some(&carry.period) < self.months.first());
        earlier.filter_map(|carry| carry.pools.get(&self.pool.key)).map(|it| it.residual).sum()
    }

    /// For each record, its SKU if it is GPU time that the pool prices.
    fn priced_skus<'u>(&self, usage: &'u Usage) -> Vec<Option<&'u str>> {
        let mut known = BTreeMap::new();
        let sku = |row: usize| {
            let [sku, cluster] = [TextField::Sku, TextField::Cluster].map(|it| usage.text(it, row));
            let is_priced = || self.price_of(sku, cluster).is_some();
            let is_priced = *known.entry((sku, cluster)).or_insert_with(is_priced);
            (is_priced && usage.is_gpu_time(row)).then_some(sku)
        };
        (0..usage.len()).map(sku).collect()
    }

    /// Takes the mix from this month, and tells whether it has GPU time of any of the capacity.
    pub fn take_mix(
        &mut self,
        calendar: &Calendar,
        usage_of: impl Fn(&Day) -> Result<DayUsage>,
    ) -> Result<bool> {
        let mut gpu_hours: BTreeMap<String, Quantity> = BTreeMap::new();
        for day in calendar.days() {
            let usage = usage_of(&day)?.records;
            for (row, sku) in self.priced_skus(&usage).into_iter().enumerate() {
                let Some(sku) = sku else { continue };
                let hours = gpu_hours_within(self.program, &usage, row, &day.span)?;
                gpu_hours.entry(sku.to_owned()).or_default().add(hours);
            }
        }
        let hours = in_hours(length_of(&calendar.whole_span()));
        self.mix = Some(Mix { period: calendar.period, hours, gpu_hours });
        if self.growth(Decimal::ONE).is_empty() {
            self.mix = None;
        }
        Ok(self.mix.is_some())
    }

    fn used_hours(&self, sku: &str, utilization: Decimal) -> Quantity {
        let capacity: Quantity = self.capacity.get(sku).into_iter().flatten().sum();
        capacity.times(utilization.into()).unwrap_or_default()
    }

    /// By SKU, what makes the month of the mix an average month of the year.
    fn growth(&self, utilization: Decimal) -> BTreeMap<String, Quantity> {
        let Some(mix) = &self.mix else { return BTreeMap::new() };
        let growth = |(sku, held): (&String, &Quantity)| {
            let full = self.used_hours(sku, Decimal::ONE).prorated(mix.hours, self.year_hours)?;
            let growth = Quantity::ONE.prorated(full, *held)?;
            let is_telling = growth.is_positive() && growth <= Quantity::of_count(MOST_GROWTH);
            is_telling.then_some((sku.clone(), growth.times(utilization.into())?))
        };
        mix.gpu_hours.iter().filter_map(growth).collect()
    }

    /// A day's usage in a trial. A SKU with no capacity in the year is left out.
    pub fn day(&self, trial: &Trial, day: &Day, stored: &Usage) -> Result<DayUsage> {
        let mut copies = Copies::default();
        for (row, sku) in self.priced_skus(stored).into_iter().enumerate() {
            let factor = sku.map_or(Some(&Quantity::ONE), |sku| trial.growth.get(sku));
            if let Some(&factor) = factor {
                let change = Change { within: &day.span, shift_micros: 0, factor };
                copies.add(self.program, stored, row, &change)?;
            }
        }
        Ok(copies.into_day(day))
    }

    fn base(&self, price: &Price) -> Decimal {
        if self.is_free { Decimal::ONE } else { price.present }
    }

    fn scaled(&self, price: &Price, factor: Quantity) -> Decimal {
        Quantity::from(self.base(price)).times(factor).map_or(Decimal::MAX, Quantity::shown)
    }

    /// The pool's price and adjust steps that are in force when the year starts, for all time.
    fn trial_rules(&self, new_price: &impl Fn(&Price) -> Decimal) -> Rules {
        let mut rules = self.program.rules.clone();
        for card in &self.cards {
            rules.steps[card.step.index].params = card.params_with(new_price);
        }
        let long_ago = Term { from: None, until: Some(Period::FIRST.hours().start) };
        for (spec, step) in rules.steps.iter_mut().zip(&self.program.steps) {
            let counts = self.pool.steps.contains(&step.index) && step.stage != Stage::Allocate;
            spec.term =
                if counts && step.term.holds(self.start) { Term::default() } else { long_ago };
        }
        rules
    }

    /// The year's usage of some SKUs, at their list prices.
    fn at_list<'s>(
        &self,
        skus: impl Iterator<Item = &'s String>,
        utilization: Decimal,
        price: impl Fn(&Price) -> Decimal,
    ) -> Amount {
        let amount = |sku: &String| {
            let price = Amount::from(price(self.price_of(sku, "")?));
            price.prorated(self.used_hours(sku, utilization), Quantity::ONE)
        };
        skus.filter_map(amount).fold(Amount::ZERO, Amount::saturating_plus).shown().into()
    }

    /// A SKU that the month of the mix did not use gets the mean discount of those that it did.
    fn recovered(
        &self,
        utilization: Decimal,
        new_price: impl Fn(&Price) -> Decimal,
        bill: &impl Fn(&Trial) -> Result<Amount>,
    ) -> Result<Amount> {
        let growth = self.growth(utilization);
        let billed = self.at_list(growth.keys(), utilization, |price| self.base(price));
        let Some(mix) = self.mix.as_ref().filter(|_| billed.is_positive()) else {
            return Ok(self.at_list(self.capacity.keys(), utilization, new_price));
        };
        let all = self.at_list(self.capacity.keys(), utilization, |price| self.base(price));
        let month = bill(&Trial { rules: self.trial_rules(&new_price), growth })?;
        let year =
            month.prorated(self.year_hours, mix.hours).and_then(|it| it.prorated(all, billed));
        let year = year.filter(|year| year.is_in_range());
        year.ok_or_else(|| Error::overflow("what the rates recover".to_owned()))
    }

    /// The factor on the present prices, by the secant method.
    fn factor(&self, wanted: Amount, bill: &impl Fn(&Trial) -> Result<Amount>) -> Result<Quantity> {
        if !wanted.is_positive() {
            return Ok(Quantity::ZERO);
        }
        let measure = |factor: Quantity| {
            self.recovered(self.question.utilization, |price| self.scaled(price, factor), bill)
        };
        let mut before = (Quantity::ONE, measure(Quantity::ONE)?);
        let mut factor =
            Quantity::ONE.prorated(wanted, before.1).unwrap_or(Quantity::of_count(2)).abs();
        let tolerance = wanted.prorated(1, PRECISION).unwrap_or_default();
        for _ in 0..MOST_TRIALS {
            let recovered = measure(factor)?;
            let missing = wanted.minus(recovered);
            if missing.abs() <= tolerance || (factor.is_zero() && missing.is_negative()) {
                return Ok(factor);
            }
            let Some(step) = factor.minus(before.0).prorated(missing, recovered.minus(before.1))
            else {
                break;
            };
            // Such a step moves no price in its fourth decimal.
            if step.abs() <= factor.prorated(1000, PRECISION).unwrap_or_default() {
                return Ok(factor.plus(step));
            }
            before = (factor, recovered);
            factor = factor.saturating_plus(step).max(Quantity::ZERO);
        }
        Err(Error::refused(
            format!(
                "no prices in the present ratios were found at which pool `{}` breaks even",
                self.pool.key
            ),
            "check that its GPUs have prices above zero, and that no commitment or cap covers all of their use",
        ))
    }

    /// `bill` gives what the pool's steps charge in a trial.
    pub fn plan(&self, bill: impl Fn(&Trial) -> Result<Amount>) -> Result<RatePlan> {
        let RateQuestion { year, utilization, budget, first_open, .. } = *self.question;
        let currency = &self.program.rules.currency;
        let figure = |money: Money| Figure::money(money, currency);
        let to_recover = self.cost().plus(self.balance());
        let factor = self.factor(currency.exact(to_recover), &bill)?;
        let new_price = |price: &Price| {
            let exact = Figure::from(self.scaled(price, factor));
            exact.rounded(PRICE_PLACES).amount().shown()
        };

        let tenth = Decimal::ONE.scaled() / 10;
        let points =
            OUTCOME_STEPS.map(|step| (utilization.scaled() + step * tenth).min(10 * tenth));
        let points = points.into_iter().filter(|it| *it > 0).filter_map(Decimal::from_scaled);
        let mut outcomes = Vec::new();
        for point in BTreeSet::from_iter(points) {
            let recovered = currency.rounded(self.recovered(point, new_price, &bill)?.shown());
            outcomes.push(RateOutcome {
                utilization: point.into(),
                recovered: figure(recovered),
                surplus: figure(recovered.minus(to_recover)),
            });
        }

        let (mut rates, mut team_rates) = (Vec::new(), Vec::new());
        for card in &self.cards {
            for price in &card.prices {
                let list = if card.is_for_everyone(price) { &mut rates } else { &mut team_rates };
                list.push(PlannedRate {
                    sku: price.sku.clone(),
                    price: Figure::from(new_price(price)).padded(PRICE_PLACES),
                    present_price: Figure::from(price.present).padded(PRICE_PLACES),
                    step: card.step.spec.name.clone(),
                    cost_center: price.cost_center.clone(),
                });
            }
        }
        let capacity = self.capacity.iter().map(|(sku, months)| CapacityRow {
            sku: self.spelt(sku).to_owned(),
            gpu_hours: Figure::hours(months.iter().sum()),
        });
        let from = self.months.iter().find(|month| Some(**month) >= first_open);
        Ok(RatePlan {
            year,
            pool: self.program.pool_name(&self.pool.key).to_owned(),
            currency: currency.code.clone(),
            utilization: utilization.into(),
            cost: figure(self.cost()),
            depreciation: budget.is_none().then(|| figure(self.depreciation)),
            other_costs: budget.is_none().then(|| figure(self.other_costs)),
            balance: figure(self.balance()),
            to_recover: figure(to_recover),
            capacity: capacity.collect(),
            rates,
            team_rates,
            outcomes,
            from: from.map(|month| month.first_day().to_string()),
            steps: String::new(),
            notes: self.notes(factor, from.copied()),
        })
    }

    fn spelt<'s>(&'s self, sku: &'s str) -> &'s str {
        let priced = self.price_of(sku, "").map(|price| &price.sku).filter(|name| *name != "*");
        self.question.spellings.get(sku).or(priced).map_or(sku, String::as_str)
    }

    fn notes(&self, factor: Quantity, from: Option<Period>) -> Vec<String> {
        let year = self.question.year;
        let hours = hours_of(&self.months);
        let mut notes = vec![match &self.mix {
            Some(mix) => format!("The mix of discounts is that of {}.", mix.period),
            None => {
                "There is no recent usage of these GPUs, so no discount is allowed for.".to_owned()
            }
        }];
        if factor.is_zero() {
            notes.push(
                "The surplus and the charges at fixed prices cover the cost by themselves."
                    .to_owned(),
            );
        }
        let used = self.mix.iter().flat_map(|mix| mix.gpu_hours.keys());
        for sku in used.filter(|sku| !self.capacity.contains_key(*sku)) {
            let sku = self.spelt(sku);
            notes.push(format!(
                "{sku} is in use and has no capacity in {year}, so it recovers nothing here."
            ));
        }
        for (sku, months) in &self.capacity {
            let missing = months.iter().filter(|hours| hours.is_zero()).count();
            if missing > 0 {
                let (sku, all) = (self.spelt(sku), months.len());
                notes.push(format!("{sku} has no capacity in {missing} of the {all} months."));
            }
        }
        let steps = self.pool.steps.iter().map(|index| &self.program.steps[*index]);
        let steps = steps.filter(|step| step.term.hours_of(&hours) > 0);
        let is_inside = |hour: &LocalHour| self.start < *hour && *hour < hours.end;
        let mut sharing = Vec::new();
        for step in steps {
            let name = &step.spec.name;
            if step.stage == Stage::Allocate {
                sharing.extend(step.scope.is_none().then(|| format!("`{name}`")));
            } else if [step.term.from, step.term.until].iter().flatten().any(is_inside) {
                notes.push(format!(
                    "Step `{name}` starts or ends during {year}. It counts for the whole year if it is in force at the start, and else not at all."
                ));
            }
        }
        if !sharing.is_empty() {
            notes.push(format!(
                "What the rates leave in the pool is shared by {}, so the teams bear a deficit and get a surplus back.",
                list(sharing)
            ));
        }
        let planned = from.map_or(hours.end, |month| month.hours().start)..hours.end;
        for card in
            self.cards.iter().filter(|it| it.changes.iter().any(|hour| planned.contains(hour)))
        {
            let name = &card.step.spec.name;
            notes.push(format!(
                "Step `{name}` has rates that start in {year}. The planned rates replace them."
            ));
        }
        match from {
            None => notes.push(format!("All of {year} is closed, so these rates cannot be charged.")),
            Some(month) if Some(&month) != self.months.first() => notes.push(format!(
                "The rates are those for all of {year}, and can only hold from {month}, since the months before are closed."
            )),
            Some(_) => {}
        }
        notes
    }
}

fn hours_of(months: &[Period]) -> std::ops::Range<LocalHour> {
    let [first, last] =
        [months.first(), months.last()].map(|it| it.copied().unwrap_or(Period::FIRST));
    first.hours().start..last.hours().end
}

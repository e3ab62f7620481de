//! The efficiency report. What was not reported is never taken as zero, and energy measured at one
//! boundary is never added to another's.

use crate::Figure;
use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::calendar::{ElapsedHours, Period};
use chargebook_format::money::{Currency, Money};
use chargebook_format::scaled::{Amount, Quantity};
use serde::Serialize;

use crate::Status;
use crate::idle_cards::{IdleCards, IdleReading};
use crate::line_row::stated;
use crate::work::{BOUNDARIES, Grouping, Tally, Work};

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Efficiency {
    pub tenant: String,
    pub period: Period,
    pub currency: String,
    pub status: Status,
    pub by: Grouping,
    /// The dearest first.
    pub rows: Vec<EfficiencyRow>,
    pub total: EfficiencyRow,
    /// What cards drew while nobody held them, if a collector metered it. A team's report has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle_cards: Vec<IdleCards>,
    /// What a reader must know before comparing rows.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct EfficiencyRow {
    /// `None` for the total, and for what has no workload or no SKU.
    pub name: Option<String>,
    pub reserved_gpu_hours: Figure,
    pub used_gpu_hours: Option<Figure>,
    pub idle_gpu_hours: Option<Figure>,
    /// Reserved by records with no utilization, and so neither used nor idle.
    pub unmeasured_gpu_hours: Figure,
    pub utilization: Option<Figure>,
    /// Declared capacity that nobody reserved.
    pub unreserved_gpu_hours: Option<Figure>,
    pub tasks: Option<Figure>,
    pub failed_tasks: Option<Figure>,
    pub cost: Figure,
    pub cost_per_1000_tasks: Option<Figure>,
    pub energy: Vec<EnergyRow>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct EnergyRow {
    pub boundary: &'static str,
    pub kwh: Figure,
    /// The part of `kwh` that usage drew while under 5% utilized, if there is any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_kwh: Option<Figure>,
    pub kwh_per_1000_tasks: Option<Figure>,
    pub kg_co2e: Option<Figure>,
    pub kg_co2e_per_1000_tasks: Option<Figure>,
}

impl EfficiencyRow {
    pub fn whole_tasks(&self) -> Option<Figure> {
        self.tasks.map(|tasks| tasks.fixed(0))
    }
}

/// A total, the part of it that comes from usage which reports tasks, and those that were useful.
#[derive(Clone, Copy, Default)]
struct Spent {
    all: Quantity,
    on_tasks: Quantity,
    tasks: Quantity,
}

impl Spent {
    fn add(&mut self, spent: Quantity, has_tasks: bool, tasks: Quantity) {
        self.all.add(spent);
        if has_tasks {
            self.on_tasks.add(spent);
        }
        self.tasks.add(tasks);
    }

    fn merge(&mut self, more: Self) {
        self.all.add(more.all);
        self.on_tasks.add(more.on_tasks);
        self.tasks.add(more.tasks);
    }

    fn per_thousand(self, places: u32) -> Option<Figure> {
        Some(Figure::ratio(self.on_tasks.prorated(1000, 1)?, self.tasks)?.with_three_digits(places))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Sums {
    reserved: Quantity,
    measured: Quantity,
    used: Quantity,
    unreserved: Option<Quantity>,
    /// `None` if nothing reports tasks.
    failed: Option<Quantity>,
    exact_cost: Amount,
    /// The cost again, to set against tasks.
    cost: Spent,
    /// By boundary, the energy and the carbon.
    energy: [Option<(Spent, Option<Spent>)>; 3],
    /// By boundary.
    idle_kwh: [Quantity; 3],
}

/// A row, before its figures are rounded.
#[derive(Clone, Default)]
pub(crate) struct Group {
    pub name: String,
    pub sums: Sums,
    pub cost: Money,
}

/// A month's exact sums, to report or to add to other months'.
#[derive(Clone)]
pub struct Measured {
    tenant: String,
    period: Period,
    currency: Currency,
    status: Status,
    by: Grouping,
    pub(crate) groups: Vec<Group>,
    pub(crate) total: Group,
    pub(crate) idle: Vec<IdleReading>,
}

impl Group {
    pub fn add(&mut self, more: &Self) {
        self.sums.merge(&more.sums);
        self.cost.add(more.cost);
    }

    pub fn row(&self, currency: &Currency) -> EfficiencyRow {
        self.sums.row(&self.name, self.cost, currency)
    }

    pub fn dearest_first(mut groups: Vec<Self>, currency: &Currency) -> Vec<EfficiencyRow> {
        groups.sort_by_key(|group| group.cost.negated());
        groups.into_iter().map(|group| group.row(currency)).collect()
    }
}

impl Measured {
    pub fn row_count(&self) -> usize {
        self.groups.len()
    }

    pub fn report(self) -> Efficiency {
        Efficiency {
            tenant: self.tenant,
            period: self.period,
            status: self.status,
            by: self.by,
            rows: Group::dearest_first(self.groups, &self.currency),
            total: self.total.row(&self.currency),
            idle_cards: IdleCards::of(self.idle.iter()),
            notes: self.total.sums.notes(),
            currency: self.currency.code,
        }
    }
}

fn quantity(quantity: Quantity) -> Figure {
    Figure::from(quantity).rounded(6)
}

impl Sums {
    fn of<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Self {
        let mut sums = Self::default();
        for tally in tallies {
            let has_tasks = tally.key.has_tasks;
            sums.reserved.add(tally.reserved);
            sums.measured.add(tally.measured);
            sums.used.add(tally.used);
            if has_tasks {
                sums.failed.get_or_insert_default().add(tally.failed);
            }
            sums.exact_cost.add(tally.cost);
            sums.cost.add(tally.cost.as_quantity(), has_tasks, tally.tasks);
            if let Some(boundary) = tally.key.boundary {
                let (kwh, carbon) = sums.energy[usize::from(boundary)].get_or_insert_default();
                kwh.add(tally.kwh, has_tasks, tally.tasks);
                sums.idle_kwh[usize::from(boundary)].add(tally.idle_kwh);
                if let Some((kg, tasks)) = tally.carbon {
                    carbon.get_or_insert_default().add(kg, has_tasks, tasks);
                }
            }
        }
        sums
    }

    fn merge(&mut self, more: &Self) {
        self.reserved.add(more.reserved);
        self.measured.add(more.measured);
        self.used.add(more.used);
        self.unreserved = self.unreserved.into_iter().chain(more.unreserved).reduce(Quantity::plus);
        self.failed = self.failed.into_iter().chain(more.failed).reduce(Quantity::plus);
        self.exact_cost.add(more.exact_cost);
        self.cost.merge(more.cost);
        for (boundary, energy) in more.energy.iter().enumerate() {
            let Some((more_kwh, more_carbon)) = *energy else { continue };
            let (kwh, carbon) = self.energy[boundary].get_or_insert_default();
            kwh.merge(more_kwh);
            if let Some(more_carbon) = more_carbon {
                carbon.get_or_insert_default().merge(more_carbon);
            }
            self.idle_kwh[boundary].add(more.idle_kwh[boundary]);
        }
    }

    fn row(&self, name: &str, cost: Money, currency: &Currency) -> EfficiencyRow {
        let measured = |hours| self.measured.is_positive().then(|| quantity(hours));
        let energy = BOUNDARIES.into_iter().zip(self.energy).zip(self.idle_kwh);
        let energy = energy.filter_map(|((boundary, sums), idle_kwh)| {
            let (kwh, carbon) = sums?;
            Some(EnergyRow {
                boundary,
                kwh: quantity(kwh.all),
                idle_kwh: idle_kwh.is_positive().then(|| quantity(idle_kwh)),
                kwh_per_1000_tasks: kwh.per_thousand(3),
                kg_co2e: carbon.map(|carbon| quantity(carbon.all)),
                kg_co2e_per_1000_tasks: carbon.and_then(|carbon| carbon.per_thousand(3)),
            })
        });
        EfficiencyRow {
            name: stated(name),
            reserved_gpu_hours: quantity(self.reserved),
            used_gpu_hours: measured(self.used),
            idle_gpu_hours: measured(self.measured.minus(self.used)),
            unmeasured_gpu_hours: quantity(self.reserved.minus(self.measured)),
            utilization: Figure::ratio(self.used, self.measured).map(|share| share.rounded(4)),
            unreserved_gpu_hours: self.unreserved.map(quantity),
            tasks: self.failed.map(|_| quantity(self.cost.tasks)),
            failed_tasks: self.failed.map(quantity),
            cost: Figure::money(cost, currency),
            cost_per_1000_tasks: self.cost.per_thousand(currency.digits + 2),
            energy: energy.collect(),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let measured = BOUNDARIES.into_iter().zip(self.energy).filter(|(_, sums)| sums.is_some());
        let boundaries: Vec<&str> = measured.map(|(boundary, _)| boundary).collect();
        let with_energy: Quantity = self.energy.iter().flatten().map(|(kwh, _)| kwh.tasks).sum();
        let mixed = format!(
            "Energy was measured at different boundaries ({}). Their figures are not added, and are not comparable.",
            boundaries.join(", ")
        );
        let notes = [
            (boundaries.len() > 1, mixed.as_str()),
            (
                self.measured < self.reserved,
                "Unmeasured hours have no utilization, and count as neither used nor idle.",
            ),
            (
                self.failed.is_some() && self.cost.on_tasks != self.cost.all,
                "Figures per 1,000 tasks leave out usage that reports no tasks, useful or failed.",
            ),
            (
                !boundaries.is_empty() && with_energy < self.cost.tasks,
                "Energy per 1,000 tasks leaves out the tasks of usage with no energy reading.",
            ),
            (
                !boundaries.is_empty()
                    && self.energy.iter().flatten().all(|(_, carbon)| carbon.is_none()),
                "There is no carbon figure: that takes an `energy` step with `kg_per_kwh`.",
            ),
        ];
        notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect()
    }
}

impl Work<'_> {
    /// By SKU, its capacity less what was held of it. A subtree is told nothing of this.
    fn unreserved(&self) -> BTreeMap<&str, Quantity> {
        let elapsed = ElapsedHours::of(&self.recorded.run.calendar);
        let texts = &self.buckets.texts;
        let mut free: BTreeMap<&str, (Quantity, Vec<&str>)> = BTreeMap::new();
        for row in self.recorded.facts.capacity.iter().filter(|_| self.subtree.is_whole()) {
            let (hours, clusters) = free.entry(&row.sku).or_default();
            hours.add(row.gpu_hours(&elapsed));
            if clusters.last() != Some(&row.cluster.as_str()) {
                clusters.push(&row.cluster);
            }
        }
        for ((sku, cluster), held) in &self.held {
            let Some((hours, clusters)) = free.get_mut(texts.get(*sku)) else { continue };
            let cluster = texts.get(*cluster);
            if cluster.is_empty() || clusters.contains(&cluster) || clusters.contains(&"") {
                hours.subtract(*held);
            }
        }
        free.into_iter().map(|(sku, (hours, _))| (sku, hours.max(Quantity::ZERO))).collect()
    }

    /// The sums, once this has seen the run. `idle` is what was metered of the month's free cards,
    /// which a subtree is not told.
    pub fn finish(mut self, status: Status, mut idle: Vec<IdleReading>) -> Result<Measured> {
        self.settle()?;
        let program = &self.recorded.program;
        let run = &self.recorded.run;
        let texts = &self.buckets.texts;
        let currency = &program.rules.currency;
        let unreserved = self.unreserved();
        let mut groups: BTreeMap<&str, Vec<&Tally>> = BTreeMap::new();
        for tally in &self.tallies {
            let name = match self.by {
                Grouping::Team => program.tree.name(tally.key.bucket.center),
                Grouping::Sku => texts.get(tally.key.bucket.sku),
                Grouping::Workload => texts.get(tally.key.workload),
            };
            groups.entry(name).or_default().push(tally);
        }
        let by_sku = self.by == Grouping::Sku;
        if by_sku {
            for sku in unreserved.keys() {
                groups.entry(sku).or_default();
            }
        }

        // Rounding the running total makes the rows add up to the bill.
        let mut exact = Amount::ZERO;
        let mut rounded = Money::ZERO;
        let mut rows = Vec::new();
        for (name, tallies) in groups {
            let unreserved = unreserved.get(name).copied().filter(|_| by_sku);
            let sums = Sums { unreserved, ..Sums::of(tallies) };
            exact.add(sums.exact_cost);
            let so_far = currency.round(exact, || "the report's cost".to_owned())?;
            let cost = so_far.minus(std::mem::replace(&mut rounded, so_far));
            let name = run.spellings.get(name).filter(|_| by_sku).map_or(name, String::as_str);
            rows.push(Group { name: name.to_owned(), sums, cost });
        }
        idle.retain(|reading| self.subtree.is_whole() && reading.card_seconds > 0);
        for reading in &mut idle {
            if let Some(spelt) = run.spellings.get(&reading.sku) {
                reading.sku.clone_from(spelt);
            }
        }
        let unreserved = unreserved.into_values().reduce(Quantity::plus);
        let total = Sums { unreserved, ..Sums::of(&self.tallies) };
        Ok(Measured {
            tenant: program.rules.tenant.clone(),
            period: run.period(),
            currency: currency.clone(),
            status,
            by: self.by,
            groups: rows,
            total: Group { name: String::new(), sums: total, cost: rounded },
            idle,
        })
    }
}

//! Adds up cells by a query's keys, a month at a time.

use std::ops::ControlFlow;

use chargebook_format::facts::{Dictionary, value_of};
use chargebook_format::money::Money;
use chargebook_format::scaled::Quantity;
use chargebook_format::{Error, Result};
use foldhash::HashMap;

use super::cells::Charged;
use super::keys::{CostKey, CostQuery};
use super::month::{Bill, BilledLine, Cell, Group, GroupTotal, MonthCosts, Role};
use super::rows::{RowKey, Rows, Sums};
use crate::line_cause::LineCause;

const MAX_ROWS: usize = 5_000_000;

#[derive(Default)]
pub struct CostTable {
    pub(super) texts: Dictionary,
    pub(super) rows: Rows,
    /// It counts each usage once, in however many rows it is.
    pub(super) total: Sums,
}

/// Some cells of one group of usage, which are in the same row.
#[derive(Clone, Copy, Default)]
struct Tally {
    direct: Money,
    shared: Money,
    fees: Money,
    charged: Quantity,
    /// What commitments covered, and gave the price back for.
    credited: Quantity,
    unused: Quantity,
}

/// A line, and for a direct cell the numbers of its usage's class and unit.
type ChargeSource = (u32, Option<(u32, u32)>);

/// One query over one month.
struct Summing<'a> {
    query: &'a CostQuery,
    costs: &'a MonthCosts<'a>,
    table: CostTable,
    /// Whether the query groups or filters by a step, a rule, a pool or a category.
    tells_charges_apart: bool,
    /// Whether it tells a commitment's covered and unused hours from the others.
    by_category: bool,
    by_rule: bool,
    /// The keys that it uses of the usage, each once.
    usage_keys: Vec<CostKey>,
    /// By the place of a key in `usage_keys`, and the number that the usage has for it: the number
    /// of its text, or `None` if a filter drops it.
    usage_texts: Vec<HashMap<(u32, u32), Option<u32>>>,
    charge_keys: HashMap<ChargeSource, Option<RowKey>>,
    /// The rows that the usage in hand is in.
    tallies: Vec<(RowKey, Tally)>,
}

impl CostTable {
    pub fn of(query: &CostQuery, costs: &MonthCosts<'_>) -> Result<Self> {
        let mut usage_keys =
            Vec::from_iter(query.by.iter().chain(query.filters.iter().map(|it| &it.key)).cloned());
        usage_keys.retain(|key| !key.is_of_charge());
        usage_keys.sort();
        usage_keys.dedup();
        let mut summing = Summing {
            query,
            costs,
            table: Self::default(),
            tells_charges_apart: query.uses(CostKey::is_of_charge),
            by_category: query.uses(|key| *key == CostKey::Category),
            by_rule: query.uses(|key| *key == CostKey::Rule),
            usage_texts: vec![HashMap::default(); usage_keys.len()],
            usage_keys,
            charge_keys: HashMap::default(),
            tallies: Vec::new(),
        };
        // A summary has about one group for each workload, and growing would copy all rows often.
        if query.by.contains(&CostKey::Workload) && query.filters.is_empty() {
            summing.table.rows.reserve(costs.totals.len());
            summing.table.texts.reserve(costs.totals.len());
        }
        let is_wanted = |bill: &Bill| {
            query.keeps(&CostKey::CostCenter, bill.lineage.iter().map(String::as_str))
        };
        let _ = costs.each(is_wanted, |charged| {
            summing.add(charged);
            if summing.table.rows.len() > MAX_ROWS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        summing.table.check_size().map(|()| summing.table)
    }

    fn check_size(&self) -> Result<()> {
        if self.rows.len() <= MAX_ROWS {
            return Ok(());
        }
        Err(Error::refused(
            "the query has more than 5,000,000 rows",
            "use fewer keys, a filter or a shorter range; or write them all with `export costs`",
        ))
    }

    /// The other table's rows, with their texts numbered as this one's.
    pub(super) fn renumbered(
        &mut self,
        mut other: Self,
    ) -> impl Iterator<Item = (RowKey, Sums)> + use<> {
        let numbers = Vec::from_iter(other.texts.texts().iter().map(|text| self.texts.add(text)));
        other
            .rows
            .take()
            .into_iter()
            .map(move |(key, sums)| (key.map(|text| numbers[text as usize]), sums))
    }

    /// Both tables are of the same query. `tables` is how many will be joined in all.
    pub fn join(&mut self, other: Self, tables: usize) -> Result<()> {
        if self.rows.len() == 0 {
            self.rows.reserve(other.rows.len().saturating_mul(tables));
        }
        self.total.add(&other.total);
        for (key, sums) in self.renumbered(other) {
            self.rows.add(key, &sums);
        }
        self.check_size()
    }
}

impl Summing<'_> {
    /// The row's keys that follow from the bill and the usage. `None` if a filter drops them.
    fn usage_key(&mut self, bill: u32, usage: Option<&Group>) -> Option<RowKey> {
        let Self { query, costs, table, .. } = self;
        let mut row = RowKey::default();
        for (key, known) in self.usage_keys.iter().zip(&mut self.usage_texts) {
            let source = match (key, usage) {
                (CostKey::CostCenter, _) => (bill, 0),
                (CostKey::Period, _) | (_, None) => (u32::MAX, 0),
                (CostKey::Day, Some(usage)) => (usage.day, 0),
                (CostKey::Sku, Some(usage)) => (usage.kind.sku, 0),
                (CostKey::Cluster, Some(usage)) => (usage.cluster, 0),
                (CostKey::Workload, Some(usage)) => (usage.workload, 0),
                (CostKey::Label(_), Some(usage)) => (usage.labels, 0),
                (_, Some(usage)) => (usage.kind.class, usage.kind.unit),
            };
            let number = (*known.entry(source).or_insert_with(|| {
                let written;
                let text = match (key, usage) {
                    (CostKey::CostCenter, _) => {
                        return Some(table.texts.add(&costs.bills[bill as usize].name));
                    }
                    (CostKey::Period, _) => {
                        written = costs.month.run.period().to_string();
                        &written
                    }
                    (_, None) => "",
                    (CostKey::Day, Some(usage)) => {
                        written = costs.date(usage).to_string();
                        &written
                    }
                    (CostKey::Sku, Some(usage)) => costs.sku(usage),
                    (CostKey::Class, Some(usage)) => costs.class(usage),
                    (CostKey::Unit, Some(usage)) => costs.texts.get(usage.kind.unit),
                    (CostKey::Label(name), Some(usage)) => {
                        value_of(costs.texts.get(usage.labels), name)
                    }
                    _ => costs.texts.get(source.0),
                };
                query.keeps(key, [text].into_iter()).then(|| table.texts.add(text))
            }))?;
            if let Some(place) = query.by.iter().position(|by| by == key) {
                row[place] = number;
            }
        }
        Some(row)
    }

    /// The row's keys that follow from the line. `usage` is `None` for a shared cell, and `line` for
    /// usage that was charged nothing.
    fn charge_key(&mut self, line: Option<u32>, usage: Option<&Group>) -> Option<RowKey> {
        if !self.tells_charges_apart {
            return Some(RowKey::default());
        }
        let Self { query, costs, table, .. } = self;
        let class =
            usage.filter(|_| self.by_category).map(|usage| (usage.kind.class, usage.kind.unit));
        *self.charge_keys.entry((line.unwrap_or(u32::MAX), class)).or_insert_with(|| {
            let [step, rule, pool, category] = line.map_or([""; 4], |line| {
                let billed = &costs.lines[line as usize];
                [
                    &billed.line.step,
                    &billed.line.rule,
                    &billed.line.pool,
                    costs.category(billed, usage),
                ]
            });
            let mut row = RowKey::default();
            for (key, text) in [
                (CostKey::Step, step),
                (CostKey::Rule, rule),
                (CostKey::Pool, pool),
                (CostKey::Category, category),
            ] {
                if !query.keeps(&key, [text].into_iter()) {
                    return None;
                }
                if let Some(place) = query.by.iter().position(|by| *by == key) {
                    row[place] = table.texts.add(text);
                }
            }
            Some(row)
        })
    }

    fn tally(&mut self, key: RowKey) -> &mut Tally {
        let place = self.tallies.iter().rposition(|(own, _)| *own == key).unwrap_or_else(|| {
            self.tallies.push((key, Tally::default()));
            self.tallies.len().saturating_sub(1)
        });
        &mut self.tallies[place].1
    }

    /// `usage` is `None` for a shared cell.
    fn add_cell(&mut self, cell: &Cell, usage: Option<&Group>) {
        let Some(key) = self.charge_key(Some(cell.line), usage) else { return };
        let BilledLine { role, cause, .. } = self.costs.lines[cell.line as usize];
        let shows_unused = self.by_category || self.by_rule;
        let tally = self.tally(key);
        if usage.is_some() {
            tally.direct.add(cell.amount);
        } else {
            tally.shared.add(cell.amount);
            if cause != LineCause::Shared {
                tally.fees.add(cell.amount);
            }
        }
        match role {
            Role::CommitmentCredit => tally.credited.add(cell.quantity),
            Role::Unused if shows_unused => tally.unused.add(cell.quantity),
            Role::Unused => {}
            _ => tally.charged.add(cell.quantity),
        }
    }

    fn add(&mut self, Charged { bill, usage, direct, shared, summed }: Charged<'_>) {
        let Some(usage_key) = self.usage_key(bill, usage) else { return };
        if let Some(&GroupTotal { direct, shared, fees }) = summed {
            *self.tally(RowKey::default()) = Tally { direct, shared, fees, ..Tally::default() };
        }
        for cell in direct {
            self.add_cell(cell, usage);
        }
        for cell in shared {
            self.add_cell(cell, None);
        }
        if direct.is_empty()
            && shared.is_empty()
            && let Some(key) = self.charge_key(None, None)
        {
            self.tally(key).charged = usage.map(|usage| usage.quantity).unwrap_or_default();
        }
        let used = usage.map(|usage| usage.quantity).unwrap_or_default();
        let is_gpu_time = usage.is_some_and(|usage| self.costs.is_gpu_time(usage));
        let sums = |tally: &Tally, quantity: Quantity| Sums {
            quantity,
            gpu_hours: tally.unused.plus(if is_gpu_time { quantity } else { Quantity::ZERO }),
            direct: tally.direct,
            shared: tally.shared,
            fees: tally.fees,
        };
        let mut all = Tally::default();
        for (charge_key, tally) in self.tallies.drain(..) {
            let charged = tally.charged.min(used);
            let quantity = match (self.tells_charges_apart, charged.is_zero()) {
                (false, _) => used,
                (true, true) => tally.credited,
                // Covered hours are in the category `committed`, and so leave their class.
                (true, false) if self.by_category => {
                    charged.minus(tally.credited).max(Quantity::ZERO)
                }
                (true, false) => charged,
            };
            let key = std::array::from_fn(|place| usage_key[place] | charge_key[place]);
            self.table.rows.add(key, &sums(&tally, quantity));
            all.direct.add(tally.direct);
            all.shared.add(tally.shared);
            all.fees.add(tally.fees);
            all.charged.add(quantity);
        }
        self.table.total.add(&sums(&all, all.charged.min(used)));
    }
}

//! Joins the totals that a run kept for each day to the lines of its statement.

use chargebook_engine::call::Subtotal;
use chargebook_engine::plan::{Kinds, UsageKind};
use chargebook_engine::run::{DayCosts, PeriodCharge};
use chargebook_format::facts::{Dictionary, Texts};
use chargebook_format::scaled::Amount;
use chargebook_format::{Error, Result};
use foldhash::HashMap;

use super::bills::Bills;
use super::lines::Lines;
use super::month::{BilledMonth, Group, Kind, MonthCosts};
use super::rounding::{ExactCell, round_cells};

struct Joining<'a> {
    month: &'a BilledMonth<'a>,
    texts: Dictionary,
    bills: Bills<'a>,
    lines: Lines<'a>,
    groups: Vec<Group>,
    cells: Vec<ExactCell>,
}

fn damaged() -> Error {
    Error::Corrupt("the totals that a run keeps for queries do not fit the run".to_owned())
}

impl<'a> MonthCosts<'a> {
    /// `days` are those that the month's index names, in order.
    pub fn new(
        month: &'a BilledMonth<'a>,
        days: impl Iterator<Item = Result<DayCosts>>,
    ) -> Result<Self> {
        let mut texts = Dictionary::default();
        let mut bills = Bills::new(month)?;
        let lines = Lines::new(month, &mut bills, Some(&mut texts));
        let mut joining =
            Joining { month, texts, bills, lines, groups: Vec::new(), cells: Vec::new() };
        for (day, number) in days.zip(1..) {
            joining.add_day(&day?, number).ok_or_else(damaged)?;
        }
        joining.sort_groups();
        joining.add_period_charges().ok_or_else(damaged)?;

        let Joining { texts, bills, lines, groups, cells, .. } = joining;
        let (mut bills, lines) = (bills.all, lines.all);
        let rounded = round_cells(cells, &lines, &groups, &month.rules.currency);
        for line in rounded.lines_without_cells {
            bills[lines[line as usize].bill as usize].shared_lines.push(line);
        }
        Ok(Self { month, texts, bills, lines, groups, direct: rounded.cells, totals: Vec::new() })
    }
}

impl Joining<'_> {
    /// Each kind, or `None` for one that the reader may not see.
    fn kinds(&mut self, kinds: &Kinds) -> Option<Vec<Option<Kind>>> {
        let mut found = Vec::with_capacity(kinds.all.len());
        let numbers = self.numbers(kinds.texts());
        for UsageKind { center, moved_at, sku, class, dimensions, unit, filters } in
            kinds.all.iter().copied()
        {
            let [sku, class, dimensions, unit, filters] = [sku, class, dimensions, unit, filters]
                .map(|text| numbers.get(text as usize).copied());
            found.push(match self.bills.of_usage(center, moved_at)? {
                None => None,
                Some(bill) => Some(Kind {
                    bill,
                    sku: sku?,
                    class: class?,
                    unit: unit?,
                    dimensions: dimensions?,
                    filters: filters?,
                }),
            });
        }
        Some(found)
    }

    fn numbers(&mut self, texts: &Texts) -> Vec<u32> {
        texts.iter().map(|text| self.texts.add(text)).collect()
    }

    fn add_day(&mut self, day: &DayCosts, number: u32) -> Option<()> {
        let kinds = self.kinds(&day.kinds)?;
        let [clusters, workloads, labels] =
            [&day.clusters, &day.workloads, &day.labels].map(|texts| self.numbers(texts));
        let mut places = Vec::new();
        for group in day.groups()? {
            let kind = *kinds.get(group.kind as usize)?;
            places.push(kind.map(|kind| (self.groups.len() as u32, kind)));
            let Some(kind) = kind else { continue };
            self.groups.push(Group {
                kind,
                labels: *labels.get(group.labels as usize)?,
                workload: *workloads.get(group.workload as usize)?,
                cluster: *clusters.get(group.cluster as usize)?,
                day: number,
                quantity: group.quantity,
            });
        }
        for rule in &day.rules {
            for (group, subtotal) in rule.charges() {
                let Some((group, kind)) = *places.get(group as usize)? else { continue };
                let line = self.lines.find(kind, rule.step, rule.rule);
                self.cells.extend(line.map(|line| ExactCell { group, line, subtotal }));
            }
        }
        Some(())
    }

    fn sort_groups(&mut self) {
        let mut sorted = Vec::from_iter(self.groups.iter().copied().zip(0u32..));
        sorted.sort_unstable();
        let mut places = vec![0; sorted.len()];
        for (place, (group, old)) in sorted.into_iter().enumerate() {
            places[old as usize] = place as u32;
            self.groups[place] = group;
        }
        for cell in &mut self.cells {
            cell.group = places[cell.group as usize];
        }
    }

    /// Each charge of a step that waits for the period is spread over its kind's groups on its days.
    fn add_period_charges(&mut self) -> Option<()> {
        let index = self.month.index;
        let kinds = self.kinds(&index.kinds)?;
        let pool_of = |line: u32| self.lines.all[line as usize].line.pool.as_str();
        // By pool and group, what the days have charged.
        let mut charged: HashMap<(&str, u32), Amount> = HashMap::default();
        for cell in self.cells.iter().filter(|_| !index.charges.is_empty()) {
            charged.entry((pool_of(cell.line), cell.group)).or_default().add(cell.subtotal.amount);
        }
        let mut cells = Vec::new();
        for PeriodCharge { step, rule, kind, first_day, last_day, subtotal } in
            index.charges.iter().copied()
        {
            let Some(kind) = *kinds.get(kind as usize)? else { continue };
            let Some(line) = self.lines.find(kind, step, rule) else { continue };
            let groups = &self.groups;
            let of_kind = groups.partition_point(|it| it.kind < kind)
                ..groups.partition_point(|it| it.kind <= kind);
            let own = Vec::from_iter(
                of_kind.filter(|place| (first_day..=last_day).contains(&groups[*place].day)),
            );
            let so_far = own.iter().map(|place| Subtotal {
                quantity: groups[*place].quantity,
                amount: charged.get(&(pool_of(line), *place as u32)).copied().unwrap_or_default(),
            });
            let parts = own.iter().zip(subtotal.spread_over(so_far));
            cells.extend(parts.map(|(group, subtotal)| ExactCell {
                group: *group as u32,
                line,
                subtotal,
            }));
        }
        self.cells.append(&mut cells);
        Some(())
    }
}

//! What each rule charged each workload on one day, for queries. No digest covers it, and no bill
//! is computed from it.

use std::collections::BTreeMap;

use chargebook_format::canonical;
use chargebook_format::facts::{Integers, TextField, Texts, Usage};
use chargebook_format::scaled::{Amount, Quantity};
use foldhash::HashMap;

use super::pass_usage::PassUsage;
use crate::call::{CellCharge, GroupCharges, Subtotal};
use crate::plan::{Kinds, Slices};

canonical! {
    pub struct DayCosts as "chargebook/day-costs" {
        pub kinds: Kinds,
        pub clusters: Texts,
        pub workloads: Texts,
        /// Each is a record's labels, as pairs.
        pub labels: Texts,
        /// A column for each field of a `UsageGroup`.
        group_places: Vec<Integers>,
        group_quantities: Integers,
        /// In the order of steps and rules.
        pub rules: Vec<RuleCharges>,
    }

    /// What one rule charged each of some groups.
    pub struct RuleCharges {
        pub step: u16,
        pub rule: u32,
        groups: Integers,
        quantities: Integers,
        amounts: Integers,
    }
}

/// The day's usage that no key of a query tells apart. All but `quantity` are places in the day's lists.
#[derive(Clone, Copy)]
pub struct UsageGroup {
    pub kind: u32,
    pub cluster: u32,
    pub workload: u32,
    pub labels: u32,
    pub quantity: Quantity,
}

impl DayCosts {
    /// `None` if a column is missing.
    pub fn groups(&self) -> Option<impl Iterator<Item = UsageGroup>> {
        let [kinds, clusters, workloads, labels] = &self.group_places[..] else { return None };
        let places =
            kinds.places().zip(clusters.places()).zip(workloads.places().zip(labels.places()));
        Some(places.zip(self.group_quantities.iter()).map(
            |(((kind, cluster), (workload, labels)), quantity)| {
                let quantity = Quantity::from_scaled(quantity);
                UsageGroup { kind, cluster, workload, labels, quantity }
            },
        ))
    }
}

impl RuleCharges {
    /// Each group once, by its place.
    pub fn charges(&self) -> impl Iterator<Item = (u32, Subtotal)> {
        let subtotals =
            self.quantities.iter().zip(self.amounts.iter()).map(|(quantity, amount)| Subtotal {
                quantity: Quantity::from_scaled(quantity),
                amount: Amount::from_scaled(amount),
            });
        self.groups.places().zip(subtotals)
    }
}

const FIELDS: [TextField; 3] = [TextField::Cluster, TextField::Workload, TextField::Labels];

/// A day's groups and their charges, as its passes are priced.
#[derive(Default)]
pub(super) struct GroupCosts {
    groups: Vec<UsageGroup>,
    /// By step and rule, with each group once.
    charges: BTreeMap<(u16, u32), Vec<(u32, Subtotal)>>,
    /// By group, one more than its place among the charges of the rule in hand. Else all are 0.
    charge_places: Vec<u32>,
}

impl GroupCosts {
    /// Takes in one pass's usage, and returns each slice's group.
    pub fn add_usage(&mut self, slices: &Slices<'_>) -> Vec<u32> {
        let columns = FIELDS.map(|field| slices.usage.records.column(field));
        if self.groups.is_empty() {
            let texts: usize = columns.iter().map(|it| it.dictionary.texts().len()).sum();
            self.groups.reserve(((slices.kinds.all.len() + texts) * 2).min(slices.all.len()));
        }
        let mut earlier = Vec::from_iter(self.groups.iter().map(|group| group.kind).zip(0u32..));
        earlier.sort();
        let mut slice_groups = Vec::with_capacity(slices.all.len());
        // One kind's groups at a time, since those of all kinds do not fit in the processor's cache.
        let mut places: HashMap<(u32, u32, u32), u32> = HashMap::default();
        for of_kind in slices.all.chunk_by(|a, b| a.kind == b.kind) {
            let kind = of_kind[0].kind;
            // To clear a table takes as long as it has room.
            places.clear();
            places.shrink_to(of_kind.len().max(256));
            let first = earlier.partition_point(|(own, _)| *own < kind);
            for (_, place) in earlier[first..].iter().take_while(|(own, _)| *own == kind) {
                let UsageGroup { cluster, workload, labels, .. } = self.groups[*place as usize];
                places.insert((cluster, workload, labels), *place);
            }
            for slice in of_kind {
                let [cluster, workload, labels] =
                    columns.map(|column| column.number(slice.record as usize));
                let place = *places.entry((cluster, workload, labels)).or_insert_with(|| {
                    let quantity = Quantity::ZERO;
                    self.groups.push(UsageGroup { kind, cluster, workload, labels, quantity });
                    self.groups.len() as u32 - 1
                });
                self.groups[place as usize].quantity.add(slice.quantity);
                slice_groups.push(place);
            }
        }
        slice_groups
    }

    /// Takes in what price steps charged one pass.
    pub fn add_priced(&mut self, mut priced: Vec<GroupCharges>) {
        priced.sort_by_key(|call| (call.step, call.rule));
        for calls in priced.chunk_by(|a, b| (a.step, a.rule) == (b.step, b.rule)) {
            let lists = calls.iter().map(|call| &call.charges[..]);
            self.add_charges(calls[0].step, calls[0].rule, lists);
        }
    }

    /// An adjust step's charge for an hour of the pass is spread over that hour's slices.
    pub fn add_adjusted(&mut self, pass: &PassUsage, adjusted: &[CellCharge]) {
        let mut by_rule: BTreeMap<(u16, u32), Vec<(u32, Subtotal)>> = BTreeMap::new();
        for of_rule in adjusted.chunk_by(|a, b| (a.step, a.rule) == (b.step, b.rule)) {
            let charges = by_rule.entry((of_rule[0].step, of_rule[0].rule)).or_default();
            charges.reserve(of_rule.len());
            for &CellCharge { kind, hour, subtotal, .. } in of_rule {
                match pass.of_cell(kind, hour) {
                    [] => {}
                    [only] => charges.push((only.group, subtotal)),
                    slices => {
                        let parts = subtotal.spread_over(slices.iter().map(|it| it.so_far));
                        charges.extend(slices.iter().map(|it| it.group).zip(parts));
                    }
                }
            }
        }
        for ((step, rule), charges) in by_rule {
            self.add_charges(step, rule, [&charges[..]].into_iter());
        }
    }

    fn add_charges<'a>(
        &mut self,
        step: u16,
        rule: u32,
        lists: impl Iterator<Item = &'a [(u32, Subtotal)]> + Clone,
    ) {
        let charges = self.charges.entry((step, rule)).or_default();
        let count: usize = lists.clone().map(<[_]>::len).sum();
        charges.reserve(count.min(self.groups.len() - charges.len()));
        let places = &mut self.charge_places;
        places.resize(self.groups.len(), 0);
        for ((group, _), place) in charges.iter().zip(1..) {
            places[*group as usize] = place;
        }
        for &(group, subtotal) in lists.flatten() {
            match &mut places[group as usize] {
                place @ 0 => {
                    charges.push((group, subtotal));
                    *place = charges.len() as u32;
                }
                place => charges[*place as usize - 1].1.add(subtotal),
            }
        }
        for (group, _) in &*charges {
            places[*group as usize] = 0;
        }
    }

    pub fn finish(self, kinds: Kinds, records: &Usage) -> DayCosts {
        let [clusters, workloads, labels] =
            FIELDS.map(|field| records.column(field).dictionary.texts().clone());
        let groups = || self.groups.iter();
        let group_places = vec![
            Integers::of(groups().map(|group| group.kind)),
            Integers::of(groups().map(|group| group.cluster)),
            Integers::of(groups().map(|group| group.workload)),
            Integers::of(groups().map(|group| group.labels)),
        ];
        let group_quantities = Integers::of(groups().map(|group| group.quantity.scaled()));
        let of_rule = |((step, rule), charges): ((u16, u32), Vec<(u32, Subtotal)>)| RuleCharges {
            step,
            rule,
            groups: Integers::of(charges.iter().map(|(group, _)| *group)),
            quantities: Integers::of(charges.iter().map(|(_, sum)| sum.quantity.scaled())),
            amounts: Integers::of(charges.iter().map(|(_, sum)| sum.amount.scaled())),
        };
        let charged = self.charges.into_iter().filter(|(_, charges)| !charges.is_empty());
        let rules = charged.map(of_rule).collect();
        DayCosts { kinds, clusters, workloads, labels, group_places, group_quantities, rules }
    }
}

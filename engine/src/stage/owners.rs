//! Who pays for a record, and which filters it passes. Each distinct question is worked out once.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::facts::{Dictionary, TextField, Usage, pairs};
use crate::program::{Filter, OWNER_FIELDS};
use crate::run::Plan;

/// Each record's labels, cut down to some names. Records that differ only in others look alike.
pub(super) struct Labels<'a> {
    usage: &'a Usage,
    pub texts: Dictionary,
    numbers: Vec<u32>,
}

impl<'a> Labels<'a> {
    pub fn new<'n>(usage: &'a Usage, names: impl Iterator<Item = &'n str>) -> Self {
        let (names, mut texts): (BTreeSet<&str>, _) = (names.collect(), Dictionary::default());
        let all = usage
            .column(TextField::Labels)
            .dictionary
            .texts()
            .iter()
            .take_while(|_| !names.is_empty());
        let mut kept = String::new();
        let cut = |labels| {
            kept.clear();
            for (name, value) in pairs(labels).filter(|pair| names.contains(pair.0)) {
                kept.extend([name, "\0", value, "\0"]);
            }
            texts.add(&kept)
        };
        let numbers = all.map(cut).collect();
        Self { usage, texts, numbers }
    }

    #[inline]
    pub fn number(&self, row: usize) -> u32 {
        self.numbers
            .get(self.usage.column(TextField::Labels).number(row) as usize)
            .copied()
            .unwrap_or(0)
    }
}

/// All that some filters can tell records apart by.
struct Traits<'a> {
    labels: Labels<'a>,
    fields: Vec<TextField>,
}

impl<'a> Traits<'a> {
    fn new<'f>(usage: &'a Usage, filters: impl Iterator<Item = &'f Filter> + Clone) -> Self {
        let fields: BTreeSet<TextField> = filters.clone().flat_map(Filter::fields).collect();
        Self {
            labels: Labels::new(usage, filters.flat_map(Filter::labels)),
            fields: fields.into_iter().collect(),
        }
    }

    fn key(&self, row: usize) -> [u32; OWNER_FIELDS.len() + 1] {
        let mut key = [self.labels.number(row); _];
        for (number, field) in key[1..].iter_mut().zip(&self.fields) {
            *number = self.labels.usage.column(*field).number(row);
        }
        key
    }

    fn matches(&self, filter: &Filter, row: usize) -> bool {
        filter.matches(self.labels.texts.get(self.labels.number(row)), |field| {
            self.labels.usage.text(field, row)
        })
    }
}

pub(super) struct Owners<'a> {
    plan: &'a Plan<'a>,
    /// For each name that the records give: its cost center, and whether that stays open all period.
    named: Vec<Option<(u32, bool)>>,
    traits: Traits<'a>,
    known: HashMap<([u32; OWNER_FIELDS.len() + 1], u32), u32>,
}

impl<'a> Owners<'a> {
    pub fn new(plan: &'a Plan<'a>, usage: &'a Usage) -> Self {
        let tree = &plan.program.tree;
        let names = usage.column(TextField::CostCenter).dictionary.texts().iter();
        let named = names
            .map(|name| tree.find(name).filter(|center| *center != tree.unassigned()))
            .map(|found| found.map(|center| (center, tree.is_open(center, plan.last_hour()))))
            .collect();
        let traits = Traits::new(usage, plan.program.owners.iter().map(|owner| &owner.filter));
        Self { plan, named, traits, known: HashMap::default() }
    }

    /// The open cost center that the record names, else the first open one that an owner rule gives.
    #[inline]
    pub fn center(&mut self, row: usize, hour: usize) -> u32 {
        let (program, local) = (self.plan.program, self.plan.calendar.hours[hour].local);
        let name = self.traits.labels.usage.column(TextField::CostCenter).number(row);
        if let Some((center, stays_open)) = self.named[name as usize]
            && (stays_open || program.tree.is_open(center, local))
        {
            return center;
        }
        *self.known.entry((self.traits.key(row), self.plan.eras[hour])).or_insert_with(|| {
            let in_force = program.owners.iter().filter(|owner| owner.term.holds(local));
            let mut open = in_force.filter(|owner| program.tree.is_open(owner.center, local));
            let owner = open.find(|owner| self.traits.matches(&owner.filter, row));
            owner.map_or(program.tree.unassigned(), |owner| owner.center)
        })
    }
}

pub(super) struct Sieve<'a> {
    filters: &'a [Filter],
    traits: Traits<'a>,
    known: HashMap<[u32; OWNER_FIELDS.len() + 1], u32>,
}

impl<'a> Sieve<'a> {
    pub fn new(filters: &'a [Filter], usage: &'a Usage) -> Self {
        Self { filters, traits: Traits::new(usage, filters.iter()), known: HashMap::default() }
    }

    /// The number in `texts` of the record's `0`s and `1`s.
    #[inline]
    pub fn passed(&mut self, row: usize, texts: &mut Dictionary) -> u32 {
        if self.filters.is_empty() {
            return 0;
        }
        *self.known.entry(self.traits.key(row)).or_insert_with(|| {
            let digit = |filter| if self.traits.matches(filter, row) { '1' } else { '0' };
            texts.add(&self.filters.iter().map(digit).collect::<String>())
        })
    }
}

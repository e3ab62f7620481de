//! A month's bills: one for each cost center and each set of parents that it had.

use std::collections::BTreeMap;

use chargebook_format::calendar::Period;
use chargebook_format::ledger::{Line, Part};
use chargebook_format::rules::{Parents, Tree};
use chargebook_format::{Error, Result};
use chargebook_sdk::abi::fold;
use foldhash::HashMap;

use super::month::{Bill, BilledMonth};

/// A bill is known by its place in `all`. `None` stands for one that the reader may not see.
pub(super) struct Bills<'a> {
    month: &'a BilledMonth<'a>,
    tree: Tree,
    pub all: Vec<Bill>,
    /// By a cost center's key and its parents.
    by_parents: BTreeMap<(String, Parents), Option<u32>>,
    /// By a cost center's number and the hour of its move.
    by_move: HashMap<(u32, u16), Option<u32>>,
    /// The last line that had no parts, and its bill.
    last_whole: Option<(WholeLine<'a>, Option<u32>)>,
}

/// A cost center, and the period that is corrected, if any.
type WholeLine<'a> = (&'a str, Option<Period>);

impl<'a> Bills<'a> {
    pub fn new(month: &'a BilledMonth<'a>) -> Result<Self> {
        Ok(Self {
            month,
            tree: Tree::new(&month.rules.cost_centers).map_err(Error::Rules)?,
            all: Vec::new(),
            by_parents: BTreeMap::new(),
            by_move: HashMap::default(),
            last_whole: None,
        })
    }

    pub fn under(&mut self, name: &str, parents: Parents) -> Option<u32> {
        let Self { month, tree, all, by_parents, .. } = self;
        let BilledMonth { tops, latest_tree, todays_tree, .. } = *month;
        let center = tree.find(name);
        let name = center.map_or(name, |center| tree.name(center));
        *by_parents.entry((fold(name).into_owned(), parents)).or_insert_with_key(
            |(key, parents)| {
                let lineage = || [key].into_iter().chain(parents);
                let is_top = |name: &String| {
                    let found = tree.find(name);
                    found.is_some()
                        && tops.is_some_and(|tops| tops.iter().any(|top| tree.find(top) == found))
                };
                let inside = match tops {
                    Some(_) => center.and(lineage().position(is_top))?.saturating_add(1),
                    None => usize::MAX,
                };
                let spellings = |name: &'_ String| {
                    let trees = [&*tree, *latest_tree, *todays_tree].into_iter();
                    let later = trees
                        .flat_map(|tree| tree.find(name).into_iter().flat_map(|it| tree.keys(it)));
                    Vec::from_iter(later.map(str::to_owned).chain([name.clone()]))
                };
                all.push(Bill {
                    name: latest_tree.find(name).map_or(name, |it| latest_tree.name(it)).to_owned(),
                    key: (key.clone(), parents.clone()),
                    lineage: lineage().take(inside).flat_map(spellings).collect(),
                    shared_lines: Vec::new(),
                });
                Some(all.len().saturating_sub(1) as u32)
            },
        )
    }

    /// The bill of a cost center's usage since a move. The outer `None` means that the run has no
    /// such cost center or hour.
    pub fn of_usage(&mut self, center: u32, moved_at: u16) -> Option<Option<u32>> {
        if let Some(known) = self.by_move.get(&(center, moved_at)) {
            return Some(*known);
        }
        let run = self.month.run;
        let hour = match run.engine.splits_lines_at_moves() {
            true => run.calendar.hours.get(usize::from(moved_at))?.local,
            false => run.period().last_hour(),
        };
        let name = self.tree.all().contains(&center).then(|| self.tree.name(center).to_owned())?;
        let bill = self.under(&name, self.tree.parents(center, hour));
        self.by_move.insert((center, moved_at), bill);
        Some(bill)
    }

    /// A line's part on each bill that the reader may see.
    pub fn parts(&mut self, line: &'a Line, corrects: Option<Period>) -> Vec<(u32, Part)> {
        // Most lines are whole, and on the bill of the line before.
        let key = line.parts.is_empty().then_some((&*line.cost_center, corrects));
        if let Some((_, bill)) = self.last_whole.filter(|(last, _)| Some(*last) == key) {
            return Vec::from_iter(bill.map(|bill| (bill, line.whole())));
        }
        let by_parents = self.parts_by_parents(line, corrects).into_iter();
        let billed = by_parents
            .filter_map(|(parents, part)| Some((self.under(&line.cost_center, parents)?, part)));
        let billed = Vec::from_iter(billed);
        self.last_whole = key.map(|key| (key, billed.first().map(|(bill, _)| *bill)));
        billed
    }

    /// As the statement rolls them up.
    fn parts_by_parents(&self, line: &Line, corrects: Option<Period>) -> BTreeMap<Parents, Part> {
        let run = self.month.run;
        if run.engine.splits_lines_at_moves() {
            return line.parts_at(&self.tree, corrects.unwrap_or(run.period()).last_hour());
        }
        line.cut_to(line.whole()).parts_at(&self.tree, run.period().last_hour())
    }
}

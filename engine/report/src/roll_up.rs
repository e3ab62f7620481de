//! Each cost center's bill with all below it. An amount counts for the parents that its cost center
//! had when it arose, so a team that moves is on two parents' bills.

use crate::Figure;
use std::collections::BTreeMap;

use chargebook_format::ledger::{Line, Part};
use chargebook_format::money::{Currency, Money};
use chargebook_format::rules::Parents;
use chargebook_sdk::LocalHour;
use serde::Serialize;

use crate::{Showback, Subtree};

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CostCenterRow {
    pub name: String,
    /// At the period's end. In a narrowed statement, a team that has left is where it was.
    pub parent: Option<String>,
    #[serde(skip)]
    pub depth: usize,
    /// Its own lines.
    pub amount: Figure,
    /// Its own lines, the `rolled_up` of those directly below it, and its `moves`.
    pub rolled_up: Figure,
    /// What teams owe from their time under it, if they are now listed elsewhere; and, negative,
    /// what those listed below it owe from their time elsewhere.
    pub moves: Vec<MovedAmount>,
    /// Whether its own lines are only shown, and stay out of the ERP journal.
    pub showback: bool,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct MovedAmount {
    pub cost_center: String,
    pub amount: Figure,
    /// Whether the team is listed below this row, so that the amount is taken out.
    pub is_below: bool,
}

impl MovedAmount {
    pub fn words(&self) -> String {
        match self.is_below {
            true => format!("less {}, while under another parent", self.cost_center),
            false => format!("{}, while under this parent", self.cost_center),
        }
    }
}

/// Which parents a cost center had.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Parentage<'a> {
    At(LocalHour),
    Under(&'a Parents),
}

pub(super) struct RollUp<'a> {
    subtree: &'a Subtree<'a>,
    /// False for a run of an engine version that rolled everything up by the tree at the period's end.
    follows_moves: bool,
    sums: BTreeMap<(u32, Parentage<'a>), Money>,
    /// A correction may be for a cost center that the book has dropped since.
    dropped: BTreeMap<&'a str, Money>,
}

#[derive(Default)]
struct Sums {
    own: Money,
    all: Money,
    moves: BTreeMap<u32, Money>,
}

impl<'a> RollUp<'a> {
    pub fn new(subtree: &'a Subtree<'a>, follows_moves: bool) -> Self {
        Self { subtree, follows_moves, sums: BTreeMap::new(), dropped: BTreeMap::new() }
    }

    /// The cost center and its parents up to the subtree's top. `None` if it was outside then.
    fn lineage(&self, center: u32, place: Parentage<'_>) -> Option<Vec<u32>> {
        let tree = self.subtree.tree;
        let mut lineage: Vec<u32> = match place {
            Parentage::At(hour) => tree.lineage(center, hour).collect(),
            Parentage::Under(parents) => {
                let parents = parents.iter().filter_map(|name| tree.find(name));
                [center].into_iter().chain(parents.filter(|parent| *parent != center)).collect()
            }
        };
        if !self.subtree.is_whole() {
            let top = lineage.iter().position(|it| self.subtree.tops().contains(it))?;
            lineage.truncate(top.saturating_add(1));
        }
        Some(lineage)
    }

    /// Adds the parts of a line that are in the subtree, and returns their sum if there are any.
    /// `end` is the last hour of the period that the line is for.
    pub fn add(&mut self, line: &'a Line, center: Option<u32>, end: LocalHour) -> Option<Part> {
        let whole = line.whole();
        let Some(center) = center else {
            return self.subtree.is_whole().then(|| {
                self.dropped.entry(&line.cost_center).or_default().add(line.amount);
                whole
            });
        };
        let end = if self.follows_moves { end } else { self.subtree.end };
        let has_parts = self.follows_moves && !line.parts.is_empty();
        let parts = line.parts.iter().filter(|_| has_parts);
        let parts = parts.map(|(parents, part)| (Parentage::Under(parents), *part));
        let mut inside: Option<Part> = None;
        for (place, part) in parts.chain((!has_parts).then_some((Parentage::At(end), whole))) {
            if self.subtree.is_whole() || self.lineage(center, place).is_some() {
                self.sums.entry((center, place)).or_default().add(part.amount);
                inside.get_or_insert_default().add(part);
            }
        }
        inside
    }

    /// The cost centers that have lines, and those above them. Parents come before their children.
    pub fn rows(&self, currency: &Currency, showback: &Showback) -> Vec<CostCenterRow> {
        let tree = self.subtree.tree;
        let lineages: Vec<(Vec<u32>, Money)> = (self.sums.iter())
            .filter_map(|((center, place), amount)| Some((self.lineage(*center, *place)?, *amount)))
            .collect();
        let listed_under = self.listed_parents(&lineages);
        let mut sums: BTreeMap<u32, Sums> =
            listed_under.keys().map(|center| (*center, Sums::default())).collect();
        for (lineage, amount) in &lineages {
            sums.entry(lineage[0]).or_default().own.add(*amount);
            for (center, parent) in with_parents(lineage) {
                sums.entry(center).or_default().all.add(*amount);
                if listed_under[&center] == parent {
                    continue;
                }
                for (row, amount) in [(parent, *amount), (listed_under[&center], amount.negated())]
                {
                    if let Some(row) = row {
                        sums.entry(row).or_default().moves.entry(center).or_default().add(amount);
                    }
                }
            }
        }
        let mut rows = BTreeMap::new();
        for (center, sums) in sums {
            let mut path: Vec<u32> =
                std::iter::successors(Some(center), |it| listed_under[it]).collect();
            path.reverse();
            let moves = sums.moves.into_iter().filter(|(_, amount)| *amount != Money::ZERO);
            let moves = moves.map(|(team, amount)| MovedAmount {
                cost_center: tree.name(team).to_owned(),
                amount: Figure::money(amount, currency),
                is_below: listed_under[&team] == Some(center),
            });
            let row = CostCenterRow {
                name: tree.name(center).to_owned(),
                parent: listed_under[&center].map(|parent| tree.name(parent).to_owned()),
                depth: path.len().saturating_sub(1),
                amount: Figure::money(sums.own, currency),
                rolled_up: Figure::money(sums.all, currency),
                moves: moves.collect(),
                showback: showback.holds(tree.name(center)),
            };
            rows.insert(path, row);
        }
        let dropped = self.dropped.iter().map(|(name, amount)| CostCenterRow {
            name: (*name).to_owned(),
            parent: None,
            depth: 0,
            amount: Figure::money(*amount, currency),
            rolled_up: Figure::money(*amount, currency),
            moves: Vec::new(),
            showback: showback.holds(name),
        });
        rows.into_values().chain(dropped).collect()
    }

    /// For each cost center that gets a row, the parent that it is listed under. Each is entered
    /// after that parent, so they form no loop.
    fn listed_parents(&self, lineages: &[(Vec<u32>, Money)]) -> BTreeMap<u32, Option<u32>> {
        let mut listed: BTreeMap<u32, Option<u32>> =
            self.subtree.tops().iter().map(|top| (*top, None)).collect();
        for (lineage, _) in lineages {
            for (center, parent) in with_parents(lineage).rev() {
                if listed.contains_key(&center) {
                    continue;
                }
                match self.lineage(center, Parentage::At(self.subtree.end)) {
                    Some(at_end) => listed.extend(with_parents(&at_end)),
                    None => _ = listed.insert(center, parent),
                }
            }
        }
        listed
    }
}

/// Each cost center of a lineage, with the next.
fn with_parents(lineage: &[u32]) -> impl DoubleEndedIterator<Item = (u32, Option<u32>)> {
    let next = |place: usize| lineage.get(place.saturating_add(1)).copied();
    lineage.iter().enumerate().map(move |(place, center)| (*center, next(place)))
}

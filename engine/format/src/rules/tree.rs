//! The cost centers as a tree that changes over time, and is never a loop.

use std::ops::Range;

use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::fold;
use foldhash::{HashMap, HashSet};

use super::{CostCenter, MAX_NAME_BYTES, Move, name_fault};
use crate::RuleFault;
use crate::party::Party;
use crate::words::{excerpt, suggest};

/// Who pays for usage that no declared cost center does.
pub const UNASSIGNED: &str = "unassigned";
const MAX_DEPTH: usize = 64;
/// How many names a misspelt name is compared with.
const SUGGESTED: usize = 400;

/// The keys of a cost center's ancestors, the nearest first.
pub type Parents = Vec<String>;

#[derive(Debug)]
struct TreeNode {
    name: String,
    key: String,
    aliases: Vec<String>,
    parent: Option<u32>,
    moves: Vec<NewParent>,
    until: Option<LocalHour>,
    /// The cost centers that are its children at any time.
    children: Vec<u32>,
}

#[derive(Debug)]
struct NewParent {
    from: LocalHour,
    parent: Option<u32>,
}

/// A cost center is an index, in the order of the lower-case names. `unassigned` is among them.
#[derive(Debug)]
pub struct Tree {
    nodes: Vec<TreeNode>,
    by_name: HashMap<String, u32>,
    unassigned: u32,
}

impl Tree {
    pub fn new(centers: &[CostCenter]) -> Result<Self, Vec<RuleFault>> {
        let mut faults = Vec::new();
        let mut tree = Self::named(centers, &mut faults);
        for center in centers {
            let Some(index) = tree.find(&center.name).filter(|_| faults.len() < 100) else {
                continue;
            };
            let mut parent = |key, parent: &Option<String>| {
                let found = tree.declared(parent.as_deref()?, &["cost_centers", &center.name, key]);
                found.map_err(|fault| faults.push(fault)).ok()
            };
            let first = parent("parent", &center.parent);
            let resolved = |Move { from, parent: name }: &Move| NewParent {
                from: *from,
                parent: parent("moves", name),
            };
            let moves: Vec<NewParent> = center.moves.iter().map(resolved).collect();
            if !moves.is_sorted_by(|a, b| a.from < b.from) {
                let path = ["cost_centers", &center.name, "moves"];
                faults.push(RuleFault::new(&path, "two moves have the same `from`", "remove one"));
            }
            for parent in moves.iter().map(|change| change.parent).chain([first]).flatten() {
                tree.nodes[parent as usize].children.push(index);
            }
            let node = &mut tree.nodes[index as usize];
            node.parent = first;
            node.moves = moves;
            node.until = center.until;
            node.aliases = center.aliases.iter().map(|alias| fold(alias).into_owned()).collect();
        }
        faults.extend(tree.first_loop());
        if faults.is_empty() { Ok(tree) } else { Err(faults) }
    }

    fn named(centers: &[CostCenter], faults: &mut Vec<RuleFault>) -> Self {
        let node = |name: &str| TreeNode {
            name: name.to_owned(),
            key: fold(name).into_owned(),
            aliases: Vec::new(),
            parent: None,
            moves: Vec::new(),
            until: None,
            children: Vec::new(),
        };
        let mut nodes: Vec<TreeNode> = centers.iter().map(|center| node(&center.name)).collect();
        nodes.push(node(UNASSIGNED));
        nodes.sort_by(|a, b| a.key.cmp(&b.key));
        let place = |name: &str| nodes.partition_point(|node| *node.key < *fold(name)) as u32;
        let unassigned = place(UNASSIGNED);
        let mut by_name = HashMap::from_iter([(UNASSIGNED.to_owned(), unassigned)]);
        let names = centers.iter().map(|center| (center, &center.name));
        let aliases = centers
            .iter()
            .filter(|center| name_fault(&center.name).is_none())
            .flat_map(|center| center.aliases.iter().map(move |alias| (center, alias)));
        for (center, name) in names.chain(aliases) {
            let key = fold(name).into_owned();
            let cause = match name_fault(name) {
                Some(cause) => cause,
                None if key == UNASSIGNED => "is kept for usage that has no cost center",
                None if Party::parse(&key).is_pool() => "starts with `pool:`, which marks a pool",
                None if by_name.insert(key, place(&center.name)).is_some() => {
                    "is already a cost center or an alias, in some letter case"
                }
                None => continue,
            };
            let path = ["cost_centers", &center.name];
            let cause = format!("`{}` {cause}", excerpt(name, MAX_NAME_BYTES));
            faults.push(RuleFault::new(&path, cause, "choose another name"));
        }
        Self { nodes, by_name, unassigned }
    }

    /// A loop that starts at some time holds a cost center that moved at that time.
    fn first_loop(&self) -> Option<RuleFault> {
        self.nodes.iter().zip(0..).find_map(|(node, center)| {
            let mut times = node
                .moves
                .iter()
                .map(|change| change.from)
                .chain([LocalHour::from_hours(i32::MIN)]);
            times.find(|time| self.lineage(center, *time).nth(MAX_DEPTH).is_some())?;
            Some(RuleFault::new(
                &["cost_centers", &node.name],
                format!(
                    "the parents of `{}` form a loop, or are more than {MAX_DEPTH} deep",
                    node.name
                ),
                "change a `parent` or a move, so that they lead to a cost center with no parent",
            ))
        })
    }

    /// The cost center of that name or alias, in any letter case.
    pub fn find(&self, name: &str) -> Option<u32> {
        self.by_name.get(&*fold(name.trim())).copied()
    }

    /// Like `find`, for a name that must be in the book.
    pub fn declared(&self, name: &str, path: &[&str]) -> Result<u32, RuleFault> {
        self.find(name).filter(|center| *center != self.unassigned).ok_or_else(|| {
            // A file may have thousands of such mistakes, so each looks only among its neighbours.
            let place = self.nodes.partition_point(|node| *node.key < *fold(name));
            let first =
                place.saturating_sub(SUGGESTED / 2).min(self.nodes.len().saturating_sub(SUGGESTED));
            let known = self
                .all()
                .skip(first)
                .take(SUGGESTED)
                .filter(|center| *center != self.unassigned)
                .map(|center| self.name(center));
            let remedy = suggest(name, known, "declare it under [cost_centers]");
            RuleFault::new(path, format!("there is no cost center `{name}`"), remedy)
        })
    }

    #[inline]
    pub fn all(&self) -> Range<u32> {
        0..self.nodes.len() as u32
    }

    #[inline]
    pub fn unassigned(&self) -> u32 {
        self.unassigned
    }

    /// The cost center's name as the book spells it.
    #[inline]
    pub fn name(&self, center: u32) -> &str {
        &self.nodes[center as usize].name
    }

    /// The cost center's name in lower case.
    #[inline]
    pub fn key(&self, center: u32) -> &str {
        &self.nodes[center as usize].key
    }

    /// The cost center's name and its aliases, in lower case.
    pub fn keys(&self, center: u32) -> impl Iterator<Item = &str> {
        let node = &self.nodes[center as usize];
        [&node.key].into_iter().chain(&node.aliases).map(String::as_str)
    }

    pub fn until(&self, center: u32) -> Option<LocalHour> {
        self.nodes[center as usize].until
    }

    #[inline]
    pub fn is_open(&self, center: u32, hour: LocalHour) -> bool {
        self.nodes[center as usize].until.is_none_or(|until| hour < until)
    }

    #[inline]
    pub fn parent(&self, center: u32, hour: LocalHour) -> Option<u32> {
        let node = &self.nodes[center as usize];
        let made = node.moves.partition_point(|change| change.from <= hour);
        made.checked_sub(1).map_or(node.parent, |last| node.moves[last].parent)
    }

    /// The cost center, then each ancestor.
    #[inline]
    pub fn lineage(&self, center: u32, hour: LocalHour) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(center), move |center| self.parent(*center, hour))
    }

    pub fn parents(&self, center: u32, hour: LocalHour) -> Parents {
        self.lineage(center, hour).skip(1).map(|parent| self.key(parent).to_owned()).collect()
    }

    /// The hours, cut wherever the cost center or an ancestor moves.
    pub fn stretches(&self, center: u32, hours: Range<LocalHour>) -> Vec<Range<LocalHour>> {
        let mut stretches = Vec::new();
        let mut start = hours.start;
        while start < hours.end {
            let next_move = |center: u32| {
                let moves = &self.nodes[center as usize].moves;
                moves
                    .get(moves.partition_point(|change| change.from <= start))
                    .map(|change| change.from)
            };
            let end = self.lineage(center, start).filter_map(next_move).fold(hours.end, Ord::min);
            stretches.push(start..end);
            start = end;
        }
        stretches
    }

    /// The lineage as a policy gets it.
    pub fn lineage_text(&self, center: u32, hour: LocalHour) -> String {
        self.lineage(center, hour).map(|center| self.key(center)).collect::<Vec<_>>().join("\n")
    }

    #[inline]
    pub fn is_under(&self, center: u32, top: u32, hour: LocalHour) -> bool {
        self.lineage(center, hour).any(|center| center == top)
    }

    /// In order, `top` and all that may be below it at some time.
    pub fn ever_under(&self, top: u32) -> Vec<u32> {
        let mut found = vec![top];
        let mut seen = HashSet::from_iter([top]);
        let mut next = 0;
        while let Some(center) = found.get(next) {
            found.extend(
                self.nodes[*center as usize].children.iter().filter(|child| seen.insert(**child)),
            );
            next += 1;
        }
        found.sort_unstable();
        found
    }

    /// Every hour at which a cost center moves or closes.
    pub fn changes(&self) -> impl Iterator<Item = LocalHour> {
        self.nodes
            .iter()
            .flat_map(|node| node.moves.iter().map(|change| change.from).chain(node.until))
    }
}

//! A cost center and all below it, for readers who may see nothing else.

use std::collections::BTreeSet;

use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::fold;

use crate::calendar::Period;
use crate::rules::{Rules, Tree};

/// By the tree at the period's end, as statements are.
#[derive(Clone, Debug)]
pub struct Purview {
    keys: BTreeSet<String>,
}

impl Purview {
    /// All that is under any of `tops`. One that the rules do not have adds nothing.
    pub fn new(rules: &Rules, period: Period, tops: &[String]) -> Self {
        let Ok(tree) = Tree::new(&rules.cost_centers) else {
            return Self { keys: BTreeSet::new() };
        };
        let tops: Vec<u32> = tops.iter().filter_map(|top| tree.find(top)).collect();
        let end = LocalHour::from_hours(period.hours().end.hours() - 1);
        let aliases = rules.cost_centers.iter().flat_map(|center| &center.aliases);
        let names = tree.all().map(|center| tree.key(center)).chain(aliases.map(String::as_str));
        let is_inside = |name: &&str| {
            tree.find(name).is_some_and(|it| tops.iter().any(|top| tree.is_under(it, *top, end)))
        };
        Self { keys: names.filter(is_inside).map(|name| fold(name).into_owned()).collect() }
    }

    pub fn holds(&self, cost_center: &str) -> bool {
        self.keys.contains(&*fold(cost_center))
    }
}

/// With no subtree, every cost center is in view.
pub fn in_view(within: Option<&Purview>, cost_center: &str) -> bool {
    within.is_none_or(|subtree| subtree.holds(cost_center))
}

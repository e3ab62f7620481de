//! Who is only shown their bill. It is computed and posted like any other, and never reaches the ERP.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;

use super::Entries;
use crate::calendar::Period;
use crate::ledger::Account;
use crate::rules::{Rules, Tree};
use crate::{Error, Result};

pub struct Showback {
    tenant: bool,
    /// By each cost center's key.
    centers: BTreeMap<String, bool>,
}

impl Showback {
    /// A cost center is as the nearest above it that says, by the tree at the period's end.
    pub fn new(rules: &Rules, period: Period) -> Result<Self> {
        let stated = rules
            .cost_centers
            .iter()
            .filter_map(|it| Some((fold(&it.name).into_owned(), it.showback?)));
        Self { tenant: rules.showback, centers: stated.collect() }.with_newcomers(rules, period)
    }

    /// Adds the cost centers that only these rules have. Each is as it was under an alias, or else
    /// as the nearest above it that is known.
    pub fn with_newcomers(mut self, rules: &Rules, period: Period) -> Result<Self> {
        let tree = Tree::new(&rules.cost_centers).map_err(Error::Rules)?;
        let mut known = BTreeMap::new();
        for center in &rules.cost_centers {
            let mut names = [&center.name].into_iter().chain(&center.aliases);
            known.extend(
                tree.find(&center.name)
                    .zip(names.find_map(|name| self.centers.get(&*fold(name)).copied())),
            );
        }
        for center in tree.all() {
            let nearest =
                tree.lineage(center, period.last_hour()).find_map(|it| known.get(&it).copied());
            self.centers
                .entry(tree.key(center).to_owned())
                .or_insert(nearest.unwrap_or(self.tenant));
        }
        Ok(self)
    }

    pub(crate) fn holds(&self, cost_center: &str) -> bool {
        self.centers.get(&*fold(cost_center)).copied().unwrap_or(self.tenant)
    }
}

impl Entries {
    /// Of the corrections of a period, or with `None` of the period's own entries, drops those that
    /// charge or credit a cost center in showback. Returns how many.
    pub fn leave_out(&mut self, corrects: Option<Period>, showback: &Showback) -> usize {
        let is_shown = |account: &Account| matches!(account, Account::CostCenter(name) if showback.holds(name));
        let before = self.entries.len();
        self.entries
            .retain(|it| it.corrects != corrects || !(is_shown(&it.debit) || is_shown(&it.credit)));
        before - self.entries.len()
    }
}

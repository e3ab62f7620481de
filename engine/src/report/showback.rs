//! Who is only shown their bill. It is computed and posted like any other, and never reaches the ERP.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::abi::fold;

use super::Entries;
use super::subtree::Subtree;
use crate::calendar::Period;
use crate::ledger::Account;
use crate::rules::{Rules, Tree};
use crate::{Error, Result};

pub struct Showback {
    tenant: bool,
    /// The keys of the cost centers that are not as the tenant is.
    others: BTreeSet<String>,
}

impl Showback {
    /// A cost center is as the nearest above it that says, by the tree at the period's end.
    pub fn new(rules: &Rules, period: Period) -> Result<Self> {
        let tree = Tree::new(&rules.cost_centers).map_err(Error::Rules)?;
        let end = Subtree::new(&tree, period, None)?.end;
        let stated =
            rules.cost_centers.iter().filter_map(|it| tree.find(&it.name).zip(it.showback));
        let stated: BTreeMap<u32, bool> = stated.collect();
        let differs = |center: &u32| {
            tree.lineage(*center, end).find_map(|it| stated.get(&it)) == Some(&!rules.showback)
        };
        let others = tree.all().filter(differs).map(|center| tree.key(center).to_owned());
        Ok(Self { tenant: rules.showback, others: others.collect() })
    }

    pub fn holds(&self, cost_center: &str) -> bool {
        self.tenant != self.others.contains(&*fold(cost_center))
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

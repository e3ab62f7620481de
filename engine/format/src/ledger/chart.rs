//! A book's `[accounts]`: the codes that the general ledger knows its accounts by.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;

use super::posting::Account;
use crate::canonical;
use crate::rules::{Parents, Tree};

canonical! {
    #[derive(Default)]
    pub struct ChartOfAccounts {
        /// Codes by a cost center's key, or by `*`.
        pub cost_centers: BTreeMap<String, String>,
        /// Codes by a pool's key, or by `*`.
        pub pools: BTreeMap<String, String>,
        pub costs: Option<String>,
        pub entries: Option<String>,
    }
}

impl ChartOfAccounts {
    /// Stands for every cost center or pool that has no code of its own.
    pub const ANY: &str = "*";

    /// A cost center with no code takes the code of the nearest of its `parents` that has one.
    /// `tree` is that of the chart's own book.
    pub fn code(&self, tree: &Tree, account: &Account, parents: &Parents) -> Option<String> {
        let inherited = |name: &String| {
            let mut lineage = [name].into_iter().chain(parents).filter_map(|name| tree.find(name));
            lineage.find_map(|center| self.cost_centers.get(tree.key(center)))
        };
        let code = match account {
            Account::CostCenter(name) => {
                inherited(name).or_else(|| self.cost_centers.get(Self::ANY))
            }
            Account::Pool(name) => {
                self.pools.get(&*fold(name)).or_else(|| self.pools.get(Self::ANY))
            }
            Account::CostClearing => self.costs.as_ref(),
            Account::EntryClearing => self.entries.as_ref(),
        };
        code.cloned()
    }
}

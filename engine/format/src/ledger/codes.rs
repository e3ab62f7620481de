//! The general ledger's codes for the accounts of one close or restatement, once they are fixed.

use std::collections::BTreeMap;

use chargebook_sdk::LocalHour;

use super::chart::ChartOfAccounts;
use super::movements::{Movements, TracedPosting};
use super::posting::{Account, Posting};
use crate::calendar::Period;
use crate::canonical;
use crate::rules::{Parents, Tree};

canonical! {
    #[derive(Default)]
    pub struct AccountCodes as "chargebook/codes" {
        /// By the ledger's name of an account, and a cost center's parents. Empty for no code.
        codes: BTreeMap<(String, Parents), String>,
    }
}

impl Posting {
    /// The debit and then the credit account. A cost center comes with the parents of the line's
    /// `part`, or else with the parents that it had in that hour.
    pub fn sides(
        &self,
        part: Option<&Parents>,
        tree: &Tree,
        hour: LocalHour,
    ) -> [(&Account, Parents); 2] {
        [&self.debit, &self.credit].map(|account| {
            let parents = match account {
                Account::CostCenter(name) => {
                    part.cloned().or_else(|| Some(tree.parents(tree.find(name)?, hour)))
                }
                _ => None,
            };
            (account, parents.unwrap_or_default())
        })
    }
}

impl AccountCodes {
    /// `movements` are for `period`, and `tree` is the tree of their run's rules.
    pub fn of(
        movements: &Movements,
        period: Period,
        tree: &Tree,
        code: impl Fn(&Account, &Parents) -> Option<String>,
    ) -> Self {
        let mut codes = BTreeMap::new();
        for TracedPosting { posting, parents: part, .. } in movements.traced_postings(period) {
            for (account, parents) in posting.sides(part, tree, period.last_hour()) {
                codes
                    .entry((account.to_string(), parents))
                    .or_insert_with_key(|(_, parents)| code(account, parents).unwrap_or_default());
            }
        }
        Self { codes }
    }

    /// The codes for movements that are being posted. A correction takes those of the `earlier`
    /// closings of its period, where they have any. `None` if there is no code to take.
    pub fn on_posting(
        movements: &Movements,
        period: Period,
        tree: &Tree,
        earlier: &[&Self],
        chart: Option<&ChartOfAccounts>,
    ) -> Option<Self> {
        let code = |account: &Account, parents: &Parents| {
            let fixed = earlier.iter().find_map(|codes| codes.get(account, parents));
            fixed.map(str::to_owned).or_else(|| chart?.code(account, parents))
        };
        (chart.is_some() || !earlier.is_empty()).then(|| Self::of(movements, period, tree, code))
    }

    pub fn get(&self, account: &Account, parents: &Parents) -> Option<&str> {
        let code = self.codes.get(&(account.to_string(), parents.clone()))?;
        Some(code.as_str()).filter(|code| !code.is_empty())
    }
}

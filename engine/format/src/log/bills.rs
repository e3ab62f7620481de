//! Each team's lines of one close or restatement, as the leaves of a Merkle tree. The closing's
//! header has the root, so a team can be shown its own lines in the signed log, and no others.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;

use super::merkle::{self, Node};
use super::salt::derived_salt;
use crate::blob::Hash;
use crate::calendar::Period;
use crate::canonical;
use crate::codec::Document;
use crate::ledger::{Line, Movements};
use crate::money::Currency;
use crate::rules::{Parents, Rules, Tree};

canonical! {
    /// What one cost center was charged while it was under the same parents.
    pub struct TeamBill as "chargebook/team-bill" {
        pub salt: Hash,
        pub tenant: String,
        pub currency: Currency,
        /// Each has the quantity and the amount of its part under those parents, and no parts.
        pub lines: Vec<Line>,
    }

    #[derive(Copy)]
    pub struct BillsRoot {
        /// Each bill's salt is derived from this one.
        pub salt: Hash,
        pub root: Hash,
    }
}

/// A bill with its place in the tree of cost centers, which the bill itself does not tell.
pub struct PlacedBill {
    /// The cost center's key.
    pub cost_center: String,
    pub parents: Parents,
    pub bill: TeamBill,
    pub hash: Node,
}

/// The bills in the order of their hashes, so that a bill's place says nothing of its team.
pub struct TeamBills(pub Vec<PlacedBill>);

impl TeamBills {
    /// `posted` is for `period`. `rules` and `tree` are those of its run.
    pub fn of(posted: &Movements, period: Period, rules: &Rules, tree: &Tree, salt: Hash) -> Self {
        let mut lines: BTreeMap<(String, Parents), Vec<Line>> = BTreeMap::new();
        for line in &posted.lines {
            for (parents, part) in line.parts_at(tree, period.last_hour()) {
                let own = Line {
                    quantity: part.quantity,
                    amount: part.amount,
                    parts: BTreeMap::new(),
                    ..line.clone()
                };
                lines.entry((fold(&line.cost_center).into_owned(), parents)).or_default().push(own);
            }
        }
        let place = |(owner, lines): ((String, Parents), Vec<Line>)| {
            let bill = TeamBill {
                salt: derived_salt(salt, &owner),
                tenant: rules.tenant.clone(),
                currency: rules.currency.clone(),
                lines,
            };
            let (cost_center, parents) = owner;
            PlacedBill { cost_center, parents, hash: merkle::leaf_hash(&bill.encode()), bill }
        };
        let mut bills: Vec<PlacedBill> = lines.into_iter().map(place).collect();
        bills.sort_by_key(|placed| placed.hash);
        Self(bills)
    }

    pub fn hashes(&self) -> Vec<Node> {
        self.0.iter().map(|placed| placed.hash).collect()
    }

    pub fn root(&self) -> Hash {
        Hash(merkle::root(&self.hashes()))
    }
}

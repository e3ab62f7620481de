//! Each team's lines of one close or restatement, as the leaves of a Merkle tree. The closing's
//! header has the root, so a team can be shown its own lines in the signed log, and no others.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;
use sha2::Digest;

use super::merkle::{self, Node};
use super::salt::derived_salt;
use crate::blob::Hash;
use crate::calendar::Period;
use crate::canonical;
use crate::codec::{Canonical, Document};
use crate::ledger::{Line, Movements, put_in_pieces};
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
pub struct PlacedBill<'a> {
    /// The cost center's key.
    pub cost_center: String,
    pub parents: Parents,
    pub hash: Node,
    /// The bill without its lines, which are copied only for a proof.
    blank: TeamBill,
    /// The posted lines that have a part under the `parents`.
    lines: Vec<&'a Line>,
}

impl PlacedBill<'_> {
    pub fn bill(&self) -> TeamBill {
        TeamBill { lines: self.own_lines().collect(), ..self.blank.clone() }
    }

    fn own_lines(&self) -> impl ExactSizeIterator<Item = Line> {
        self.lines.iter().map(|line| {
            let own = line.parts.iter().find(|(parents, _)| **parents == self.parents);
            line.cut_to(own.map_or(line.whole(), |(_, part)| *part))
        })
    }

    /// The leaf hash of the encoding of `bill`.
    fn leaf_hash(&self) -> Node {
        let layouts = self.own_lines().map(|line| line.oldest_layout());
        let layout = layouts.fold(self.blank.oldest_layout(), Ord::max);
        let TeamBill { salt, tenant, currency, lines: _ } = &self.blank;
        let mut start = TeamBill::tag(layout);
        salt.put_in(layout, &mut start);
        tenant.put_in(layout, &mut start);
        currency.put_in(layout, &mut start);
        let mut hasher = merkle::leaf_hasher().chain_update(start);
        put_in_pieces(self.own_lines(), layout, |piece| hasher.update(piece));
        hasher.finalize().into()
    }
}

/// The bills in the order of their hashes, so that a bill's place says nothing of its team.
pub struct TeamBills<'a>(pub Vec<PlacedBill<'a>>);

impl<'a> TeamBills<'a> {
    /// `posted` is for `period`. `rules` and `tree` are those of its run.
    pub fn of(
        posted: &'a Movements,
        period: Period,
        rules: &Rules,
        tree: &Tree,
        salt: Hash,
    ) -> Self {
        let mut lines: BTreeMap<(String, Parents), Vec<&Line>> = BTreeMap::new();
        let is_placed_alike = |one: &Line, next: &Line| {
            one.cost_center == next.cost_center && one.parts.keys().eq(next.parts.keys())
        };
        for alike in posted.lines.chunk_by(is_placed_alike) {
            let key = fold(&alike[0].cost_center).into_owned();
            for parents in alike[0].parts_at(tree, period.last_hour()).into_keys() {
                lines.entry((key.clone(), parents)).or_default().extend(alike);
            }
        }
        let place = |(owner, lines): ((String, Parents), Vec<&'a Line>)| {
            let blank = TeamBill {
                salt: derived_salt(salt, &owner),
                tenant: rules.tenant.clone(),
                currency: rules.currency.clone(),
                lines: Vec::new(),
            };
            let (cost_center, parents) = owner;
            let mut placed =
                PlacedBill { cost_center, parents, hash: Node::default(), blank, lines };
            placed.hash = placed.leaf_hash();
            placed
        };
        let mut bills: Vec<PlacedBill<'a>> = lines.into_iter().map(place).collect();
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

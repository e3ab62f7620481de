//! A team's own bills, with proof that they are in the signed log. It holds nothing of other teams.

use super::bills::{TeamBill, TeamBills};
use super::header::{ClosingHeader, Header};
use super::merkle::{Levels, Node, leaf_hash, proven_root};
use super::{Checkpoint, History, PlacedBill};
use crate::blob::Hash;
use crate::codec::Document;
use crate::{Error, Result, canonical};

canonical! {
    pub struct BillProof as "chargebook/bill-proof" {
        /// The text of a signed checkpoint.
        pub checkpoint: String,
        pub closings: Vec<ProvenClosing>,
    }

    pub struct ProvenClosing {
        pub header: Header,
        /// The header's inclusion proof in the checkpoint.
        pub path: Vec<Hash>,
        /// How many bills the closing has in all.
        pub bill_count: usize,
        pub bills: Vec<ProvenBill>,
    }

    pub struct ProvenBill {
        pub bill: TeamBill,
        pub place: usize,
        /// The bill's inclusion proof in the header's root.
        pub path: Vec<Hash>,
    }
}

pub(super) fn path(tree: &Levels, place: usize) -> Vec<Hash> {
    tree.inclusion_proof(place).into_iter().map(Hash).collect()
}

pub(super) fn root_by(bytes: &[u8], place: usize, size: usize, path: &[Hash]) -> Option<Node> {
    proven_root(leaf_hash(bytes), place, size, &Vec::from_iter(path.iter().map(|hash| hash.0)))
}

/// The period and roots of a closing's header, once its `path` shows it to be in the checkpoint.
pub(super) fn check_header(
    header: &Header,
    path: &[Hash],
    checkpoint: &Checkpoint,
) -> Result<ClosingHeader> {
    let index = header.index;
    let corrupt = |cause: &str| Error::Corrupt(format!("leaf {index} {cause}"));
    let size = checkpoint.size as usize;
    if root_by(&header.encode(), index as usize, size, path) != Some(checkpoint.root) {
        return Err(corrupt("is not in its checkpoint"));
    }
    header.closing.ok_or_else(|| corrupt("is no close or restatement"))
}

impl ProvenClosing {
    /// For the closing whose header has that place in the log, and the bills that are `wanted`.
    pub fn new(
        history: &History,
        header: &Header,
        bills: TeamBills<'_>,
        wanted: impl Fn(&PlacedBill<'_>) -> bool,
    ) -> Self {
        let hashes = bills.hashes();
        let proven = bills.0.into_iter().enumerate().filter(|(_, placed)| wanted(placed));
        let levels = Levels::of(&hashes);
        let prove = |(place, placed): (usize, PlacedBill<'_>)| ProvenBill {
            bill: placed.bill(),
            place,
            path: path(&levels, place),
        };
        Self {
            header: header.clone(),
            path: path(&Levels::of(&history.hashes), header.index as usize),
            bill_count: hashes.len(),
            bills: proven.map(prove).collect(),
        }
    }

    /// The header's period and roots, once the header and each bill are shown to be in the checkpoint.
    pub fn check(&self, checkpoint: &Checkpoint) -> Result<ClosingHeader> {
        let closing = check_header(&self.header, &self.path, checkpoint)?;
        let is_inside = |ProvenBill { bill, place, path }: &ProvenBill| {
            root_by(&bill.encode(), *place, self.bill_count, path) == Some(closing.bills.0)
        };
        if !self.bills.is_sorted_by(|a, b| a.place < b.place) || !self.bills.iter().all(is_inside) {
            let index = self.header.index;
            return Err(Error::Corrupt(format!("leaf {index} did not post these lines")));
        }
        Ok(closing)
    }
}

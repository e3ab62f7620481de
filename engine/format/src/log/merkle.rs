//! RFC 6962 trees, with the proofs of RFC 9162 section 2.1.

use sha2::{Digest, Sha256};

pub type Node = [u8; 32];

pub fn leaf_hash(leaf: &[u8]) -> Node {
    leaf_hasher().chain_update(leaf).finalize().into()
}

/// For a leaf whose bytes come in pieces.
pub(super) fn leaf_hasher() -> Sha256 {
    Sha256::new().chain_update([0])
}

fn join(left: &Node, right: &Node) -> Node {
    Sha256::new().chain_update([1]).chain_update(left).chain_update(right).finalize().into()
}

/// The size of the left subtree of a tree of two leaves or more.
fn left_size(size: usize) -> usize {
    1 << (size - 1).ilog2()
}

pub fn root(leaves: &[Node]) -> Node {
    match leaves {
        [] => Sha256::digest([]).into(),
        [only] => *only,
        _ => {
            let (left, right) = leaves.split_at(left_size(leaves.len()));
            join(&root(left), &root(right))
        }
    }
}

/// The root of every prefix of a log, in one pass over it.
#[derive(Default)]
pub struct Frontier {
    /// The roots of the log's complete subtrees, the largest first.
    peaks: Vec<Node>,
    size: u64,
}

impl Frontier {
    pub fn push(&mut self, leaf: Node) {
        let joined = self.peaks.len() - self.size.trailing_ones() as usize;
        let peak = self.peaks.drain(joined..).rfold(leaf, |right, left| join(&left, &right));
        self.peaks.push(peak);
        self.size += 1;
    }

    pub fn root(&self) -> Node {
        self.peaks
            .iter()
            .rev()
            .copied()
            .reduce(|right, left| join(&left, &right))
            .unwrap_or_else(|| root(&[]))
    }
}

/// Every node of a tree, level by level from the leaves up, so that many proofs cost little more than one.
pub struct Levels(Vec<Vec<Node>>);

impl Levels {
    pub fn of(leaves: &[Node]) -> Self {
        // A node with no sibling moves up as it is.
        let above = |level: &Vec<Node>| {
            let parent = |pair: &[Node]| pair.get(1).map_or(pair[0], |right| join(&pair[0], right));
            (level.len() > 1).then(|| level.chunks(2).map(parent).collect())
        };
        Self(std::iter::successors(Some(leaves.to_vec()), above).collect())
    }

    /// The proof that leaf `index` is in the tree.
    pub fn inclusion_proof(&self, index: usize) -> Vec<Node> {
        let sibling =
            |(height, level): (usize, &Vec<Node>)| level.get((index >> height) ^ 1).copied();
        self.0.iter().enumerate().filter_map(sibling).collect()
    }
}

/// The proof that leaf `index` is in the tree.
pub fn inclusion_proof(leaves: &[Node], index: usize) -> Vec<Node> {
    Levels::of(leaves).inclusion_proof(index)
}

/// The proof that the tree of the first `old_size` leaves is a prefix of the whole tree.
pub fn consistency_proof(leaves: &[Node], old_size: usize) -> Vec<Node> {
    /// Whether a subtree starts at the first leaf, so that it may be the old tree itself.
    #[derive(Clone, Copy, PartialEq)]
    enum Start {
        FirstLeaf,
        Later,
    }

    fn within(leaves: &[Node], old_size: usize, start: Start) -> Vec<Node> {
        if old_size >= leaves.len() {
            return if start == Start::FirstLeaf { Vec::new() } else { vec![root(leaves)] };
        }
        let (left, right) = leaves.split_at(left_size(leaves.len()));
        if old_size <= left.len() {
            [within(left, old_size, start), vec![root(right)]].concat()
        } else {
            [within(right, old_size - left.len(), Start::Later), vec![root(left)]].concat()
        }
    }
    if old_size == 0 { Vec::new() } else { within(leaves, old_size, Start::FirstLeaf) }
}

/// The root that an inclusion proof leads to, if it has the right length.
pub fn proven_root(leaf: Node, index: usize, size: usize, proof: &[Node]) -> Option<Node> {
    match (size, proof.split_last()) {
        (1, None) => (index == 0).then_some(leaf),
        (2.., Some((other, rest))) => match (left_size(size), index.checked_sub(left_size(size))) {
            (left, None) => Some(join(&proven_root(leaf, index, left, rest)?, other)),
            (left, Some(index)) => Some(join(other, &proven_root(leaf, index, size - left, rest)?)),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use tlog_tiles::Hash as Theirs;

    use super::*;

    fn theirs(proof: Vec<Node>) -> Vec<Theirs> {
        proof.into_iter().map(Theirs).collect()
    }

    #[test]
    fn an_independent_implementation_accepts_every_proof() {
        let leaves: Vec<Node> = (0..40u8).map(|leaf| leaf_hash(&[leaf])).collect();
        let mut frontier = Frontier::default();
        for size in 1..=leaves.len() {
            let tree = &leaves[..size];
            let top = root(&leaves[..size]);
            frontier.push(tree[size - 1]);
            assert_eq!(frontier.root(), top);
            for index in 0..size {
                let proof = inclusion_proof(tree, index);
                let leaf = tlog_tiles::record_hash(&[index as u8]);
                assert_eq!(proven_root(tree[index], index, size, &proof), Some(top));
                assert_ne!(proven_root(tree[index], index + 1, size, &proof), Some(top));
                tlog_tiles::check_record(
                    &theirs(proof),
                    size as u64,
                    Theirs(top),
                    index as u64,
                    leaf,
                )
                .unwrap();
                let proof = consistency_proof(tree, index + 1);
                let old = root(&tree[..=index]);
                tlog_tiles::check_tree(
                    &theirs(proof),
                    size as u64,
                    Theirs(top),
                    index as u64 + 1,
                    Theirs(old),
                )
                .unwrap();
            }
        }
    }
}

//! The lines of a run or a closing, which may be millions, and so are held only once.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::line::{Line, LineReader};
use crate::codec::{Canonical, Layout};
use crate::in_newest_layout;

/// A list of lines that its copies share until one of them is changed. It is encoded as a list is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines(Arc<Vec<Line>>);

/// Seven lengths or counts and two numbers take at least a byte each.
const LEAST_LINE_BYTES: usize = 9;

/// A false count of lines reserves no more than a month may have.
const MOST_RESERVED_LINES: usize = 2_000_000;

impl From<Vec<Line>> for Lines {
    fn from(lines: Vec<Line>) -> Self {
        Self(Arc::new(lines))
    }
}

impl Deref for Lines {
    type Target = Vec<Line>;

    fn deref(&self) -> &Vec<Line> {
        &self.0
    }
}

impl DerefMut for Lines {
    fn deref_mut(&mut self) -> &mut Vec<Line> {
        Arc::make_mut(&mut self.0)
    }
}

impl<'a> IntoIterator for &'a Lines {
    type Item = &'a Line;
    type IntoIter = std::slice::Iter<'a, Line>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Canonical for Lines {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        // A buffer that grew by doubling would hold its old and its new block at once.
        out.reserve(self.iter().map(Line::likely_encoded_bytes).sum());
        self.0.put_in(layout, out);
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        let count = usize::get(input)?;
        let reserved = count.min(input.len() / LEAST_LINE_BYTES).min(MOST_RESERVED_LINES);
        let mut lines = Vec::with_capacity(reserved);
        let mut reader = LineReader::default();
        for _ in 0..count {
            lines.push(reader.read(layout, input)?);
        }
        Some(lines.into())
    }

    fn oldest_layout(&self) -> Layout {
        self.0.oldest_layout()
    }
}

/// Gives `consume` the encoding of a list of lines, a piece at a time.
pub(crate) fn put_in_pieces<L: std::borrow::Borrow<Line>>(
    lines: impl ExactSizeIterator<Item = L>,
    layout: Layout,
    mut consume: impl FnMut(&[u8]),
) {
    const PIECE_BYTES: usize = 1 << 16;
    let mut piece = Vec::new();
    lines.len().put(&mut piece);
    for line in lines {
        line.borrow().put_in(layout, &mut piece);
        if piece.len() >= PIECE_BYTES {
            consume(&piece);
            piece.clear();
        }
    }
    consume(&piece);
}

//! An amount of a price or adjust step, before rounding.

use super::LineKey;
use super::number::Number;

#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// A slice or a bucket.
    Usage,
    /// An hour, a team or the whole unit, whatever was used.
    Fee,
}

/// A charge that lasts through a move or the edge of a step's term is cut into several.
pub struct Charge {
    pub key: LineKey,
    pub basis: Basis,
    /// A local hour.
    pub hour: i64,
    pub amount: Number,
    /// What a later step counts as charged in that hour's era.
    pub counted: Number,
}

impl Charge {
    pub fn new(key: LineKey, basis: Basis, hour: i64, amount: Number) -> Self {
        Self { key, basis, hour, counted: amount.clone(), amount }
    }
}

//! The rows of a query, while they are added up.

use chargebook_format::money::Money;
use chargebook_format::scaled::Quantity;
use foldhash::HashMap;

/// Users may name six, and a comparison adds two.
const MAX_KEYS: usize = 8;
/// Reserved room counts against a tenant's memory, used or not.
const MOST_RESERVED_ROWS: usize = 600_000;

/// The number of each key's text, in the query's order. 0 is null.
pub(super) type RowKey = [u32; MAX_KEYS];

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    /// Of any unit, so it has a meaning only for one SKU and unit.
    pub quantity: Quantity,
    pub gpu_hours: Quantity,
    pub direct: Money,
    pub shared: Money,
    /// The part of `shared` that is fees and unused commitments.
    pub fees: Money,
}

impl Sums {
    pub fn add(&mut self, more: &Self) {
        self.quantity.add(more.quantity);
        self.gpu_hours.add(more.gpu_hours);
        self.direct.add(more.direct);
        self.shared.add(more.shared);
        self.fees.add(more.fees);
    }

    pub fn amount(&self) -> Money {
        self.direct.plus(self.shared)
    }
}

#[derive(Default)]
pub(super) struct Rows {
    all: Vec<(RowKey, Sums)>,
    /// By a text's number, the place of the first row whose key starts with it. That finds every row
    /// of a query by one key, with no hashing.
    first_places: Vec<Option<u32>>,
    other_places: HashMap<RowKey, u32>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn reserve(&mut self, more: usize) {
        self.all.reserve(more.min(MOST_RESERVED_ROWS));
    }

    pub fn add(&mut self, key: RowKey, sums: &Sums) {
        let next = self.all.len() as u32;
        let text = key[0] as usize;
        if self.first_places.len() <= text {
            self.first_places.resize(text.saturating_add(1), None);
        }
        let mut place = *self.first_places[text].get_or_insert(next);
        if self.all.get(place as usize).is_some_and(|(own, _)| *own != key) {
            place = *self.other_places.entry(key).or_insert(next);
        }
        match self.all.get_mut(place as usize) {
            Some((_, own)) => own.add(sums),
            None => self.all.push((key, *sums)),
        }
    }

    /// Leaves no rows.
    pub fn take(&mut self) -> Vec<(RowKey, Sums)> {
        std::mem::take(self).all
    }
}

//! The rows of a query, while they are added up.

use std::hash::BuildHasher;

use chargebook_format::money::Money;
use chargebook_format::scaled::Quantity;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// Users may name six, and a comparison adds two.
const MAX_KEYS: usize = 8;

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

/// The hash table has only each row's place, so that it is quick to grow.
#[derive(Default)]
pub(super) struct Rows {
    places: HashTable<u32>,
    hasher: RandomState,
    all: Vec<(RowKey, Sums)>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Makes room for that many more. Room that no row takes is never touched, and costs nothing.
    pub fn reserve(&mut self, more: usize) {
        self.all.reserve(more);
    }

    pub fn add(&mut self, key: RowKey, sums: &Sums) {
        let Self { places, hasher, all } = self;
        let key_at = |place: &u32| all[*place as usize].0;
        let hash_at = |place: &u32| hasher.hash_one(key_at(place));
        match places.entry(hasher.hash_one(key), |place| key_at(place) == key, hash_at) {
            Entry::Occupied(found) => all[*found.get() as usize].1.add(sums),
            Entry::Vacant(slot) => {
                slot.insert(all.len() as u32);
                all.push((key, *sums));
            }
        }
    }

    /// Leaves no rows.
    pub fn take(&mut self) -> Vec<(RowKey, Sums)> {
        std::mem::take(self).all
    }
}

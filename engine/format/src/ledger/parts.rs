//! How much of a line fell under which parents.

use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_sdk::Decimal;
use foldhash::HashSet;

use crate::codec::{Canonical, Layout};
use crate::money::Money;
use crate::rules::Parents;
use crate::scaled::Quantity;
use crate::{canonical, in_newest_layout};

canonical! {
    #[derive(Copy, Default)]
    pub struct Part {
        pub quantity: Decimal,
        pub amount: Money,
    }
}

impl Part {
    pub fn add(&mut self, other: Self) {
        self.quantity = Quantity::from(self.quantity).plus(other.quantity.into()).shown();
        self.amount.add(other.amount);
    }

    pub(crate) fn negated(self) -> Self {
        Self { quantity: -self.quantity, amount: self.amount.negated() }
    }
}

/// A line's parts, in the order of their parents. It is encoded as a map is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parts(Box<[(Arc<Parents>, Part)]>);

impl Parts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Parents, &Part)> {
        self.0.iter().map(|(parents, part)| (&**parents, part))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Parents> {
        self.iter().map(|(parents, _)| parents)
    }

    pub fn values(&self) -> impl Iterator<Item = &Part> {
        self.iter().map(|(_, part)| part)
    }
}

impl From<BTreeMap<Parents, Part>> for Parts {
    fn from(parts: BTreeMap<Parents, Part>) -> Self {
        let mut list = Vec::with_capacity(parts.len());
        list.extend(parts.into_iter().map(|(parents, part)| (Arc::new(parents), part)));
        Self(list.into())
    }
}

impl Canonical for Parts {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        self.len().put(out);
        for (parents, part) in self.iter() {
            parents.put_in(layout, out);
            part.put_in(layout, out);
        }
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        BTreeMap::<Parents, Part>::get_in(layout, input).map(Self::from)
    }

    fn oldest_layout(&self) -> Layout {
        self.values().map(Part::oldest_layout).max().unwrap_or(Layout::V1)
    }
}

/// Lets the parts of many lines hold one copy of each list of parents.
#[derive(Default)]
pub struct SharedParents(HashSet<Arc<Parents>>);

impl SharedParents {
    pub fn share(&mut self, parts: &mut Parts) {
        for (parents, _) in &mut parts.0 {
            match self.0.get(&**parents) {
                Some(known) => *parents = Arc::clone(known),
                None => _ = self.0.insert(Arc::clone(parents)),
            }
        }
    }
}

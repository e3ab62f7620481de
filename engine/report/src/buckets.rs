//! Names the bucket of each slice and evaluation with numbers, so that adding up allocates nothing.

use chargebook_engine::call::{Evaluation, Input, SliceView};
use chargebook_format::facts::Dictionary;

/// `center` is the tree's number, and `sku` and `dimensions` are those of texts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Bucket {
    pub center: u32,
    pub sku: u32,
    pub dimensions: u32,
    pub spot: bool,
}

#[derive(Default)]
pub(super) struct Buckets {
    pub texts: Dictionary,
    /// The bucket of each kind of slice, in the current day.
    of_kinds: Vec<Option<Bucket>>,
}

impl Buckets {
    /// Must be shown each slice before its evaluations.
    pub fn meet(&mut self, slice: &SliceView<'_>) -> Bucket {
        if slice.index == 0 {
            self.of_kinds.clear();
        }
        let kind = slice.kind_number() as usize;
        if let Some(Some(bucket)) = self.of_kinds.get(kind) {
            return *bucket;
        }
        let bucket = self.named(slice.center(), slice.sku(), slice.dimensions(), slice.class());
        self.of_kinds.resize(self.of_kinds.len().max(kind + 1), None);
        self.of_kinds[kind] = Some(bucket);
        bucket
    }

    /// `None` for an evaluation that is on no usage.
    pub fn of(&mut self, evaluation: &Evaluation<'_>) -> Option<Bucket> {
        let on = &evaluation.on;
        match &on.input {
            Input::Slice(slice) => *self.of_kinds.get(slice.kind_number() as usize)?,
            Input::Bucket { class, .. } => {
                let center = evaluation.plan.program.tree.find(on.payer.cost_center()?)?;
                Some(self.named(center, on.sku, on.dimensions, class))
            }
            Input::Time(_) | Input::Target => None,
        }
    }

    fn named(&mut self, center: u32, sku: &str, dimensions: &str, class: &str) -> Bucket {
        let sku = self.texts.add(sku);
        let dimensions = self.texts.add(dimensions);
        Bucket { center, sku, dimensions, spot: class == "spot" }
    }
}

//! The `spot-discount` policy.

use std::collections::BTreeMap;

use chargebook_sdk::prelude::*;

const SPOT: &str = "spot capacity";
const SPOT_SKU: &str = "spot capacity, at this SKU's own discount";
const NOT_SPOT: &str = "not spot capacity";

/// Takes a discount off what spot usage has been charged so far.
#[derive(Deserialize, JsonSchema)]
pub struct SpotDiscount {
    /// The part to take off: 0.6 takes 60%.
    discount: Share,
    /// Other discounts for some SKUs.
    #[serde(default)]
    by_sku: BTreeMap<Name, Share>,
}

impl Policy for SpotDiscount {
    const RULES: &[Rule] = &[Rule::new("spot").of_money()];
    const REASONS: &[&str] = &[SPOT, SPOT_SKU, NOT_SPOT];
    const READS: &[Field] = &[Field::Class, Field::AmountSoFar];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        if !self.by_sku.is_empty() {
            setup.read(Field::Sku);
        }
        Ok(())
    }
}

impl Price for SpotDiscount {
    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
        if slice.class() != Class::Spot {
            return rules.skip("spot", NOT_SPOT);
        }
        let own = (!self.by_sku.is_empty())
            .then(|| self.by_sku.get(slice.sku()).or_else(|| self.by_sku.get("*")));
        let (discount, reason) = match own.flatten() {
            Some(discount) => (discount, SPOT_SKU),
            None => (&self.discount, SPOT),
        };
        rules.apply("spot", reason, slice.amount_so_far(), -discount.get())
    }
}

export!(Price for SpotDiscount);

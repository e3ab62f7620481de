//! The roll-forward of assets: from each one's value at a month's start to that at its end.

use chargebook_format::calendar::Period;
use chargebook_format::facts::AssetMonth;
use chargebook_format::money::{Currency, Money};
use serde::Serialize;

use crate::Figure;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct RollForward {
    pub period: Period,
    pub currency: String,
    pub assets: Vec<AssetRow>,
    pub total: AssetValues,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AssetRow {
    pub asset: String,
    pub pool: String,
    #[serde(flatten)]
    pub values: AssetValues,
}

/// opening + additions - depreciation - disposals = closing.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AssetValues {
    pub opening: Figure,
    pub additions: Figure,
    pub depreciation: Figure,
    /// At book value.
    pub disposals: Figure,
    pub closing: Figure,
    pub proceeds: Figure,
    /// What the month costs the pool: depreciation and disposals, less proceeds.
    pub cost: Figure,
}

impl AssetValues {
    fn of(assets: &[AssetMonth<'_>], currency: &Currency) -> Self {
        let sum = |part: fn(&AssetMonth<'_>) -> Money| {
            Figure::money(assets.iter().map(part).sum(), currency)
        };
        Self {
            opening: sum(|it| it.opening),
            additions: sum(|it| it.addition),
            depreciation: sum(|it| it.depreciation),
            disposals: sum(|it| it.disposed),
            closing: sum(|it| it.closing()),
            proceeds: sum(|it| it.proceeds),
            cost: sum(|it| it.depreciation.plus(it.disposed).minus(it.proceeds)),
        }
    }
}

impl RollForward {
    pub fn new(period: Period, currency: &Currency, assets: &[AssetMonth<'_>]) -> Self {
        let row = |asset: &AssetMonth<'_>| AssetRow {
            asset: asset.terms.asset.clone(),
            pool: asset.terms.pool.clone(),
            values: AssetValues::of(std::slice::from_ref(asset), currency),
        };
        Self {
            period,
            currency: currency.code.clone(),
            assets: assets.iter().map(row).collect(),
            total: AssetValues::of(assets, currency),
        }
    }
}

//! Depreciation and disposals.

use super::number::{half_even, ratio};
use crate::world::{Asset, Name, days_in};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AssetCost {
    pub asset: Name,
    pub pool: Name,
    /// The account that it is credited to.
    pub account: Name,
    pub cents: i64,
}

/// One asset in one month.
#[derive(Default)]
pub struct AssetMonth {
    /// Whether it has a value or a cost.
    pub matters: bool,
    pub costs: Vec<AssetCost>,
}

pub fn in_month(name: Name, asset: &Asset, wanted: usize) -> AssetMonth {
    let mut value = asset.cost;
    let mut used = ratio(0, 1);
    let mut result = AssetMonth::default();
    for month in asset.in_service.month..=wanted as i64 {
        let holding = asset.estimates.iter().rfind(|it| it.from.is_none_or(|from| from <= month));
        let estimate = holding.unwrap();
        let disposal = asset.disposal.filter(|(date, _)| date.month <= month);
        if disposal.is_some_and(|(date, _)| date.month < month) {
            return AssetMonth::default();
        }
        let first_day = if month == asset.in_service.month { asset.in_service.day } else { 0 };
        let end_day = disposal.map_or(days_in(month), |(date, _)| date.day);
        let weight = ratio(end_day - first_day, days_in(month));
        let left = ratio(estimate.life_months, 1) - &used;
        let depreciable = ratio((value - estimate.residual).max(0), 1);
        let depreciation = if weight >= left {
            depreciable
        } else {
            let straight = &depreciable * &weight / left;
            let declining = ratio(2 * value, estimate.life_months) * &weight;
            if estimate.is_declining { straight.max(declining).min(depreciable) } else { straight }
        };
        let depreciation = half_even(&depreciation);
        let loss = disposal.map_or(0, |(_, proceeds)| value - depreciation - proceeds);
        let costs = [("asset:depreciation", depreciation), ("asset:disposals", loss)];
        let costs = costs.into_iter().filter(|(_, cents)| *cents != 0);
        let cost =
            |(account, cents)| AssetCost { asset: name, pool: estimate.pool, account, cents };
        result = AssetMonth { matters: value != 0 || loss != 0, costs: costs.map(cost).collect() };
        value -= depreciation;
        used += weight;
    }
    result
}

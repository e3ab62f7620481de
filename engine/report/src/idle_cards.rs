//! What cards drew while nobody held them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::Figure;

/// What a collector metered of one SKU's free cards.
#[derive(Clone, Debug)]
pub struct IdleReading {
    pub sku: String,
    pub card_seconds: i64,
    pub joules: i64,
}

/// Measured at the card. It is in no team's figures.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IdleCards {
    pub sku: String,
    pub gpu_hours: Figure,
    pub kwh: Figure,
    /// The mean draw of one such card.
    pub watts: Option<Figure>,
}

impl IdleCards {
    pub(crate) fn of<'a>(readings: impl Iterator<Item = &'a IdleReading>) -> Vec<Self> {
        let mut sums = BTreeMap::<&str, (i128, i128)>::new();
        for reading in readings {
            let (seconds, joules) = sums.entry(&reading.sku).or_default();
            *seconds += i128::from(reading.card_seconds);
            *joules += i128::from(reading.joules);
        }
        let row = |(sku, (seconds, joules)): (&str, (i128, i128))| Self {
            sku: sku.to_owned(),
            gpu_hours: Figure::ratio(seconds, 3600).unwrap_or_default().rounded(6),
            kwh: Figure::ratio(joules, 3_600_000).unwrap_or_default().rounded(6),
            watts: Figure::ratio(joules, seconds).map(|watts| watts.rounded(1)),
        };
        sums.into_iter().map(row).collect()
    }
}

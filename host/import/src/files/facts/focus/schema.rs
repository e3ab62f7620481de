//! The columns of a FOCUS bill that are read.

use std::ops::Range;

use crate::files::rows::schema::{Schema, Totals};

pub const SCHEMA: Schema = Schema {
    kind: "a FOCUS bill",
    fields: &[
        "BillingCurrency",
        "BillingPeriodStart",
        "ChargePeriodStart",
        "BillingAccountId",
        "ProviderName",
        "ServiceProviderName",
        "ServiceName",
        "BilledCost",
        "EffectiveCost",
        "ListCost",
        "ContractedCost",
        "ChargePeriodEnd",
        "ChargeDescription",
        "ResourceId",
    ],
    required: 1,
    is_foreign: true,
    totals: Totals::Streamed(&[ACCOUNT[0], SERVICE, DESCRIPTION, RESOURCE]),
    ..Schema::PLAIN
};
pub const CURRENCY: usize = 0;
pub const BILLING_START: usize = 1;
pub const CHARGE_START: usize = 2;
/// A row's account is the first of these fields that it has.
pub const ACCOUNT: [usize; 3] = [3, 4, 5];
pub const SERVICE: usize = 6;
pub const COSTS: Range<usize> = 7..11;
pub const CHARGE_END: usize = 11;
pub const DESCRIPTION: usize = 12;
pub const RESOURCE: usize = 13;

/// With a row's account, service, resource and start, these columns say which charge it is. A later
/// export may revise the amounts, and leaves these columns as they were.
pub const IDENTITY_COLUMNS: [&str; 8] = [
    "SubAccountId",
    "RegionId",
    "SkuId",
    "SkuPriceId",
    "ChargeCategory",
    "ChargeClass",
    "PricingCategory",
    "CommitmentDiscountId",
];

/// A cell, or nothing if it says NULL.
pub fn not_null(text: &str) -> &str {
    if text.eq_ignore_ascii_case("null") { "" } else { text }
}

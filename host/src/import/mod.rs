//! Reads facts from files. A file is streamed in blocks, and any bad row refuses it whole.

mod blocks;
pub mod cells;
mod columns;
mod csv_rows;
pub mod inline;
mod json_rows;
mod record;
mod report;
mod row;
pub mod sheets;
mod spool;
pub mod usage;

use std::collections::BTreeMap;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::time_zone;
use chargebook_engine::rules::Rules;
use chargebook_sdk::abi::fold;
use jiff::tz::TimeZone;

pub use self::report::Report;
pub use self::spool::{Packed, Piece, Spool};

/// What a file is read with.
pub struct Settings {
    /// For times with no offset.
    zone: TimeZone,
    /// Bytes on one device, by lower-case SKU.
    memory: BTreeMap<String, u64>,
}

impl Settings {
    pub fn of(rules: &Rules) -> Self {
        let memory = rules
            .skus
            .iter()
            .filter_map(|sku| Some((fold(&sku.name).into_owned(), sku.memory_bytes?)));
        Self { zone: time_zone(&rules.timezone).unwrap_or(TimeZone::UTC), memory: memory.collect() }
    }

    /// Changes when the content does, or any setting that could change what it is read as.
    pub fn fingerprint(&self, content: Hash) -> Hash {
        Hash::of(format!("{content} {}", self.zone.iana_name().unwrap_or_default()).as_bytes())
    }
}

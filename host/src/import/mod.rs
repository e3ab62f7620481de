//! Reads facts from files. A file is streamed in blocks, and any bad row refuses it whole.

mod amounts;
mod blocks;
pub mod cells;
mod columns;
mod costs;
mod csv_rows;
mod dates;
pub mod dialect;
mod doubts;
pub mod focus;
mod header;
pub mod inline;
mod json_rows;
mod labels;
pub mod mapping;
mod notation;
mod numbers;
mod origin;
mod plain_rows;
mod record;
mod remarks;
mod report;
mod row;
pub mod sheets;
mod spool;
mod tables;
pub mod text;
mod totals;
mod unpack;
pub mod usage;
mod workbook;

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::blob::Hash;
use chargebook_engine::rules::Rules;
use chargebook_sdk::abi::fold;

pub use self::columns::squeezed;
pub use self::report::Report;
pub use self::spool::{Packed, Piece, Spool};
pub use self::unpack::{gunzip_whole, unreadable};
use crate::book::Book;
use crate::book::reading::Reading;

/// What files are read with.
pub struct Settings {
    reading: Reading,
    /// Bytes on one device, by lower-case SKU.
    memory: BTreeMap<String, u64>,
    /// The pools that steps name, in lower case.
    pools: BTreeSet<String>,
}

impl Settings {
    /// For clean files, which what a book says about its own files must not change.
    pub fn of(rules: &Rules) -> Self {
        let memory = rules
            .skus
            .iter()
            .filter_map(|sku| Some((fold(&sku.name).into_owned(), sku.memory_bytes?)));
        let pools = rules.steps.iter().map(|step| fold(&step.pool).into_owned()).collect();
        Self { reading: Reading::plain(rules), memory: memory.collect(), pools }
    }

    pub fn of_book(book: &Book) -> Self {
        Self { reading: book.reading.clone(), ..Self::of(&book.rules) }
    }

    /// Changes when a file's content does, or any setting that could change what it is read as.
    pub fn fingerprint(&self, file: &str, content: Hash) -> Hash {
        Hash::of(format!("{content} {}", self.reading.of(file).signature).as_bytes())
    }
}

//! Reads facts from files. A file is streamed in blocks, and any bad row refuses it whole.
//!
//! A file passes through four folders:
//!
//! 1. `bytes` undoes gzip and the encoding, and hashes the file.
//! 2. `rows` finds the header, and splits CSV, JSON or a workbook into rows.
//! 3. `cells` reads each number, date and amount as people write it.
//! 4. `facts` makes usage, costs, drivers, capacity, tables and cloud bills of the rows.
//!
//! `settings` holds what the book says about its files, and a [`Report`] what was wrong with them.

mod bytes;
pub mod cells;
mod facts;
mod inputs;
mod report;
mod rows;
mod settings;

pub use self::bytes::text;
pub(crate) use self::bytes::unpack::{gunzip_whole, unreadable};
pub use self::facts::usage::inline;
pub use self::facts::usage::spool::{Packed, Piece, Spool};
pub use self::facts::{focus, sheets, usage};
pub use self::inputs::{InputFile, Inputs};
pub use self::report::Report;
pub use self::settings::{Dialects, Settings, dialect, labels, mapping, memory_by_sku};

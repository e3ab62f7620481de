//! Delimited text: its cells, and its header.

mod ascii;
pub mod header;
mod header_search;
pub mod reader;

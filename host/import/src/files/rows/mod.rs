//! From a file's text to its rows, by field.
//!
//! `block_reader` cuts a file into blocks, `visit` goes through the rows of one block, and
//! `ambiguity` has a block read again if the rest of its file decides what its cells mean.

pub mod ambiguity;
pub mod block;
pub mod block_reader;
pub mod csv;
pub mod csv_rows;
mod json_rows;
mod json_split;
pub mod origin;
pub mod row;
pub mod schema;
pub mod visit;
mod xlsx;

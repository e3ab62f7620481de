//! Some whole rows of a file, which any thread can read.

use std::sync::Arc;

use super::json_split::JsonObject;
use super::origin::Origin;
use crate::files::cells::clues::FileForm;
use crate::files::rows::csv::header::Header;

pub struct Block {
    pub origin: Arc<Origin>,
    /// How much of the file was read for this block.
    pub file_bytes: u64,
    pub bytes: Vec<u8>,
    pub first_line: u64,
    pub rows: BlockRows,
}

pub enum BlockRows {
    Csv(Arc<Header>),
    Json(Vec<JsonObject>),
}

impl Block {
    pub fn form(&self) -> FileForm {
        match &self.rows {
            BlockRows::Csv(header) => header.form(),
            BlockRows::Json(_) => FileForm::Typed,
        }
    }
}

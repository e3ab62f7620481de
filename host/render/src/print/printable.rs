//! What a reply must offer, to be printed in each format.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::grid::Grid;
use super::page::Page;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Table,
    Json,
    Csv,
}

impl Format {
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Table => "txt",
            Self::Json => "json",
            Self::Csv => "csv",
        }
    }

    pub const fn media_type(self) -> &'static str {
        match self {
            Self::Table => "text/plain; charset=utf-8",
            Self::Json => "application/json",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }
}

pub trait Printable: Serialize {
    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        Ok(serde_json::to_writer_pretty(out, self)?)
    }

    fn page(&self, page: &mut Page);

    /// Its one most useful table, for a spreadsheet.
    fn grid(&self) -> Grid;

    /// Whether it has blockers.
    fn is_blocked(&self) -> bool {
        false
    }
}

//! Reads one file of a bill, within the limits of one import.

use std::io::Read;

use chargebook_base::error::{Error, Result};
use chargebook_format::blob::Hash;

use super::schema::SCHEMA;
use super::selection::Selection;
use super::sums::{BilledMonths, read_block};
use crate::files::cells::notation::Notation;
use crate::files::report::Report;
use crate::files::rows::ambiguity::read_file;
use crate::files::rows::block::Block;
use crate::files::rows::block_reader::BlockReader;
use crate::files::rows::origin::Origin;
use crate::files::settings::Settings;

const MAX_GROUPS: usize = 100_000;
const MAX_DAYS: usize = 250_000;

/// How much the files of one import hold so far.
#[derive(Default)]
pub struct ImportSize {
    groups: usize,
    days: usize,
}

impl ImportSize {
    fn check(&self) -> Result<()> {
        let limit = if self.groups > MAX_GROUPS {
            "100,000 combinations of file, account, month and service"
        } else if self.days > MAX_DAYS {
            "250,000 combinations of file, account, month and day"
        } else {
            return Ok(());
        };
        let cause = format!("one import may hold {limit}, and this has more");
        Err(Error::new(cause, "import fewer files at a time"))
    }
}

pub struct SummedFile {
    pub name: String,
    /// The hash of its bytes.
    pub content: Hash,
    pub months: BilledMonths,
}

impl SummedFile {
    pub fn read(
        name: String,
        reader: Box<dyn Read + Send + '_>,
        selection: &Selection,
        settings: &Settings,
        size: &mut ImportSize,
        report: &mut Report,
    ) -> Result<Self> {
        let origin = Origin::new(&name, Some(&SCHEMA), settings.dialect_of(&name));
        let blocks = BlockReader::new(origin, reader);
        let meter = blocks.meter();
        let read = |block: &Block, notation: &Notation<'_>, report: &mut Report| {
            read_block(block, selection, notation, report)
        };
        let mut months = BilledMonths::new();
        read_file(blocks, report, read, |part| {
            for (key, more) in part.map_err(|problem| problem.in_file(&name))? {
                let month = months.entry(key).or_default();
                size.groups -= month.sums.len();
                size.days -= month.rows.day_count();
                month.merge(more);
                size.groups += month.sums.len();
                size.days += month.rows.day_count();
            }
            size.check()
        })?;
        Ok(Self { name, content: meter.hash(), months })
    }
}

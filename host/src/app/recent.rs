//! The log from its newest end.

use chargebook_engine::log::Checkpoint;
use chargebook_engine::report::LogRow;

use super::App;
use crate::error::Result;

impl App<'_> {
    /// Up to `limit` of the leaves before an index, the newest first.
    pub fn recent_log(&self, before: u64, limit: u64) -> Result<Vec<LogRow>> {
        let end = self.read(|db| db.log_size())?.min(before);
        Ok(self.log(end.saturating_sub(limit), end.min(limit))?.into_iter().rev().collect())
    }

    /// The newest first.
    pub fn recent_checkpoints(&self, limit: usize) -> Result<Vec<Checkpoint>> {
        let mut all = self.read(|db| db.checkpoints())?;
        all.sort_by_key(|checkpoint| checkpoint.size);
        Ok(all.into_iter().rev().take(limit).collect())
    }
}

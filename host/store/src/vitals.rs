//! What monitoring asks of a tenant and of the queue.

use chargebook_base::error::Result;
use chargebook_format::calendar::Instant;

use crate::db::Db;
use crate::jobs::{Job, JobState};
use crate::queue::DAY_TASK;
use crate::value::values;

/// A nightly job that has ended.
pub struct Night {
    pub ended_at: Instant,
    pub is_done: bool,
}

impl Db<'_> {
    /// When usage was last stored.
    pub fn last_ingest(&mut self) -> Result<Option<Instant>> {
        let sql = "SELECT posted_at FROM queued_posts WHERE tenant = $1 AND starts_at < ends_at
                   ORDER BY number DESC LIMIT 1";
        if let Some(posted_at) = self.row(sql, values![], |row| row.integer(0))? {
            return Ok(Some(Instant::from_micros(posted_at)));
        }
        let sql = "SELECT seq FROM segments WHERE tenant = $1 AND kind = 'usage' ORDER BY id DESC LIMIT 1";
        let seq = self.row(sql, values![], |row| row.count(0))?;
        seq.map(|seq| Ok(self.leaf(seq)?.time)).transpose()
    }

    /// The newest first. Jobs are kept for 30 days.
    pub fn nights(&mut self) -> Result<Vec<Night>> {
        let sql = "SELECT ended_at, record FROM jobs
                   WHERE tenant = $1 AND slot LIKE 'nightly %' AND ended_at > 0 ORDER BY id DESC";
        self.rows(sql, values![], |row| {
            let is_done = row.json::<Job>(1)?.state == JobState::Done;
            Ok(Night { ended_at: Instant::from_micros(row.integer(0)?), is_done })
        })
    }

    /// How many days of any tenant no worker has taken. `None` on SQLite, which has no queue.
    pub fn waiting_days(&mut self) -> Result<Option<u64>> {
        let sql = "SELECT count(*) FROM graphile_worker.jobs WHERE task_identifier = $2
                   AND locked_at IS NULL AND attempts < max_attempts AND $1 IS NOT NULL";
        self.is_postgres().then(|| self.number(sql, values![DAY_TASK])).transpose()
    }
}

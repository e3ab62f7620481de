//! What was asked for as a job, how far it has come, and what came of it.

use chargebook_engine::calendar::DAY;

use super::db::Db;
use super::value::{json, values};
use crate::app::jobs::Job;
use crate::error::Result;
use crate::files::now;

impl Db<'_> {
    pub fn next_job(&mut self) -> Result<u64> {
        self.number("SELECT coalesce(max(id), 0) + 1 FROM jobs WHERE tenant = $1", values![])
    }

    /// Whether its slot was free. Jobs that ended over 30 days ago are dropped.
    pub fn add_job(&mut self, job: &Job, slot: &str) -> Result<bool> {
        let sql = "INSERT INTO jobs (tenant, id, slot, ended_at, record, result) VALUES ($1, $2, $3, 0, $4, $5)
                   ON CONFLICT DO NOTHING";
        if self.execute(sql, values![job.id, slot, json(job)?, &[][..]])? == 0 {
            return Ok(false);
        }
        let sql = "DELETE FROM jobs WHERE tenant = $1 AND ended_at BETWEEN 1 AND $2";
        self.execute(sql, values![now() - 30 * DAY]).map(|_| true)
    }

    pub fn update_job(&mut self, job: &Job, result: &[u8]) -> Result<()> {
        let sql =
            "UPDATE jobs SET ended_at = $3, record = $4, result = $5 WHERE tenant = $1 AND id = $2";
        let ended_at = if job.state.has_ended() { now() } else { 0 };
        self.execute(sql, values![job.id, ended_at, json(job)?, result]).map(drop)
    }

    pub fn job(&mut self, id: u64) -> Result<Option<Job>> {
        self.row("SELECT record FROM jobs WHERE tenant = $1 AND id = $2", values![id], |row| {
            row.json(0)
        })
    }

    pub fn job_result(&mut self, id: u64) -> Result<Vec<u8>> {
        let sql = "SELECT result FROM jobs WHERE tenant = $1 AND id = $2";
        Ok(self.row(sql, values![id], |row| row.bytes(0))?.unwrap_or_default())
    }

    /// Up to `limit` of those before an id, the newest first.
    pub fn jobs(&mut self, before: u64, limit: u64) -> Result<Vec<Job>> {
        let sql = "SELECT record FROM jobs WHERE tenant = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        self.rows(sql, values![before, limit], |row| row.json(0))
    }

    pub fn unfinished_jobs(&mut self) -> Result<u64> {
        self.number("SELECT count(*) FROM jobs WHERE ended_at = 0 AND tenant = $1", values![])
    }

    /// For every tenant that has any: its first job that has not ended, and how many there are.
    pub fn job_backlog(&mut self) -> Result<Vec<(String, u64, u64)>> {
        let sql = "SELECT tenant, min(id), count(*) FROM jobs WHERE ended_at = 0 AND $1 IS NOT NULL GROUP BY tenant";
        self.rows(sql, values![], |row| Ok((row.text(0)?, row.count(1)?, row.count(2)?)))
    }
}

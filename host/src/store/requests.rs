//! Idempotency keys. One is claimed in the transaction of its request's effect, so a request that
//! is sent again finds either both or neither.

use std::sync::atomic::AtomicBool;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::DAY;

use super::db::Db;
use super::value::values;
use crate::error::Result;
use crate::files::now;

pub struct Once {
    pub key: Hash,
    /// Of the whole request.
    pub fingerprint: Hash,
    pub claimed: AtomicBool,
}

impl Db<'_> {
    /// Whether it was free. A key is kept for a week.
    pub fn claim(&mut self, once: &Once) -> Result<bool> {
        self.execute(
            "DELETE FROM requests WHERE tenant = $1 AND created_at < $2",
            values![now() - 7 * DAY],
        )?;
        let sql = "INSERT INTO requests (tenant, key, fingerprint, created_at, response) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT DO NOTHING";
        Ok(self.execute(sql, values![&once.key, &once.fingerprint, now(), &[][..]])? > 0)
    }

    pub fn answer(&mut self, key: Hash, response: &[u8]) -> Result<()> {
        self.execute(
            "UPDATE requests SET response = $3 WHERE tenant = $1 AND key = $2",
            values![&key, response],
        )
        .map(drop)
    }

    /// The fingerprint of the request that claimed the key, and its response unless that is empty.
    pub fn claimant(&mut self, key: Hash) -> Result<Option<(Hash, Vec<u8>)>> {
        let sql = "SELECT fingerprint, response FROM requests WHERE tenant = $1 AND key = $2";
        self.row(sql, values![&key], |row| Ok((row.hash(0)?, row.bytes(1)?)))
    }
}

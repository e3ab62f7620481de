//! Idempotency keys. A key is claimed in the transaction of its request's effect, so a request that
//! is sent again finds either both or neither.

use std::sync::atomic::AtomicBool;

use chargebook_base::clock::now;
use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::DAY;

use crate::db::Db;
use crate::value::values;

pub struct IdempotencyKey {
    pub key: Hash,
    /// The hash of the whole request.
    pub fingerprint: Hash,
    pub claimed: AtomicBool,
}

/// The request that claimed a key.
pub struct Claimant {
    pub fingerprint: Hash,
    /// Empty until the request's response has been stored.
    pub response: Vec<u8>,
}

impl Db<'_> {
    /// Claims the key if it is free, and returns whether it was. A key is kept for a week.
    pub fn claim(&mut self, key: &IdempotencyKey) -> Result<bool> {
        self.execute(
            "DELETE FROM requests WHERE tenant = $1 AND created_at < $2",
            values![now() - 7 * DAY],
        )?;
        let sql = "INSERT INTO requests (tenant, key, fingerprint, created_at, response) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT DO NOTHING";
        Ok(self.execute(sql, values![&key.key, &key.fingerprint, now(), &[][..]])? > 0)
    }

    pub fn answer(&mut self, key: Hash, response: &[u8]) -> Result<()> {
        self.execute(
            "UPDATE requests SET response = $3 WHERE tenant = $1 AND key = $2",
            values![&key, response],
        )
        .map(drop)
    }

    pub fn claimant(&mut self, key: Hash) -> Result<Option<Claimant>> {
        let sql = "SELECT fingerprint, response FROM requests WHERE tenant = $1 AND key = $2";
        self.row(sql, values![&key], |row| {
            Ok(Claimant { fingerprint: row.hash(0)?, response: row.bytes(1)? })
        })
    }
}

//! The console's sessions, by the hashes of their cookies. They are of no one tenant.

use chargebook_engine::blob::Hash;

use super::db::Db;
use super::value::{json, values};
use crate::auth::session::Session;
use crate::error::Result;
use crate::files::now;

impl Db<'_> {
    /// It also drops those that have expired.
    pub fn add_session(&mut self, hash: Hash, expires_at: i64, session: &Session) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE expires_at <= $2 AND $1 IS NOT NULL";
        self.execute(sql, values![now()])?;
        let sql = "INSERT INTO sessions (hash, expires_at, record) SELECT $2, $3, $4 WHERE $1 IS NOT NULL";
        self.execute(sql, values![&hash, expires_at, json(session)?]).map(drop)
    }

    pub fn session(&mut self, hash: Hash) -> Result<Option<Session>> {
        let sql =
            "SELECT record FROM sessions WHERE hash = $2 AND expires_at > $3 AND $1 IS NOT NULL";
        self.row(sql, values![&hash, now()], |row| row.json(0))
    }

    pub fn end_session(&mut self, hash: Hash) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE hash = $2 AND $1 IS NOT NULL";
        self.execute(sql, values![&hash]).map(drop)
    }
}

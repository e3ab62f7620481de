//! The console's sessions, by the hashes of their cookies. A session belongs to no tenant.

use chargebook_base::clock::now;
use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use serde::{Deserialize, Serialize};

use crate::db::Db;
use crate::value::{json, values};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Session {
    /// Signed in with a Chargebook token, which has this hash.
    Token(Hash),
    /// Signed in through the identity provider, which gave these claims.
    Claims(serde_json::Value),
    /// A link of the demo's, which signs its reader in with this token.
    Link(Hash),
}

impl Db<'_> {
    /// Adds a session, and drops the sessions that have expired.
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

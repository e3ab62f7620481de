//! Tokens, by the hashes of their secrets.

use chargebook_engine::blob::Hash;

use super::db::Db;
use super::value::{json, values};
use crate::auth::Token;
use crate::error::Result;

impl Db<'_> {
    pub fn next_token(&mut self) -> Result<u64> {
        self.number("SELECT coalesce(max(id), 0) + 1 FROM tokens WHERE tenant = $1", values![])
    }

    pub fn add_token(&mut self, token: &Token, hash: Hash) -> Result<()> {
        let sql = "INSERT INTO tokens (tenant, id, hash, record) VALUES ($1, $2, $3, $4)";
        self.execute(sql, values![token.id, &hash, json(token)?]).map(drop)
    }

    pub fn update_token(&mut self, token: &Token) -> Result<()> {
        let sql = "UPDATE tokens SET record = $3 WHERE tenant = $1 AND id = $2";
        self.execute(sql, values![token.id, json(token)?]).map(drop)
    }

    /// Up to `limit` of those before an id, the newest first.
    pub fn tokens(&mut self, before: u64, limit: u64) -> Result<Vec<Token>> {
        let sql =
            "SELECT record FROM tokens WHERE tenant = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        self.rows(sql, values![before, limit], |row| row.json(0))
    }

    pub fn token(&mut self, id: u64) -> Result<Option<Token>> {
        self.row("SELECT record FROM tokens WHERE tenant = $1 AND id = $2", values![id], |row| {
            row.json(0)
        })
    }

    /// Of any tenant: the token says which.
    pub fn token_with(&mut self, hash: Hash) -> Result<Option<Token>> {
        self.row(
            "SELECT record FROM tokens WHERE hash = $2 AND $1 IS NOT NULL",
            values![&hash],
            |row| row.json(0),
        )
    }

    /// Of any tenant.
    pub fn has_tokens(&mut self) -> Result<bool> {
        Ok(self.number("SELECT count(*) FROM tokens WHERE $1 IS NOT NULL", values![])? > 0)
    }
}

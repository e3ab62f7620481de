//! Tokens, by the hashes of their secrets.

use std::str::FromStr;

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TokenId;
use crate::db::Db;
use crate::value::{json, values};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Sends and voids facts
    Ingest,
    /// Proposes rules, and computes drafts
    Author,
    /// Approves rules, closes, restates and makes entries
    Approver,
    /// Reads everything
    Auditor,
    /// Reads statements and their explanations
    Viewer,
    /// Has every role, and manages tokens and keys
    Admin,
}

impl FromStr for Role {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let role = Self::ALL.into_iter().find(|role| role.name() == name);
        role.ok_or("it is not ingest, author, approver, auditor, viewer or admin")
    }
}

impl Role {
    pub const ALL: [Self; 6] =
        [Self::Ingest, Self::Author, Self::Approver, Self::Auditor, Self::Viewer, Self::Admin];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Author => "author",
            Self::Approver => "approver",
            Self::Auditor => "auditor",
            Self::Viewer => "viewer",
            Self::Admin => "admin",
        }
    }

    pub fn can_be_limited(self) -> bool {
        matches!(self, Self::Author | Self::Viewer)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub id: TokenId,
    pub tenant: String,
    /// The person or system that it stands for.
    pub name: String,
    pub roles: Vec<Role>,
    pub cost_center: Option<String>,
    pub created_by: String,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    pub revoked: bool,
}

impl Token {
    /// Whether it is neither revoked nor expired.
    pub fn works(&self) -> bool {
        !self.revoked && Timestamp::now() < self.expires_at
    }
}

impl Db<'_> {
    pub fn next_token(&mut self) -> Result<TokenId> {
        self.number("SELECT coalesce(max(id), 0) + 1 FROM tokens WHERE tenant = $1", values![])
            .map(TokenId)
    }

    pub fn add_token(&mut self, token: &Token, hash: Hash) -> Result<()> {
        let sql = "INSERT INTO tokens (tenant, id, hash, record) VALUES ($1, $2, $3, $4)";
        self.execute(sql, values![token.id, &hash, json(token)?]).map(drop)
    }

    pub fn update_token(&mut self, token: &Token) -> Result<()> {
        let sql = "UPDATE tokens SET record = $3 WHERE tenant = $1 AND id = $2";
        self.execute(sql, values![token.id, json(token)?]).map(drop)
    }

    /// Up to `limit` tokens before an id, the newest first.
    pub fn tokens(&mut self, before: u64, limit: u64) -> Result<Vec<Token>> {
        let sql =
            "SELECT record FROM tokens WHERE tenant = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        self.rows(sql, values![before, limit], |row| row.json(0))
    }

    pub fn token(&mut self, id: TokenId) -> Result<Option<Token>> {
        self.row("SELECT record FROM tokens WHERE tenant = $1 AND id = $2", values![id], |row| {
            row.json(0)
        })
    }

    /// The token whose secret has this hash, in whichever tenant it is.
    pub fn token_with(&mut self, hash: Hash) -> Result<Option<Token>> {
        self.row(
            "SELECT record FROM tokens WHERE hash = $2 AND $1 IS NOT NULL",
            values![&hash],
            |row| row.json(0),
        )
    }

    /// Whether any tenant of the store has a token.
    pub fn has_tokens(&mut self) -> Result<bool> {
        Ok(self.number("SELECT count(*) FROM tokens WHERE $1 IS NOT NULL", values![])? > 0)
    }
}

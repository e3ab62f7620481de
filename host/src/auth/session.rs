//! A person who is signed in to the console. Their roles are looked up afresh for each page.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::HOUR;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::error::{Error, Kind, Result};
use crate::files::{now, secret};
use crate::service::Service;
use crate::store::Store;

const LIFETIME: i64 = 8 * HOUR;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Session {
    /// By the hash of a token of ours.
    Token(Hash),
    /// What the identity provider said of them.
    Claims(serde_json::Value),
    /// A link of the demo's, which signs its reader in with this token.
    Link(Hash),
}

pub fn signed_out() -> Error {
    Kind::Unauthenticated.because("you are not signed in any more", "sign in again")
}

impl Session {
    /// Returns its secret, which is not stored.
    pub fn start(&self, store: &Store) -> Result<String> {
        let secret = secret()?;
        store
            .write("", |db| db.add_session(Hash::of(secret.as_bytes()), now() + LIFETIME, self))?;
        Ok(secret)
    }

    pub fn find(store: &Store, secret: &str) -> Result<Self> {
        store.read("", |db| db.session(Hash::of(secret.as_bytes())))?.ok_or_else(signed_out)
    }

    pub fn end(store: &Store, secret: &str) -> Result<()> {
        let hash = Hash::of(secret.as_bytes());
        // A stranger's made-up cookie must not cost a write.
        match store.read("", |db| db.session(hash))? {
            Some(Self::Link(_)) | None => Ok(()),
            Some(_) => store.write("", |db| db.end_session(hash)),
        }
    }

    pub fn caller(&self, service: &Service) -> Result<Caller> {
        match (self, &service.oidc) {
            (Self::Token(hash), _) => Caller::with_token(&service.store, *hash),
            // A session has `oid` even if it is null, unless it began before that claim was kept.
            (Self::Claims(claims), Some(provider)) if claims.get("oid").is_some() => {
                provider.caller(claims, &service.settings)
            }
            _ => Err(signed_out()),
        }
    }
}

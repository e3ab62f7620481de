//! A person who is signed in to the console. Their roles are looked up afresh for each page.

use chargebook_base::clock::now;
use chargebook_base::error::{Error, Kind, Result};
use chargebook_base::random::secret;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::HOUR;
use chargebook_store::{Session, Store};

const LIFETIME: i64 = 8 * HOUR;

pub(crate) fn signed_out() -> Error {
    Kind::Unauthenticated.because("you are not signed in any more", "sign in again")
}

/// Returns the session's secret, which is not stored.
pub fn start(session: &Session, store: &Store) -> Result<String> {
    let secret = secret()?;
    store.write("", |db| db.add_session(Hash::of(secret.as_bytes()), now() + LIFETIME, session))?;
    Ok(secret)
}

pub(crate) fn find(store: &Store, secret: &str) -> Result<Session> {
    store.read("", |db| db.session(Hash::of(secret.as_bytes())))?.ok_or_else(signed_out)
}

pub(crate) fn end(store: &Store, secret: &str) -> Result<()> {
    let hash = Hash::of(secret.as_bytes());
    // A stranger's made-up cookie must not cost a write.
    match store.read("", |db| db.session(hash))? {
        Some(Session::Link(_)) | None => Ok(()),
        Some(_) => store.write("", |db| db.end_session(hash)),
    }
}

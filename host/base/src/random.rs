//! Random bytes from the operating system.

use chargebook_format::blob::Hash;

use crate::error::{Error, Result};

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let failed =
        |error| Error::new(format!("the system gave no random bytes: {error}"), "try again");
    getrandom::fill(&mut bytes).map_err(failed).map(|()| bytes)
}

/// 256 random bits, in hex.
pub fn secret() -> Result<String> {
    Ok(Hash(random()?).to_string())
}

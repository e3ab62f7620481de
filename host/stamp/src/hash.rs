//! The hash functions that a stamp may rest on.

use der::asn1::ObjectIdentifier;
use der::oid::db::rfc5912::{ID_SHA_1, ID_SHA_256, ID_SHA_384, ID_SHA_512};
use ring::digest::{self, Digest};

use crate::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub(crate) fn named(oid: ObjectIdentifier) -> Result<Self, Fault> {
        let name = match oid {
            ID_SHA_256 => return Ok(Self::Sha256),
            ID_SHA_384 => return Ok(Self::Sha384),
            ID_SHA_512 => return Ok(Self::Sha512),
            ID_SHA_1 => "SHA-1".to_owned(),
            other => other.to_string(),
        };
        Err(Fault::new(format!("uses the hash {name}, and not SHA-256, SHA-384 or SHA-512")))
    }

    pub(crate) fn algorithm(self) -> &'static digest::Algorithm {
        match self {
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        }
    }

    pub(crate) fn of(self, data: &[u8]) -> Digest {
        digest::digest(self.algorithm(), data)
    }
}

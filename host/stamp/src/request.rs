//! The request that is sent to an authority.

use der::Encode;
use der::asn1::{AnyRef, OctetStringRef};
use der::oid::db::rfc5912::ID_SHA_256;
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::hash::Hash;
use crate::syntax::{MessageImprint, TimeStampReq};

/// A `TimeStampReq` in DER for the SHA-256 of `data`, which asks for the signer's certificate too.
pub fn request(data: &[u8], nonce: u64) -> Vec<u8> {
    // Encoding fails only on a length that overflows, and a request is under a hundred bytes.
    encode(Hash::Sha256.of(data).as_ref(), nonce).unwrap_or_default()
}

fn encode(digest: &[u8], nonce: u64) -> der::Result<Vec<u8>> {
    let message_imprint = MessageImprint {
        hash_algorithm: AlgorithmIdentifierRef { oid: ID_SHA_256, parameters: Some(AnyRef::NULL) },
        hashed_message: OctetStringRef::new(digest)?,
    };
    TimeStampReq { version: 1, message_imprint, nonce, cert_req: true }.to_der()
}

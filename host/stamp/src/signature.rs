//! The check of a token's signature against its signer's key.

use der::Encode;
use der::asn1::ObjectIdentifier;
use der::oid::db::rfc5912 as oid;
use rustls_pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::{RawPublicKeyEntity, ring as algorithm};

use crate::Fault;
use crate::certificate::Certificate;
use crate::hash::Hash;

pub(crate) struct Signature<'a> {
    pub scheme: ObjectIdentifier,
    pub hash: Hash,
    pub bytes: &'a [u8],
}

impl Signature<'_> {
    pub(crate) fn check(&self, message: &[u8], signer: &Certificate) -> Result<(), Fault> {
        let key = signer.fields.subject_public_key_info.to_der().map_err(Fault::malformed)?;
        let key = SubjectPublicKeyInfoDer::from(key);
        let key = RawPublicKeyEntity::try_from(&key).map_err(|_| self.unsupported())?;
        for algorithm in self.algorithms() {
            match key.verify_signature(algorithm, message, self.bytes) {
                Ok(()) => return Ok(()),
                Err(webpki::Error::InvalidSignatureForPublicKey) => {
                    return Err(Fault::new("has a signature that does not verify"));
                }
                // The algorithm is for another kind of key.
                Err(_) => {}
            }
        }
        Err(self.unsupported())
    }

    /// One algorithm for each kind of key. A scheme may name only the kind of key, and leave the
    /// hash to the signer's digest algorithm.
    fn algorithms(&self) -> Vec<&'static dyn SignatureVerificationAlgorithm> {
        match (self.hash, self.scheme) {
            (Hash::Sha256, oid::RSA_ENCRYPTION | oid::SHA_256_WITH_RSA_ENCRYPTION) => {
                vec![algorithm::RSA_PKCS1_2048_8192_SHA256]
            }
            (Hash::Sha384, oid::RSA_ENCRYPTION | oid::SHA_384_WITH_RSA_ENCRYPTION) => {
                vec![algorithm::RSA_PKCS1_2048_8192_SHA384]
            }
            (Hash::Sha512, oid::RSA_ENCRYPTION | oid::SHA_512_WITH_RSA_ENCRYPTION) => {
                vec![algorithm::RSA_PKCS1_2048_8192_SHA512]
            }
            (Hash::Sha256, oid::ID_RSASSA_PSS) => {
                vec![algorithm::RSA_PSS_2048_8192_SHA256_LEGACY_KEY]
            }
            (Hash::Sha384, oid::ID_RSASSA_PSS) => {
                vec![algorithm::RSA_PSS_2048_8192_SHA384_LEGACY_KEY]
            }
            (Hash::Sha512, oid::ID_RSASSA_PSS) => {
                vec![algorithm::RSA_PSS_2048_8192_SHA512_LEGACY_KEY]
            }
            (Hash::Sha256, oid::ID_EC_PUBLIC_KEY | oid::ECDSA_WITH_SHA_256) => {
                vec![algorithm::ECDSA_P256_SHA256, algorithm::ECDSA_P384_SHA256]
            }
            (Hash::Sha384, oid::ID_EC_PUBLIC_KEY | oid::ECDSA_WITH_SHA_384) => {
                vec![algorithm::ECDSA_P256_SHA384, algorithm::ECDSA_P384_SHA384]
            }
            (Hash::Sha512, oid::ID_EC_PUBLIC_KEY | oid::ECDSA_WITH_SHA_512) => {
                vec![&crate::p384_sha512::P384Sha512]
            }
            _ => Vec::new(),
        }
    }

    fn unsupported(&self) -> Fault {
        Fault::new(format!(
            "is signed with a key or an algorithm ({}) that is not supported",
            self.scheme
        ))
    }
}

//! Checks the signatures of an identity provider's tokens with `ring`, which TLS needs anyway.
//!
//! Only public keys are taken. A shared secret in a published key set would let anyone sign.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::signature::{
    self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: verifier,
    // These make a JWK or its thumbprint, and checking a token does neither.
    key_utils: KeyUtils::new_unimplemented(),
};

/// It must be called before a token is decoded, and may be called again.
pub fn install() {
    let _ = RING.install_default();
}

enum PublicKey {
    Rsa(&'static RsaParameters, RsaPublicKeyComponents<Vec<u8>>),
    Curve(UnparsedPublicKey<Vec<u8>>),
}

struct RingVerifier {
    algorithm: Algorithm,
    key: PublicKey,
}

fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    if key.family() != algorithm.family() {
        return Err(ErrorKind::InvalidKeyFormat.into());
    }
    let key = match algorithm {
        Algorithm::RS256 => rsa_key(&signature::RSA_PKCS1_2048_8192_SHA256, key),
        Algorithm::RS384 => rsa_key(&signature::RSA_PKCS1_2048_8192_SHA384, key),
        Algorithm::RS512 => rsa_key(&signature::RSA_PKCS1_2048_8192_SHA512, key),
        Algorithm::PS256 => rsa_key(&signature::RSA_PSS_2048_8192_SHA256, key),
        Algorithm::PS384 => rsa_key(&signature::RSA_PSS_2048_8192_SHA384, key),
        Algorithm::PS512 => rsa_key(&signature::RSA_PSS_2048_8192_SHA512, key),
        Algorithm::ES256 => curve_key(&signature::ECDSA_P256_SHA256_FIXED, key),
        Algorithm::ES384 => curve_key(&signature::ECDSA_P384_SHA384_FIXED, key),
        Algorithm::EdDSA => curve_key(&signature::ED25519, key),
        _ => Err(ErrorKind::InvalidAlgorithm.into()),
    }?;
    Ok(Box::new(RingVerifier { algorithm: *algorithm, key }))
}

fn rsa_key(parameters: &'static RsaParameters, key: &DecodingKey) -> Result<PublicKey> {
    let DecodingKeyKind::RsaModulusExponent { n, e } = key.kind() else {
        return Err(ErrorKind::InvalidKeyFormat.into());
    };
    // Some providers write a zero byte before the modulus, which `ring` would refuse.
    let trimmed = |number: &[u8]| number.iter().copied().skip_while(|byte| *byte == 0).collect();
    Ok(PublicKey::Rsa(parameters, RsaPublicKeyComponents { n: trimmed(n), e: trimmed(e) }))
}

fn curve_key(
    algorithm: &'static dyn VerificationAlgorithm,
    key: &DecodingKey,
) -> Result<PublicKey> {
    Ok(PublicKey::Curve(UnparsedPublicKey::new(algorithm, key.try_get_as_bytes()?.to_vec())))
}

impl Verifier<Vec<u8>> for RingVerifier {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> std::result::Result<(), Error> {
        let verdict = match &self.key {
            PublicKey::Rsa(parameters, key) => key.verify(parameters, message, signature),
            PublicKey::Curve(key) => key.verify(message, signature),
        };
        verdict.map_err(|_| Error::new())
    }
}

impl JwtVerifier for RingVerifier {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}

#[cfg(test)]
mod tests {
    use jsonwebtoken::jwk::Jwk;
    use serde::Deserialize;

    use super::*;

    /// Signatures of `MESSAGE`, made with Node.js under keys that were then thrown away.
    const VECTORS: &str = include_str!("signatures.json");
    const MESSAGE: &[u8] = b"made-up";

    #[derive(Deserialize)]
    struct SigningKey {
        jwk: Jwk,
        signatures: Vec<(Algorithm, String)>,
    }

    fn verifies(jwk: &Jwk, algorithm: Algorithm, message: &[u8], signature: &str) -> bool {
        install();
        let key = DecodingKey::from_jwk(jwk).unwrap();
        jsonwebtoken::crypto::verify(signature, message, &key, algorithm).unwrap_or(false)
    }

    #[test]
    fn a_signature_verifies_only_for_its_own_public_key_and_message() {
        let keys: Vec<SigningKey> = serde_json::from_str(VECTORS).unwrap();
        let mut accepted = Vec::new();
        for signer in &keys {
            for (algorithm, signature) in &signer.signatures {
                if verifies(&signer.jwk, *algorithm, MESSAGE, signature) {
                    accepted.push(format!("{algorithm:?}"));
                }
                assert!(!verifies(&signer.jwk, *algorithm, b"altered", signature));
                for other in keys.iter().filter(|other| other.jwk != signer.jwk) {
                    assert!(!verifies(&other.jwk, *algorithm, MESSAGE, signature));
                }
            }
        }
        // The last RS256 has a zero before its modulus. The vectors' HS256 is refused.
        assert_eq!(
            accepted.join(" "),
            "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 EdDSA RS256"
        );
    }
}

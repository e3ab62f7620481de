//! An identity provider's keys and tokens, read as `auth/oidc.rs` of the server reads them.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;

use crate::{causes, in_repository, signatures};

/// A public key, and its signatures of a text that is no token.
#[derive(Deserialize)]
pub struct SampleKey {
    pub jwk: Value,
    pub signatures: Vec<(Algorithm, String)>,
}

pub static SAMPLE_KEYS: LazyLock<Vec<SampleKey>> = LazyLock::new(|| {
    signatures::install();
    let path = in_repository("host/server/src/auth/signatures.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
});

fn key_of(jwk: &Value) -> Option<DecodingKey> {
    DecodingKey::from_jwk(&Jwk::deserialize(jwk).ok()?).ok()
}

/// No key makes a sample's signature pass for another text.
pub fn read_key_set(bytes: &[u8]) {
    let Ok(set) = serde_json::from_slice::<Value>(bytes) else { return };
    for key in set["keys"].as_array().into_iter().flatten().filter_map(key_of).take(3) {
        for (algorithm, signature) in SAMPLE_KEYS.iter().flat_map(|it| &it.signatures) {
            let verdict = jsonwebtoken::crypto::verify(signature, b"altered", &key, *algorithm);
            assert!(!verdict.unwrap_or(false));
        }
    }
}

/// The text has a line each for the header, the claims and the signature. The sample's keys have
/// signed no token, so none passes.
pub fn read_token(text: &str) {
    let lines = Vec::from_iter(text.splitn(3, '\n'));
    let [header, claims, signature] = lines[..] else { return };
    let encoded = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
    let token = format!("{}.{signature}", encoded.join("."));
    let Ok(header) = jsonwebtoken::decode_header(&token) else { return };
    for key in SAMPLE_KEYS.iter().filter_map(|it| key_of(&it.jwk)) {
        let decoded = jsonwebtoken::decode::<Value>(&token, &key, &Validation::new(header.alg));
        let cause = causes::of_refusal(&token, Some(decoded.unwrap_err().kind()), "issuer", "api");
        // It goes to the operator's log, so a stranger must not be able to fill that.
        assert!(cause.len() < 2_000 && !cause.contains('\n'));
    }
    let claims = serde_json::from_str(claims).unwrap_or_default();
    causes::has_group_overage(&claims, "groups");
    assert!(causes::of_no_roles(&claims, "groups").len() < 2_000);
}

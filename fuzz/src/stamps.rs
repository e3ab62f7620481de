//! Makes an RFC 3161 token around any content and certificate, under the sample signer's key.

use std::sync::LazyLock;

use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};

use crate::sample;

/// The responses and the token that the sample's root vouches for.
pub const TRUE_STAMPS: [&str; 3] = ["stamps/p256.tsr", "stamps/rsa.tsr", "stamps/p384.tst"];

const OCTETS: u8 = 0x04;
const IDENTIFIER: u8 = 0x06;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const CONTEXT_0: u8 = 0xa0;

const SHA_256: &[u8] = b"\x60\x86\x48\x01\x65\x03\x04\x02\x01";
const ECDSA_WITH_SHA_256: &[u8] = b"\x2a\x86\x48\xce\x3d\x04\x03\x02";
const SIGNED_DATA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02";
const CONTENT_TYPE: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x03";
const MESSAGE_DIGEST: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x04";
const TST_INFO: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x10\x01\x04";
const SIGNING_CERTIFICATE: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x10\x02\x2f";
const VERSION_3: &[u8] = b"\x02\x01\x03";

static KEY: LazyLock<EcdsaKeyPair> = LazyLock::new(|| {
    let secret = sample("stamps/signer.pk8");
    EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &secret, &SystemRandom::new())
        .unwrap()
});

fn der(tag: u8, members: &[&[u8]]) -> Vec<u8> {
    let content = members.concat();
    let digits = content.len().to_be_bytes().into_iter().skip_while(|digit| *digit == 0);
    let digits = Vec::from_iter(digits);
    match content.len() {
        length @ 0..0x80 => [&[tag, length as u8], &content[..]].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], &digits[..], &content].concat(),
    }
}

fn identifier(bytes: &[u8]) -> Vec<u8> {
    der(IDENTIFIER, &[bytes])
}

fn sequence(members: &[&[u8]]) -> Vec<u8> {
    der(SEQUENCE, members)
}

/// `content` stands for a `TSTInfo`, and `certificate` for the signer's.
pub fn token(content: &[u8], certificate: &[u8]) -> Vec<u8> {
    let hash = |bytes| der(OCTETS, &[digest(&SHA256, bytes).as_ref()]);
    let attribute = |kind, value: &[u8]| sequence(&[&identifier(kind), &der(SET, &[value])]);
    let certificate_ids = sequence(&[&sequence(&[&hash(certificate)])]);
    let attributes = [
        attribute(CONTENT_TYPE, &identifier(TST_INFO)),
        attribute(MESSAGE_DIGEST, &hash(content)),
        attribute(SIGNING_CERTIFICATE, &sequence(&[&certificate_ids])),
    ]
    .concat();
    let signature = KEY.sign(&SystemRandom::new(), &der(SET, &[&attributes])).unwrap();
    let hash_algorithm = sequence(&[&identifier(SHA_256)]);
    let signer_id = sequence(&[]);
    let signer = sequence(&[
        VERSION_3,
        &signer_id,
        &hash_algorithm,
        &der(CONTEXT_0, &[&attributes]),
        &sequence(&[&identifier(ECDSA_WITH_SHA_256)]),
        &der(OCTETS, &[signature.as_ref()]),
    ]);
    let signed_data = sequence(&[
        VERSION_3,
        &der(SET, &[&hash_algorithm]),
        &sequence(&[&identifier(TST_INFO), &der(CONTEXT_0, &[&der(OCTETS, &[content])])]),
        &der(CONTEXT_0, &[certificate]),
        &der(SET, &[&signer]),
    ]);
    sequence(&[&identifier(SIGNED_DATA), &der(CONTEXT_0, &[&signed_data])])
}

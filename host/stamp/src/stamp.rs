//! A time stamp whose signature has been verified, and what it states.

use der::asn1::AnyRef;
use der::{Decode, Encode, Tag, Tagged};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rustls_pki_types::CertificateDer;

use crate::certificate::Certificate;
use crate::hash::Hash;
use crate::syntax::TstInfo;
use crate::{Authorities, Fault, response, token};

/// The most that a response or a token may hold. Real ones have up to about 8 KiB.
pub const MAX_STAMP_BYTES: usize = 64 * 1024;

/// A token that was signed by the certificate in it. Anyone can make such a certificate, so a
/// stamp is evidence only after [`Stamp::check_issued_by`].
#[derive(Clone, Debug)]
pub struct Stamp {
    token: Vec<u8>,
    time: Timestamp,
    nonce: Option<u64>,
    hash: Hash,
    imprint: Vec<u8>,
    signer: Certificate,
    certificates: Vec<CertificateDer<'static>>,
}

impl Stamp {
    /// Reads an authority's response or a bare token, and verifies its signature.
    pub fn read(bytes: &[u8]) -> Result<Self, Fault> {
        if bytes.len() > MAX_STAMP_BYTES {
            return Err(Fault::new(format!("is larger than {} KiB", MAX_STAMP_BYTES / 1024)));
        }
        let token = response::token_in(bytes)?;
        let signed = token::open(&token)?;
        let info = TstInfo::from_der(signed.content).map_err(Fault::malformed)?;
        if info.version != 1 {
            return Err(Fault::new(format!(
                "is of version {}, and only version 1 is known",
                info.version
            )));
        }
        Ok(Self {
            time: read_time(info.gen_time)
                .ok_or_else(|| Fault::new("has a time that cannot be read"))?,
            nonce: info.nonce.and_then(|nonce| u64::from_der(&nonce.to_der().ok()?).ok()),
            hash: Hash::named(info.message_imprint.hash_algorithm.oid)?,
            imprint: info.message_imprint.hashed_message.as_bytes().to_vec(),
            signer: signed.signer,
            certificates: signed.certificates,
            token,
        })
    }

    /// When the authority saw the data, by its own clock.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// The subject of the signer's certificate, such as `CN=Stamps,O=Example`.
    pub fn authority(&self) -> String {
        self.signer.subject()
    }

    /// The request's nonce, if it had one that fits.
    pub fn nonce(&self) -> Option<u64> {
        self.nonce
    }

    /// Whether `data` is what was stamped.
    pub fn is_of(&self, data: &[u8]) -> bool {
        self.hash.of(data).as_ref() == self.imprint
    }

    /// The bare token, byte for byte as the authority sent it.
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// Checks that the signer is one of the authorities, or has a chain to one, as of the stamp's time.
    pub fn check_issued_by(&self, authorities: &Authorities) -> Result<(), Fault> {
        authorities.check(&self.signer, &self.certificates, self.time)
    }
}

fn read_time(field: AnyRef) -> Option<Timestamp> {
    field.tag().assert_eq(Tag::GeneralizedTime).ok()?;
    let time = DateTime::strptime("%Y%m%d%H%M%S%.fZ", field.value()).ok()?;
    Offset::UTC.to_timestamp(time).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        read_time(AnyRef::new(Tag::GeneralizedTime, text.as_bytes()).unwrap())
            .map(|time| time.to_string())
    }

    #[test]
    fn a_time_is_in_utc_and_may_have_a_fraction() {
        assert_eq!(read("20260102030405Z").unwrap(), "2026-01-02T03:04:05Z");
        assert_eq!(read("20260102030405.25Z").unwrap(), "2026-01-02T03:04:05.25Z");
        for text in
            ["", "20260102030405", "20260102030405+0100", "20261302030405Z", "99991231235959Z"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}

//! What one X.509 certificate says of itself. Nothing here makes it trusted.

use std::fmt::Write;

use der::Decode;
use der::oid::db::rfc5280::ID_KP_TIME_STAMPING;
use rustls_pki_types::{CertificateDer, UnixTime};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage};
use x509_cert::{TbsCertificate, Version};

use crate::fault::printable;

/// The decoder sorts the parts of a name in quadratic time.
pub(crate) const MAX_CERTIFICATE_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug)]
pub(crate) struct Certificate {
    pub der: CertificateDer<'static>,
    pub fields: TbsCertificate,
}

impl Certificate {
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        if bytes.len() > MAX_CERTIFICATE_BYTES {
            return None;
        }
        let fields = x509_cert::Certificate::from_der(bytes).ok()?.tbs_certificate;
        Some(Self { der: bytes.to_vec().into(), fields })
    }

    /// The subject as RFC 4514 writes it.
    pub(crate) fn subject(&self) -> String {
        let mut subject = String::new();
        match write!(subject, "{}", self.fields.subject) {
            Ok(()) => printable(&subject),
            Err(_) => "an authority whose name cannot be read".to_owned(),
        }
    }

    pub(crate) fn may_stamp(&self) -> bool {
        let usage = self.fields.get::<ExtendedKeyUsage>();
        matches!(usage, Ok(Some((_, purposes))) if purposes.0.contains(&ID_KP_TIME_STAMPING))
    }

    /// An old root of version 1 has no extensions in which to say so.
    pub(crate) fn may_issue(&self) -> bool {
        let constraints = self.fields.get::<BasicConstraints>();
        self.fields.version == Version::V1
            || matches!(constraints, Ok(Some((_, basic))) if basic.ca)
    }

    pub(crate) fn is_valid_at(&self, time: UnixTime) -> bool {
        let first_second = self.fields.validity.not_before.to_unix_duration().as_secs();
        let last_second = self.fields.validity.not_after.to_unix_duration().as_secs();
        (first_second..=last_second).contains(&time.as_secs())
    }
}

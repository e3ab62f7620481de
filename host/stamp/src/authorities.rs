//! The certificates that a reader trusts, and the check of a signer against them.

use std::time::Duration;

use der::asn1::ObjectIdentifier;
use der::oid::db::rfc5280::ID_KP_TIME_STAMPING;
use jiff::Timestamp;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, Error, KeyUsage};

use crate::Fault;
use crate::certificate::{Certificate, MAX_CERTIFICATE_BYTES};

/// The most that a file of certificates may hold. A system's list of roots has about 250 KiB.
pub const MAX_AUTHORITIES_BYTES: usize = 1024 * 1024;

const TIME_STAMPING: &ObjectIdentifier = &ID_KP_TIME_STAMPING;

/// Certificates that are each trusted, whether a root, an intermediate or an authority's own.
#[derive(Clone, Debug)]
pub struct Authorities {
    certificates: Vec<Certificate>,
}

impl Authorities {
    /// Reads every certificate in a PEM file, or one certificate in DER.
    pub fn from_pem(bytes: &[u8]) -> Result<Self, Fault> {
        if bytes.len() > MAX_AUTHORITIES_BYTES {
            return Err(Fault::new(format!("is larger than {} KiB", MAX_AUTHORITIES_BYTES / 1024)));
        }
        if let Some(certificate) = Certificate::read(bytes) {
            return Ok(Self { certificates: vec![certificate] });
        }
        let mut certificates = Vec::new();
        for (index, section) in CertificateDer::pem_slice_iter(tidy(bytes).as_bytes()).enumerate() {
            let is_too_large = section.as_ref().is_ok_and(|der| der.len() > MAX_CERTIFICATE_BYTES);
            let fault = if is_too_large { "is larger than 16 KiB" } else { "cannot be read" };
            let certificate = section.ok().and_then(|der| Certificate::read(&der));
            let unreadable =
                || Fault::new(format!("has a certificate that {fault} (number {})", index + 1));
            certificates.push(certificate.ok_or_else(unreadable)?);
        }
        if certificates.is_empty() {
            return Err(Fault::new(
                "has no certificate of up to 16 KiB: one in PEM starts with -----BEGIN CERTIFICATE-----",
            ));
        }
        Ok(Self { certificates })
    }

    pub(crate) fn check(
        &self,
        signer: &Certificate,
        intermediates: &[CertificateDer],
        stamped_at: Timestamp,
    ) -> Result<(), Fault> {
        let seconds = u64::try_from(stamped_at.as_second()).map_err(|_| outside_validity())?;
        let time = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
        if !signer.is_valid_at(time) {
            return Err(outside_validity());
        }
        if self.certificates.iter().any(|trusted| trusted.der == signer.der) {
            return Ok(());
        }

        // webpki takes an anchor for a bare name and key, so its dates and its role are checked here.
        let issuers = self.certificates.iter().filter(|trusted| trusted.may_issue());
        let (current, lapsed): (Vec<_>, Vec<_>) =
            issuers.partition(|issuer| issuer.is_valid_at(time));
        match find_chain(signer, intermediates, &current, time) {
            Ok(()) => Ok(()),
            Err(_) if find_chain(signer, intermediates, &lapsed, time).is_ok() => {
                Err(outside_validity())
            }
            Err(error) => Err(explain(&error, signer)),
        }
    }
}

/// Starts each marker on a line of its own. The PEM reader passes over a certificate that is
/// indented, or follows a byte order mark, or was joined to a file with no final line break.
fn tidy(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace("-----BEGIN ", "\n-----BEGIN ");
    text.lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

fn find_chain(
    signer: &Certificate,
    intermediates: &[CertificateDer],
    issuers: &[&Certificate],
    time: UnixTime,
) -> Result<(), Error> {
    let anchors: Vec<TrustAnchor> = issuers
        .iter()
        .filter_map(|issuer| webpki::anchor_from_trusted_cert(&issuer.der).ok())
        .collect();
    // An intermediate need not list its purposes. The signer's were checked when the stamp was read.
    let usage = KeyUsage::required_if_present(TIME_STAMPING.as_bytes());
    let signer = EndEntityCert::try_from(&signer.der)?;
    signer.verify_for_usage(
        ALL_VERIFICATION_ALGS,
        &anchors,
        intermediates,
        time,
        usage,
        None,
        None,
    )?;
    Ok(())
}

fn outside_validity() -> Fault {
    Fault::new("is dated when a certificate of its authority was not valid")
}

fn explain(error: &Error, signer: &Certificate) -> Fault {
    let reason = match error {
        Error::CertExpired { .. } | Error::CertNotValidYet { .. } => return outside_validity(),
        Error::UnknownIssuer | Error::InvalidSignatureForPublicKey => {
            "none of the trusted certificates vouches for"
        }
        Error::RequiredEkuNotFoundContext(_) => "has an issuer that may not certify time stamping",
        Error::EndEntityUsedAsCa | Error::PathLenConstraintViolated => {
            "has an issuer that may not issue certificates"
        }
        Error::CaUsedAsEndEntity => {
            "signs with a CA's certificate that is not itself among the trusted ones"
        }
        Error::UnsupportedCriticalExtension => {
            "has a critical extension in its chain that is not supported"
        }
        Error::UnsupportedSignatureAlgorithmContext(_)
        | Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            "has a signature algorithm in its chain that is not supported"
        }
        other => &format!("has a chain of certificates that does not verify ({other})"),
    };
    Fault::new(format!("is signed by {}, which {reason}", signer.subject()))
}

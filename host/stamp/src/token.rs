//! A token's CMS envelope. Its content comes out only if a time-stamping certificate signed it.

use der::asn1::{AnyRef, ObjectIdentifier, OctetStringRef};
use der::oid::db::rfc5911::{ID_CONTENT_TYPE, ID_MESSAGE_DIGEST, ID_SIGNED_DATA};
use der::{Decode, Encode, Tag, TagNumber, Tagged};
use ring::digest;
use rustls_pki_types::CertificateDer;

use crate::Fault;
use crate::certificate::Certificate;
use crate::hash::Hash;
use crate::signature::Signature;
use crate::syntax::{
    Attribute, ContentInfo, SignedData, SignerInfo, SigningCertificate, only_member,
};

const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");
const SIGNING_CERTIFICATE_V1: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.2.12");
const SIGNING_CERTIFICATE_V2: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.2.47");
const SIGNED_ATTRIBUTES_TAG: Tag =
    Tag::ContextSpecific { constructed: true, number: TagNumber::N0 };

/// Bounds the search for a chain. Authorities send up to four.
const MAX_CERTIFICATES: usize = 16;

pub(crate) struct SignedContent<'a> {
    /// A `TSTInfo` in DER.
    pub content: &'a [u8],
    pub signer: Certificate,
    /// In any order, and not covered by the signature.
    pub certificates: Vec<CertificateDer<'static>>,
}

pub(crate) fn open(token: &[u8]) -> Result<SignedContent<'_>, Fault> {
    let envelope = ContentInfo::from_der(token).map_err(Fault::malformed)?;
    let signed = envelope.content;
    if envelope.content_type != ID_SIGNED_DATA || signed.content.content_type != TST_INFO {
        return Err(Fault::new("is a signed message of another kind"));
    }
    let content = signed.content.content.as_bytes();
    let info: SignerInfo = only_member(signed.signer_infos).map_err(Fault::malformed)?;
    let hash = Hash::named(info.digest_algorithm.oid)?;
    let attributes = Attributes::read(info.signed_attributes).map_err(Fault::malformed)?;

    if attributes.value::<ObjectIdentifier>(ID_CONTENT_TYPE)? != Some(TST_INFO) {
        return Err(Fault::new("was not signed as a time stamp"));
    }
    let signed_digest = attributes.value::<OctetStringRef>(ID_MESSAGE_DIGEST)?;
    if signed_digest.is_none_or(|digest| digest.as_bytes() != hash.of(content).as_ref()) {
        return Err(Fault::new("was changed after it was signed"));
    }

    let certificates = certificates_in(&signed)?;
    let signer = signer_among(&certificates, &attributes)?;
    let signature =
        Signature { scheme: info.signature_algorithm.oid, hash, bytes: info.signature.as_bytes() };
    signature.check(&attributes.as_signed, &signer)?;
    if !signer.may_stamp() {
        return Err(Fault::new("is signed with a certificate that is not for time stamping"));
    }
    Ok(SignedContent { content, signer, certificates })
}

/// The X.509 certificates. Attribute certificates, which have another tag, are left out.
fn certificates_in(signed: &SignedData) -> Result<Vec<CertificateDer<'static>>, Fault> {
    let members = signed.certificates.as_deref().unwrap_or_default();
    if members.len() > MAX_CERTIFICATES {
        return Err(Fault::new(format!("has more than {MAX_CERTIFICATES} certificates")));
    }
    let certificates = members.iter().filter(|member| member.tag() == Tag::Sequence);
    certificates
        .map(|member| member.to_der().map(CertificateDer::from).map_err(Fault::malformed))
        .collect()
}

/// Finds the signer by the hash in the ESS attribute, which is signed, as the signer's id is not.
fn signer_among(
    certificates: &[CertificateDer],
    attributes: &Attributes,
) -> Result<Certificate, Fault> {
    let unnamed = || Fault::new("does not name its signer's certificate");
    // SHA-1 only picks a certificate here. Its key must still verify, and its chain must hold.
    let (named, default_hash) =
        match attributes.value::<SigningCertificate>(SIGNING_CERTIFICATE_V2)? {
            Some(named) => (named, &digest::SHA256),
            None => (
                attributes.value(SIGNING_CERTIFICATE_V1)?.ok_or_else(unnamed)?,
                &digest::SHA1_FOR_LEGACY_USE_ONLY,
            ),
        };
    let id = named.certificates.first().ok_or_else(unnamed)?;
    let hash = match id.hash_algorithm {
        Some(algorithm) => Hash::named(algorithm.oid)?.algorithm(),
        None => default_hash,
    };
    let signer = certificates
        .iter()
        .find(|certificate| {
            digest::digest(hash, certificate).as_ref() == id.certificate_hash.as_bytes()
        })
        .ok_or_else(|| {
            Fault::new("lacks its signer's certificate, which `openssl ts -query -cert` asks for")
        })?;
    Certificate::read(signer)
        .ok_or_else(|| Fault::new("is signed with a certificate that cannot be read"))
}

struct Attributes<'a> {
    list: Vec<Attribute<'a>>,
    /// CMS signs the attributes under the tag of a set, and not the tag that they are sent with.
    as_signed: Vec<u8>,
}

impl<'a> Attributes<'a> {
    fn read(tagged: AnyRef<'a>) -> der::Result<Self> {
        tagged.tag().assert_eq(SIGNED_ATTRIBUTES_TAG)?;
        let list = AnyRef::new(Tag::Sequence, tagged.value())?.decode_as()?;
        let as_signed = AnyRef::new(Tag::Set, tagged.value())?.to_der()?;
        Ok(Self { list, as_signed })
    }

    /// The value of an attribute that may occur once.
    fn value<T: Decode<'a>>(&self, kind: ObjectIdentifier) -> Result<Option<T>, Fault> {
        let mut matching =
            self.list.iter().filter(|attribute| attribute.kind == AnyRef::from(&kind));
        let first = matching.next();
        if matching.next().is_some() {
            return Err(Fault::new("repeats a signed attribute"));
        }
        first.map(|attribute| only_member(attribute.values)).transpose().map_err(Fault::malformed)
    }
}

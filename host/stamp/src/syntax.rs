//! The ASN.1 structures of RFC 3161 (time stamps), RFC 5652 (CMS) and RFC 5035 (ESS).
//!
//! The `cms` and `x509-tsp` crates declare these too, but they sort each set that they read and
//! refuse a time with a fraction of a second. Here a set stays in the order in which it was signed,
//! and a field that decides nothing stays undecoded.

use der::asn1::{AnyRef, BitStringRef, IntRef, ObjectIdentifier, OctetStringRef, Utf8StringRef};
use der::{Decode, Sequence, Tag, Tagged};
use x509_cert::spki::AlgorithmIdentifierRef;

#[derive(Sequence)]
pub(crate) struct TimeStampReq<'a> {
    pub version: u8,
    pub message_imprint: MessageImprint<'a>,
    pub nonce: u64,
    pub cert_req: bool,
}

#[derive(Sequence)]
pub(crate) struct MessageImprint<'a> {
    pub hash_algorithm: AlgorithmIdentifierRef<'a>,
    pub hashed_message: OctetStringRef<'a>,
}

#[derive(Sequence)]
pub(crate) struct TimeStampResp<'a> {
    pub status: PkiStatusInfo<'a>,
    pub token: Option<AnyRef<'a>>,
}

#[derive(Sequence)]
pub(crate) struct PkiStatusInfo<'a> {
    pub status: u8,
    pub status_string: Option<Vec<Utf8StringRef<'a>>>,
    pub fail_info: Option<BitStringRef<'a>>,
}

#[derive(Sequence)]
pub(crate) struct ContentInfo<'a> {
    pub content_type: ObjectIdentifier,
    #[asn1(context_specific = "0")]
    pub content: SignedData<'a>,
}

#[derive(Sequence)]
pub(crate) struct SignedData<'a> {
    pub version: u8,
    pub digest_algorithms: AnyRef<'a>,
    pub content: EncapsulatedContentInfo<'a>,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", constructed = "true", optional = "true")]
    pub certificates: Option<Vec<AnyRef<'a>>>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", constructed = "true", optional = "true")]
    pub crls: Option<Vec<AnyRef<'a>>>,
    pub signer_infos: AnyRef<'a>,
}

#[derive(Sequence)]
pub(crate) struct EncapsulatedContentInfo<'a> {
    pub content_type: ObjectIdentifier,
    #[asn1(context_specific = "0")]
    pub content: OctetStringRef<'a>,
}

#[derive(Sequence)]
pub(crate) struct SignerInfo<'a> {
    pub version: u8,
    pub signer_id: AnyRef<'a>,
    pub digest_algorithm: AlgorithmIdentifierRef<'a>,
    /// The set under its implicit tag, since the signature is of these very bytes.
    pub signed_attributes: AnyRef<'a>,
    pub signature_algorithm: AlgorithmIdentifierRef<'a>,
    pub signature: OctetStringRef<'a>,
    pub unsigned_attributes: Option<AnyRef<'a>>,
}

#[derive(Sequence)]
pub(crate) struct Attribute<'a> {
    pub kind: AnyRef<'a>,
    pub values: AnyRef<'a>,
}

/// Either version. They differ only in that the second may name its hash.
#[derive(Sequence)]
pub(crate) struct SigningCertificate<'a> {
    pub certificates: Vec<EssCertId<'a>>,
    pub policies: Option<AnyRef<'a>>,
}

#[derive(Sequence)]
pub(crate) struct EssCertId<'a> {
    pub hash_algorithm: Option<AlgorithmIdentifierRef<'a>>,
    pub certificate_hash: OctetStringRef<'a>,
    pub issuer_serial: Option<AnyRef<'a>>,
}

#[derive(Sequence)]
pub(crate) struct TstInfo<'a> {
    pub version: u8,
    pub policy: AnyRef<'a>,
    pub message_imprint: MessageImprint<'a>,
    pub serial_number: AnyRef<'a>,
    pub gen_time: AnyRef<'a>,
    pub accuracy: Option<Vec<AnyRef<'a>>>,
    pub ordering: Option<bool>,
    pub nonce: Option<IntRef<'a>>,
    #[asn1(context_specific = "0", optional = "true")]
    pub tsa: Option<AnyRef<'a>>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", constructed = "true", optional = "true")]
    pub extensions: Option<Vec<AnyRef<'a>>>,
}

/// The member of a set that must have exactly one.
pub(crate) fn only_member<'a, T: Decode<'a>>(set: AnyRef<'a>) -> der::Result<T> {
    set.tag().assert_eq(Tag::Set)?;
    T::from_der(set.value())
}

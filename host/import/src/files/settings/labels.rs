//! The labels whose plain values a book keeps out of the store.

use std::collections::BTreeMap;

use chargebook_format::blob::Hash;

use crate::files::bytes::text::squeezed;

const PSEUDONYM_PREFIX: &str = "anon-";
const PSEUDONYM_DIGITS: usize = 20;
/// How much of a usage file's fingerprint does not depend on `[labels]`.
const CONTENT_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Drop,
    Hash,
}

impl Treatment {
    /// Its key under `[labels]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Drop => "drop",
            Self::Hash => "hash",
        }
    }

    /// As in "the label is dropped".
    pub fn participle(self) -> &'static str {
        match self {
            Self::Drop => "dropped",
            Self::Hash => "hashed",
        }
    }
}

/// The treatment of each label that `[labels]` names, by its name in lower case.
#[derive(Clone, Debug, Default)]
pub struct PersonalLabels(pub BTreeMap<String, Treatment>);

impl PersonalLabels {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn treatment(&self, label: &str) -> Option<Treatment> {
        self.0.get(label).copied()
    }

    /// Changes the end of a usage file's fingerprint, unless no label is named.
    pub fn mark(&self, mut fingerprint: Hash) -> Hash {
        if !self.is_empty() {
            let each = self.0.iter().map(|(label, how)| format!("{label}\0{}\0", how.key()));
            let own = Hash::of(each.collect::<String>().as_bytes());
            for (byte, own_byte) in fingerprint.0.iter_mut().zip(own.0).skip(CONTENT_BYTES) {
                *byte ^= own_byte;
            }
        }
        fingerprint
    }

    /// The named label that `other`, which is not named, may be another spelling of.
    pub fn near(&self, other: &str) -> Option<&str> {
        let other = squeezed(other);
        self.0.keys().map(String::as_str).find(|named| {
            let named = squeezed(named);
            let slips = match named.len() {
                ..4 => 0,
                4..8 => 1,
                _ => 2,
            };
            named.len().abs_diff(other.len()) <= slips
                && strsim::damerau_levenshtein(&named, &other) <= slips
        })
    }
}

/// Whether two fingerprints are of the same bytes and settings, whatever `[labels]` said.
pub fn is_same_but_for_labels(one: Hash, other: Hash) -> bool {
    one.0[..CONTENT_BYTES] == other.0[..CONTENT_BYTES]
}

pub fn pseudonym_of(random: [u8; PSEUDONYM_DIGITS / 2]) -> String {
    let digits: String = random.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{PSEUDONYM_PREFIX}{digits}")
}

pub fn has_pseudonym_form(text: &str) -> bool {
    text.strip_prefix(PSEUDONYM_PREFIX).is_some_and(|digits| {
        digits.len() == PSEUDONYM_DIGITS
            && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    })
}

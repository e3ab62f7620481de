//! Checkpoints as c2sp.org/tlog-checkpoint gives them, signed as c2sp.org/signed-note does.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use super::merkle::Node;

use ::base64::Engine;
use ::base64::engine::general_purpose::STANDARD;

const ED25519: u8 = 1;

pub fn base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

pub fn from_base64<const N: usize>(text: &str) -> Option<[u8; N]> {
    STANDARD.decode(text).ok()?.try_into().ok()
}

/// The name and the key's bytes in `NAME+ID+KEY`.
fn key_parts(text: &str) -> Option<(&str, [u8; 32])> {
    let mut parts = text.splitn(3, '+');
    let name = parts.next()?;
    let _id = parts.next()?;
    let [ED25519, key @ ..] = from_base64::<33>(parts.next()?)? else { return None };
    (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic())).then_some((name, key))
}

/// A public key. Its name is the origin of the log that it signs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verifier {
    pub name: String,
    key: VerifyingKey,
}

impl Verifier {
    pub fn id(&self) -> u32 {
        let hash = Sha256::new()
            .chain_update(&self.name)
            .chain_update([b'\n', ED25519])
            .chain_update(self.key)
            .finalize();
        u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])
    }

    /// `signature` is the key's id and an Ed25519 signature, in base64.
    pub(super) fn signed(&self, text: &str, signature: &str) -> bool {
        from_base64::<68>(signature).is_some_and(|[a, b, c, d, signature @ ..]| {
            u32::from_be_bytes([a, b, c, d]) == self.id()
                && self
                    .key
                    .verify_strict(text.as_bytes(), &Signature::from_bytes(&signature))
                    .is_ok()
        })
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}+{:08x}+{}",
            self.name,
            self.id(),
            base64(&[&[ED25519], &self.key.as_bytes()[..]].concat())
        )
    }
}

impl FromStr for Verifier {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let verifier = key_parts(text).and_then(|(name, key)| {
            Some(Self { name: name.to_owned(), key: VerifyingKey::from_bytes(&key).ok()? })
        });
        verifier
            .filter(|verifier| verifier.to_string() == text)
            .ok_or("is not a public key as `chargebook key` prints one")
    }
}

/// A private key.
pub struct Signer {
    name: String,
    key: SigningKey,
}

impl Signer {
    pub fn new(origin: &str, seed: &[u8; 32]) -> Self {
        Self { name: origin.to_owned(), key: SigningKey::from_bytes(seed) }
    }

    pub fn from_secret(text: &str) -> Option<Self> {
        key_parts(text.trim().strip_prefix("PRIVATE+KEY+")?)
            .map(|(name, seed)| Self::new(name, &seed))
    }

    pub fn secret(&self) -> String {
        format!(
            "PRIVATE+KEY+{}+{:08x}+{}",
            self.name,
            self.verifier().id(),
            base64(&[&[ED25519], &self.key.to_bytes()[..]].concat())
        )
    }

    pub fn verifier(&self) -> Verifier {
        Verifier { name: self.name.clone(), key: self.key.verifying_key() }
    }

    pub(super) fn sign(&self, text: &str) -> String {
        base64(
            &[&self.verifier().id().to_be_bytes()[..], &self.key.sign(text.as_bytes()).to_bytes()]
                .concat(),
        )
    }

    pub fn checkpoint(&self, size: u64, root: Node) -> Checkpoint {
        let mut checkpoint =
            Checkpoint { origin: self.name.clone(), size, root, signatures: Vec::new() };
        checkpoint.signatures.push((self.name.clone(), self.sign(&checkpoint.body())));
        checkpoint
    }
}

/// A log's size and root. Anyone can write one: what counts is who it [`is_signed_by`](Self::is_signed_by).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Node,
    /// Each signature, after its key's name. A witness may have added its own.
    pub signatures: Vec<(String, String)>,
}

impl Checkpoint {
    fn body(&self) -> String {
        format!("{}\n{}\n{}\n", self.origin, self.size, base64(&self.root))
    }

    pub fn is_signed_by(&self, key: &Verifier) -> bool {
        self.origin == key.name
            && self
                .signatures
                .iter()
                .any(|(name, signature)| *name == key.name && key.signed(&self.body(), signature))
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.body())?;
        for (name, signature) in &self.signatures {
            writeln!(f, "\u{2014} {name} {signature}")?;
        }
        Ok(())
    }
}

/// Line ends may be any system's, since a checkpoint is filed by mail as often as not.
impl FromStr for Checkpoint {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let mut lines = text.trim_start_matches('\u{feff}').trim().lines();
            let origin = lines.next()?.to_owned();
            let size = lines.next()?.parse().ok()?;
            let root = from_base64(lines.next()?)?;
            lines.next().filter(|blank| blank.is_empty())?;
            let signature = |line: &str| {
                line.strip_prefix("\u{2014} ")?
                    .split_once(' ')
                    .map(|(name, signature)| (name.to_owned(), signature.to_owned()))
            };
            Some(Self {
                origin,
                size,
                root,
                signatures: lines.take(100).map(signature).collect::<Option<_>>()?,
            })
        };
        read().ok_or("is not a checkpoint as `chargebook checkpoint` prints one")
    }
}

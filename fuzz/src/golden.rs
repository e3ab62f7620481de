//! A golden bundle, taken apart so that any part of it can be swapped for a fuzzer's bytes.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::LazyLock;

use chargebook_engine::replay::Trust;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::bundle::{Bundle, BundleWriter};
use chargebook_format::codec::Document;
use chargebook_format::log::merkle::{self, Node};
use chargebook_format::log::{Event, Header, History, KeyChange, Leaf, Signer};
use chargebook_report::{Figure, replay};
use zip::{ZipArchive, ZipWriter};

use crate::documents::is_document;
use crate::{BENCH, in_repository};

/// Of bundle format 1, whose leaves are in the tree whole.
pub static PLAIN: LazyLock<Golden> = LazyLock::new(|| Golden::open(1));
/// Of bundle format 2, whose tree has headers over leaves and their parts.
pub static SEALED: LazyLock<Golden> = LazyLock::new(|| Golden::open(2));

/// As the first byte of an input, these have the rest replace the start or the end of the zip file.
pub const ZIP_START: u8 = 254;
pub const ZIP_END: u8 = 255;
pub const START_BYTES: usize = 6_000;
/// The zip's directory, which comes last, and as much before it as is not all modules.
pub const END_BYTES: usize = 16_000;

pub struct Golden {
    pub zip: Vec<u8>,
    pub bundle: Bundle,
    /// By hash, the plain bytes.
    pub blobs: BTreeMap<Hash, Vec<u8>>,
    /// The leaves of its tree, and then its documents.
    pub parts: Vec<Vec<u8>>,
    /// For each part, where its hash is written: in which part, and at which byte.
    mentions: Vec<Vec<(usize, usize)>>,
    /// For each leaf of the tree, the part that is the whole leaf, if the bundle has it.
    bodies: Vec<Option<usize>>,
    packed: BTreeMap<Hash, Blob>,
    signers: Vec<Signer>,
    bills: Vec<ReplayedBill>,
}

#[derive(Debug, PartialEq, Eq)]
struct ReplayedBill {
    digest: Hash,
    total: Figure,
    posted: Figure,
}

/// `None` if the bundle is refused.
fn replayed(zip: Vec<u8>) -> Option<Vec<ReplayedBill>> {
    let bundle = Bundle::open(Cursor::new(zip)).ok()?;
    let runs = replay(&bundle, &Trust::default(), BENCH.compiler(), &|| {}).ok()?.runs.into_iter();
    let bills =
        runs.map(|it| ReplayedBill { digest: it.digest, total: it.total, posted: it.posted });
    Some(bills.collect())
}

fn mentions(parts: &[Vec<u8>], places: &BTreeMap<Hash, usize>) -> Vec<Vec<(usize, usize)>> {
    let mut mentions = vec![Vec::new(); parts.len()];
    for (holder, bytes) in parts.iter().enumerate() {
        for (at, hash) in bytes.windows(32).enumerate() {
            if let Some(place) = places.get(&Hash(hash.try_into().unwrap())) {
                mentions[*place].push((holder, at));
            }
        }
    }
    mentions
}

impl Golden {
    fn open(set: u32) -> Self {
        let folder = in_repository(&format!("tests/golden/{set}"));
        let zip = std::fs::read(folder.join("bundle.zip")).unwrap();
        let bundle = Bundle::open(Cursor::new(zip.clone())).unwrap();
        let names = zip.windows(70).filter_map(|name| name.strip_prefix(b"blobs/"));
        let hashes = names.filter_map(|hex| str::from_utf8(hex).ok()?.parse::<Hash>().ok());
        let blobs: BTreeMap<_, _> = hashes.map(|it| (it, bundle.fetch(it).unwrap())).collect();

        let History { plain, headers, .. } = &bundle.history;
        let mut parts = Vec::from_iter(plain.iter().map(Leaf::encode));
        parts.extend(headers[plain.len()..].iter().map(Header::encode));
        parts.extend(blobs.values().filter(|bytes| is_document(bytes)).cloned());
        let places: BTreeMap<Hash, usize> = parts.iter().map(|it| Hash::of(it)).zip(0..).collect();
        let secrets = folder.join("keys").read_dir().unwrap();
        let secrets = secrets.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
        let golden = Self {
            mentions: mentions(&parts, &places),
            bodies: headers.iter().map(|header| places.get(&header.body).copied()).collect(),
            packed: blobs.iter().map(|(hash, plain)| (*hash, Blob::pack(plain).unwrap())).collect(),
            signers: secrets.filter_map(|secret| Signer::from_secret(&secret)).collect(),
            bills: replayed(zip.clone()).unwrap(),
            zip,
            bundle,
            blobs,
            parts,
        };
        // Otherwise each input would be refused for the forger's own mistake.
        assert!(replayed(golden.forged(0, &golden.parts[0])).is_some());
        golden
    }

    /// Replays the bundle as a fuzzer's input changes it. A closing's leaf has its digest, so a bundle
    /// that passes has the true bills unless the input is a leaf or a header.
    pub fn replay_changed(&self, input: &[u8]) {
        let (zip, is_leaf) = match input {
            [ZIP_START, start @ ..] => ([start, &self.zip[START_BYTES..]].concat(), false),
            [ZIP_END, end @ ..] => ([&self.zip[..self.zip.len() - END_BYTES], end].concat(), false),
            // A replay would refuse anything but a document at once.
            [part, bytes @ ..] if is_document(bytes) => {
                let is_leaf = Header::is_in(bytes) || bytes.starts_with(Leaf::NAME.as_bytes());
                (self.forged(usize::from(*part) % self.parts.len(), bytes), is_leaf)
            }
            _ => return,
        };
        if let Some(bills) = replayed(zip).filter(|_| !is_leaf) {
            assert_eq!(bills, self.bills);
        }
    }

    /// The bundle with one part replaced, every hash that led to it made right, and true signatures.
    pub fn forged(&self, replaced: usize, bytes: &[u8]) -> Vec<u8> {
        let mut parts = self.parts.clone();
        parts[replaced] = bytes.to_vec();
        self.write_new_hash(&mut parts, replaced);
        let mut tree = Vec::new();
        for place in 0..self.bodies.len() {
            if place != replaced {
                self.seal_again(&mut parts, &tree, replaced);
            }
            tree.push(merkle::leaf_hash(&parts[place]));
        }
        let (leaves, documents) = parts.split_at(tree.len());
        let size = tree.len() as u64;
        let checkpoint = self.signer_at(size).checkpoint(size, merkle::root(&tree));
        let out = Cursor::new(Vec::new());
        let mut out = BundleWriter::new(out, self.bundle.period, &checkpoint, leaves).unwrap();
        // A proof takes nothing else of a history.
        let mut history = History::default();
        history.hashes = tree;
        for (leaf, _) in self.bundle.own().chain(self.bundle.incoming()) {
            out.prove(&history, leaf.index).unwrap();
        }
        let changed = self.parts[leaves.len()..].iter().zip(documents);
        let mut gone = Vec::new();
        for (old, new) in changed.filter(|(old, new)| old != new) {
            gone.push(Hash::of(old));
            out.add(&Blob::pack(new).unwrap()).unwrap();
        }
        let kept = self.packed.values().filter(|blob| !gone.contains(&blob.hash));
        kept.for_each(|blob| out.add(blob).unwrap());
        self.with_own_label(out.finish().unwrap())
    }

    /// Writes a part's hash wherever the old one was, and so on up to the leaves of the tree.
    fn write_new_hash(&self, parts: &mut [Vec<u8>], changed: usize) {
        let hash = Hash::of(&parts[changed]);
        for &(holder, at) in &self.mentions[changed] {
            parts[holder][at..at + 32].copy_from_slice(&hash.0);
            self.write_new_hash(parts, holder);
        }
    }

    /// Mends the leaf that follows `tree`. A key's handover signs all the log before it, and a header
    /// repeats some of its leaf.
    fn seal_again(&self, parts: &mut [Vec<u8>], tree: &[Node], replaced: usize) {
        let place = tree.len();
        let Some(body) = self.bodies[place] else { return };
        let Ok(mut leaf) = Leaf::decode(&parts[body]) else { return };
        if let Event::Key(change) = &mut leaf.event
            && change.endorsement.is_some()
            && body != replaced
        {
            let old = Some(self.signer_at(leaf.index));
            let key = change.key.parse().unwrap();
            *change = KeyChange::new(&key, old, leaf.index, &merkle::root(tree));
            parts[body] = leaf.encode();
        }
        if let Ok(old) = Header::decode(&parts[place]) {
            parts[place] = Header { parts: old.parts, ..leaf.seal(Vec::new()).header }.encode();
        }
    }

    /// The key that signs the log at that size.
    fn signer_at(&self, size: u64) -> &Signer {
        let key = self.bundle.history.keys.at(size).unwrap();
        self.signers.iter().find(|signer| signer.verifier() == *key).unwrap()
    }

    /// The writer names the newest format, and a golden bundle has the blobs of its own.
    fn with_own_label(&self, written: Cursor<Vec<u8>>) -> Vec<u8> {
        let mut golden = ZipArchive::new(Cursor::new(&self.zip)).unwrap();
        let mut written = ZipArchive::new(written).unwrap();
        let label = written.index_for_name("bundle.txt");
        let mut out = ZipWriter::new(Cursor::new(Vec::new()));
        out.raw_copy_file(golden.by_name("bundle.txt").unwrap()).unwrap();
        for index in (0..written.len()).filter(|index| Some(*index) != label) {
            out.raw_copy_file(written.by_index(index).unwrap()).unwrap();
        }
        out.finish().unwrap().into_inner()
    }
}

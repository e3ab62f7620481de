//! The golden bundle, taken apart so that any part of it can be swapped for a fuzzer's bytes.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::LazyLock;

use chargebook_engine::run::{DayStore, RecordedRun};
use chargebook_format::blob::{Blob, Hash, MAX_BLOB_BYTES};
use chargebook_format::bundle::{Bundle, BundleWriter};
use chargebook_format::calendar::Day;
use chargebook_format::codec::Document;
use chargebook_format::facts::{DayUsage, Facts, TextColumn, Usage};
use chargebook_format::ledger::Movements;
use chargebook_format::log::{History, Leaf, Signer, merkle};
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use zip::{ZipArchive, ZipWriter};

use crate::{BENCH, in_repository};

pub static MONTH: LazyLock<Month> = LazyLock::new(Month::open);

pub struct Month {
    pub zip: Vec<u8>,
    /// Its close.
    pub recorded: RecordedRun,
    /// By hash, the plain bytes.
    pub blobs: BTreeMap<Hash, Vec<u8>>,
    /// Its leaves, and then its documents.
    pub parts: Vec<Vec<u8>>,
    packed: BTreeMap<Hash, Blob>,
    bundle: Bundle,
    signer: Signer,
}

fn is_document(bytes: &[u8]) -> bool {
    Leaf::decode(bytes).is_ok()
        || Run::decode(bytes).is_ok()
        || Rules::decode(bytes).is_ok()
        || Facts::decode(bytes).is_ok()
        || Usage::decode(bytes).is_ok()
        || TextColumn::decode(bytes).is_ok()
        || Movements::decode(bytes).is_ok()
}

impl Month {
    fn open() -> Self {
        let zip = std::fs::read(in_repository("tests/golden/1/bundle.zip")).unwrap();
        let bundle = Bundle::open(Cursor::new(zip.clone())).unwrap();
        let names = zip.windows(70).filter_map(|name| name.strip_prefix(b"blobs/"));
        let hashes = names.filter_map(|hex| str::from_utf8(hex).ok()?.parse::<Hash>().ok());
        let blobs: BTreeMap<_, _> =
            hashes.map(|hash| (hash, bundle.blob(hash, MAX_BLOB_BYTES).unwrap())).collect();
        let close = bundle.own().next().unwrap().1.run;
        let recorded =
            RecordedRun::open(close, &|hash, _| Ok(blobs[&hash].clone()), BENCH.compiler());
        let leaves = bundle.history.plain.iter().map(Leaf::encode);
        let documents = blobs.values().filter(|bytes| is_document(bytes)).cloned();
        let keys = in_repository("tests/golden/1/keys").read_dir().unwrap();
        let mut signers = keys.filter_map(|file| {
            Signer::from_secret(&std::fs::read_to_string(file.ok()?.path()).ok()?)
        });
        Self {
            zip,
            recorded: recorded.unwrap(),
            parts: leaves.chain(documents).collect(),
            packed: blobs.iter().map(|(hash, plain)| (*hash, Blob::pack(plain).unwrap())).collect(),
            signer: signers.find(|key| bundle.checkpoint.is_signed_by(&key.verifier())).unwrap(),
            blobs,
            bundle,
        }
    }

    /// The bundle with one part replaced, every hash that led to it made right, and a true signature.
    /// `None` if the bytes are no document, which a replay would refuse at once.
    pub fn forged(&self, part: usize, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut parts = is_document(bytes).then(|| self.parts.clone())?;
        parts[part] = bytes.to_vec();
        let count = self.bundle.history.plain.len();
        let mut changed = vec![part];
        while let Some(place) = changed.pop().filter(|place| *place >= count) {
            let old = Hash::of(&self.parts[place]).0;
            let new = Hash::of(&parts[place]).0;
            for (other, bytes) in parts.iter_mut().enumerate().filter(|(other, _)| *other != part) {
                while let Some(at) = bytes.windows(32).position(|hash| hash == old && old != new) {
                    bytes[at..at + 32].copy_from_slice(&new);
                    changed.extend((other >= count).then_some(other));
                }
            }
        }
        let (leaves, documents) = parts.split_at(count);
        let hashes: Vec<_> = leaves.iter().map(|leaf| merkle::leaf_hash(leaf)).collect();
        let checkpoint = self.signer.checkpoint(count as u64, merkle::root(&hashes));
        let out = Cursor::new(Vec::new());
        let mut out = BundleWriter::new(out, self.bundle.period, &checkpoint, leaves).unwrap();
        if let Ok(history) = History::read(leaves, &|hash| self.bundle.fetch(hash)) {
            for (leaf, _) in self.bundle.own().chain(self.bundle.incoming()) {
                out.prove(&history, leaf.index).unwrap();
            }
        }
        let replaced: Vec<Hash> = self.parts[count..].iter().map(|old| Hash::of(old)).collect();
        let kept = self.packed.values().filter(|blob| !replaced.contains(&blob.hash));
        kept.for_each(|blob| out.add(blob).unwrap());
        documents.iter().for_each(|plain| out.add(&Blob::pack(plain).unwrap()).unwrap());
        Some(self.with_own_label(out.finish().unwrap()))
    }

    /// The writer names the newest format, and the golden bundle has the blobs of the first.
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

impl DayStore for Month {
    fn usage(&self, day: &Day) -> chargebook_format::Result<DayUsage> {
        let hash = self.recorded.run.usage[day.number() as usize - 1];
        Ok(DayUsage { records: Usage::decode(&self.blobs[&hash])?, ..DayUsage::default() })
    }
}

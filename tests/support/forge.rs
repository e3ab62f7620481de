//! Bundles as a dishonest tenant would make them: with every hash recomputed, and the true key.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};

use chargebook_format::blob::{Blob, Hash};
use chargebook_format::bundle::{Bundle, BundleWriter};
use chargebook_format::codec::Document;
use chargebook_format::facts::{Facts, Usage};
use chargebook_format::log::{Closing, Event, History, Leaf, Signer, merkle};
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;

use super::TestBook;

pub type Members = BTreeMap<String, Vec<u8>>;

pub fn members(zip: &[u8]) -> Members {
    let mut zip = zip::ZipArchive::new(Cursor::new(zip)).unwrap();
    let count = zip.len();
    let member = |index| {
        let mut file = zip.by_index(index).unwrap();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).unwrap();
        (file.name().unwrap().into_owned(), bytes)
    };
    (0..count).map(member).collect()
}

pub fn zipped(members: &Members) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A bundle whose last leaf is its period's only close, taken apart.
pub struct Forgery {
    pub leaves: Vec<Leaf>,
    pub run: Run,
    pub rules: Rules,
    pub facts: Facts,
    pub days: Vec<Usage>,
    blobs: BTreeMap<Hash, Vec<u8>>,
    signer: Signer,
}

impl Forgery {
    pub fn of(book: &TestBook, zip: &[u8]) -> Self {
        let bundle = Bundle::open(Cursor::new(zip.to_vec())).unwrap();
        let run: Run = bundle.document(bundle.own().next().unwrap().1.run).unwrap();
        let names = members(zip).into_keys();
        let hashes = names.filter_map(|name| name.strip_prefix("blobs/")?[..64].parse().ok());
        let secret = std::fs::read_to_string(&book.key_files()[0]).unwrap();
        Self {
            leaves: bundle.history.leaves.clone(),
            rules: bundle.document(run.rules).unwrap(),
            facts: bundle.document(run.facts).unwrap(),
            days: run.usage.iter().map(|hash| bundle.document(*hash).unwrap()).collect(),
            blobs: hashes.map(|hash| (hash, bundle.blob(hash, 1 << 30).unwrap())).collect(),
            signer: Signer::from_secret(&secret).unwrap(),
            run,
        }
    }

    pub fn blob(&self, hash: Hash) -> Vec<u8> {
        self.blobs[&hash].clone()
    }

    pub fn add(&mut self, bytes: Vec<u8>) -> Hash {
        let hash = Hash::of(&bytes);
        self.blobs.insert(hash, bytes);
        hash
    }

    pub fn closing(&mut self) -> &mut Closing {
        match &mut self.leaves.last_mut().unwrap().event {
            Event::Close(closing) => closing,
            _ => panic!("the last leaf is not a close"),
        }
    }

    /// `last` may change the leaves once they are consistent with the run.
    pub fn seal(mut self, last: impl FnOnce(&mut Self)) -> Vec<u8> {
        (self.run.rules, self.run.facts) =
            (self.add(self.rules.encode()), self.add(self.facts.encode()));
        let days: Vec<_> = self.days.iter().map(Usage::encode).collect();
        self.run.usage = days.into_iter().map(|day| self.add(day)).collect();
        let run = self.add(self.run.encode());
        let posted = self.add(self.run.movements.encode());
        *self.closing() =
            Closing { run, posted, digest: self.run.digest(), ..self.closing().clone() };
        for leaf in &mut self.leaves {
            if let Event::Rules(change) = &mut leaf.event {
                change.rules = self.run.rules;
            }
        }
        last(&mut self);
        self.leaves.iter_mut().zip(0..).for_each(|(leaf, index)| leaf.index = index);
        let leaves: Vec<_> = self.leaves.iter().map(Leaf::encode).collect();
        let hashes: Vec<_> = leaves.iter().map(|leaf| merkle::leaf_hash(leaf)).collect();
        let checkpoint = self.signer.checkpoint(leaves.len() as u64, merkle::root(&hashes));
        let out = Cursor::new(Vec::new());
        let mut writer = BundleWriter::new(out, self.run.period(), &checkpoint, &leaves).unwrap();
        if let Ok(history) = History::read(&leaves) {
            writer.prove(&history, leaves.len() as u64 - 1).unwrap();
        }
        let Run { rules, facts, usage, origins, .. } = self.run.clone();
        let modules = self.rules.steps.iter().map(|step| step.module);
        let named = [run, posted, rules, facts].into_iter().chain(usage).chain(origins);
        for hash in named.chain(modules).chain(self.run.responses()) {
            writer.add(&Blob::pack(&self.blobs[&hash]).unwrap()).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }
}

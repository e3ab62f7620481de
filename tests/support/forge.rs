//! Bundles as a dishonest tenant would make them: with every hash recomputed, and the true key.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read, Write};

use chargebook_format::Error;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::bundle::{Bundle, BundleWriter};
use chargebook_format::codec::Document;
use chargebook_format::facts::{Facts, Usage};
use chargebook_format::log::{
    Change, Closing, Event, Header, History, Leaf, Part, RowsChange, RulesChange, Signer,
    UsageChange, merkle,
};
use chargebook_format::month::ClosedMonth;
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

/// A leaf of the log, with as much of it as the bundle shows.
#[derive(Clone)]
pub struct ForgedLeaf {
    pub header: Header,
    pub whole: Option<Leaf>,
    /// One for each part that the header names.
    pub parts: Vec<Option<Part>>,
}

/// A bundle taken apart. `run`, `rules` and `facts` are those of its period's close.
pub struct Forgery {
    pub leaves: Vec<ForgedLeaf>,
    pub run: Run,
    pub rules: Rules,
    pub facts: Facts,
    /// The records of each segment, by its id.
    pub segments: BTreeMap<u64, Usage>,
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
        let leaf = |header: &Header| ForgedLeaf {
            header: header.clone(),
            whole: bundle.document(header.body).ok(),
            parts: header.parts.iter().map(|(_, hash)| bundle.document(*hash).ok()).collect(),
        };
        let segments = bundle.month.log.all_segments();
        Self {
            leaves: bundle.history.headers.iter().map(leaf).collect(),
            rules: bundle.document(run.rules).unwrap(),
            facts: bundle.document(run.facts).unwrap(),
            segments: segments.map(|it| (it.id, bundle.document(it.blob).unwrap())).collect(),
            blobs: hashes.map(|hash| (hash, bundle.fetch(hash).unwrap())).collect(),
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

    /// The first leaf of that kind.
    pub fn leaf(&mut self, kind: &str) -> &mut ForgedLeaf {
        self.leaves.iter_mut().find(|leaf| leaf.header.kind == kind).unwrap()
    }

    pub fn event(&mut self, kind: &str) -> &mut Event {
        &mut self.leaf(kind).whole.as_mut().unwrap().event
    }

    pub fn closing(&mut self) -> &mut Closing {
        let Event::Close(closing) = self.event("close") else { unreachable!() };
        closing
    }

    pub fn rules_change(&mut self) -> &mut RulesChange {
        let Event::Rules(change) = self.event("rules") else { unreachable!() };
        change
    }

    fn change(&mut self, kind: &str) -> &mut Change {
        &mut self.leaf(kind).parts.iter_mut().flatten().next().unwrap().change
    }

    /// The month's part of the first leaf of that kind.
    pub fn usage_change(&mut self, kind: &str) -> &mut UsageChange {
        let Change::Usage(change) = self.change(kind) else { unreachable!() };
        change
    }

    pub fn rows_change(&mut self) -> &mut RowsChange {
        let Change::Rows(change) = self.change("sheet") else { unreachable!() };
        change
    }

    /// Makes the log name the run, the rules and the segments as they now are.
    fn relink(&mut self) {
        (self.run.rules, self.run.facts) =
            (self.add(self.rules.encode()), self.add(self.facts.encode()));
        let run = self.add(self.run.encode());
        let posted = self.add(self.run.movements.encode());
        *self.closing() =
            Closing { run, posted, digest: self.run.digest(), ..self.closing().clone() };
        self.rules_change().rules = self.run.rules;
        for part in self.leaves.iter_mut().flat_map(|leaf| leaf.parts.iter_mut().flatten()) {
            let Change::Usage(change) = &mut part.change else { continue };
            for segment in &mut change.segments {
                let records = &self.segments[&segment.id];
                (segment.blob, segment.records) = (records.hash(), records.len() as u64);
                segment.extent = records.whole_extent();
                self.blobs.insert(segment.blob, records.encode());
            }
        }
    }

    /// The leaf's header, with the hashes of what the leaf now holds.
    fn header(&mut self, leaf: ForgedLeaf, index: u64) -> Header {
        let mut parts = leaf.header.parts.clone();
        for ((_, hash), part) in parts.iter_mut().zip(leaf.parts) {
            if let Some(part) = part {
                *hash = self.add(Part { leaf: index, ..part }.encode());
            }
        }
        let Some(whole) = leaf.whole else { return Header { index, parts, ..leaf.header } };
        let sealed = Leaf { index, ..whole }.seal(Vec::new());
        sealed.documents.into_iter().for_each(|bytes| _ = self.add(bytes));
        Header { parts, ..sealed.header }
    }

    /// `last` may change the leaves once they are consistent with the run.
    pub fn seal(mut self, last: impl FnOnce(&mut Self)) -> Vec<u8> {
        self.relink();
        last(&mut self);
        let leaves = std::mem::take(&mut self.leaves).into_iter().zip(0..);
        let leaves: Vec<_> =
            leaves.map(|(leaf, index)| self.header(leaf, index).encode()).collect();
        let hashes: Vec<_> = leaves.iter().map(|leaf| merkle::leaf_hash(leaf)).collect();
        let checkpoint = self.signer.checkpoint(leaves.len() as u64, merkle::root(&hashes));
        let period = self.run.period();
        let mut writer =
            BundleWriter::new(Cursor::new(Vec::new()), period, &checkpoint, &leaves).unwrap();

        // A log that is refused still gets the blobs that were read up to the refusal.
        let needed = RefCell::new(BTreeSet::new());
        let fetch = |hash| {
            let bytes = self.blobs.get(&hash).ok_or(Error::Corrupt(String::new()))?;
            needed.borrow_mut().insert(hash);
            Ok(bytes.clone())
        };
        if let Ok(history) = History::read(&leaves, &fetch)
            && let Ok(month) = ClosedMonth::read(&history, period, false, &fetch)
        {
            for (leaf, closing) in month.log.own() {
                writer.prove(&history, leaf.index).unwrap();
                let run = Run::read(&self.blobs[&closing.run]).unwrap();
                let modules = month.rules[&run.rules].steps.iter().map(|step| step.module);
                needed.borrow_mut().extend(modules.chain(run.responses()).chain([closing.posted]));
            }
            needed.borrow_mut().extend(month.log.all_segments().map(|segment| segment.blob));
        }
        for hash in needed.take() {
            writer.add(&Blob::pack(&self.blobs[&hash]).unwrap()).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }
}

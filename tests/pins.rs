//! What a released engine version computed, it computes for ever. See `tests/pins/README.md`.

use std::collections::BTreeMap;
use std::io::Cursor;

use chargebook_engine::replay::Trust;
use chargebook_format::EngineVersion;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::bundle::Bundle;
use chargebook_format::codec::Document;
use chargebook_format::facts::Facts;
use chargebook_format::ledger::Movements;
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use chargebook_report::replay;
use chargebook_sdk::abi::{Text, Writer, fold, mul_div, spread};

use crate::support::compiler::COMPILER;
use crate::support::forge::{Members, members, zipped};
use crate::support::{TestBook, repository};

pub struct Pins {
    version: u32,
    archive: Members,
    /// By each pin's name, the other words of its line.
    words: BTreeMap<String, Vec<String>>,
}

impl Pins {
    pub fn of_version(version: u32) -> Self {
        let read =
            |ending| std::fs::read(repository().join(format!("tests/pins/{version}.{ending}")));
        let list = String::from_utf8(read("txt").unwrap()).unwrap();
        let line = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            (words.next().unwrap(), words.collect())
        };
        let archive = members(&read("zip").unwrap());
        Self { version, archive, words: list.lines().map(line).collect() }
    }

    /// Those of each released version. Only the newest version may have none yet.
    fn released() -> impl Iterator<Item = Self> {
        let newest = EngineVersion::NEWEST.number();
        let is_pinned = |version: u32| {
            let path = |ending| repository().join(format!("tests/pins/{version}.{ending}"));
            path("txt").exists() || path("zip").exists()
        };
        (1..=newest).filter(move |it| *it < newest || is_pinned(*it)).map(Self::of_version)
    }

    fn store(&self, name: &str) -> Option<&Vec<u8>> {
        self.archive.get(&format!("{name}/store.db"))
    }

    pub fn blob(&self, hash: &str) -> Vec<u8> {
        let packed = self.archive[&format!("blobs/{hash}.zst")].clone();
        Blob { hash: hash.parse().unwrap(), packed }.unpack().unwrap()
    }

    pub fn bundles(&self) -> impl Iterator<Item = Bundle> {
        let names = self.words.keys().filter(|name| self.store(name).is_none());
        names.map(|name| Bundle::open(Cursor::new(zipped(&self.bundle(name)))).unwrap())
    }

    fn bundle(&self, name: &str) -> Members {
        let folder = format!("{name}/");
        let mut bundle = Members::new();
        for (path, bytes) in &self.archive {
            bundle.extend(path.strip_prefix(&folder).map(|own| (own.to_owned(), bytes.clone())));
        }
        for blob in String::from_utf8(bundle.remove("blobs.txt").unwrap()).unwrap().lines() {
            bundle.insert(blob.to_owned(), self.archive[blob].clone());
        }
        bundle
    }
}

#[track_caller]
fn keeps_its_hash<T: Document>(bundle: &Bundle, hash: Hash) -> T {
    let document: T = bundle.document(hash).unwrap();
    assert_eq!(document.hash(), hash);
    document
}

#[test]
fn each_pinned_bundle_replays_to_its_digests() {
    Pins::released().for_each(|pins| replay_bundles(&pins));
}

fn replay_bundles(pins: &Pins) {
    let mut of_own_version = 0;
    for (name, digests) in pins.words.iter().filter(|(name, _)| pins.store(name).is_none()) {
        println!("{name} of version {}", pins.version);
        let bundle = Bundle::open(Cursor::new(zipped(&pins.bundle(name)))).unwrap();
        let report = replay(&bundle, &Trust::default(), &*COMPILER, &|| {}).unwrap();
        let replayed: Vec<String> = report.runs.iter().map(|run| run.digest.to_string()).collect();
        assert_eq!(&replayed, digests);
        of_own_version += usize::from(report.runs.iter().any(|run| run.engine == pins.version));
        for (_, closing) in bundle.own() {
            let run: Run = keeps_its_hash(&bundle, closing.run);
            keeps_its_hash::<Rules>(&bundle, run.rules);
            keeps_its_hash::<Facts>(&bundle, run.facts);
            keeps_its_hash::<Movements>(&bundle, closing.posted);
        }
    }
    assert!(of_own_version > 100);
}

#[test]
fn each_pinned_draft_still_follows_from_its_facts() {
    Pins::released().for_each(|pins| check_drafts(&pins));
}

fn check_drafts(pins: &Pins) {
    let drafts: Vec<_> =
        pins.words.iter().filter_map(|(name, words)| Some((pins.store(name)?, words))).collect();
    assert!(!drafts.is_empty());
    for (store, words) in drafts {
        let [digest, tenant, period] = &words[..] else { panic!("{words:?}") };
        let book = TestBook::on_sqlite();
        book.write(".chargebook/store.db", store);
        // It builds every request again, and refuses lines that do not give the digest.
        book.run(&format!("--tenant {tenant} evaluations {period}")).exits(0);
        let statement = book.run(&format!("--tenant {tenant} --format json statement {period}"));
        assert_eq!(&statement.json()["digest"], digest);
    }
}

#[track_caller]
fn assert_pinned(output: impl AsRef<[u8]>, short_hash: &str) {
    assert_eq!(Hash::of(output.as_ref()).short(), short_hash);
}

/// Numbers on both sides of each width at which the arithmetic takes another path.
fn edge_numbers() -> Vec<i128> {
    let sizes =
        [0, 1, 2, 3, 7, 10i128.pow(12), 10i128.pow(27), (1 << 51) + 1, u64::MAX.into(), 1 << 64];
    sizes.into_iter().flat_map(|size| [size, -size, size / 3 * 2 + 5]).collect()
}

#[test]
fn mul_div_and_spread_are_frozen() {
    assert_eq!([5, 7, -5].map(|a| mul_div(a, 1, 2).unwrap()), [2, 4, -2]);
    assert_eq!(spread(10, &[1, -1, 1]).collect::<Vec<_>>(), [3, 4, 3]);
    let numbers = edge_numbers();
    let mut results = String::new();
    for a in &numbers {
        for b in &numbers {
            for c in &numbers {
                let parts: Vec<i128> = spread(*a, &[*b, *c, *b]).collect();
                results += &format!("{:?} {parts:?}\n", mul_div(*a, *b, *c));
            }
        }
    }
    assert_pinned(results, "e4472af2c0eef426");
}

/// If a new compiler fails this, its Unicode tables have changed: give `fold` a table of its own.
#[test]
fn fold_is_frozen_for_every_character() {
    let each = ('\0'..=char::MAX).map(|letter| fold(&letter.to_string()).into_owned() + " ");
    assert_pinned(each.collect::<String>(), "57644703a5934f1e");
}

#[test]
fn the_message_writer_is_frozen() {
    let mut out = Writer::default();
    out.texts("names", ["a", "", "Łódź"]);
    out.bytes("bytes", b"abc");
    out.column("ints", [-1i32, 2, 3]);
    out.column("longs", [i64::MIN]);
    out.column("decimals", edge_numbers());
    let shared = out.text("shared");
    out.column("texts", [shared, Text::NONE, shared]);
    assert_pinned(out.finish(), "f0e3adb63296ee76");
}

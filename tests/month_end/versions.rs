//! A store of engine version 1 goes on under version 2, and what a later release wrote is newer.

use std::io::Cursor;

use chargebook_format::bundle::{Bundle, BundleWriter};
use chargebook_format::codec::Document;
use chargebook_format::log::{Header, Signer, merkle};

use super::{blocked, book, job, owed};
use crate::golden::restored;
use crate::support::forge::{Forgery, members, zipped};
use crate::support::{TestBook, items, repository};

fn version_1_store() -> TestBook {
    restored(&repository().join("tests/golden/1"))
}

fn engines(book: &TestBook, period: &str) -> Vec<u64> {
    book.json(&format!("bundle {period} -o month.zip"));
    let report = book.json("replay month.zip");
    items(&report["runs"]).iter().map(|run| run["engine"].as_u64().unwrap()).collect()
}

#[test]
fn a_version_1_store_closes_on_version_2_and_its_unchanged_months_restate_to_nothing() {
    let book = version_1_store();
    let closings = book.count("closings");
    for period in ["2026-01", "2026-02", "2026-03"] {
        assert_eq!(owed(&book.json(&format!("restate {period} --reason unchanged"))), "");
    }
    assert_eq!(book.count("closings"), closings);
    book.json("close 2026-04");
    assert_eq!(engines(&book, "2026-04"), [2]);

    let late =
        "id,start,end,sku,cost_center\nlate,2026-01-30T00:00Z,2026-01-30T01:00Z,H100,speech\n";
    book.pipe("ingest - --source later", late).exits(0);
    book.json("restate 2026-01 --reason late");
    book.json("restate 2026-01 --reason newest --reprice");
    assert_eq!(engines(&book, "2026-01"), [1, 1, 2]);
    book.json("verify");
}

#[test]
fn an_acceptance_of_version_1_covers_only_what_its_close_had() {
    let book = version_1_store();
    let more = "id,start,end,sku,cost_center,gpu_count\nbig,2026-03-02T00:00Z,2026-03-03T00:00Z,H100,ads,99\n";
    book.pipe("ingest - --source later", more).exits(0);
    blocked(&book, "restate 2026-03 --reason late", "over_capacity");
}

#[test]
fn a_month_of_version_1_keeps_the_codes_of_its_next_export() {
    let book = version_1_store();
    book.write(
        "book.toml",
        book.read("book.toml") + "[accounts]\ncost_centers = { ads = \"6100\" }\n",
    );
    let first = book.run("export journal 2026-03").exits(0).says(&["6100"]).stdout;
    book.edit("book.toml", "6100", "6150");
    assert_eq!(book.run("export journal 2026-03").exits(0).stdout, first);
    book.json("verify");
}

fn closed_bundle() -> (TestBook, Vec<u8>) {
    let book = book("a = {}", "", &[job("u1", "01-05", "a", 1)]);
    book.json("close 2026-01");
    book.json("bundle 2026-01 -o month.zip");
    let zip = std::fs::read(book.path("month.zip")).unwrap();
    (book, zip)
}

fn replaced(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    [&bytes[..at], to.as_bytes(), &bytes[at + from.len()..]].concat()
}

#[test]
fn a_bundle_of_a_later_release_is_newer_and_not_damaged() {
    let (book, zip) = closed_bundle();
    let mut label = members(&zip);
    label.insert("bundle.txt".into(), b"chargebook bundle 3\n2026-01\n".to_vec());
    let mut newer = vec![zipped(&label)];

    for (from, to) in [("run/1\n\x02", "run/1\n\x03"), ("run/1\n", "run/3\n")] {
        let mut forgery = Forgery::of(&book, &zip);
        let bytes = replaced(&forgery.run.encode(), from, to);
        let run = forgery.add(bytes.clone());
        let mut all = members(&forgery.seal(|forgery| forgery.closing().run = run));
        all.insert(
            format!("blobs/{run}.zst"),
            chargebook_format::blob::Blob::pack(&bytes).unwrap().packed,
        );
        newer.push(zipped(&all));
    }

    let bundle = Bundle::open(Cursor::new(zip.clone())).unwrap();
    let headers = &bundle.history.headers;
    let mut leaves: Vec<Vec<u8>> = headers.iter().map(Header::encode).collect();
    leaves.push(
        Header { index: leaves.len() as u64, kind: "bill".to_owned(), ..headers[0].clone() }
            .encode(),
    );
    let hashes: Vec<_> = leaves.iter().map(|leaf| merkle::leaf_hash(leaf)).collect();
    let signer =
        Signer::from_secret(&std::fs::read_to_string(&book.key_files()[0]).unwrap()).unwrap();
    let checkpoint = signer.checkpoint(leaves.len() as u64, merkle::root(&hashes));
    let writer = BundleWriter::new(Cursor::new(Vec::new()), bundle.period, &checkpoint, &leaves);
    let mut all = members(&zip);
    all.extend(members(&writer.unwrap().finish().unwrap().into_inner()));
    newer.push(zipped(&all));

    for bytes in newer {
        let refusal = book.write("newer.zip", bytes).run("replay newer.zip").exits(1);
        assert!(!refusal.says(&["a newer release", "upgrade"]).stderr.contains("do not rely"));
    }
}

#[test]
fn a_changed_name_of_an_event_is_damage() {
    let (book, zip) = closed_bundle();
    let mut all = members(&zip);
    all.insert("log.bin".into(), replaced(&all["log.bin"], "close", "clone"));
    book.write("changed.zip", zipped(&all))
        .run("replay changed.zip")
        .exits(1)
        .says(&["do not rely"]);
}

//! The limits of `docs/limits.md`, on a bundle that may be anyone's.

use std::io::{BufWriter, Cursor, Write};
use std::sync::LazyLock;

use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::facts::Segment;
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;

use super::packed::zip_with;
use super::{GIB, KIB, Limit, MIB, When, limit, rules, stream, try_all};
use crate::support::forge::{Forgery, members, zipped};
use crate::support::{COLUMNS, FLAT, TestBook, row};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let book = TestBook::on_sqlite();
    rules(&book, FLAT).write("usage/usage.csv", [COLUMNS, &row("u1", 1, "a")].concat());
    book.run("close 2026-01").exits(0);
    book.run("bundle 2026-01 -o sound.zip").exits(0);
    std::fs::read(book.path("sound.zip")).unwrap()
});

fn replay(book: &TestBook, zip: Vec<u8>) -> String {
    book.write("sent.zip", zip);
    "replay sent.zip".to_owned()
}

fn member(start: &'static str, edge: usize, refusal: &str) -> Limit {
    limit(start, edge, refusal, move |book, size| {
        let parts = members(&SOUND);
        let name = parts.keys().find(|name| name.starts_with(start)).unwrap().clone();
        replay(book, zip_with(parts, &name, size))
    })
}

/// A zstd frame of that many zeros, in blocks that each repeat one byte.
fn zeros(size: usize) -> Vec<u8> {
    let mut frame =
        [&[0x28, 0xb5, 0x2f, 0xfd, 0xc0, 0x38][..], &(size as u64).to_le_bytes()].concat();
    for at in (0..size).step_by(128 * KIB) {
        let length = (size - at).min(128 * KIB);
        frame.extend(((length as u32) << 3 | 2 | u32::from(at + length == size)).to_le_bytes());
    }
    frame
}

fn blob(name: &str, mib: usize, pick: fn(&Bundle, &Run, &Rules) -> Hash) -> Limit {
    limit(name, mib * MIB, &format!("past its limit of {mib} MiB"), move |book, size| {
        let bundle = Bundle::open(Cursor::new(SOUND.clone())).unwrap();
        let run: Run = bundle.document(bundle.own().next().unwrap().1.run).unwrap();
        let hash = pick(&bundle, &run, &bundle.document(run.rules).unwrap());
        let mut parts = members(&SOUND);
        parts.insert(format!("blobs/{hash}.zst"), zeros(size)).unwrap();
        replay(book, zipped(&parts))
    })
}

/// A zip64 file whose members are all one empty file, under as many names.
fn crowd(book: &TestBook, count: usize) -> String {
    let mut out = BufWriter::new(std::fs::File::create(book.path("sent.zip")).unwrap());
    let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| out.write_all(part).unwrap());
    put(&[b"PK\x03\x04", &[0; 26]]);
    for number in 0..count {
        put(&[b"PK\x01\x02", &[0; 24], &[7, 0], &[0; 16], format!("{number:07}").as_bytes()]);
    }
    let [rest, count, size, start, end] =
        [44, count, 53 * count, 30, 30 + 53 * count].map(|number| (number as u64).to_le_bytes());
    put(&[b"PK\x06\x06", &rest, &[45, 0, 45, 0], &[0; 8], &count, &count, &size, &start]);
    put(&[b"PK\x06\x07", &[0; 4], &end, &[1, 0, 0, 0]]);
    put(&[b"PK\x05\x06", &[0; 4], &[0xff; 12], &[0; 2]]);
    out.flush().unwrap();
    "replay sent.zip".to_owned()
}

/// A bundle whose log lists one segment of 16 MiB again and again, until its day is past that size.
fn heavy_day(book: &TestBook, size: usize) -> String {
    let sound = row("", 1, "a");
    let filler = "w".repeat(16 * KIB - 8);
    let record = |n| format!("u{n}{},{filler}{n:08}\n", sound.trim_end());
    let head = "id,start,end,sku,cost_center,workload\n";
    stream(book, "usage/usage.csv", head, (0..1024).map(record));
    book.run("close 2026-01").exits(0);
    book.run("bundle 2026-01 -o sound.zip").exits(0);
    let forgery = Forgery::of(book, &std::fs::read(book.path("sound.zip")).unwrap());
    let forged = forgery.seal(|forgery| {
        let last = forgery.usage_change("usage").segments.last().unwrap().clone();
        let copies = size.div_ceil(forgery.blob(last.blob).len()) as u64;
        let copy = |number: u64| Segment { id: last.id + number, ..last.clone() };
        forgery.usage_change("usage").segments.extend((1..copies).map(copy));
    });
    replay(book, forged)
}

/// No sound bundle can be brought to these edges, since all of it is hashed.
pub fn all() -> Vec<Limit> {
    let texts = ["bundle.txt", "README.txt", "checkpoint.txt", "proofs/"];
    let texts = texts.map(|name| member(name, 64 * KIB, "past its limit of 65,536 bytes"));
    let others = [
        member("log.bin", GIB, "past its limit of 1,073,741,824 bytes").dear(),
        blob("a bundle's module", 8, |_, _, rules| rules.steps[0].module),
        blob("a bundle's response", 128, |_, run, _| run.responses().next().unwrap()),
        blob("a bundle's facts", 1024, |_, run, _| run.facts),
        blob("a bundle's usage", 1024, |bundle, _, _| {
            bundle.month.log.all_segments().next().unwrap().blob
        }),
        limit("a bundle's day", 4 * GIB, "past its limit of 4 GiB", heavy_day).dear().mib(7168),
        limit("a bundle's members", 4_000_000, "more than 4,000,000 members", crowd).dear(),
    ];
    texts.into_iter().chain(others).map(|limit| limit.edge(When::Never)).collect()
}

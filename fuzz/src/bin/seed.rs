//! Writes each fuzzer's first inputs to `fuzz/corpus`, from the samples, the tests' cases, the
//! manual's examples and the golden sets.

#![no_main]

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use chargebook_format::blob::{Blob, Hash};
use chargebook_format::codec::Document;
use chargebook_fuzz::documents::{STORED_DOCUMENT, is_document};
use chargebook_fuzz::export::{EXPORT, MANIFEST, WHOLE_FILE, zipped};
use chargebook_fuzz::golden::{END_BYTES, Golden, PLAIN, SEALED, START_BYTES, ZIP_END, ZIP_START};
use chargebook_fuzz::month::MONTH;
use chargebook_fuzz::proofs::{PROOFS, team_bills};
use chargebook_fuzz::provider::SAMPLE_KEYS;
use chargebook_fuzz::stamps::TRUE_STAMPS;
use chargebook_fuzz::{FILES, SHEETS, TEXTS, in_repository, sample};
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

fn write(target: &str, choice: &[u8], bytes: &[u8]) {
    let folder = in_repository("fuzz/corpus").join(target);
    let input = [choice, bytes].concat();
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(Hash::of(&input).short()), input).unwrap();
}

fn choice(names: &[&str], name: &str) -> Option<[u8; 1]> {
    names.iter().position(|known| *known == name).map(|place| [place as u8])
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
}

/// A file of a book, by its name. An unknown one is taken for usage.
fn write_file(name: &str, bytes: &[u8]) {
    let (file, sheet) = (choice(&FILES, name), choice(&SHEETS, name));
    if name == "book.toml" {
        write("book", &[], bytes);
    } else if file.is_some() || sheet.is_none() {
        write("facts", &file.unwrap_or([0]), bytes);
    }
    if let Some(sheet) = sheet {
        write("sheets", &sheet, bytes);
    }
}

fn from_case(path: &Path) {
    let text = std::fs::read_to_string(path).unwrap();
    let case = toml_edit::Document::parse(text).unwrap();
    for (name, text) in case["files"].as_table_like().unwrap().iter() {
        write_file(name, text.as_str().unwrap().as_bytes());
    }
}

/// Between them the manual's examples have every key of the book. Most need a book's first lines.
fn from_page(path: &Path) {
    let head = "tenant = \"fuzz\"\ncurrency = \"USD\"\ntimezone = \"UTC\"\n";
    let page = std::fs::read_to_string(path).unwrap();
    for block in page.split("```toml").skip(1).filter_map(|rest| rest.split_once('\n')) {
        let keys = block.1.split("```").next().unwrap();
        let head = if keys.contains("tenant = ") { "" } else { head };
        write("book", head.as_bytes(), keys.as_bytes());
    }
}

fn books() {
    let groups = paths_in(&in_repository("tests/cases")).filter(|path| path.is_dir());
    groups.flat_map(|group| paths_in(&group)).for_each(|case| from_case(&case));
    let pages = ["docs", "docs/policies"].into_iter().flat_map(|it| paths_in(&in_repository(it)));
    pages.filter(|path| path.extension() == Some("md".as_ref())).for_each(|page| from_page(&page));
    for path in paths_in(&in_repository("tests/golden/2/book")).filter(|path| path.is_file()) {
        write_file(path.file_name().unwrap().to_str().unwrap(), &std::fs::read(&path).unwrap());
    }
    for name in FILES.into_iter().chain(SHEETS).chain(["book.toml", "usage.jsonl"]) {
        write_file(name, &sample(name));
    }
    for name in ["booked-costs.csv", "ledger.csv", "signed-costs.csv"] {
        write_file("costs.csv", &sample(name));
    }
    write_file("ecb.csv", &sample("ecb-daily.csv"));
    let mut history = ZipWriter::new(Cursor::new(Vec::new()));
    history.start_file("eurofxref-hist.csv", SimpleFileOptions::default()).unwrap();
    history.write_all(&sample("ecb.csv")).unwrap();
    write_file("ecb.csv", history.finish().unwrap().get_ref());
    for formula in sample("formulas.txt").split(|byte| *byte == b'\n') {
        write("formula", &[], formula);
    }
    for log in paths_in(&in_repository("fuzz/sample/litellm")) {
        write("litellm", &[], &std::fs::read(log).unwrap());
    }
}

fn responses() {
    let run = &MONTH.recorded.run;
    (0..)
        .zip(&run.calls)
        .for_each(|(at, call)| write("response", &[at], &MONTH.blobs[&call.response]));
    for (stage, setup) in (253..=255).flat_map(|stage| run.setups.iter().map(move |it| (stage, it)))
    {
        write("response", &[stage], &MONTH.blobs[setup]);
    }
}

fn bundle(target: &str, Golden { parts, zip, .. }: &Golden) {
    (0..STORED_DOCUMENT).zip(parts).for_each(|(at, part)| write(target, &[at], part));
    write(target, &[ZIP_START], &zip[..START_BYTES]);
    write(target, &[ZIP_END], &zip[zip.len() - END_BYTES..]);
}

fn proofs() {
    for proof in &PROOFS.bills {
        write("proof", &[], &proof.encode());
        team_bills(proof).for_each(|bill| write("proof", &[], &bill.encode()));
    }
    for proof in &PROOFS.invoices {
        write("proof", &[], &proof.encode());
        write("proof", &[], &proof.invoice.encode());
    }
}

fn stamps() {
    for name in TRUE_STAMPS.into_iter().chain(["stamps/refused.tsr"]) {
        write("stamp", &[0], &sample(name));
    }
    for name in ["stamps/root.pem", "stamps/chain.pem", "stamps/signer.der"] {
        write("stamp", &[1], &sample(name));
    }
    write("stamp", &[2], &sample("stamps/content.der"));
    write("stamp", &[3], &sample("stamps/signer.der"));
}

fn tenant() {
    (0..).zip(&EXPORT.tables).for_each(|(at, table)| write("tenant", &[at], &table.bytes));
    write("tenant", &[MANIFEST], EXPORT.manifest.to_string().as_bytes());
    // The smallest export: the first table, which has the tenant's own row, and one blob.
    let mut manifest = EXPORT.manifest.clone();
    manifest["tables"].as_array_mut().unwrap().truncate(1);
    (manifest["log_size"], manifest["blobs"]) = (0.into(), 1.into());
    let blob = EXPORT.blobs.iter().min_by_key(|blob| blob.bytes.len()).unwrap();
    let smallest = zipped(manifest.to_string().as_bytes(), [&EXPORT.tables[0], blob]);
    write("tenant", &[WHOLE_FILE], &smallest);

    for member in &EXPORT.blobs {
        let hash = member.name.rsplit('/').next().unwrap().parse().unwrap();
        let plain = Blob { hash, packed: member.bytes.clone() }.unpack().unwrap();
        if is_document(&plain) {
            write("sealed", &[STORED_DOCUMENT], &plain);
        }
    }
}

fn texts() {
    let text = |kind, text: &str| write("text", &choice(&TEXTS, kind).unwrap(), text.as_bytes());
    let each = |kind, texts: &[&str]| texts.iter().for_each(|one| text(kind, one));
    each("range", &["2026-01", "FY2027", "fy 2999-q4", "FY27", "2026Q1", "1970-01 .. 1974-12"]);
    each("query key", &["cost-center", " Label.Σ ", "team", "worklaod"]);
    each("filter", &["sku!=T4*", "label.queue=[!a-c]?", "cluster=", "day={a,b}"]);
    each("figure", &["-12.50", "0.000000000001", "79228162514264337593543950335"]);
    each("bucket", &["https://s3.example.org:9000/books/a.b", "http://127.0.0.1/books/"]);
    each("server", &["https://ann:p%40ss@example.org/prom/api/v1/", "http://[::1]:9090"]);
    let key = "bWFkZVVwTWFzdGVyS2V5T2ZUaGlydHlUd29CeXRlcyE=";
    each("master keys", &[key, &format!("{key}\r\n\n  {key}\n")]);

    let golden = in_repository("tests/golden/2");
    let read = |path: PathBuf| std::fs::read_to_string(path).unwrap();
    text("checkpoint", &read(golden.join("sqlite.checkpoint")));
    read(golden.join("sqlite.keys")).lines().for_each(|key| text("log key", key));
    paths_in(&golden.join("keys")).for_each(|secret| text("log key", &read(secret)));

    let claims = json!({ "iss": "issuer", "aud": ["api"], "sub": "s", "exp": 4_000_000_000u64, "groups": ["a"] });
    for key in SAMPLE_KEYS.iter() {
        text("key set", &json!({ "keys": [key.jwk] }).to_string());
        for (algorithm, signature) in &key.signatures {
            text(
                "token",
                &format!("{}\n{claims}\n{signature}", json!({ "alg": algorithm, "kid": "k" })),
            );
        }
    }
}

// The code that it calls is built for the fuzzer, and links with nothing else.
libfuzzer_sys::fuzz_target!(init: seed(), |_input: &[u8]| {});

fn seed() {
    books();
    responses();
    bundle("bundle", &PLAIN);
    bundle("sealed", &SEALED);
    proofs();
    stamps();
    tenant();
    texts();
    for path in paths_in(&in_repository("fuzz/sample/prometheus")) {
        write("prometheus", &[], &std::fs::read(path).unwrap());
    }
}

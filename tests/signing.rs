//! The signed log, checked by other people's implementations of its formats.

use serde_json::Value;
use signed_note::{Note, StandardVerifier, VerifierList};
use tlog_tiles::{Checkpoint, Hash, check_record, check_tree};

use crate::support::{TestBook, items, row};

fn closed() -> TestBook {
    let book = TestBook::flat(&[row("u1", 3, "a")]);
    book.run("close 2026-01").exits(0).says(&["back it up"]);
    book
}

fn key(book: &TestBook) -> String {
    book.run("key").exits(0).stdout.trim().to_owned()
}

fn verified(note: &str, key: &str) -> Option<Checkpoint> {
    let note = Note::from_bytes(note.as_bytes()).unwrap();
    let known = VerifierList::new(vec![Box::new(StandardVerifier::new(key).unwrap())]);
    note.verify(&known).ok().map(|_| Checkpoint::from_bytes(note.text()).unwrap())
}

fn hash(text: &Value) -> Hash {
    Hash::parse_hash(text.as_str().unwrap()).unwrap()
}

#[test]
fn checkpoints_and_proofs_pass_an_independent_verifier() {
    let book = closed();
    book.write("filed", book.run("checkpoint").exits(0).stdout);
    let old = verified(&book.read("filed"), &key(&book)).unwrap();
    assert!(verified(&book.read("filed"), &key(&closed())).is_none());
    for month in 2..5 {
        book.run(&format!("close 2026-0{month}")).exits(0);
    }
    let new = verified(&book.run("checkpoint").stdout, &key(&book)).unwrap();
    assert_eq!(new.size() as usize, items(&book.json("log")).len());
    let hashes = |proof: &Value| items(&proof["hashes"]).iter().map(hash).collect::<Vec<_>>();
    for leaf in 0..new.size() {
        let proof = book.json(&format!("proof --leaf {leaf}"));
        check_record(&hashes(&proof), new.size(), *new.hash(), leaf, hash(&proof["leaf"]["hash"]))
            .unwrap();
    }
    let proof = hashes(&book.json("proof --since filed"));
    check_tree(&proof, new.size(), *new.hash(), old.size(), *old.hash()).unwrap();
    book.run("proof --leaf 99").exits(1).says(&["only leaves 0 to"]);
}

#[test]
fn a_missing_key_stops_a_close_and_no_new_one_is_made() {
    let book = closed();
    let (path, log) = (book.key_files().remove(0), book.json("log"));

    assert!(!path.starts_with(book.path("")));
    std::fs::rename(&path, book.path("moved")).unwrap();
    book.run("close 2026-02").exits(1).says(&["private key is missing", "CHARGEBOOK_KEYS"]);
    book.run("key --rotate").exits(1);
    book.run("bundle 2026-01 -o b.zip").exits(0);
    assert_eq!((book.key_files().len(), book.json("log")), (0, log));
    std::fs::rename(book.path("moved"), &path).unwrap();
    book.run("close 2026-02").exits(0);
}

#[cfg(unix)]
#[test]
fn a_key_is_its_owners_alone() {
    use std::os::unix::fs::PermissionsExt;
    let book = closed();
    let path = book.key_files().remove(0);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
    book.run("close 2026-02").exits(1).says(&["mode 600"]);
}

#[test]
fn bundles_verify_across_a_rotation() {
    let book = closed();
    let (old, old_file) = (key(&book), book.key_files().remove(0));
    book.run("bundle 2026-01 -o before.zip").exits(0);
    book.write("filed", book.run("checkpoint").stdout);
    book.run("key --rotate --reason yearly").exits(0);
    std::fs::remove_file(old_file).unwrap();
    let new = key(&book);
    assert_eq!(book.run("key --all").stdout, format!("{old}\n{new}\n"));
    book.run("close 2026-02").exits(0);
    book.run("bundle 2026-01 -o after.zip").exits(0);
    book.run(&format!("replay before.zip --key {old}")).exits(0);
    book.run(&format!("replay after.zip --key {old} --since filed")).exits(0);
    book.run(&format!("replay after.zip --key {new}")).exits(0);
    assert!(verified(&book.run("checkpoint").stdout, &new).is_some());
    book.run("verify").exits(0);
}

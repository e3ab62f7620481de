//! Trust that does not rest on the key's holder: time stamps, delivered checkpoints, and a lost key.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{book_with, bundle, report};
use crate::support::forge::{Forgery, members, zipped};
use crate::support::server::{Server, eventually};
use crate::support::{Outcome, TestBook, items};

fn openssl(folder: &Path, line: &str) {
    Outcome::of(
        Command::new("openssl").args(line.split(' ')).current_dir(folder).output().unwrap(),
    )
    .exits(0);
}

/// Answers each POST on a local port. Returns its URL.
fn serve(answer: impl Fn(Vec<u8>) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut reader = BufReader::new(stream.unwrap());
            let head: Vec<String> = (&mut reader)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let length = head.iter().find_map(|line| {
                line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()
            });
            let mut body = vec![0; length.unwrap()];
            reader.read_exact(&mut body).unwrap();
            let reply = answer(body);
            let head = format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                reply.len()
            );
            reader.get_mut().write_all(&[head.as_bytes(), &reply].concat()).unwrap();
        }
    });
    url
}

/// A time-stamp authority that `openssl ts` answers for.
struct Authority {
    folder: tempfile::TempDir,
    url: String,
}

const REPLY: &str =
    "ts -reply -config tsa.cnf -queryfile q.tsq -signer tsa.pem -inkey tsa.key -out r.tsr";

impl Authority {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().to_owned();
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tsa.key";
        openssl(
            &path,
            &format!(
                "req -x509 {key} -out tsa.pem -subj /CN=clock -addext extendedKeyUsage=critical,timeStamping"
            ),
        );
        let config = "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\ndefault_policy=1.2.3\nsigner_digest=sha256\ndigests=sha256\n";
        std::fs::write(path.join("tsa.cnf"), config).unwrap();
        let url = serve(move |query| {
            std::fs::write(path.join("q.tsq"), query).unwrap();
            openssl(&path, REPLY);
            std::fs::read(path.join("r.tsr")).unwrap()
        });
        Self { folder, url }
    }

    fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn replay(&self, book: &TestBook, zip: Vec<u8>) -> Outcome {
        book.write("sent.zip", zip)
            .run(&format!("replay sent.zip --authority {}", self.file("tsa.pem")))
    }
}

#[test]
fn a_bundle_carries_its_stamps_and_a_rewritten_history_cannot_use_them() {
    let (authority, book) = (Authority::start(), book_with(""));
    Outcome::of(
        book.command("close 2026-01")
            .env("CHARGEBOOK_TIMESTAMP_URL", &authority.url)
            .output()
            .unwrap(),
    )
    .exits(0);
    let zip = bundle(&book, "2026-01");
    authority.replay(&book, zip.clone()).exits(0).says(&["1 stamp", "CN=clock (checked)"]);
    book.run("replay sent.zip").exits(0).says(&["NOT CHECKED. Give --authority"]);
    Authority::start().replay(&book, zip.clone()).exits(1).says(&["has stamped no checkpoint"]);
    book.run("replay sent.zip --authority book.toml").exits(1).says(&["book.toml", "certificate"]);

    let stamps: Vec<_> =
        members(&zip).into_iter().filter(|(name, _)| name.starts_with("stamps/")).collect();
    let [(token_name, token), (checkpoint_name, checkpoint)] = &stamps[..] else {
        panic!("{stamps:?}")
    };
    std::fs::write(authority.file("text"), checkpoint).unwrap();
    std::fs::write(authority.file("token"), token).unwrap();
    openssl(authority.folder.path(), "ts -verify -data text -in token -token_in -CAfile tsa.pem");

    let mut damaged = members(&zip);
    *damaged.get_mut(token_name).unwrap().last_mut().unwrap() ^= 1;
    book.write("sent.zip", zipped(&damaged))
        .run("replay sent.zip")
        .exits(1)
        .says(&["time stamp of checkpoint"]);

    let rewritten = Forgery::of(&book, &zip)
        .seal(|it| it.leaf("rules").whole.as_mut().unwrap().actor = "x".to_owned());
    authority.replay(&book, rewritten.clone()).exits(1).says(&["has stamped no checkpoint"]);
    let mut with_old_stamps = members(&rewritten);
    with_old_stamps.extend(stamps.clone());
    authority.replay(&book, zipped(&with_old_stamps)).exits(1).says(&["history was rewritten"]);
    with_old_stamps.insert(checkpoint_name.clone(), with_old_stamps["checkpoint.txt"].clone());
    authority.replay(&book, zipped(&with_old_stamps)).exits(1).says(&["is of another checkpoint"]);
}

#[test]
fn a_reply_that_openssl_got_is_kept_and_a_failed_request_loses_no_close() {
    let (authority, book) = (Authority::start(), book_with(""));
    let babbler = serve(|_| b"hello".to_vec());
    let close =
        book.command("close 2026-01").env("CHARGEBOOK_TIMESTAMP_URL", &babbler).output().unwrap();
    Outcome::of(close).exits(0).says(&["has no time stamp"]);
    book.run(&format!("stamp --url {babbler}")).exits(1).says(&["the time stamp"]);

    let keep_reply_for = |text: String| {
        std::fs::write(authority.file("text"), text).unwrap();
        openssl(authority.folder.path(), "ts -query -data text -sha256 -cert -out q.tsq");
        openssl(authority.folder.path(), REPLY);
        book.run(&format!("stamp --reply {}", authority.file("r.tsr")))
    };
    keep_reply_for("another text".to_owned()).exits(1).says(&["not of any checkpoint"]);
    keep_reply_for(book.run("checkpoint").stdout).exits(0).says(&["was stamped at"]);
    book.run(&format!("stamp --url {}", authority.url)).exits(0);
    assert_eq!(book.count("stamps"), 1);

    book.edit("costs.csv", "100", "130").json("restate 2026-01 --reason late");
    authority
        .replay(&book, bundle(&book, "2026-01"))
        .exits(0)
        .says(&["FLAG: That authority has stamped no checkpoint"]);
}

#[test]
fn the_service_stamps_and_delivers_each_checkpoint() {
    let (authority, home, book) = (Authority::start(), TestBook::empty(), book_with(""));
    let received = Arc::new(Mutex::new(Vec::<Value>::new()));
    let inbox = Arc::clone(&received);
    let receiver = serve(move |body| {
        inbox.lock().unwrap().push(serde_json::from_slice(&body).unwrap());
        Vec::new()
    });
    let tenant = format!(
        "timestamp_url = \"{}\"\nwebhook_url = \"{receiver}\"\nwebhook_secret_file = \"secret\"",
        authority.url
    );
    home.write("secret", "A".repeat(44))
        .write("service.toml", format!("[tenants.acme]\n{tenant}\n"));
    let server = Server::start(&home, "--config service.toml");
    let admin = server.host(&book, "acme");
    admin.run(&book, "close 2026-01").exits(0);

    let event = eventually(|| {
        received.lock().unwrap().iter().find(|it| it["type"] == "checkpoint.signed").cloned()
    });
    eventually(|| (home.count("stamps") == 1).then_some(()));
    book.write("filed", event["data"]["checkpoint"].as_str().unwrap());
    admin.run(&book, "bundle 2026-01 -o out.zip").exits(0);
    let report = book
        .json(&format!("replay out.zip --since filed --authority {}", authority.file("tsa.pem")));
    assert_eq!(
        (&report["since"], &report["stamps"][0]["size"]),
        (&event["data"]["size"], &event["data"]["size"])
    );
}

#[test]
fn a_lost_key_is_replaced_by_a_break_of_trust_that_every_later_replay_reports() {
    let book = book_with("");
    book.json("close 2026-01");
    let old = book.run("key").stdout;
    book.write("filed", book.run("checkpoint").stdout);
    book.run("key --rotate --lost --reason guess").exits(1).says(&["is not lost"]);
    std::fs::remove_file(book.key_files().remove(0)).unwrap();
    book.run("run 2026-02").exits(0).says(&["private key is missing"]);
    book.run("void u1 --reason late").exits(0);
    book.run("bundle 2026-01 -o out.zip").exits(1).says(&["private key is missing", "--lost"]);
    book.run("key --rotate --lost").exits(2);

    let new = book.run("key --rotate --lost --reason 'the disk failed'").exits(0).stdout;
    book.json("restate 2026-01 --reason late");
    book.json("close 2026-02");
    book.json("key --rotate");
    for period in ["2026-01", "2026-02"] {
        assert_eq!(items(&report(&book, period)["breaks_of_trust"]).len(), 1);
        book.run(&format!("replay out.zip --key {new} --since filed"))
            .exits(0)
            .says(&["break of trust", "the disk failed"]);
        book.run(&format!("replay out.zip --key {old}"))
            .exits(1)
            .says(&["key was lost", "by another channel"]);
    }
    book.json("verify");
}

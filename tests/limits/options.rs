//! The limits on the command line's options and the files that they name.

use std::process::Command;

use super::{GIB, KIB, Limit, MIB, When, limit, padded, sparse, try_all};
use crate::support::modules::Module;
use crate::support::{Outcome, TestBook};

/// Gives a bundle, and what a command prints with blank lines after it, in `filed`.
fn filed(book: &TestBook, line: &str, size: usize) {
    book.run("close 2026-01").exits(0);
    book.run("bundle 2026-01 -o sound.zip").exits(0);
    book.write("filed", padded(&book.run(line).exits(0).stdout, "\n", size));
}

/// Writes `authority.der`, a certificate with a comment of that length, and gives its size.
fn certificate(book: &TestBook, comment_bytes: usize) -> usize {
    let made = Command::new("openssl")
        .args("req -x509 -newkey ed25519 -nodes -subj /CN=tests -set_serial 1".split(' '))
        .args("-keyout authority.key -outform DER -out authority.der -addext".split(' '))
        .arg(format!("nsComment={}", "x".repeat(comment_bytes)))
        .current_dir(book.path(""))
        .output();
    Outcome::of(made.unwrap()).exits(0);
    std::fs::read(book.path("authority.der")).unwrap().len()
}

pub fn all() -> Vec<Limit> {
    vec![
        limit("a reason", 4096, "longer than 4,096 bytes", |_, size| {
            format!("close 2026-01 --reason {}", "x".repeat(size))
        })
        .wrong_call(),
        limit("threads", 512, "1..=512", |_, count| format!("--threads {count} run 2026-01"))
            .wrong_call()
            .edge(When::Dear),
        limit("a sample", 1_000_000, "1..=1000000", |book, count| {
            book.run("run 2026-01").exits(0);
            format!("evaluations 2026-01 --sample {count}")
        })
        .wrong_call(),
        limit("a source's name", 256, "longer than 256 bytes", |_, size| {
            format!("ingest - --source {}", "x".repeat(size))
        }),
        limit("a token's days", 3660, "1 to 3,660", |_, days| {
            format!("token create --days {days}")
        }),
        limit("a file of keys", 64 * KIB, "over the limit of 64 KiB", |book, size| {
            filed(book, "key", size);
            "replay sound.zip --key filed".to_owned()
        }),
        limit("a filed checkpoint", 64 * KIB, "over the limit of 64 KiB", |book, size| {
            filed(book, "checkpoint", size);
            "proof --since filed".to_owned()
        }),
        limit("an authority's certificate", 16 * KIB, "16 KiB", |book, size| {
            book.run("close 2026-01").exits(0);
            book.run("bundle 2026-01 -o sound.zip").exits(0);
            let beside_comment = certificate(book, KIB) - KIB;
            assert_eq!(certificate(book, size - beside_comment), size);
            "replay sound.zip --authority authority.der".to_owned()
        })
        .edge(When::Never),
        limit("a team's proof", GIB, "over the limit of 1 GiB", |book, size| {
            sparse(book, "team.proof", "", size);
            "check-proof team.proof".to_owned()
        })
        .edge(When::Never),
        limit("a saved call", GIB, "over the limit of 1 GiB", |book, size| {
            sparse(book, "call", "", size);
            "policy rerun call".to_owned()
        })
        .edge(When::Never),
        limit("a new policy's name", 64, "up to 64 letters", |_, size| {
            format!("policy new {} --stage price", "x".repeat(size))
        }),
        limit("a test case's table", 16 * MIB, "over the limit of 16 MiB", |book, size| {
            let case = "[[case]]\nname = \"big\"\ntables = { t = \"t.csv\" }\nexpect = {}\n";
            book.write("own/cases.toml", format!("policy = \"own.wasm\"\n{case}"));
            sparse(book.write("own/own.wasm", Module::new("price").bytes()), "own/t.csv", "", size);
            "policy test own".to_owned()
        })
        .edge(When::Never),
        limit("a webhook's secret", 4 * KIB, "over the limit of 4 KiB", |book, size| {
            let hook = "webhook_url = \"http://127.0.0.1/\"\nwebhook_secret_file = \"secret\"\n";
            book.write("service.toml", ["[tenants.acme]\n", hook].concat());
            book.write("secret", "x".repeat(size));
            // A worker never starts on SQLite, whatever becomes of its settings.
            "worker --config service.toml".to_owned()
        })
        .edge(When::Never),
    ]
}

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

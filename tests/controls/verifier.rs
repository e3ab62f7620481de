//! A verifier that follows only the published formats agrees with the engine.

use std::path::Path;
use std::process::Command;

use super::{book_with, bundle, run_as};
use crate::support::forge::Forgery;
use crate::support::{COLUMNS, Outcome, TestBook, binary, items, repository, row};

fn python(module: &str, arguments: &[&str]) -> Outcome {
    let mut command = Command::new(repository().join("scripts/python"));
    command.args(["python", "-B", "-m", module]).args(arguments).current_dir(repository());
    Outcome::of(command.env("PYTHONPATH", "tests").output().unwrap())
}

/// Both the replay and the verifier pass the bundle, and find the same digests.
pub fn assert_agrees(book: &TestBook, path: &Path) {
    let path = path.to_str().unwrap();
    let report = book.json(&format!("replay {path}"));
    let digests = items(&report["runs"]).iter().map(|run| run["digest"].as_str().unwrap());
    let found = python("verifier", &[path]).exits(0).stdout;
    assert!(found.lines().map(|line| line.rsplit(' ').next().unwrap()).eq(digests), "{found}");
}

#[test]
fn the_worked_month_has_the_bytes_that_the_binary_writes() {
    python("verifier.worked_month", &[binary().to_str().unwrap()]).exits(0);
}

#[test]
fn it_recomputes_a_month_with_overrides_and_the_golden_bundles() {
    let book = book_with("[controls]\nsecond_person_above = 10\n[accounts]\ncosts = \"2100\"\n");
    book.run("run 2026-01").exits(0);
    book.run("void u2 --reason 'a test job'").exits(0);
    run_as(&book, "other", "approve 2026-01 --of tester --through 3").exits(0);
    book.run("entry 2026-01 --debit a --credit b --amount 5 --reason loan").exits(0);
    book.json("close 2026-01");
    let forged = Forgery::of(&book, &bundle(&book, "2026-01"))
        .seal(|it| it.leaf("void-records").header.parts.clear());
    book.write("forged.zip", forged);
    python("verifier", &[book.path("forged.zip").to_str().unwrap()]).exits(1).says(&["of the log"]);

    book.write("usage/late.csv", [COLUMNS, &row("u3", 5, "a")].concat());
    book.edit("book.toml", "2.00", "2.50").json("restate 2026-01 --reprice --reason late");
    book.json("close 2026-02");
    let key = book.run("key").exits(0).stdout;
    let golden = [1, 2].map(|set| repository().join(format!("tests/golden/{set}/bundle.zip")));
    for period in ["2026-01", "2026-02"] {
        book.write(&format!("{period}.zip"), bundle(&book, period));
    }
    for path in [book.path("2026-01.zip"), book.path("2026-02.zip")].into_iter().chain(golden) {
        assert_agrees(&book, &path);
    }

    book.run("prove 2026-02 --cost-center a -o a.proof").exits(0);
    let proof = book.path("a.proof");
    let lines = python("verifier.bill_proof", &[proof.to_str().unwrap(), "--key", key.trim()]);
    assert!(lines.exits(0).stdout.ends_with(" 1400\n"));
}

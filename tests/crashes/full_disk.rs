//! A disk that really fills up. The error says so, nothing changes, and with room the command works.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use super::story::{Effect, STEPS, Stage, Twin};
use crate::support::disk::Disk;
use crate::support::postgres::{self, Postgres};
use crate::support::{COLUMNS, Outcome, TestBook};

#[track_caller]
fn is_refused_for_room(outcome: Outcome) {
    let said = outcome.exits(1).says(&["help: free some disk space"]).stderr;
    assert!(said.contains("No space left") || said.contains("disk is full"), "{said}");
    assert_eq!(said.lines().filter(|line| line.starts_with("error: ")).count(), 1, "{said}");
}

/// Gives each of the first five steps more and more room, until it has enough.
fn play(stage: &Stage, disk: &Disk, rooms_kib: &[u64], before_filling: impl Fn()) {
    let twin = Twin::play(Stage::new(TestBook::empty()));
    for (index, step) in STEPS.iter().enumerate() {
        (step.prepare)(&stage.book);
        let acknowledged = stage.log_before(index);
        let mut refusals = 0;
        for free_kib in rooms_kib.iter().filter(|_| index < 5) {
            before_filling();
            let ballast = disk.fill(*free_kib);
            let outcome = stage.run(step.line);
            drop(ballast);
            eprintln!("`{}` with {free_kib} KiB: {}", step.line, outcome.stderr);
            if outcome.status == Some(0) {
                twin.assert_done(stage, index);
                break;
            }
            is_refused_for_room(outcome);
            assert_ne!(twin.effect(stage, index, &acknowledged), Effect::Whole, "{}", step.line);
            refusals += 1;
        }
        assert!(refusals > 0 || index >= 5, "`{}` needed no room", step.line);
        stage.run(step.line).exits(0);
    }
    twin.audit(stage);
}

#[test]
fn under_sqlite() {
    let disk = Disk::new(32);
    let variables = [("CHARGEBOOK_DB", "store.db"), ("CHARGEBOOK_KEYS", "keys")];
    let mut stage = Stage::new(TestBook::on_sqlite());
    stage.disk = Some((&disk, &variables));
    play(&stage, &disk, &[0, 100, 700], || {});
}

#[test]
fn under_postgres() {
    let disk = Disk::new(128);
    let mut script = Command::new(&*postgres::SCRIPT);
    let server = Postgres::start_by(disk.enter(script.env("TMPDIR", disk.path(""))));
    let stage = Stage::new(TestBook::on(&server));
    // A server that cannot extend its write-ahead log stops. With a new segment it is a table that
    // cannot grow.
    stage.book.sql("SELECT count(pg_switch_wal()); CHECKPOINT").unwrap();
    play(&stage, &disk, &[0], || {});
}

#[test]
fn under_the_keys_and_the_compiled_code() {
    let disk = Disk::new(8);
    let mut stage = Stage::new(TestBook::on_sqlite());
    stage.book.write("usage/usage.csv", COLUMNS);
    stage.run("run 2026-01").exits(0);
    let ballast = disk.fill(0);
    stage.disk = Some((&disk, &[("CHARGEBOOK_CACHE", "cache")]));
    stage.run("policy check fee.wasm").exits(0);
    assert_eq!(contents(disk.outer_path("")), BTreeMap::new());

    stage.disk = Some((&disk, &[("CHARGEBOOK_KEYS", "keys")]));
    let log = stage.run("log").json();
    is_refused_for_room(stage.run("close 2026-01").says(&["write a key"]));
    assert_eq!((stage.run("log").json(), contents(disk.outer_path(""))), (log, BTreeMap::new()));
    drop(ballast);
    assert_eq!(stage.run("close 2026-01").exits(0).json()["status"], "closed");
}

/// Every file below a folder.
fn contents(folder: PathBuf) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match path.is_dir() {
        true => contents(path),
        false => [(path.clone(), std::fs::read(path).unwrap())].into(),
    };
    paths.flat_map(below).collect()
}

#[test]
fn under_a_file_that_is_being_written() {
    let disk = Disk::new(8);
    let mut stage = Stage::new(TestBook::on_sqlite());
    for step in &STEPS[..3] {
        (step.prepare)(&stage.book);
        stage.run(step.line).exits(0);
    }
    stage.disk = Some((&disk, &[]));
    for (command, name, free_kib) in [
        ("bundle 2026-01 -o", "early.zip", 0),
        ("bundle 2026-01 -o", "late.zip", 40),
        ("export focus 2026-01 -o", "focus.csv", 0),
        ("export journal 2026-01 -o", "books.journal", 0),
        ("export statements 2026-01 -o", "bills.xlsx", 4),
        ("export statements 2026-01 -o", "bills.html", 0),
        ("export statements 2026-01 -o", "bills", 4),
        ("init", "book", 12),
        ("policy new --stage price", "policy", 40),
    ] {
        let line = format!("{command} {}", disk.path(name).display());
        if name.contains('.') {
            std::fs::write(disk.outer_path(name), "last month's").unwrap();
        }
        let before = contents(disk.outer_path(""));
        let ballast = disk.fill(free_kib);
        is_refused_for_room(stage.run(&line).says(&[name]));
        assert!(contents(disk.outer_path("")) == before, "`{line}` changed a file");
        drop(ballast);
        stage.run(&line).exits(0);
        assert!(contents(disk.outer_path("")) != before, "`{line}` wrote nothing");
    }
    stage.run(&format!("replay {}", disk.path("late.zip").display())).exits(0);

    let out = std::fs::File::create(disk.outer_path("out")).unwrap();
    let _ballast = disk.fill(0);
    for line in ["statement 2026-01", "evaluations 2026-01", "export focus 2026-01"] {
        let output = stage.command(line).stdout(out.try_clone().unwrap()).output().unwrap();
        is_refused_for_room(Outcome::of(output).says(&["standard output"]));
    }
}

#[test]
fn under_the_temporary_files() {
    let disk = Disk::new(16);
    let mut stage = Stage::new(TestBook::on_sqlite());
    // A sheet of over a mebibyte is converted on the disk.
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["id", "start", "end", "sku", "workload"]).unwrap();
    for row in 1..=100 {
        let cells = [&row.to_string(), "2026-01-01", "2026-01-02", "H100", &"w".repeat(16_000)];
        sheet.write_row(row, 0, cells).unwrap();
    }
    let jobs = "JobID|Start|End|AllocTRES\n1|2026-01-01T00:00:00|2026-01-02T00:00:00|gres/gpu=1\n";
    stage.book.write("usage.xlsx", workbook.save_to_buffer().unwrap()).write("jobs.txt", jobs);
    stage.disk = Some((&disk, &[("TMPDIR", "")]));
    for (step, line) in ["ingest usage.xlsx", "import sacct jobs.txt"].into_iter().enumerate() {
        let log = stage.log_before(step);
        let ballast = disk.fill(0);
        is_refused_for_room(stage.run(line).says(&[disk.path("").to_str().unwrap()]));
        assert_eq!(stage.log_before(1), log);
        drop(ballast);
        stage.run(line).exits(0);
        assert!(stage.log_before(1).len() > log.len());
    }
    assert_eq!(contents(disk.outer_path("")), BTreeMap::new());
}

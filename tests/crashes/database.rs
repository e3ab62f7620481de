//! PostgreSQL itself fails: its write-ahead log has no room, or a standby takes its place.

use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use serde_json::json;

use super::setting;
use super::story::{Effect, STEPS, Stage, Twin};
use crate::retention::amounts;
use crate::support::disk::Disk;
use crate::support::postgres::{self, Postgres};
use crate::support::server::{Server, eventually};
use crate::support::{COLUMNS, Outcome, TestBook, row};

#[track_caller]
fn names_the_store(outcome: Outcome) {
    let said = outcome.exits(1).says(&["postgres://", "help: "]).stderr;
    assert_eq!(said.lines().filter(|line| line.starts_with("error: ")).count(), 1, "{said}");
}

/// Each try restarts the server, so only a close and a load are tried unless many kills are asked for.
fn is_tried(step: usize) -> bool {
    setting("CHARGEBOOK_CRASHES", 0) >= 200 || step == 2 || step == 3
}

#[test]
fn a_full_write_ahead_log_loses_nothing_that_was_answered() {
    let disk = Disk::new(64);
    let mut script = Command::new(&*postgres::SCRIPT);
    let own_log = format!("--wal-segsize=1 --waldir={}", disk.path("wal").display());
    let server = Postgres::start_by(disk.enter(script.env("INITDB_OPTIONS", own_log)));
    let twin = Twin::play(Stage::new(TestBook::on_sqlite()));
    let stage = Stage::new(TestBook::on(&server));
    stage.book.sql("ALTER SYSTEM SET wal_recycle = off").unwrap();
    stage.book.sql("SELECT count(pg_reload_conf())").unwrap();
    for (index, step) in STEPS.iter().enumerate() {
        (step.prepare)(&stage.book);
        if is_tried(index) {
            let acknowledged = stage.log_before(index);
            // The log's newest file is left with 2 KiB, and no other can be made.
            stage.book.sql("SELECT count(pg_switch_wal()); SELECT txid_current()").unwrap();
            let ballast = disk.fill(0);
            let padding = "SELECT count(pg_logical_emit_message(false, 'x', repeat('x', 1000)))";
            let room =
                "SELECT CAST(1048576 - (pg_current_wal_insert_lsn() - '0/0') % 1048576 AS BIGINT)";
            while let [left @ (3000..)] = stage.book.sql(room).unwrap()[..] {
                let times = (left / 2500).max(1);
                stage.book.sql(&format!("{padding} FROM generate_series(1, {times})")).unwrap();
            }
            names_the_store(stage.run(step.line));
            drop(ballast);
            server.control("stop");
            server.control("start");
            assert_ne!(twin.effect(&stage, index, &acknowledged), Effect::Whole, "{}", step.line);
        }
        stage.run(step.line).exits(0);
        twin.assert_done(&stage, index);
    }
    twin.audit(&stage);
}

#[test]
fn a_command_that_meets_a_failover_is_whole_or_absent_on_the_standby() {
    let server = Postgres::start();
    let twin = Twin::play(Stage::new(TestBook::on(&server)));
    let stage = Stage::new(TestBook::on(&server));
    for (index, step) in STEPS.iter().enumerate() {
        (step.prepare)(&stage.book);
        if is_tried(index) {
            server.control("standby");
            let acknowledged = stage.log_before(index);
            let command = stage.command(step.line).spawn().unwrap();
            std::thread::sleep(twin.lives[index] * (3 + index as u32 % 4) / 10);
            server.control("stop");
            let outcome = Outcome::of(command.wait_with_output().unwrap());
            server.control("promote");
            let effect = twin.effect(&stage, index, &acknowledged);
            eprintln!("`{}` ended with {:?}: {effect:?}", step.line, outcome.status);
            match outcome.status {
                Some(0) => assert_eq!(effect, Effect::Whole),
                _ => names_the_store(outcome),
            }
        }
        stage.run(step.line).exits(0);
        twin.assert_done(&stage, index);
    }
    twin.audit(&stage);
}

#[test]
fn a_service_goes_on_after_a_failover_and_bills_each_answered_post_once() {
    let database = Postgres::start();
    let book = TestBook::on(&database);
    book.write("book.toml", [crate::support::HEAD, crate::support::FLAT].concat());
    let server = Server::start(&book, "");
    let user = server.host(&book, "acme");
    database.control("standby");
    let (answered, is_over) = (AtomicU32::new(0), AtomicBool::new(false));
    let wait_for =
        |posts: u32| eventually(|| (answered.load(Ordering::SeqCst) >= posts).then_some(()));
    std::thread::scope(|threads| {
        // A post is sent again only until it is answered, so one that was then lost stays lost.
        threads.spawn(|| {
            while !is_over.load(Ordering::SeqCst) {
                let number = answered.load(Ordering::SeqCst);
                let rows = [row(&format!("a{number}"), 1, "a"), row(&format!("b{number}"), 2, "b")];
                while user.send("POST /usage", format!("{COLUMNS}{}", rows.concat())).status != 200
                {
                    std::thread::sleep(Duration::from_millis(50));
                }
                answered.store(number + 1, Ordering::SeqCst);
            }
        });
        // By then the posts are being queued.
        wait_for(80);
        database.control("stop");
        database.control("promote");
        wait_for(answered.load(Ordering::SeqCst) + 5);
        is_over.store(true, Ordering::SeqCst);
    });
    let posts = answered.into_inner();
    let close = user.job("/periods/2026-01/close", json!({}));
    assert_eq!(amounts(&close), format!("a {}.00, b {}.00", 2 * posts, 4 * posts));
    book.run("verify").exits(0);
}

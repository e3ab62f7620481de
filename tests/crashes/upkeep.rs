//! Kills in the work that rearranges a store: compaction, archiving, `gc` and migration. None of it
//! may change a bill, whether it was done or not.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use super::story::Stage;
use super::{growth, kill, setting};
use crate::golden::restored;
use crate::retention::{amounts, two_closed_months};
use crate::support::{COLUMNS, TestBook, repository, row};

struct Chore {
    name: &'static str,
    prepare: fn() -> TestBook,
    line: &'static str,
    /// A number that is 0 before the chore, and more once it is done.
    done: &'static str,
    /// What is refused if the chore is given again once it is done.
    when_done: Option<&'static str>,
    /// Commands whose answers must come out as if nothing had been killed.
    shown: &'static [&'static str],
}

fn records(prefix: &str, count: u32) -> String {
    let record = |it: u32| row(&format!("{prefix}-{it}"), 1 + it % 3, ["a", "b"][it as usize % 2]);
    [COLUMNS.to_owned()].into_iter().chain((0..count).map(record)).collect()
}

/// The next post fills the queue.
fn nearly_full_queue() -> TestBook {
    let book = TestBook::flat(&[]);
    let day = |it: u32| format!("2026-{:02}-{:02}", 2 + it / 28, 1 + it % 28);
    let days = (0..64).map(|it| format!("day{it},{0}T00:00Z,{0}T01:00Z,H100,a\n", day(it)));
    let post = |body: &str| book.pipe("ingest - --source east", body).exits(0);
    post(&(COLUMNS.to_owned() + &String::from_iter(days)));
    for number in 0..32 {
        post(&records(&format!("p{number}"), 1000));
    }
    book.write("input", records("last", 1000));
    book
}

/// Two runs of ids, which their loads took for too large to merge.
fn unmerged_ids() -> TestBook {
    let book = TestBook::flat(&[]);
    for name in ["one", "two"] {
        book.write(name, records(name, 20_000)).run(&format!("ingest {name}")).exits(0);
        book.sql("UPDATE id_runs SET entries = 9000000").unwrap();
    }
    book.sql("UPDATE id_runs SET entries = 20000").unwrap();
    book
}

fn closed_months() -> TestBook {
    let book = TestBook::empty();
    book.write("usage/more.csv", records("more", 3000));
    two_closed_months(&book);
    book
}

fn archived_month() -> TestBook {
    let book = closed_months();
    book.run("archive create 2026-01 --bundle january.zip").exits(0);
    book
}

fn outdated_drafts() -> TestBook {
    let book = TestBook::flat(&[]);
    for count in [4000, 5000] {
        book.write("usage/usage.csv", records("r", count)).run("run 2026-01").exits(0);
    }
    book
}

const CHORES: [Chore; 6] = [
    Chore {
        name: "A post that empties the queue",
        prepare: nearly_full_queue,
        line: "ingest - --source east",
        done: "SELECT 32 - count(*) FROM queued_posts",
        when_done: None,
        shown: &["run 2026-01"],
    },
    Chore {
        name: "A close that merges ids",
        prepare: unmerged_ids,
        line: "close 2026-01",
        done: "SELECT 2 - count(*) FROM id_runs",
        when_done: None,
        shown: &["statement 2026-01", "query 2026-01 --by cost_center", "ingest - --source again"],
    },
    Chore {
        name: "Archiving",
        prepare: closed_months,
        line: "archive create 2026-01 --bundle january.zip",
        done: "SELECT count(*) FROM archives",
        when_done: Some("is archived"),
        shown: &["archive restore 2026-01 --bundle january.zip", "explain 2026-01 --record a1"],
    },
    Chore {
        name: "Restoring",
        prepare: archived_month,
        line: "archive restore 2026-01 --bundle january.zip",
        done: "SELECT 1 - count(*) FROM archives",
        when_done: Some("is not archived"),
        shown: &["explain 2026-01 --record a1", "statement 2026-01"],
    },
    Chore {
        name: "gc",
        prepare: outdated_drafts,
        line: "gc",
        done: "SELECT 32 - count(*) FROM days",
        when_done: None,
        shown: &["explain 2026-01 --record r-7", "close 2026-01"],
    },
    Chore {
        name: "Migration",
        prepare: || restored(&repository().join("tests/golden/1")),
        line: "migrate",
        done: "SELECT count(*) FROM _sqlx_migrations WHERE version > 4",
        when_done: None,
        shown: &["statement 2026-03 --corrected", "close 2026-04"],
    },
];

/// An answer without what differs from one time to the next.
fn lasting(answer: Value) -> Value {
    match answer["lines"].is_array() && answer["digest"].is_string() {
        true => [amounts(&answer).into(), answer["digest"].clone()].into_iter().collect::<Value>(),
        false => ["rows", "loaded", "lines", "total"]
            .map(|key| answer[key].clone())
            .into_iter()
            .collect(),
    }
}

impl Chore {
    fn is_done(&self, stage: &Stage) -> bool {
        stage.book.sql(self.done).unwrap()[0] > 0
    }

    fn answers(&self, stage: &Stage) -> Vec<Value> {
        let answers = self.shown.iter().map(|line| lasting(stage.run(line).exits(0).json()));
        let answers = answers.collect();
        stage.run("verify").exits(0);
        answers
    }

    /// How many of `count` kills left it undone, and how many done.
    fn kill_often(&self, count: u64, seed: u64) -> [u64; 2] {
        let original = (self.prepare)();
        if !original.path("input").exists() {
            original.write("input", records("one", 9));
        }
        let twin = Stage::around(original.copy());
        assert!(!self.is_done(&twin), "{}", self.name);
        let started = Instant::now();
        twin.run(self.line).exits(0);
        let mut life = started.elapsed();
        assert!(self.is_done(&twin), "{}", self.name);
        let expected = self.answers(&twin);

        let mut outcomes = [0; 2];
        for round in 0.. {
            if outcomes.iter().sum::<u64>() == count {
                break;
            }
            assert!(round < 30 + 4 * count, "`{}` keeps ending before it is killed", self.line);
            let stage = Stage::around(original.copy());
            // A command only starts up in the first part of its life.
            let draw =
                xxhash_rust::xxh3::xxh3_64(format!("{seed} {round} {}", self.name).as_bytes());
            let due = life * (400 + draw % 600) as u32 / 1000;
            // Some commands end just after their commit, too soon to be caught by the clock. A
            // migration is not watched, since it may refuse to run beside another connection.
            let is_watched = round % 4 == 3 && self.line != "migrate";
            let mut seen = is_watched.then(|| growth(&stage.book, self.done.to_owned()));
            let is_due = move |age| seen.as_mut().map_or(age >= due, |is_seen| is_seen());
            if let Err(took) = kill(&stage, self.line, is_due) {
                life = (life + took) / 2;
                continue;
            }
            let is_done = self.is_done(&stage);
            let moment =
                if is_watched { "on sight".to_owned() } else { format!("after {due:.1?}") };
            eprintln!("round {round}: `{}` {moment}, done: {is_done}", self.line);
            outcomes[usize::from(is_done)] += 1;
            // This follows the machine's load, so that about a third come after the commit.
            if !is_watched {
                life = life * if is_done { 88 } else { 106 } / 100;
            }
            stage.run("verify").exits(0);
            match self.when_done.filter(|_| is_done) {
                Some(refusal) => stage.run(self.line).exits(1).says(&[refusal]),
                None => stage.run(self.line).exits(0),
            };
            assert_eq!(self.answers(&stage), expected, "{}", self.name);
        }
        outcomes
    }
}

#[test]
fn a_kill_in_compaction_archiving_or_migration_changes_no_bill() {
    let count = setting("CHARGEBOOK_CRASHES", 6).div_ceil(CHORES.len() as u64);
    let seed = setting("CHARGEBOOK_CRASH_SEED", 1);
    let outcomes: BTreeMap<_, _> =
        CHORES.iter().map(|chore| (chore.name, chore.kill_often(count, seed))).collect();
    println!("\n| Work | Not done | Done |");
    for (name, [undone, done]) in &outcomes {
        println!("| {name} | {undone} | {done} |");
    }
    for (name, sides) in outcomes {
        assert!(
            count < 30 || !sides.contains(&0),
            "{name} was not killed on both sides of its commit"
        );
    }
}

//! Two months of a book, and a twin of it to which nothing happens.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::disk::Disk;
use crate::support::modules::Module;
use crate::support::{COLUMNS, CUSTOMERS, FLAT, HEAD, Outcome, TestBook, items};

const MORE_STEPS: &str = r#"
[[step]]
name = "fee"
policy = "fee.wasm"
pool = "gpu"
[[step]]
name = "idle"
policy = "fixed-split"
pool = "gpu"
params = { weights = { a = 1, b = 2 } }
"#;

/// Records of some hours each, over all of a month of 2026.
fn usage(prefix: &str, month: u32, count: u32, hours: u32) -> String {
    let row = |number: u32| {
        let day = 1 + number % 28;
        let center = ["a", "b"][number as usize % 2];
        let date = format!("2026-{month:02}-{day:02}");
        format!("{prefix}{number},{date}T00:00:00Z,{date}T{hours:02}:00:00Z,H100,{center}\n")
    };
    [COLUMNS.to_owned()].into_iter().chain((0..count).map(row)).collect()
}

pub struct Step {
    pub prepare: fn(&TestBook),
    pub line: &'static str,
    /// One to which its last transaction adds a row.
    pub table: &'static str,
}

/// The first three make the schema, compile a module and make the key.
pub const STEPS: [Step; 8] = [
    Step {
        prepare: |book| _ = book.write("first.csv", usage("i", 1, 2000, 1)),
        line: "ingest first.csv",
        table: "segments",
    },
    Step {
        prepare: |book| _ = book.write("usage/january.csv", usage("j", 1, 500, 2)),
        line: "run 2026-01",
        table: "drafts",
    },
    Step {
        prepare: |book| _ = book.edit("costs.csv", "01,gpu,9000", "01,gpu,9100"),
        line: "close 2026-01",
        table: "closings",
    },
    // Half of these are repeats.
    Step {
        prepare: |book| _ = book.write("late.csv", usage("i", 1, 4000, 1)),
        line: "ingest late.csv",
        table: "segments",
    },
    Step {
        prepare: |book| _ = book.write("usage/january.csv", usage("j", 1, 500, 3)),
        line: "restate 2026-01 --amend --reason late",
        table: "closings",
    },
    Step {
        prepare: |book| _ = book.write("usage/february.csv", usage("f", 2, 2000, 1)),
        line: "run 2026-02",
        table: "drafts",
    },
    Step { prepare: |_| {}, line: "close 2026-02", table: "closings" },
    Step {
        prepare: |book| _ = book.edit("book.toml", "2.00", "2.10"),
        line: "restate 2026-02 --reprice --reason dearer",
        table: "closings",
    },
];

/// A book with its own compiled code and temporary files.
pub struct Stage<'a> {
    pub book: TestBook,
    scratch: tempfile::TempDir,
    /// How many modules were compiled before it began.
    compiled: usize,
    /// If it has one, its commands see that disk, and these variables name paths on it.
    pub disk: Option<(&'a Disk, &'a [(&'a str, &'a str)])>,
}

fn files(folder: PathBuf) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

impl Stage<'_> {
    pub fn new(book: TestBook) -> Self {
        let fee = Module::new("adjust")
            .declaring("rules", json!([{"name": "fee", "on": "call", "unit": "calls"}]))
            .declaring("name", json!("compiled-afresh"));
        book.write(
            "book.toml",
            format!("{HEAD}costs = [\"costs.csv\"]\n{FLAT}{MORE_STEPS}{CUSTOMERS}"),
        )
        .write("costs.csv", "period,pool,amount\n2026-01,gpu,9000\n2026-02,gpu,8000\n")
        .write("fee.wasm", fee.bytes());
        // Standard modules are slow to compile, so their code comes from the tests' shared cache.
        for policy in ["rate-card", "fixed-split"] {
            book.run(&format!("policy check {policy}")).exits(0);
        }
        Self::around(book)
    }

    /// For a book that has its files already. Its file `input`, if any, is each command's standard input.
    pub fn around(book: TestBook) -> Self {
        let shared = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
        let scratch = tempfile::tempdir_in(&shared).unwrap();
        let code = scratch.path().join("code");
        for folder in [&code, &scratch.path().join("tmp")] {
            std::fs::DirBuilder::new().mode(0o700).create(folder).unwrap();
        }
        let is_code = |file: &PathBuf| file.file_name().unwrap().len() == 64;
        let kept: Vec<PathBuf> = files(shared.join("code")).into_iter().filter(is_code).collect();
        for file in &kept {
            std::fs::hard_link(file, code.join(file.file_name().unwrap())).unwrap();
        }
        Self { book, scratch, compiled: kept.len(), disk: None }
    }

    pub fn has_compiled(&self) -> bool {
        files(self.scratch.path().join("code")).len() > self.compiled
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.book.command(&format!("--format json {line}"));
        command
            .env("CHARGEBOOK_CACHE", self.scratch.path())
            .env("TMPDIR", self.scratch.path().join("tmp"));
        if let Ok(input) = std::fs::File::open(self.book.path("input")) {
            command.stdin(input);
        }
        let Some((disk, variables)) = self.disk else { return command };
        command.envs(variables.iter().map(|(name, file)| (name, disk.path(file))));
        disk.enter(&command)
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(self.command(line).output().unwrap())
    }

    /// What it prints, or null if it has nothing to print yet.
    fn shown(&self, line: &str) -> Value {
        let outcome = self.run(line);
        let is_early = [
            "nothing is stored yet",
            "has not been run",
            "nothing has been run",
            "has nothing of the tenant",
        ];
        match is_early.iter().any(|words| outcome.stderr.contains(words)) {
            true => Value::Null,
            false => outcome.exits(0).json(),
        }
    }

    fn log(&self) -> Vec<Value> {
        self.shown("log").as_array().cloned().unwrap_or_default()
    }

    /// Before the first step there is none, and looking would make the schema.
    pub fn log_before(&self, step: usize) -> Vec<Value> {
        if step == 0 { Vec::new() } else { self.log() }
    }

    fn state(&self, log: &[Value]) -> State {
        let event = |leaf: &Value| match leaf["kind"].as_str().unwrap() {
            "key" => ("key".to_owned(), Value::Null),
            kind => (kind.to_owned(), leaf["what"].clone()),
        };
        let rows = |line, key| self.shown(line)[key].as_array().cloned().unwrap_or_default();
        State {
            events: log.iter().map(event).collect(),
            statements: ["statement 2026-01 --corrected", "statement 2026-02"]
                .map(|line| self.shown(line)),
            // February's corrections post into March.
            ledger: [rows("balance", "accounts"), rows("journal 2026-03", "postings")],
            invoices: ["invoices 2026-01", "invoices 2026-02"].map(|line| {
                let undated = |mut invoice: Value| {
                    (invoice["issued"], invoice["due"]) = (Value::Null, Value::Null);
                    invoice
                };
                rows(line, "invoices").into_iter().map(undated).collect()
            }),
        }
    }
}

/// All that a user can see, but for times and the key.
#[derive(Debug, Default, PartialEq)]
struct State {
    events: Vec<(String, Value)>,
    statements: [Value; 2],
    ledger: [Vec<Value>; 2],
    invoices: [Vec<Value>; 2],
}

/// What a command that did not end has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Absent,
    /// All of the book's rules and files are stored, which is a transaction of its own.
    Loaded,
    Whole,
}

pub struct Twin {
    /// Before each step, and after the last.
    states: Vec<State>,
    pub lives: Vec<Duration>,
    /// What `verify` counts at the end.
    verified: Value,
}

impl Twin {
    pub fn play(stage: Stage) -> Self {
        let mut states = vec![State::default()];
        let mut lives = Vec::new();
        for step in &STEPS {
            (step.prepare)(&stage.book);
            let started = Instant::now();
            stage.run(step.line).exits(0);
            lives.push(started.elapsed());
            states.push(stage.state(&stage.log()));
        }
        Self { states, lives, verified: counts(&stage) }
    }

    /// Checks what a step that was cut short has left.
    pub fn effect(&self, stage: &Stage, step: usize, acknowledged: &[Value]) -> Effect {
        let before = &self.states[step];
        let after = &self.states[step + 1];
        let line = STEPS[step].line;
        assert!(stage.shown("verify").is_object() || step == 0, "`{line}` lost the store");
        let log = stage.log();
        assert!(log.starts_with(acknowledged), "`{line}` lost some of {acknowledged:?}: {log:?}");
        let state = stage.state(&log);
        if state == *after {
            return Effect::Whole;
        }
        assert_eq!(
            (&state.statements, &state.ledger, &state.invoices),
            (&before.statements, &before.ledger, &before.invoices),
            "`{line}` left part of its effect"
        );
        if state.events == before.events {
            return Effect::Absent;
        }
        let is_load = |event: &&(String, Value)| !["key", "close", "restate"].contains(&&*event.0);
        let load = after.events[before.events.len()..].iter().take_while(is_load);
        let loaded: Vec<_> = before.events.iter().chain(load).cloned().collect();
        assert_eq!(state.events, loaded, "`{line}` left part of its load");
        Effect::Loaded
    }

    pub fn assert_done(&self, stage: &Stage, step: usize) {
        assert_eq!(stage.state(&stage.log()), self.states[step + 1], "{}", STEPS[step].line);
    }

    /// Checks what a kill has left, and that giving the command again makes up for it.
    pub fn recover(&self, stage: &Stage, step: usize, log: &[Value], killed: &Output) -> Effect {
        let effect = self.effect(stage, step, log);
        assert!(killed.stdout.is_empty() || effect == Effect::Whole, "it answered too early");
        assert_eq!(files(stage.scratch.path().join("tmp")), [] as [PathBuf; 0]);
        stage.run(STEPS[step].line).exits(0);
        self.assert_done(stage, step);
        effect
    }

    /// After the last step.
    pub fn audit(&self, stage: &Stage) {
        self.assert_done(stage, STEPS.len() - 1);
        assert_eq!(counts(stage), self.verified);
        let issued = self.states[STEPS.len()].invoices.concat();
        let numbers = issued.iter().map(|invoice| invoice["number"].as_str().unwrap().to_owned());
        assert_eq!(
            Vec::from_iter(numbers),
            Vec::from_iter((1..=8).map(|number| format!("GPU-{number:06}")))
        );
        let keys = stage.run("key --all").exits(0).json();
        let [key] = items(&keys["keys"]) else { panic!("the log has the keys {keys}") };
        for period in ["2026-01", "2026-02"] {
            stage.run(&format!("bundle {period} -o bundle.zip")).exits(0);
            stage.run(&format!("replay bundle.zip --key {key}")).exits(0);
        }
    }
}

/// The days of a run that was killed stay until its lease ends, so blobs are left out.
fn counts(stage: &Stage) -> Value {
    stage.run("gc").exits(0);
    let mut verified = stage.run("verify").exits(0).json();
    verified["blobs"].take();
    verified
}

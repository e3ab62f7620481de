//! Each stated limit, just past its edge and at it, under caps on memory and processor time.
//!
//! The database plays no part, so all are on SQLite. `scripts/limits` tries those that are dear.

mod api;
mod book;
mod bundles;
mod console;
mod facts;
mod imports;
mod invoices;
mod market;
mod operator;
mod options;
mod packed;
mod policies;
mod reports;
mod waits;

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::support::caps::Caps;
use crate::support::{COLUMNS, FLAT, HEAD, TestBook, row};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;
const CAPS: Caps = Caps { mib: 512, cpu_seconds: 120 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Always,
    /// In `scripts/limits`.
    Dear,
    Never,
}

/// Writes input of some size into a book of `FLAT`, and gives the command that takes it in.
type Make = Box<dyn Fn(&TestBook, usize) -> String>;

/// Gives the environment variables that the command needs for input of some size.
type Variables = fn(usize) -> Vec<(&'static str, String)>;

struct Limit {
    name: String,
    make: Make,
    variables: Variables,
    /// The size that is refused, then the one that is accepted.
    sizes: [(usize, When); 2],
    refusal: String,
    status: i32,
    status_at_edge: i32,
    /// Whether the facts are sound, and are stored before the refusal.
    loads: bool,
    caps: Caps,
}

fn limit(
    name: &str,
    edge: usize,
    refusal: &str,
    make: impl Fn(&TestBook, usize) -> String + 'static,
) -> Limit {
    Limit {
        name: name.to_owned(),
        make: Box::new(make),
        variables: |_| Vec::new(),
        sizes: [(edge + 1, When::Always), (edge, When::Always)],
        refusal: refusal.to_owned(),
        status: 1,
        status_at_edge: 0,
        loads: false,
        caps: CAPS,
    }
}

impl Limit {
    /// For input that cannot be made to the last unit.
    fn past(mut self, size: usize) -> Self {
        self.sizes[0].0 = size;
        self
    }

    fn edge(mut self, when: When) -> Self {
        self.sizes[1].1 = when;
        self
    }

    fn dear(mut self) -> Self {
        self.sizes = self.sizes.map(|(size, _)| (size, When::Dear));
        self.caps.cpu_seconds = 1800;
        self
    }

    fn mib(mut self, mib: u64) -> Self {
        self.caps.mib = mib;
        self
    }

    fn variables(self, variables: Variables) -> Self {
        Self { variables, ..self }
    }

    fn status_at_edge(self, status_at_edge: i32) -> Self {
        Self { status_at_edge, ..self }
    }

    fn wrong_call(self) -> Self {
        Self { status: 2, ..self }
    }

    fn blocker(self) -> Self {
        Self { status: 3, loads: true, ..self }
    }

    fn after_loading(self) -> Self {
        Self { loads: true, ..self }
    }

    fn attempt(&self, size: usize, is_past: bool) -> Result<(), String> {
        let book = TestBook::on_sqlite();
        rules(&book, FLAT).write("usage/usage.csv", [COLUMNS, &row("u1", 1, "a")].concat());
        let line = (self.make)(&book, size);
        let stored = || {
            let rows =
                |table| book.sql(&format!("SELECT count(*) FROM {table}")).map_or(0, |it| it[0]);
            [if self.loads { 0 } else { rows("log") + rows("blobs") }, rows("drafts")]
        };
        let before = stored();
        let mut command = book.command(&line);
        command.envs((self.variables)(size));
        if !line.contains("--threads") {
            command.args(["--threads", "2"]);
        }
        let (outcome, used) = self.caps.run(&mut command);
        let place = format!("{} at {size}", self.name);
        let error = outcome.stderr.lines().find(|line| line.starts_with("error"));
        println!("{place}: {used}; {:.200}", error.unwrap_or("no error"));
        let said = [&*outcome.stderr, &outcome.stdout].concat();
        let fault = match is_past {
            _ if used.exceeds(self.caps) => format!("passed a cap, with {used}"),
            false if outcome.status != Some(self.status_at_edge) => {
                format!("was not accepted: {:?}", outcome.status)
            }
            false => return Ok(()),
            true if outcome.status != Some(self.status) => format!("gave {:?}", outcome.status),
            true if !said.contains(&self.refusal) => format!("did not say {:?}", self.refusal),
            true if self.status == 1 && !said.contains("help: ") => "gave no remedy".to_owned(),
            true if self.status != 3 && stored() != before => "changed the store".to_owned(),
            true => return Ok(()),
        };
        Err(format!("{place} {fault}\n{}", said.chars().take(600).collect::<String>()))
    }
}

fn try_all(limits: Vec<Limit>, now: When) {
    let wanted = std::env::var("CHARGEBOOK_LIMIT").unwrap_or_default();
    let is_wanted = |limit: &&Limit| wanted.split(',').any(|words| limit.name.contains(words));
    let mut results = Vec::new();
    for limit in limits.iter().filter(|limit| now != When::Dear || is_wanted(limit)) {
        let sizes =
            limit.sizes.into_iter().zip([true, false]).filter(|((_, when), _)| *when == now);
        results.extend(sizes.map(|((size, _), is_past)| limit.attempt(size, is_past)));
    }
    assert!(!results.is_empty(), "no limit was tried");
    let faults: Vec<String> = results.into_iter().filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
#[ignore = "it takes minutes and gigabytes: run scripts/limits"]
fn those_that_are_dear() {
    let areas = [
        book::all,
        bundles::all,
        facts::all,
        imports::all,
        invoices::all,
        market::all,
        operator::all,
        options::all,
        packed::all,
        policies::all,
        reports::all,
    ];
    try_all(areas.into_iter().flat_map(|all| all()).collect(), When::Dear);
}

/// `text` follows `HEAD`.
fn rules<'a>(book: &'a TestBook, text: &str) -> &'a TestBook {
    book.write("book.toml", [HEAD, text].concat())
}

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// A file of many lines, which are never all in memory.
fn stream(book: &TestBook, name: &str, head: &str, lines: impl Iterator<Item = String>) {
    let mut file = BufWriter::new(File::create(book.path(name)).unwrap());
    for line in [head.to_owned()].into_iter().chain(lines) {
        file.write_all(line.as_bytes()).unwrap();
    }
    file.flush().unwrap();
}

/// A file of that size, which has zeros after `head` and takes no room for them.
fn sparse(book: &TestBook, name: &str, head: &str, size: usize) {
    let file = File::options().write(true).open(book.write(name, head).path(name));
    file.unwrap().set_len(size as u64).unwrap();
}

/// `head`, with `filler` after it up to that size.
fn padded(head: &str, filler: &str, size: usize) -> String {
    [head, &filler.repeat(size - head.len())].concat()
}

/// The command in which most limits are met, for a book that has just been written.
fn run(_: &TestBook) -> String {
    "run 2026-01".to_owned()
}

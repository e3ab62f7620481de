//! What earlier releases stored opens whole, says what it said, and can be gone on with.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::{COLUMNS, Outcome, TestBook, bills, copy_folder, items, postgres, repository};

fn sets() -> Vec<PathBuf> {
    let sets: Vec<PathBuf> =
        entries(&repository().join("tests/golden")).filter(|it| it.is_dir()).collect();
    assert!(sets.len() >= 2);
    sets
}

/// The sets that have what the first release could not store.
fn later_sets() -> impl Iterator<Item = PathBuf> {
    sets().into_iter().filter(|set| !set.ends_with("1"))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
}

fn unzipped(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

/// The set's book, keys and store, on whichever database the suite is being run on.
pub fn restored(set: &Path) -> TestBook {
    restored_into(TestBook::empty(), set)
}

pub fn restored_into(book: TestBook, set: &Path) -> TestBook {
    copy_folder(&set.join("book"), &book.path(""));
    copy_folder(&set.join("keys"), &book.path("../keys"));
    #[cfg(unix)]
    for key in book.key_files() {
        std::fs::set_permissions(key, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    }
    if let Some(url) = &book.database {
        book.write("store.sql", unzipped(&set.join("store.sql.gz")));
        let mut psql = Command::new(postgres::SHARED.programs.join("psql"));
        psql.args(["-X", "--set=ON_ERROR_STOP=1", url, "--file"]).arg(book.path("store.sql"));
        Outcome::of(psql.output().unwrap()).exits(0);
    } else {
        book.write(".chargebook/store.db", unzipped(&set.join("store.db.gz")));
    }
    book
}

pub fn answer(set: &Path, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(set.join(format!("answers/{name}.json"))).unwrap())
        .unwrap()
}

/// A later release may add keys to an object, and change nothing else.
#[track_caller]
fn assert_still_says(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(then) => {
            for (key, then) in then {
                let now = now.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone"));
                assert_still_says(now, then, &format!("{path}.{key}"));
            }
        }
        Value::Array(then) => {
            assert_eq!(items(now).len(), then.len(), "{path}");
            items(now).iter().zip(then).for_each(|(now, then)| assert_still_says(now, then, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn an_old_bundle_replays_as_it_closed() {
    for set in sets() {
        let mut line = format!("replay '{0}/bundle.zip' --key '{0}/sqlite.keys'", set.display());
        if !set.ends_with("1") {
            line += &format!(" --authority '{}/authority.pem'", set.display());
        }
        let report = TestBook::on_sqlite().json(&line);
        let then =
            ["statement_2026-03", "statement_2026-03_--corrected"].map(|it| answer(&set, it));
        let digests: Vec<&Value> =
            items(&report["runs"]).iter().map(|run| &run["digest"]).collect();
        assert_eq!(digests, [&then[0]["digest"], &then[1]["digest"]]);
    }
}

#[test]
fn an_old_store_says_what_it_said() {
    for set in sets() {
        let book = restored(&set);
        book.json("verify");
        for file in entries(&set.join("answers")) {
            let name = file.file_stem().unwrap().to_str().unwrap();
            assert_still_says(&book.json(&name.replace('_', " ")), &answer(&set, name), name);
        }
        let rows = &book.json("query 2026-03 --by cost_center,workload")["rows"];
        assert_eq!(bills(items(rows)), bills(items(&answer(&set, "statement_2026-03")["lines"])));
        book.run("dispute list").exits(0).says(&["not ours"]);
        book.run("token list").exits(0).says(&["pipeline"]);
        let server = Server::start(&book, "");
        server.user("golden", "--name reader").get("/proposals/1").is(200).says("a dearer queue");
    }
}

#[test]
fn an_old_store_goes_on_under_its_own_keys_and_modules() {
    for set in sets() {
        let book = restored(&set);
        let clash = format!("{COLUMNS}jan-1,2026-01-05T00:00Z,2026-01-05T01:00Z,H100,ads\n");
        book.pipe("ingest -", &clash).exits(1).says(&["`jan-1` is already stored"]);
        let close = book.json("close 2026-04");
        assert_eq!(close["lines"], book.json("statement 2026-04")["lines"]);
        assert_still_says(&close["lines"], &answer(&set, "statement_2026-04")["lines"], "lines");
        let own = set.join(book.dialect("sqlite", "postgres"));
        for period in ["2026-01", "2026-04"] {
            book.json(&format!("bundle {period} -o month.zip"));
            book.json(&format!(
                "replay month.zip --key '{0}.keys' --since '{0}.checkpoint'",
                own.display()
            ));
        }
        book.json("verify");
    }
}

#[test]
fn an_old_store_finds_the_facts_that_vanish_and_no_others() {
    for set in sets() {
        let book = restored(&set);
        let lines = &answer(&set, "statement_2026-04")["lines"];
        let [usage, costs] = ["usage/usage.csv", "costs.csv"].map(|name| book.read(name));
        book.write("usage/usage.csv", format!("{usage}\n"))
            .write("costs.csv", format!("{costs}\n"));
        assert_still_says(&book.json("run 2026-04")["lines"], lines, "lines");

        let book = restored(&set);
        let without_april = |text: &str| -> String {
            text.split_inclusive('\n').filter(|line| !line.contains("2026-04")).collect()
        };
        book.write("usage/usage.csv", without_april(&usage))
            .write("costs.csv", without_april(&costs));
        let draft = book.run("--format json run 2026-04").exits(3);
        let draft = draft.says(&["usage/usage.csv has lost", "lost costs of 2026-04"]).json();
        assert_still_says(&draft["lines"], lines, "lines");
    }
}

#[test]
fn an_old_book_and_its_compiled_policy_bill_in_a_new_store() {
    for set in sets() {
        let book = TestBook::empty();
        copy_folder(&set.join("book"), &book.path(""));
        let draft = book.json("run 2026-01");
        let lines = items(&draft["lines"]);
        if set.ends_with("1") {
            let priority = lines.iter().find(|line| line["step"] == "priority");
            // A quarter more on 4 GPUs for 16:40 hours at 2.85, and on 31.5 kWh at 0.21.
            assert_eq!(priority.unwrap()["amount"], "49.15");
            continue;
        }
        // `ads` has 10 hours at 1.64. `speech` has 20 at 2.85, 10 at 2.50, a fee of 1.00 and 30 urgent
        // hours at 0.40, less a grant of 40.00.
        let owed = [("ads", "16.40"), ("speech", "55.00")];
        let owed = owed.map(|(team, amount)| (team.to_owned(), amount.parse().unwrap()));
        assert_eq!(bills(lines), BTreeMap::from(owed));
        // The assets lose 75.00 and 50.00, and 50.00 dollars are 40.00 euros.
        let gpu = items(&draft["pools"]).iter().find(|pool| pool["name"] == "gpu");
        assert_eq!(gpu.unwrap()["cost"], "165.00");
    }
}

#[test]
fn an_old_store_keeps_its_queue_archive_people_bids_and_invoice_numbers() {
    for set in later_sets() {
        let book = restored(&set);
        assert_eq!(book.count("queued_posts"), 1);
        assert!(book.count("cost_summaries") > 0);
        let clash = format!("{COLUMNS}queued,2026-05-04T10:00Z,2026-05-04T12:00Z,A100,ads\n");
        book.pipe("ingest -", &clash).exits(1).says(&["`queued` is already stored"]);
        book.run("log --kind usage").exits(0).says(&["3 new records, in 3 posts"]);

        let explain = "explain 2025-12 --record dec-1";
        book.run(explain).exits(1).says(&["2025-12 is archived"]);
        book.run(&format!("archive restore 2025-12 --bundle '{}/2025-12.zip'", set.display()))
            .exits(0);
        book.run(explain).exits(0).says(&["charged it 5.7 in all"]);

        let person = book.json("person find first@example.org");
        assert_eq!(person["ids"], json!(["apr-2", "jan-1", "mar-1"]));
        let placed = json!([{ "cost_center": "ads", "gpus": "1", "price": "2.50" }]);
        assert_still_says(&book.json("market 2099-01")["bids"], &placed, "bids");

        // For the agency, `vision` pays 1.64 for 8 hours and 0.90 for 8 that it won, at 1.25 dollars to
        // the euro. For the lab, `speech` pays 2.85 and 0.40 for 2 hours, and 5% on top.
        let issued = json!([
            { "number": "GPU-000010", "customer": "agency", "net": "25.40" },
            { "number": "GPU-000011", "customer": "lab", "net": "6.82" },
        ]);
        assert_still_says(&book.json("close 2026-04")["invoices"], &issued, "invoices");
        let queued = json!([{ "cost_center": "speech", "amount": "1.64" }]);
        assert_still_says(&book.json("run 2026-05")["lines"], &queued, "lines");
    }
}

//! Labels that the book drops or hashes, and erasing a person. Every person here is made up.

use std::io::Read;

use chargebook_format::blob::{Blob, Hash};
use serde_json::json;

use super::{assert_printed, bills_of, job};
use crate::support::server::Server;
use crate::support::{FLAT, TestBook, items};

const ANN: &str = "ann@example.org";
const BOB: &str = "bob@example.org";
const HASH: &str = "[labels]\nhash = [\"email\"]\n";
const DROP: &str = "[labels]\ndrop = [\"email\"]\n";
const BY_DOMAIN: &str = "[[owner]]\nmatch = { email = \"*@example.org\" }\ncost_center = \"b\"\n";

fn job_of(email: &str, id: &str, day: &str, hours: u32, team: &str) -> String {
    job(id, day, hours, team).replace('\n', &format!(",{email}\n"))
}

fn usage(rows: &[String]) -> String {
    format!("id,start,end,sku,cost_center,label.email\n{}", rows.concat())
}

/// At 2.00 an hour, January has 28.00 for `a` and 6.00 for `b`, and February 2.00 and 4.00.
fn two_months() -> String {
    usage(&[
        job_of(ANN, "u1", "01-05", 10, "a"),
        job_of("Ann@Example.org", "u2", "01-06", 4, "a"),
        job_of(BOB, "u3", "01-07", 3, "b"),
        job_of(ANN, "u4", "02-01", 1, "a"),
        job_of(BOB, "u5", "02-01", 2, "b"),
    ])
}

fn book_with(more: &str) -> TestBook {
    TestBook::new(&format!("{FLAT}{more}"), &two_months())
}

fn append(book: &TestBook, name: &str, text: &str) {
    book.write(name, book.read(name) + text);
}

fn has(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part))
}

/// All that a month's bundle holds, unpacked. The bundle must replay.
fn bundle_bytes(book: &TestBook, period: &str) -> Vec<u8> {
    book.run(&format!("bundle {period} -o month.zip")).exits(0);
    book.run("replay month.zip").exits(0);
    let file = std::fs::File::open(book.path("month.zip")).unwrap();
    let mut zip = zip::ZipArchive::new(file).unwrap();
    let mut bytes = Vec::new();
    for index in 0..zip.len() {
        let mut member = zip.by_index(index).unwrap();
        let mut packed = Vec::new();
        member.read_to_end(&mut packed).unwrap();
        bytes.extend(match member.name().unwrap().strip_prefix("blobs/") {
            Some(name) => Blob { hash: name[..64].parse().unwrap(), packed }.unpack().unwrap(),
            None => packed,
        });
    }
    bytes
}

/// Searches every stored record, and on SQLite the bytes of the store's files too.
#[track_caller]
fn assert_not_stored(book: &TestBook, value: &str) {
    assert_eq!(book.json(&format!("--tenant acme person find {value}"))["plain_in"], json!([]));
    for name in [".chargebook/store.db", ".chargebook/store.db-wal"] {
        let bytes = std::fs::read(book.path(name)).unwrap_or_default();
        assert!(!has(&bytes, value.as_bytes()), "{name} has {value}");
    }
}

fn pseudonym(book: &TestBook, value: &str) -> Option<String> {
    book.json(&format!("person find {value}"))["pseudonym"].as_str().map(str::to_owned)
}

#[test]
fn neither_the_store_nor_a_bundle_has_the_value_or_a_hash_to_test_guesses_on() {
    let file_hash = Hash::of(two_months().as_bytes());
    let plain = book_with("");
    bills_of(&plain, "close 2026-01", &[], "a 28, b 6");
    let bundle = bundle_bytes(&plain, "2026-01");
    assert!(has(&bundle, ANN.as_bytes()) && has(&bundle, &file_hash.0));
    for (labels, keys) in [(DROP, 1), (HASH, 2)] {
        let book = book_with(labels);
        bills_of(&book, "close 2026-01", &[], "a 28, b 6");
        assert_not_stored(&book, ANN);
        let bundle = bundle_bytes(&book, "2026-01");
        assert!(!has(&bundle, b"example.org") && !has(&bundle, &file_hash.0));
        assert_eq!(book.key_files().len(), keys);
    }
}

#[test]
fn an_erased_person_stays_unlinked_while_files_are_read_again() {
    let book = book_with(HASH);
    book.edit("book.toml", "[inputs]", "dimensions = [\"email\"]\n[inputs]");
    let closed = bills_of(&book, "close 2026-01", &[], "a 28, b 6");
    let old = pseudonym(&book, ANN).unwrap();
    assert_eq!(items(&closed.json()["lines"]).len(), 2);
    closed.says(&[&old]);
    assert_eq!(book.json("person find ANN@example.org")["ids"], json!(["u1", "u2", "u4"]));

    book.run(&format!("person erase {ANN} --reason 'asked by {ANN}'")).exits(1).says(&["log"]);
    book.run("person erase an@example.org --reason r").exits(1).says(&["spelling"]);
    book.run(&format!("person erase {ANN} --reason 'request 7'")).exits(0).says(&["3 records"]);
    let log = book.run("log").exits(0).says(&["request 7"]);
    assert!(!log.stdout.contains(&old));
    bundle_bytes(&book, "2026-01");

    append(&book, "usage/usage.csv", &job_of(BOB, "u6", "02-02", 1, "b"));
    bills_of(&book, "run 2026-02", &[], "a 2, b 6");
    book.edit("usage/usage.csv", "02-01T01", "02-01T03");
    bills_of(&book, "run 2026-02 --amend --reason longer", &[], "a 6, b 6").says(&[&old]);
    assert_eq!(pseudonym(&book, ANN), None);
    assert_eq!(book.count("pseudonyms"), 2);

    // The source may be cleaned of the value too, and later usage starts afresh.
    book.edit("usage/usage.csv", ANN, "");
    append(&book, "usage/usage.csv", &job_of(ANN, "u7", "02-03", 1, "a"));
    bills_of(&book, "run 2026-02", &[], "a 8, b 6");
    assert_ne!(pseudonym(&book, ANN).unwrap(), old);
    assert_eq!(book.json(&format!("person find {ANN}"))["ids"], json!(["u7"]));
    assert_not_stored(&book, ANN);
    book.run("verify").exits(0);
}

#[test]
fn any_change_of_the_setting_bills_once_and_leaves_closed_months() {
    for (before, after) in
        [("", HASH), ("", DROP), (HASH, ""), (DROP, ""), (HASH, DROP), (DROP, HASH)]
    {
        let book = book_with(before);
        bills_of(&book, "close 2026-01", &[], "a 28, b 6");
        let rules = book.read("book.toml").replace(before, "");
        book.write("book.toml", rules + after);
        bills_of(&book, "run 2026-02", &[], "a 2, b 4").says(&["2 records of open periods"]);
        append(&book, "usage/usage.csv", &job_of(ANN, "u6", "02-02", 1, "a"));
        std::fs::rename(book.path("usage/usage.csv"), book.path("usage/all.csv")).unwrap();
        bills_of(&book, "close 2026-02", &[], "a 4, b 4");
        let was_ever_plain = before.is_empty() || after.is_empty();
        assert_eq!(has(&bundle_bytes(&book, "2026-02"), ANN.as_bytes()), was_ever_plain);
        bundle_bytes(&book, "2026-01");
        book.run("verify").exits(0);
    }
}

#[test]
fn a_change_of_the_setting_undoes_no_void_or_amendment_and_hides_no_conflict() {
    let book = book_with("");
    book.write("usage/test.csv", usage(&[job_of(ANN, "t1", "02-09", 9, "a")]));
    bills_of(&book, "run 2026-02", &[], "a 20, b 4");
    book.json("void --source usage/test.csv --reason test");
    book.json("void u2 --reason test");
    book.pipe("ingest - --amend --reason longer", &usage(&[job_of(BOB, "u3", "01-07", 5, "b")]))
        .exits(0);
    append(&book, "book.toml", HASH);
    bills_of(&book, "run 2026-01", &[], "a 20, b 10");
    bills_of(&book, "run 2026-02", &[], "a 2, b 4");
    book.run("verify").exits(0);
    book.run(&format!("person erase {ANN} --reason r")).exits(0).says(&["`label.email`", "cannot"]);

    let rows = [job_of(ANN, "u2", "01-06", 4, "a").replace(ANN, "Ann@Example.org")];
    book.pipe("ingest -", &usage(&rows)).exits(0);
    let refused = book.pipe("ingest -", &usage(&[job_of("cy@example.org", "u5", "02-01", 2, "b")]));
    assert!(!refused.exits(1).says(&["label.email was anon-"]).stderr.contains("cy@"));
    assert_eq!(pseudonym(&book, "cy@example.org"), None);
    bills_of(&book, "run 2026-01", &[], "a 20, b 10");
}

#[test]
fn rules_that_could_not_work_are_refused_at_their_lines() {
    let step = "[[step]]\nname = \"more\"\npool = \"gpu\"\n";
    let matching = format!(
        "{step}policy = \"spot-discount\"\nparams = {{ discount = 0.1 }}\nmatch = {{ label.email = \"{ANN}\" }}\n"
    );
    let formula = format!(
        "{step}policy = \"formula\"\nparams = {{ rules = [{{ name = \"r\", when = \"has(label.email)\", quantity = \"quantity\", rate = \"1\" }}] }}\n"
    );
    for (labels, rule, words) in [
        (DROP, BY_DOMAIN, ["book.toml:18", "is dropped"]),
        (HASH, BY_DOMAIN, ["book.toml:18", "person find"]),
        (HASH, &matching, ["book.toml:22", "is hashed"]),
        (DROP, &formula, ["book.toml:20", "reads `label.email`"]),
        (HASH, &formula, ["book.toml:20", "which is hashed"]),
        (HASH, "drop = \"Label.Email\"\n", ["book.toml:16", "under `drop` too"]),
        (HASH, "drop = \"user*\"\n", ["book.toml:17", "glob"]),
        (HASH, "dorp = []\n", ["book.toml:17", "`drop`"]),
    ] {
        book_with(&format!("{labels}{rule}")).run("run 2026-01").exits(1).says(&words);
    }
    let book = book_with(DROP);
    book.edit("book.toml", "[inputs]", "dimensions = [\"email\"]\n[inputs]");
    book.run("check").exits(1).says(&["book.toml:4", "`hash`"]);
    let names: Vec<String> = (0..65).map(|number| format!("l{number}")).collect();
    book_with(&format!("[labels]\ndrop = {names:?}\n")).run("check").exits(1).says(&["64"]);
}

#[test]
fn an_owner_rule_may_name_a_pseudonym_and_rules_of_another_time_are_noticed() {
    let rows = [job_of(ANN, "u1", "01-05", 1, ""), job_of(BOB, "u2", "02-05", 2, "")];
    let book = TestBook::new(&format!("{FLAT}{BY_DOMAIN}"), &usage(&rows));
    bills_of(&book, "close 2026-01", &[], "b 2");
    book.edit("book.toml", "*@example.org", "*");
    append(&book, "book.toml", HASH);
    bills_of(&book, "run 2026-02", &[], "b 4");
    let rule = format!(
        "[[owner]]\nmatch = {{ email = \"{}\" }}\ncost_center = \"a\"\n",
        pseudonym(&book, BOB).unwrap()
    );
    book.edit("book.toml", "[[owner]]\n", &format!("{rule}[[owner]]\n"));
    bills_of(&book, "run 2026-02", &[], "a 4");

    let late = usage(&[job_of(ANN, "u3", "01-06", 3, "")]);
    book.pipe("ingest -", &late).exits(0);
    book.run("run 2026-02").exits(3).says(&["late_data"]);
    book.run("restate 2026-01 --reason late")
        .exits(3)
        .says(&["read the label `email`", "--reprice"]);
    bills_of(&book, "restate 2026-01 --reprice --reason late", &[], "b 6");
    book.edit("book.toml", HASH, "").edit("book.toml", &rule, "");
    book.edit("book.toml", "email = \"*\"", "email = \"bob@*\"");
    bills_of(&book, "run 2026-02", &[], "b 10").says(&["which was hashed"]);
}

#[test]
fn a_misspelt_name_or_a_copied_value_is_noticed() {
    let book = book_with("[labels]\nhash = [\"e-mial\"]\n");
    for command in ["check", "run 2026-01"] {
        book.run(command).exits(1).says(&["usage/usage.csv:2", "did you mean `email`"]);
    }
    assert_eq!((book.count("segments"), book.key_files().len()), (0, 0));
    book.edit("book.toml", "e-mial", "owner");
    book.run("check").exits(0).says(&["`owner`, which no record has had", "`email`"]);
    book.edit("book.toml", "owner", "email").edit("usage/usage.csv", "u3", &format!("{BOB}/3"));
    book.run("check").exits(0).says(&["`id` repeats the value of `label.email`"]);
}

#[test]
fn a_missing_key_refuses_the_load() {
    let book = book_with(HASH);
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    std::fs::remove_file(&book.key_files()[0]).unwrap();
    append(&book, "usage/usage.csv", &job_of(ANN, "u6", "01-09", 1, "a"));
    book.run("run 2026-01").exits(1).says(&["labels-", "key is missing", "CHARGEBOOK_KEYS"]);
    book.edit("book.toml", HASH, DROP);
    bills_of(&book, "run 2026-01", &[], "a 30, b 6");
}

#[test]
fn mapped_columns_json_and_sacct_are_treated_alike() {
    let mapped = "[[files]]\npath = \"usage/*\"\n[files.columns]\nlabel.user = \"Started by\"\n";
    let book = book_with(&format!("[labels]\nhash = [\"user\"]\n{mapped}"));
    book.edit("usage/usage.csv", "label.email", "Started by");
    let record = json!({ "id": "j", "start": "2026-01-05T00:00Z", "end": "2026-01-05T01:00Z",
        "sku": "H100", "cost_center": "b", "labels": { "User": ANN } });
    book.pipe("ingest -", &record.to_string()).exits(0);
    book.write("jobs.txt", format!(
        "JobID|Account|User|State|Start|End|Elapsed|AllocTRES\n1|a|{ANN}|COMPLETED|2026-01-05T10:00:00|2026-01-05T12:00:00|02:00:00|gres/gpu:h100=1\n"
    ));
    assert_eq!(book.json("import sacct jobs.txt")["added"], 1);
    bills_of(&book, "run 2026-01", &[], "a 32, b 8");
    assert_eq!(book.json(&format!("person erase {ANN} --reason r"))["records"], 5);
    let again = book.json("import sacct jobs.txt");
    assert_eq!([&again["repeated"], &again["differing"]], [1, 0]);
    assert_eq!(pseudonym(&book, ANN), None);
    assert_not_stored(&book, ANN);
    book.edit("book.toml", "[\"user\"]", "[\"user\", \"account\"]");
    book.run("import sacct jobs.txt")
        .exits(1)
        .says(&["book.toml:16", "`cost_center` under [slurm]"]);
}

#[test]
fn the_service_takes_no_usage_until_the_setting_is_in_force_and_replicas_agree() {
    let home = TestBook::empty();
    let book = TestBook::flat(&[]);
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    append(&book, "book.toml", HASH);
    book.write("usage/usage.csv", two_months());
    admin.run(&book, "push").exits(0).says(&["were not sent", "`email`"]);
    admin.run(&book, "ingest usage/usage.csv").exits(1).says(&["approved"]);
    let approver = server.user("acme", "--name controller --role approver");
    approver.approve(&admin.get("/proposals").json()["items"][0]["id"]).is(200);
    admin.run(&book, "push").exits(0);

    // Only PostgreSQL takes several servers.
    let replica = home.database.as_ref().map(|_| Server::start(&home, ""));
    let pipeline = replica.as_ref().unwrap_or(&server).user("acme", "--name pipe --role ingest");
    let posted = usage(&[job_of(ANN, "p1", "01-09", 1, "b")]);
    pipeline.send("POST /usage", &posted).is(200);
    assert_printed(admin.run(&book, "--format json close 2026-01"), &[], "a 28, b 8");
    assert_eq!(admin.post("/people/find", json!({ "value": ANN })).is(200).json()["records"], 4);
    approver.run(&book, &format!("person erase {ANN} --reason r")).exits(1).says(&["admin"]);
    admin.run(&book, &format!("person erase {ANN} --reason r")).exits(0).says(&["4 records"]);
    pipeline.send("POST /usage", &posted).is(200);
    admin.run(&book, &format!("person find {ANN}")).exits(0).says(&["no pseudonym"]);
    assert_printed(admin.run(&book, "--format json run 2026-02"), &[], "a 2, b 4");
    assert_not_stored(&home, ANN);
}

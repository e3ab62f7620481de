//! Small posts from a busy source share leaves and segments, and are billed as if each had its own.

use serde_json::{Value, json};

use crate::support::server::{Server, User};
use crate::support::{COLUMNS, TestBook, bills, items, row};

/// Posts rows, and gives how many were added and how many repeated.
fn post(user: &User, source: &str, rows: &[String]) -> [u64; 2] {
    let body = format!("{COLUMNS}{}", rows.concat());
    let reply = user.send(&format!("POST /usage?source={source}"), body).is(200).json();
    ["added", "repeated"].map(|count| reply["loaded"][0][count].as_u64().unwrap())
}

/// Gives a source 64 segments in one post, on days of 2025 that no test bills.
fn make_busy(user: &User, source: &str) {
    let day = |number: u32| format!("2025-{:02}-{:02}", 1 + number / 28, 1 + number % 28);
    let rows = (0..64).map(|it| format!("{source}{it},{0}T00:00Z,{0}T01:00Z,H100,a\n", day(it)));
    assert_eq!(post(user, source, &Vec::from_iter(rows)), [64, 0]);
}

fn amounts(statement: &Value) -> [String; 2] {
    let bills = bills(items(&statement["lines"]));
    ["a", "b"].map(|team| bills.get(team).copied().unwrap_or_default().to_string())
}

fn loads(book: &TestBook) -> Vec<String> {
    let log = book.json("log");
    let loads = items(&log).iter().filter(|leaf| leaf["kind"] == "usage");
    loads
        .map(|leaf| leaf["what"].as_str().unwrap().split(" since").next().unwrap().to_owned())
        .collect()
}

#[test]
fn posts_share_a_leaf_and_each_record_is_billed_once() {
    let book = TestBook::flat(&[]);
    let server = Server::start(&book, "");
    let user = server.host(&book, "acme");
    make_busy(&user, "east");
    make_busy(&user, "west");
    let leaves = book.count("log");
    // Each post sends the record before its own again.
    let record = |number: u32| row(&format!("e{number}"), 1, "a");
    assert_eq!(post(&user, "east", &[record(0)]), [1, 0]);
    for number in 1..260 {
        assert_eq!(post(&user, "east", &[record(number - 1), record(number)]), [1, 1], "{number}");
    }
    assert_eq!(post(&user, "west", &[row("w1", 3, "b")]), [1, 0]);
    assert_eq!((book.count("log"), book.count("queued_posts")), (leaves + 1, 5));

    // A conflict with a queued record is refused, and changes nothing.
    let changed = format!("{COLUMNS}{}", row("e259", 2, "a"));
    assert!(
        user.send("POST /usage?source=east", changed).text().contains("already stored from east")
    );
    assert_eq!((book.count("log"), book.count("queued_posts")), (leaves + 1, 5));
    // Another source's copy is kept, so that it outlives a void of the first source.
    assert_eq!(post(&user, "west", &[record(259)]), [0, 1]);
    assert_eq!(amounts(&user.job("/periods/2026-01/run", json!({}))), ["520", "6"]);
    assert_eq!(
        loads(&book)[3..],
        [
            "east: 256 new records, 255 repeated, in 256 posts",
            "east: 4 new records, 4 repeated, in 4 posts",
            "west: 1 new record",
            "west: 0 new records, 1 repeated",
        ]
    );

    assert_eq!(post(&user, "east", &[row("last", 5, "b")]), [1, 0]);
    user.run(&book, "statement 2026-01").exits(0).says(&["usage has been posted since"]);
    user.run(&book, "void --source east --reason test").exits(0);
    assert_eq!(post(&user, "west", &[row("w2", 4, "b")]), [1, 0]);
    assert_eq!(amounts(&user.job("/periods/2026-01/close", json!({ "first": true }))), ["2", "14"]);

    // Late usage is never queued, so a closed month shows it at once.
    assert_eq!(post(&user, "west", &[row("w3", 1, "b")]), [1, 0]);
    assert_eq!(book.count("queued_posts"), 0);
    user.run(&book, "statement 2026-01").exits(0).says(&["usage has changed"]);
    book.run("verify").exits(0);
    book.run("bundle 2026-01 -o month.zip").exits(0);
    book.run("replay month.zip").exits(0);
}

#[test]
fn a_queued_post_outlives_its_server_and_meets_later_files() {
    let book = TestBook::flat(&[]);
    let server = Server::start(&book, "");
    let user = server.host(&book, "acme");
    make_busy(&user, "east");
    assert_eq!(post(&user, "east", &[row("one", 1, "a"), row("two", 2, "b")]), [2, 0]);
    drop(server);
    assert_eq!(book.count("queued_posts"), 1);

    book.write("usage/usage.csv", format!("{COLUMNS}{}", row("one", 4, "a")));
    book.run("run 2026-01").exits(1).says(&["`one` is already stored from east"]);
    assert_eq!(amounts(&book.json("run 2026-01 --amend --reason longer")), ["8", "4"]);
    book.run("verify").exits(0);
}

#[test]
fn a_damaged_post_is_found_and_never_billed() {
    let book = TestBook::flat(&[]);
    let server = Server::start(&book, "");
    let user = server.host(&book, "acme");
    make_busy(&user, "east");
    post(&user, "east", &[row("one", 1, "a")]);
    drop(server);
    book.sql("CREATE TABLE sound AS SELECT * FROM queued_posts").unwrap();
    for damage in ["ids = substr(ids, 1, 7)", "ends_at = 0", "post = substr(post, 2)"] {
        book.run("verify").exits(0);
        book.sql(&format!("UPDATE queued_posts SET {damage}")).unwrap();
        book.run("verify").exits(1).says(&["damaged", "a queued post"]);
        if damage.starts_with("post") {
            book.run("run 2026-01").exits(1).says(&["a queued post is damaged"]);
        }
        book.sql("DELETE FROM queued_posts; INSERT INTO queued_posts SELECT * FROM sound").unwrap();
    }
    assert_eq!(amounts(&book.json("run 2026-01")), ["2", "0"]);
}

#[test]
fn a_full_tenant_can_queue_no_post() {
    let book = TestBook::flat(&[]);
    let server = Server::start(&book, "--storage-mib 1");
    let user = server.host(&book, "acme");
    make_busy(&user, "east");
    let grow = book.dialect("zeroblob(1 << 20)", "decode(repeat('00', 1 << 20), 'hex')");
    book.sql(&format!(
        "INSERT INTO cost_summaries SELECT tenant, hash, hash, {grow} FROM blobs LIMIT 1"
    ))
    .unwrap();
    // A post of repeats needs no room, and must not let the next one in.
    assert_eq!(
        post(&user, "east", &["east0,2025-01-01T00:00Z,2025-01-01T01:00Z,H100,a\n".to_owned()]),
        [0, 1]
    );
    let body = format!("{COLUMNS}{}", row("one", 1, "a"));
    user.send("POST /usage?source=east", body).is(413).says("limit of 1 MiB");
}

#[test]
fn a_person_is_found_in_a_queued_post() {
    let book = TestBook::flat(&[]);
    book.write("book.toml", book.read("book.toml") + "[labels]\nhash = [\"email\"]\n");
    let server = Server::start(&book, "");
    let user = server.host(&book, "acme");
    make_busy(&user, "east");
    let header = COLUMNS.replace('\n', ",label.email\n");
    let record = row("one", 1, "a").replace('\n', ",ann@example.org\n");
    user.send("POST /usage?source=east", header + &record).is(200);
    assert_eq!(book.count("queued_posts"), 1);
    assert_eq!(book.json("person find ann@example.org")["ids"], json!(["one"]));
}

//! The limits of `docs/limits.md`. The server's memory and time are checked at the end of each test.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::imports::answering;
use super::{CAPS, GIB, MIB, each, padded, rules};
use crate::support::caps::Used;
use crate::support::server::{Server, User, eventually};
use crate::support::{COLUMNS, FLAT, TestBook, items, row};

pub fn hosted(server: &Server<'_>) -> User {
    let book = TestBook::on_sqlite();
    server.host(
        rules(&book, FLAT).write("usage/u.csv", [COLUMNS, &row("u1", 1, "a")].concat()),
        "acme",
    )
}

#[track_caller]
pub fn assert_within(server: &Server<'_>) {
    let used = Used::by(server.process.id()).expect("the server has ended");
    println!("the server used {used}");
    assert!(!used.exceeds(CAPS), "the server used {used}");
}

/// Sends a request's head, and leaves its body to the caller.
fn begin(user: &User, line: &str, framing: &str) -> TcpStream {
    let host = &user.url["http://".len()..];
    let (method, path) = line.split_once(' ').unwrap();
    let path = path
        .strip_prefix('/')
        .filter(|path| path.starts_with('/'))
        .map_or(format!("/v1/tenants/acme{path}"), str::to_owned);
    let mut stream = TcpStream::connect(host).unwrap();
    let caller = format!("host: {host}\r\nauthorization: Bearer {}", user.token);
    write!(
        stream,
        "{method} {path} HTTP/1.1\r\n{caller}\r\nconnection: close\r\n{framing}\r\n\r\n"
    )
    .unwrap();
    stream
}

#[track_caller]
fn assert_answer(mut stream: TcpStream, status: u16, words: &str) {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(
        answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(words),
        "{answer}"
    );
}

#[test]
fn a_body_past_its_limit_is_refused_unread() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2");
    let admin = hosted(&server);
    let leaves = home.count("log");
    for (line, size) in [
        ("POST /usage", 4 * GIB),
        ("POST /imports/sacct", 4 * GIB),
        ("POST /imports/litellm", 4 * GIB),
        ("POST /imports/focus?pool=gpu", 4 * GIB),
        ("PUT /sheets", 128 * MIB),
        ("POST /proposals", 128 * MIB),
        ("POST /periods/2026-01/compare", 16 * MIB),
        ("POST /voids", 16 * MIB),
        ("PUT /modules?name=own.wasm", 8 * MIB),
        ("POST /periods/2026-01/run", MIB),
        ("POST //sign-in", MIB),
    ] {
        let stream = begin(&admin, line, &format!("content-length: {}", size + 1));
        assert_answer(stream, 413, &format!("over the limit of {} MiB", size / MIB));
    }
    let mut unannounced = begin(&admin, "POST /tokens", "transfer-encoding: chunked");
    write!(unannounced, "{:x}\r\n{}", MIB + 1, " ".repeat(MIB + 1)).unwrap();
    assert_answer(unannounced, 413, "over the limit of 1 MiB");
    assert_eq!(home.count("log"), leaves);

    admin.send("POST /tokens", padded(r#"{"name": "x", "roles": ["viewer"]}"#, " ", MIB)).json();
    let void = padded(r#"{"ids": ["u1"], "reason": "tests"}"#, " ", 16 * MIB);
    assert_eq!(admin.send("POST /voids", void).json()["voided"], 1);
    assert_within(&server);
}

fn sheets(kind: &str, count: usize, text: &str) -> String {
    let file = |n| format!(r#"{{"kind":"{kind}","name":"f{n}","text":"{text}"}},"#);
    format!(r#"{{"files":[{}]}}"#, each(count, file).trim_end_matches(','))
}

#[test]
fn lists_and_queues_hold_at_their_edges() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2");
    let admin = hosted(&server);
    let line = admin.job("/periods/2026-01/run", json!({}))["lines"][0]["id"].take();
    let explain = format!("/periods/2026-01/explain?line={}&limit=", line.as_str().unwrap());
    for (path, edge) in [
        ("/log?limit=", 1000),
        (&explain, 65_535),
        ("/periods/2026-01/evaluations?sample=", 65_535),
    ] {
        admin.get(&format!("{path}{edge}")).is(200);
        admin.get(&format!("{path}{}", edge + 1)).is(400);
    }
    admin.send("PUT /sheets", sheets("costs", 10_001, "")).is(413).says("more than 10,000 files");
    admin
        .send("PUT /sheets", sheets("table", 1, &"x".repeat(16 * MIB + 1)))
        .is(413)
        .says("16 for a table");

    let unit = server.user("acme", "--name unit --role author --cost-center a");
    let propose = |weight: u32| {
        let step =
            "[[step]]\nname = \"ours\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nfor = \"a\"\n";
        unit.post(
            "/proposals",
            json!({"book": format!("{step}params.weights.a = {weight}"), "reason": "ours"}),
        )
    };
    (1..=5).for_each(|weight| _ = propose(weight).json());
    propose(6).is(409).says("5 open proposals");

    // Its first job never ends, so the others wait.
    let slow =
        server.host(TestBook::slow(900, 90_000_000).edit("book.toml", "acme", "globex"), "globex");
    let start = || slow.post("/periods/2026-01/run", json!({}));
    let jobs: Vec<Value> = (0..100).map(|_| start().is(202).json()).collect();
    start().is(429).says("100 jobs waiting");
    assert_eq!(items(&slow.get("/jobs").json()["items"])[0]["id"], jobs[99]["id"]);
    assert_within(&server);
}

#[test]
#[ignore = "it makes a hundred requests: run scripts/limits"]
fn a_dispute_takes_a_hundred_comments() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2");
    let admin = hosted(&server);
    let line = admin.job("/periods/2026-01/run", json!({}))["lines"][0]["id"].take();
    let contest = |reason: &str| {
        admin.post("/disputes", json!({ "period": "2026-01", "line": line, "reason": reason }))
    };
    contest("the node was down").json();
    for number in 1..=100 {
        assert_eq!(items(&contest(&format!("comment {number}")).json()["comments"]).len(), number);
    }
    let leaves = home.count("log");
    contest("one more").is(409).says("100 comments, which is the limit");
    assert_eq!(home.count("log"), leaves);
    assert_within(&server);
}

#[test]
fn three_requests_for_advice_may_wait() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 1");
    let book = TestBook::slow(900, 90_000_000);
    let admin = server.host(&book, "acme");
    // February has no usage, so it is quick. January's run never ends, so the others wait.
    admin.job("/periods/2026-02/run", json!({}));
    admin.post("/periods/2026-01/run", json!({})).is(202);
    let advise = |top: u8| admin.post("/periods/2026-02/advice", json!({ "top": top }));
    (1..=3).for_each(|top| _ = advise(top).is(202));
    advise(4).is(429).says("3 requests for advice are waiting");
    assert_within(&server);
}

#[test]
fn a_slow_request_a_large_download_and_a_long_answer_of_the_provider_are_cut_off() {
    let discovery = |url: &str| json!({"issuer": url, "jwks_uri": url, "keys": []}).to_string();
    let home = TestBook::on_sqlite();
    let book = TestBook::on_sqlite();
    let issuer = answering(MIB + 1, discovery);
    let options = format!("--threads 2 --file-mib 1 --oidc-issuer {issuer}");
    let server = Server::start(&home, &options);
    // A row of the export for each hour, each with the record's id.
    let usage = [COLUMNS, &row(&"u".repeat(1024), 600, "a"), &row(&"v".repeat(1024), 600, "a")];
    let admin = server.host(rules(&book, FLAT).write("usage/u.csv", usage.concat()), "acme");
    admin.job("/periods/2026-01/run", json!({}));
    admin.get("/periods/2026-01/evaluations").is(413).says("over this service's limit");
    admin.get("/periods/2026-01/evaluations?sample=100").is(200);

    // The header is {"alg":"RS256"}.
    User { token: "eyJhbGciOiJSUzI1NiJ9.e30.AA".to_owned(), ..admin.clone() }.get("/log").is(503);
    assert!(server.process.log().contains("larger than request limit"), "{}", server.process.log());
    assert_within(&server);
    drop(server);

    let server = Server::start(&home, "--request-seconds 1");
    let silent =
        begin(&User { url: server.url.clone(), ..admin }, "POST /usage", "content-length: 9");
    assert_answer(silent, 408, "to arrive");
}

#[test]
#[ignore = "it waits for a minute: run scripts/limits"]
fn a_request_waits_thirty_seconds_for_its_turn_and_a_sender_may_be_silent_for_sixty() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2 --requests-at-once 1");
    let admin = hosted(&server);
    admin.send("PUT /sheets", sheets("costs", 10_000, "period,pool,amount")).is(200);
    admin.send("PUT /sheets", sheets("costs", 1, &"x".repeat(64 * MIB + 1))).is(413).says("64 MiB");

    let mut silent = begin(&admin, "POST /usage", "expect: 100-continue\r\ncontent-length: 9");
    silent.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    let upload = || admin.send("POST /usage", [COLUMNS, &row("u2", 1, "a")].concat());
    // Reads have turns of their own.
    admin.get("/log").is(200);
    upload().is(429).says("too many requests are under way");
    assert_answer(silent, 400, "did not come whole");
    upload().is(200);
    assert_within(&server);
}

#[test]
fn a_job_that_is_cut_off_five_times_is_not_started_a_sixth() {
    let home = TestBook::on_sqlite();
    let mut server = Server::start(&home, "--threads 1");
    let admin = server.host(&TestBook::slow(900, 90_000_000), "acme");
    let job = admin.post("/periods/2026-01/run", json!({})).json();
    for _ in 0..5 {
        let logged = |message| {
            server.process.events(message).into_iter().find(|it| it["span"]["run_id"] == job["id"])
        };
        eventually(|| logged("job started"));
        assert_eq!(logged("job ended"), None);
        server.process.end("-KILL");
        server = Server::start(&home, "--threads 1");
    }
    let ended = User { url: server.url.clone(), ..admin }.ended(&job);
    assert_eq!(
        (&ended["state"], &ended["errors"][0]["cause"]),
        (&json!("failed"), &json!("it was cut off 5 times"))
    );
    assert_eq!(home.count("drafts"), 0);
}

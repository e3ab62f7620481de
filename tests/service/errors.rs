//! What a program can rely on in a refusal, and what the command line refuses to send.

use serde_json::{Value, json};

use super::access::routes;
use super::small_book;
use crate::support::server::{Reply, Server};
use crate::support::{TestBook, items};

/// The code of a refusal, which each of its errors must have too.
#[track_caller]
fn code_of(reply: &Reply) -> String {
    assert_eq!(reply.headers["content-type"], "application/problem+json");
    let problem: Value = serde_json::from_slice(&reply.body).unwrap();
    assert!(!items(&problem["errors"]).is_empty(), "{problem}");
    for error in items(&problem["errors"]) {
        assert_eq!(error["code"], problem["code"], "{problem}");
    }
    problem["code"].as_str().unwrap().to_owned()
}

#[test]
fn every_refusal_of_every_route_has_a_code_that_the_document_lists() {
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let admin = server.host(&small_book(), "acme");
    let mut foreign = server.user("globex", "");
    foreign.tenant = "acme".to_owned();
    let document = server.stranger().get("//openapi.json").json();
    let listed = items(&document["components"]["schemas"]["Code"]["enum"]);

    let mut refused = 0;
    for (name, method, path) in routes(&server) {
        let line = format!("{method} {path}");
        assert_eq!(code_of(&server.stranger().send(&line, "{}")), "unauthenticated", "{name}");
        assert_eq!(code_of(&foreign.send(&line, "{}")), "forbidden", "{name}");
        assert_eq!(code_of(&admin.send(&format!("{line}?unknown=1"), "{}")), "malformed", "{name}");
        let reply = admin.send(&line, "{}");
        if reply.status >= 400 {
            assert!(listed.contains(&code_of(&reply).into()), "{name}: {}", reply.text());
            refused += 1;
        }
    }
    assert!(refused > 20, "{refused}");
    assert_eq!(code_of(&admin.get("/nothing")), "not_found");
    assert_eq!(code_of(&admin.post("/log", json!({})).is(405)), "malformed");
}

#[test]
fn a_code_says_what_state_is_in_the_way_and_the_detail_names_a_route() {
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let admin = server.host(&small_book(), "acme");
    let not_run = admin.get("/periods/2026-01/statement").says("POST /periods/{period}/run");
    assert_eq!(code_of(&not_run), "period_not_run");
    admin.job("/periods/2026-01/run", json!({}));
    assert_eq!(code_of(&admin.get("/periods/2026-01/bundle")), "no_bundle");
    admin.job("/periods/2026-01/close", json!({}));
    let stale = json!({ "expect": "0".repeat(64) });
    let failed = admin.ended(&admin.post("/periods/2026-01/close", stale).json());
    assert_eq!(failed["errors"][0]["code"], "period_closed");
}

#[test]
fn a_field_that_comes_twice_is_refused() {
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let admin = server.user("acme", "");
    let entry = r#"{"debit":"a","credit":"b","amount":"1","amount":"1000","reason":"x"}"#;
    admin.send("POST /periods/2026-01/entries", entry).is(400).says("duplicate field `amount`");
    admin
        .post("/periods/2026-01/run", json!({ "period": "2026-02" }))
        .is(400)
        .says("unknown field `period`");
    admin.send("POST /periods/2026-01/run", "{\n\"withdraw\": 1 }\n").is(400).says("at line 2");
}

#[test]
fn a_flag_that_needs_this_machine_is_refused_with_server() {
    let home = TestBook::empty();
    let book = small_book();
    let server = Server::start(&home, "");
    let admin = server.user("acme", "");
    let collect = "collect prometheus --from 2026-01-01 --until 2026-01-02";
    for (line, flag) in [
        ("run 2026-01 --amend --reason x", "--amend"),
        ("run 2026-01 --save-failed call", "--save-failed"),
        ("close 2026-01 --amend --reason x", "--amend"),
        ("restate 2026-01 --amend --reason x", "--amend"),
        ("restate 2026-01 --dry-run --rules book.toml", "--rules"),
        ("import focus one.csv two.csv --pool gpu", "more than one file"),
        (&format!("{collect} --url {}", server.url), "--url, --token-file or --cluster"),
        (&format!("{collect} --token-file token"), "--url, --token-file or --cluster"),
        (&format!("{collect} --cluster east"), "--url, --token-file or --cluster"),
    ] {
        admin.run(&book, line).exits(1).says(&[format!("{flag} does not work with --server")]);
    }
    assert_eq!(admin.get("/jobs").json()["items"], json!([]));
    for line in ["push", "rules list", "job list"] {
        book.run(line).exits(1).says(&["this command is for a service"]);
    }
}

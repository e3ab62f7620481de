//! The limits on the console's uploads and forms.

use super::api::{assert_within, hosted};
use super::{MIB, each, padded, rules};
use crate::console::visitor::Visitor;
use crate::support::server::{Reply, Server};
use crate::support::{COLUMNS, FLAT, TestBook, row};

const USAGE: &str = "/t/acme/inputs/upload/usage";
const COSTS: &str = "/t/acme/inputs/upload/costs";
const INVOICE: &str = "/t/acme/inputs/upload/invoice";
const COST_COLUMNS: &str = "period,pool,amount\n";

fn times(reply: &Reply, words: &str) -> usize {
    reply.text().matches(words).count()
}

#[test]
fn an_upload_is_one_file_with_a_short_name_and_short_fields() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2 --file-mib 2");
    let mut visitor = Visitor::of(&hosted(&server));
    let usage = [COLUMNS, &row("u2", 1, "a")].concat();
    let costs = [COST_COLUMNS, "2026-01,gpu,1\n"].concat();
    // The limit is on the fields in their URL encoding, and the token is among them.
    let beside_note = format!("csrf={}&note=", visitor.csrf).len();
    let note = |size: usize| "x".repeat(size - beside_note);

    let leaves = home.count("log");
    visitor.upload(USAGE, "u.csv", &usage, &[("note", &note(MIB + 1))]).is(413).says("1 MiB");
    let second_file = ("file\"; filename=\"second.csv", usage.as_str());
    visitor.upload(USAGE, "u.csv", &usage, &[second_file]).is(400).says("one file");
    assert_eq!(home.count("log"), leaves);

    visitor.upload(USAGE, "u.csv", &usage, &[("note", &note(MIB))]).is(200).says("1 record added");
    for (path, file) in [(USAGE, &usage), (COSTS, &costs)] {
        visitor.upload(path, &"n".repeat(249), file, &[]).is(200);
    }
    assert_within(&server);
    for (path, file) in [(USAGE, &usage), (COSTS, &costs)] {
        visitor.upload(path, &"n".repeat(250), file, &[]).is(422).says("249 bytes");
    }
}

#[test]
#[ignore = "it sends 200 MiB: run scripts/limits"]
fn an_upload_is_within_the_limit_of_its_kind() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2");
    let mut visitor = Visitor::of(&hosted(&server));
    let costs = |size| padded(&[COST_COLUMNS, "2026-01,gpu,1\n"].concat(), "\n", size);
    let leaves = home.count("log");
    visitor.upload(COSTS, "large", costs(64 * MIB + 1), &[]).is(413).says("limit of 64 MiB");
    assert_eq!(home.count("log"), leaves);
    visitor.upload(COSTS, "large", costs(64 * MIB), &[]).is(200).says("Stored");
    assert_within(&server);
    visitor.upload(INVOICE, "large", vec![0; 64 * MIB + 1], &[]).is(413).says("limit of 64 MiB");
}

#[test]
fn a_form_lists_problems_suggests_names_and_keeps_fields_up_to_their_limits() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2");
    let book = TestBook::on_sqlite();
    let teams = each(1001, |n| format!("team{n} = {{}}\n"));
    rules(&book, &FLAT.replace("a = {}\nb = {}\n", &teams))
        .write("usage/usage.csv", [COLUMNS, &row("u1", 1, "team0")].concat());
    let mut visitor = Visitor::of(&server.host(&book, "acme"));

    for (rows, notes) in [(1000, 0), (1001, 1)] {
        let bad = [COLUMNS, &"u,never,2026-01-02,H100,team0\n".repeat(rows)].concat();
        let refused = visitor.upload(USAGE, "bad.csv", bad, &[]).is(422);
        assert_eq!(times(&refused, "<code>start</code>"), 1000);
        assert_eq!(times(&refused, "not listed"), notes);
    }

    let costs = |amount: u32| {
        COST_COLUMNS.to_owned() + &each(51, |n| format!("{}-01,gpu,{amount}\n", 2026 + n))
    };
    visitor.upload(COSTS, "costs.csv", costs(1), &[]).is(200);
    let changed = visitor.upload(COSTS, "costs.csv", costs(2), &[]).is(409);
    assert_eq!(times(&changed, "would change the earlier upload"), 50);
    let doubled = visitor.upload(COSTS, "copy.csv", costs(1), &[]).is(409);
    assert_eq!(times(&doubled, "</code> already gives"), 50);

    let entry = visitor.get("/t/acme/inputs/entry").is(200);
    assert_eq!(times(&entry, "<option value=\"team"), 1000);

    // A form whose session has ended is refused. Its token is one of its fields.
    home.sql("UPDATE sessions SET expires_at = 1").unwrap();
    for (fields, kept) in [(1000, 999), (1001, 0)] {
        let typed = each(fields - 1, |n| format!("f{n}=typed&"));
        let refused = visitor.post("/t/acme/run", &typed).is(401);
        assert_eq!(times(&refused, "value=\"typed\""), kept);
    }
    assert_within(&server);
}

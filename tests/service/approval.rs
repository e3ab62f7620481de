//! How far a proposal's effect may move between being seen and being approved.

use serde_json::{Value, json};

use crate::support::server::{Server, User};
use crate::support::{COLUMNS, FLAT, TestBook, items, row};

/// `a` has 100 hours of H100 and `b` 100 of A100, all at 2.00. They share what is left of 1,000.00.
pub fn shared_pool() -> TestBook {
    let idle = "[[step]]\nname = \"idle\"\npolicy = \"fixed-split\"\npool = \"gpu\"\n\
                params = { weights = { a = 1, b = 1 } }\n";
    let usage = [COLUMNS, &row("u1", 100, "a"), &row("u2", 100, "b").replace("H100", "A100")];
    let book = TestBook::new(&format!("costs = [\"costs.csv\"]\n{FLAT}{idle}"), &usage.concat());
    book.write("costs.csv", "period,pool,amount\n2026-01,gpu,1000\n2026-02,gpu,1000\n");
    book
}

/// Proposes an A100 at 3.00, which saves `a` 50.00 in January.
pub fn propose_dearer(author: &User, book: &TestBook) -> Value {
    let text =
        book.read("book.toml").replace("[{ sku", "[{ sku = \"A100\", price = \"3.00\" }, { sku");
    author.post("/proposals", json!({ "book": text, "reason": "cost" })).json()["proposal"]["id"]
        .take()
}

pub fn send_a100(admin: &User, id: &str, hours: u32, month: &str) {
    let record = row(id, hours, "a").replace("H100", "A100").replace("-01-", month);
    admin.send("POST /usage", [COLUMNS, &record].concat()).is(200);
}

pub fn change_of(effect: &Value, team: &str) -> Value {
    let mut teams = items(&effect["comparison"]["cost_centers"]).iter();
    teams.find(|it| it["name"] == team).unwrap()["change"].clone()
}

#[test]
fn an_effect_may_move_by_one_percent_of_a_bill() {
    // Each further hour moves both changes by 0.50, and takes 1.00 off the 500.00 of `b`.
    for (hours, status) in [(9, 200), (10, 409)] {
        let home = TestBook::empty();
        let book = shared_pool();
        let server = Server::start(&home, "");
        let admin = server.host(&book, "acme");
        let proposal = propose_dearer(&admin, &book);
        admin.effect(&proposal);
        send_a100(&admin, "more", hours, "-01-");
        server.user("acme", "--name controller --role approver").approve(&proposal).is(status);
    }
}

#[test]
fn an_effect_on_a_month_that_has_closed_gives_way_to_one_on_the_open_month() {
    let home = TestBook::empty();
    let book = shared_pool();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let approver = server.user("acme", "--name controller --role approver");
    let proposal = propose_dearer(&admin, &book);
    admin.effect(&proposal);
    admin.job("/periods/2026-01/close", json!({}));
    send_a100(&admin, "february", 100, "-02-");
    approver.approve(&proposal).is(409).says("on 2026-02");
    let effect = approver.effect(&proposal);
    assert_eq!([&effect["comparison"]["period"], &change_of(&effect, "a")], ["2026-02", "50.00"]);
    approver.approve(&proposal).is(200);
}

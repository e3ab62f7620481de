//! Fiscal windows, measures as drivers, and a service whose bill is passed on.

use super::{COLUMNS, job, owed, replayed};
use crate::support::server::Server;
use crate::support::{FLAT, TestBook};

const SERVICE: &str = r#"
[cost_centers]
llm = {}
a = {}
b = {}
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [{ sku = "H100", price = "2.00" }, { sku = "chat", price = "0" }] }
[[step]]
name = "pass-on"
policy = "fixed-split"
pool = "gpu"
for = "llm"
params = { weights = { "pool:inference" = 1 } }
[[step]]
name = "callers"
policy = "activity-based"
pool = "inference"
params = { drivers = { "measure.tokens" = "1" } }
"#;

/// The service holds 400.00 of GPUs in January. One of `a`'s calls is half in February.
fn service() -> TestBook {
    let book = TestBook::new(SERVICE, &[COLUMNS, &job("u1", "01-05", "llm", 20)].concat());
    let calls = "id,start,end,sku,cost_center,quantity,unit,measure.Tokens
c1,2026-01-05T01:00Z,2026-01-05T01:00Z,chat,a,1,requests,200
c2,2026-01-31T23:00Z,2026-02-01T01:00Z,chat,a,1,requests,200
c3,2026-01-09T01:00Z,2026-01-09T02:00Z,chat,b,1,requests,100
c4,2026-01-09T01:00Z,2026-01-09T02:00Z,chat,b,1,requests,
";
    book.write("usage/calls.csv", calls);
    book
}

#[test]
fn a_services_bill_is_shared_by_its_callers_tokens() {
    let book = service();
    assert!(!book.run("check").exits(0).stderr.contains("measure"));
    assert_eq!(owed(&book.json("run 2026-01")), "a=300 b=100");
    assert_eq!(owed(&book.json("close 2026-01")), "a=300 b=100");
    book.json("void c1 --reason twice");
    assert_eq!(owed(&book.json("restate 2026-01 --reason twice")), "a=-100 b=100");
    replayed(&book, &["2026-01"]);
}

#[test]
fn a_measure_that_no_record_has_shares_nothing_and_blocks() {
    let book = service();
    book.edit("book.toml", "measure.tokens", "measure.token");
    book.run("run 2026-01").exits(3).says(&["unallocated", "measure.token"]);
}

#[test]
fn a_window_refuses_a_month_that_closed_before_its_measure_was_read() {
    let book = service();
    book.edit("book.toml", "\"measure.tokens\"", "gpu_hours").json("close 2026-01");
    book.json("close 2026-02");
    book.edit(
        "book.toml",
        "params = { drivers = { gpu_hours",
        "window = \"quarter\"\nparams = { drivers = { \"measure.tokens\"",
    );
    book.run("run 2026-03").exits(1).says(&["restate 2026-01 --reprice"]);
    for period in ["2026-01", "2026-02"] {
        book.json(&format!("restate {period} --reprice --reason tokens"));
    }
    assert_eq!(owed(&book.json("close 2026-03")), "a=320 b=80 llm=-400");
}

#[test]
fn a_units_author_can_neither_pass_its_bill_on_nor_remove_the_step_that_does() {
    let (home, book) = (TestBook::empty(), service());
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let step = |unit: &str, target: &str| {
        format!(
            "[[step]]\nname = \"own\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nfor = \"{unit}\"\nparams = {{ weights = {{ \"{target}\" = 1 }} }}\n"
        )
    };
    let author = server.user("acme", "--name lead --role author --cost-center llm");
    for pool in ["pool:gpu", "pool:inference"] {
        author
            .run(
                book.write("own.toml", step("llm", pool)),
                "rules propose --file own.toml --reason ours",
            )
            .exits(1);
    }
    author
        .run(
            book.write("own.toml", step("llm", "llm")),
            "rules propose --file own.toml --reason ours",
        )
        .exits(0);
    admin.approve(&2.into()).is(200);
    admin.get("/rules").says("pass-on");
}

#[test]
fn the_fiscal_year_cannot_move_through_a_window_that_is_partly_closed() {
    let true_up = "[[step]]\nname = \"true-up\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nwindow = \"quarter\"\nparams = { weights = { b = 1 } }\n";
    let book =
        TestBook::new(&[FLAT, true_up].concat(), &[COLUMNS, &job("u1", "01-05", "a", 5)].concat());
    book.json("close 2026-01");
    let rules = book.read("book.toml");
    for (start, words) in [
        ("2", "would start in 2026-02 and not in 2026-01"),
        ("13", "1 to 12"),
        ("\"July\"", "1 to 12"),
    ] {
        book.write("book.toml", format!("fiscal_year_start = {start}\n{rules}"));
        book.run("run 2026-02").exits(1).says(&["book.toml:1", words]);
    }
    book.write("book.toml", format!("fiscal_year_start = 7\n{rules}")).run("run 2026-02").exits(0);
}

//! Grants and prepayments, and their balances from close to close.

use serde_json::json;

use super::{COLUMNS, assert_refused, cells, job, owed, replayed};
use crate::console::MONTH;
use crate::console::visitor::Visitor;
use crate::exports::rows;
use crate::support::forge::Forgery;
use crate::support::server::Server;
use crate::support::{FLAT, TestBook, items};

const HEADER: &str = "credit,cost_center,amount,from,until\n";

/// `a` and `b` are in `lab`. A GPU costs 20.00 for each job.
fn book(credits: &str, jobs: &[String]) -> TestBook {
    let rules = FLAT.replace(
        "a = {}\nb = {}",
        "lab = {}\na = { parent = \"lab\" }\nb = { parent = \"lab\" }\nc = {}",
    );
    let book = TestBook::new(
        &format!("credits = [\"credits.csv\"]\n{rules}"),
        &[COLUMNS, &jobs.concat()].concat(),
    );
    book.write("credits.csv", [HEADER, credits].concat());
    book
}

fn balances(book: &TestBook, period: &str) -> Vec<String> {
    let found = book.json(&format!("credits {period}"));
    items(&found["credits"])
        .iter()
        .map(|row| cells(row, "credit opening drawn lapsed closing runs_out"))
        .collect()
}

#[test]
fn a_restatement_draws_from_what_later_months_have_left_and_gives_back_to_the_open_month() {
    let jobs =
        [job("u1", "01-05", "a", 5), job("u2", "02-05", "a", 15), job("u3", "03-05", "a", 10)];
    let book = book("Grant,a,450,2026-01-01,\n", &jobs);
    assert_eq!(owed(&book.json("close 2026-01")), "");
    assert_eq!(balances(&book, "2026-01"), ["Grant 450.00 100.00 0.00 350.00 2026-05"]);
    book.write("credits.csv", book.read("credits.csv") + "next,b,99,2026-02-01,2026-03-01\n");
    assert_eq!(owed(&book.json("close 2026-02")), "");
    assert_eq!(
        balances(&book, "2026-02"),
        ["Grant 350.00 300.00 0.00 50.00 2026-03", "next 99.00 0.00 99.00 0.00 -"]
    );

    book.write("usage/late.csv", [COLUMNS, &job("u4", "01-06", "a", 4)].concat());
    assert_eq!(owed(&book.json("restate 2026-01 --reason late")), "a=30");
    assert_eq!(owed(&book.json("run 2026-03")), "a=230");

    book.json("void u1 --reason 'a test'");
    assert_eq!(owed(&book.json("restate 2026-01 --reason void")), "a=-30");
    assert_eq!(owed(&book.json("close 2026-03")), "a=130");
    assert_eq!(balances(&book, "2026-03"), ["Grant 70.00 70.00 0.00 0.00 2026-03"]);
    replayed(&book, &["2026-01", "2026-02", "2026-03"]);

    let focus = rows(&book.run("export focus 2026-02").exits(0).stdout);
    assert!(
        focus.iter().any(|row| row["ChargeCategory"] == "Credit" && row["BilledCost"] == "-300.00")
    );
    book.run("export journal 2026-02 --as hledger").exits(0).says(&["pool:credits"]);
}

#[test]
fn a_unit_pays_only_for_a_teams_time_in_it_and_no_bill_goes_below_zero() {
    let jobs =
        [job("u1", "01-05", "a", 5), job("u2", "01-20", "a", 10), job("u3", "01-05", "b", 1)];
    let book = book("share,lab,1000,2026-01-01,\n", &jobs);
    book.edit(
        "book.toml",
        "a = { parent = \"lab\" }",
        "a = { parent = \"lab\", moves = [{ from = \"2026-01-16\", parent = \"c\" }] }",
    );
    book.json("entry 2026-01 --debit c --credit b --amount 50 --reason loan");
    let close = book.json("close 2026-01");
    assert_eq!(owed(&close), "a=200 b=-30 c=50");
    assert_eq!(book.json("statement 2026-01 --cost-center c")["total"], "250.00");
    let draw = items(&close["lines"]).iter().find(|line| line["step"] == "credit").unwrap();
    book.run(&format!("explain 2026-01 --line {}", draw["id"]))
        .exits(0)
        .says(&["Held by", "1,000.00 USD"]);
    replayed(&book, &["2026-01"]);
}

#[test]
fn a_credit_that_leaves_its_file_counts_and_blocks_the_months_in_which_it_holds() {
    let jobs = [job("u1", "01-05", "a", 5), job("u2", "02-05", "b", 5)];
    let book = book("Grant,a,30,2026-01,\nlater,b,40,2026-02,\n", &jobs);
    book.json("run 2026-01");
    let draft = book.write("credits.csv", HEADER).run("--format json close 2026-01").exits(3);
    assert_eq!(owed(&draft.says(&["lost 1 credit: `Grant` of `a`, for 30.00 USD"]).json()), "a=70");
    assert_eq!(owed(&book.json("close 2026-01 --withdraw --reason revoked")), "a=100");
    book.run("run 2026-02").exits(3).says(&["lost 1 credit: `later`"]);
    book.write("credits.csv", [HEADER, "Later,b,45,2026-02,\n"].concat());
    assert_eq!(owed(&book.json("run 2026-02")), "b=55");
}

#[test]
fn a_new_end_makes_a_closed_month_late_only_if_a_team_would_draw_in_another_order() {
    let jobs = [job("u1", "01-05", "a", 5), job("u2", "02-05", "a", 5)];
    let credits =
        "own,a,150,2026-01,2026-02\nother,c,9,2026-01,2026-04\nunit,lab,20,2026-01,2026-09\n";
    let book = book(credits, &jobs);
    book.json("close 2026-01");
    book.edit("credits.csv", "2026-02", "2026-06");
    assert_eq!(owed(&book.json("run 2026-02")), "a=30");
    assert_eq!(balances(&book, "2026-01")[1], "own 150.00 100.00 0.00 50.00 2026-02");
    replayed(&book, &["2026-01"]);
    book.edit("credits.csv", "2026-06", "2026-12");
    book.run("run 2026-02").exits(3).says(&["2026-01 is closed, and its credits have changed"]);
}

#[test]
fn a_projection_draws_on_each_credit_up_to_its_balance() {
    // A third of April has gone by, in which `a` and `b` have each been charged 100.00 and `c` 200.00.
    let jobs = [("a", 5), ("b", 5), ("c", 10)].map(|(team, gpus)| {
        format!("{team},2026-04-10T14:00Z,2026-04-11T00:00Z,H100,{team},{gpus}\n")
    });
    let book = book("a1,a,250,2026-04,2026-05\nunit,lab,140,2026-04,\nc1,c,50,2026-04,\n", &jobs);
    book.json("run 2026-04");
    let budgets = book.json("budgets 2026-04");
    let rows = items(&budgets["cost_centers"]).iter().map(|row| cells(row, "name spent projected"));
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    assert_eq!(rows, ["a 0.00 30.00", "b 0.00 180.00", "c 150.00 550.00", "lab 0.00 210.00"]);
}

#[test]
fn a_close_cannot_misstate_what_has_been_drawn() {
    let book = book("grant,a,450,2026-01-01,\n", &[job("u1", "01-05", "a", 5)]);
    book.json("close 2026-01");
    replayed(&book, &["2026-01"]);
    let forgery = Forgery::of(&book, &std::fs::read(book.path("out.zip")).unwrap());
    book.write("forged.zip", forgery.seal(|it| it.closing().total_drawn.clear()));
    book.run("replay forged.zip").exits(1).says(&["credits' balances"]);
}

#[test]
fn a_team_sees_its_own_credits_and_not_the_size_of_its_units() {
    let jobs = [job("u1", "01-05", "a", 5), job("u2", "01-05", "b", 15)];
    let (home, book) =
        (TestBook::empty(), book("own,a,40,2026-01,2026-06\nunit,lab,7777,2026-01,\n", &jobs));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let close = admin.job("/periods/2026-01/close", json!({}));
    let viewer = server.user("acme", "--role viewer --cost-center a");
    let own = viewer.get("/periods/2026-01/credits").json();
    assert_eq!(items(&own["credits"]).len(), 1);
    viewer.get("/periods/2026-01/credits?cost_center=lab").is(404);
    let is_draw = |line: &&serde_json::Value| line["cost_center"] == "a" && line["rule"] == "unit";
    let draw = items(&close["lines"]).iter().find(is_draw).unwrap();
    assert_eq!(draw["amount"], "-60.00");
    let page = format!("{MONTH}/lines/{}", draw["id"].as_str().unwrap());
    Visitor::of(&admin).get(&page).says("7,777.00");
    for path in [page, format!("{MONTH}/team?name=a")] {
        assert!(!Visitor::of(&viewer).get(&path).says("Credit").text().contains("7,777"));
    }
    Visitor::of(&admin).get(&format!("{MONTH}/team?name=lab")).says("it runs out in");
}

#[test]
fn a_bad_credit_gets_its_line_and_cause() {
    let with = |row: &str| [HEADER, "grant,a,1,2026-01-01,\n", row, "\n"].concat();
    assert_refused(
        &book("", &[]),
        "credits.csv",
        &[
            (with("Grant,b,1,2026-01-01,"), &[":3", "credits.csv:2 already has"]),
            (with("x,labs,1,2026-01-01,"), &[":3", "did you mean `lab`"]),
            (with("x,a,-1,2026-01-01,"), &[":3", "amount"]),
            (with("x,a,1,2026-01-01,2026-12-31"), &[":3", "until", "first of a month"]),
            (with("x,a,1,2026-02-01,2026-02-01"), &[":3", "not after"]),
            (with("x,a,1,2026-01-01,2027-01-01").replace("until", "Expiry date"), &["never lapse"]),
        ],
    );
}

#[test]
fn a_step_may_be_named_credit_until_there_are_credits() {
    let book = book("", &[job("u1", "01-05", "a", 5)]);
    assert_eq!(
        owed(&book.edit("book.toml", "name = \"gpu\"", "name = \"credit\"").json("run 2026-01")),
        "a=100"
    );
    book.write("credits.csv", [HEADER, "grant,a,1,2026-01-01,\n"].concat());
    for command in ["check", "run 2026-01"] {
        book.run(command).exits(1).says(&["give the step another name"]);
    }
}

#[test]
fn a_true_up_cannot_share_out_what_credits_cost() {
    let book = book("", &[job("u1", "01-05", "a", 5)]);
    let true_up = "[[step]]\nname = \"true-up\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nwindow = \"year\"\nparams.weights = { b = 1 }\n";
    book.write("book.toml", book.read("book.toml") + true_up);
    book.write("credits.csv", "credit,cost_center,amount,from,pool\ngrant,a,30,2026-01,gpu\n");
    for command in ["check", "run 2026-01"] {
        book.run(command).exits(1).says(&["`grant`", "`true-up`", "no step with a `window`"]);
    }
    assert_eq!(owed(&book.edit("credits.csv", ",gpu", ",").json("run 2026-01")), "a=70");

    let lapsed = "credit,cost_center,amount,from,until,pool\nold,a,30,2025-01,2025-07-01,gpu\n";
    book.write("credits.csv", lapsed);
    book.run("check").exits(0).says(&["`old`", "unless the credit has lapsed"]);
}

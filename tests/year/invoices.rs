//! Invoices and credit notes: their amounts, their numbers, their files and who sees them.

use chargebook_format::codec::Document;
use chargebook_format::ledger::Movements;
use chargebook_format::log::InvoicesRoot;
use serde_json::json;

use super::{COLUMNS, cells, job, replayed};
use crate::console::MONTH;
use crate::console::visitor::Visitor;
use crate::support::forge::Forgery;
use crate::support::server::Server;
use crate::support::{CUSTOMERS, FLAT, TestBook, items};

/// `a` has 1,000.00 in two jobs, and `b` 200.00. `x` pays in euros, of which a dollar buys 0.9.
pub fn seller() -> TestBook {
    let jobs =
        [job("u1", "01-05", "a", 45), job("u2", "01-06", "a", 5), job("u3", "01-05", "b", 10)];
    let rules = format!("exchange_rates = [\"rates.csv\"]\n{FLAT}{CUSTOMERS}");
    let book = TestBook::new(&rules, &[COLUMNS, &jobs.concat()].concat());
    book.edit("book.toml", "markup =", "currency = \"EUR\"\nmarkup =");
    book.write("rates.csv", "date,from,to,rate\n2026-01-30,USD,EUR,0.9\n");
    book
}

fn issued(book: &TestBook, period: &str) -> Vec<String> {
    let list = book.json(&format!("invoices {period}"));
    let keys = "number kind customer currency net tax total corrects";
    items(&list["invoices"]).iter().map(|invoice| cells(invoice, keys)).collect()
}

fn balances(book: &TestBook, starts: &[&str]) -> Vec<String> {
    let balance = book.json("balance");
    let rows = items(&balance["accounts"]).iter().map(|row| cells(row, "account balance"));
    rows.filter(|row| starts.iter().any(|start| row.starts_with(start))).collect()
}

#[test]
fn a_correction_keeps_the_originals_rate_markup_and_tax() {
    let book = seller();
    book.run("run 2026-01").exits(0);
    assert_eq!(issued(&book, "2026-01")[0], "- invoice x EUR 945.00 179.55 1124.55 -");
    book.run("close 2026-01").exits(0);
    book.edit("rates.csv", "0.9", "0.5").edit("book.toml", "0.05", "0.5").edit(
        "book.toml",
        "0.19",
        "0.25",
    );
    book.edit("book.toml", "GPU-\"", "NEW-\"");
    book.run("void u2 --reason 'a secret reason'").exits(0);
    book.run("restate 2026-01 --reason voided").exits(0);
    book.edit("book.toml", "2.00", "2.01")
        .run("restate 2026-01 --reprice --reason dearer")
        .exits(0);
    assert_eq!(
        issued(&book, "2026-01"),
        [
            "GPU-000001 invoice x EUR 945.00 179.55 1124.55 -",
            "GPU-000002 invoice y USD 200.00 0.00 200.00 -",
            "NEW-000003 credit-note x EUR -94.50 -17.95 -112.45 GPU-000001",
            // 904.50 and 5% is 949.725, which rounds to even. It buys 854.748 euros.
            "NEW-000004 invoice x EUR 4.25 0.80 5.05 GPU-000001",
            "NEW-000005 invoice y USD 1.00 0.00 1.00 GPU-000002",
        ]
    );
    assert_eq!(
        balances(&book, &["cost-center", "income", "liability", "receivable"]),
        [
            "cost-center:a 904.50",
            "cost-center:b 201.00",
            "receivable:x 1130.17",
            "receivable:y 201.00",
            "income:recharges -1105.50",
            "income:markup -45.22",
            "liability:tax -180.45",
        ]
    );
    // February has only corrections, which were invoiced already.
    book.run("close 2026-02").exits(0);
    assert_eq!(issued(&book, "2026-02"), [""; 0]);
    assert_eq!(issued(&book, "FY2026"), issued(&book, "2026-01"));
    replayed(&book, &["2026-02", "2026-01"]);
    assert_eq!(book.json("invoices --bundle out.zip"), book.json("invoices 2026-01"));
    book.run("export invoices 2026-01 -o stored").exits(0).says(&["15 files"]);
    book.run("export invoices --bundle out.zip -o bundled").exits(0);
    for name in ["NEW-000003.pdf", "NEW-000003.xml", "NEW-000003.proof"] {
        let read = |folder: &str| std::fs::read(book.path(folder).join(name)).unwrap();
        assert_eq!(read("stored"), read("bundled"), "{name}");
        assert!(!String::from_utf8_lossy(&read("stored")).contains("secret"));
    }
}

#[test]
fn a_reprice_moves_an_invoice_only_if_another_customer_has_the_team() {
    let book = seller();
    book.edit("book.toml", "b = {}", "b = {}\nc = { showback = true }");
    book.edit("book.toml", "[\"a\"]", "[\"a\", \"c\"]");
    book.write("usage/shown.csv", [COLUMNS, &job("u4", "01-05", "c", 7)].concat());
    book.run("close 2026-01").exits(0);
    let closed = issued(&book, "2026-01");
    assert_eq!(closed[0], "GPU-000001 invoice x EUR 945.00 179.55 1124.55 -");

    // `y` has left, and the pilot of `c` has ended.
    let text = book.read("book.toml").replace("{ showback = true }", "{}");
    book.write("book.toml", text.split("[customers.y]").next().unwrap());
    book.run("restate 2026-01 --reprice --reason today").exits(0);
    assert_eq!(issued(&book, "2026-01"), closed);

    book.edit("book.toml", "\"c\"]", "\"b\"]")
        .run("restate 2026-01 --reprice --reason wrong")
        .exits(0);
    assert_eq!(
        issued(&book, "2026-01")[2..],
        [
            "GPU-000003 invoice x EUR 189.00 35.91 224.91 GPU-000001",
            "GPU-000004 credit-note y USD -200.00 0.00 -200.00 GPU-000002",
        ]
    );
    replayed(&book, &["2026-01"]);
}

#[test]
fn a_reprice_invoices_no_team_that_was_internal_or_is_only_shown() {
    let book = seller();
    let later = book
        .read("book.toml")
        .replace("b = {}", "b = {}\nlab = { parent = \"a\", showback = true }");
    book.write("book.toml", book.read("book.toml").split("[customers.y]").next().unwrap());
    book.run("close 2026-01").exits(0);
    book.write("book.toml", later)
        .write("usage/late.csv", [COLUMNS, &job("u4", "01-05", "lab", 7)].concat());
    book.run("restate 2026-01 --reprice --reason late").exits(0);
    assert_eq!(issued(&book, "2026-01"), ["GPU-000001 invoice x EUR 945.00 179.55 1124.55 -"]);
    replayed(&book, &["2026-01"]);
}

#[test]
fn a_credit_takes_off_the_markup_of_what_it_pays_and_no_more() {
    let book = seller();
    let fee = "[[step]]\nname = \"power\"\npolicy = \"rate-card\"\npool = \"power\"\nparams.rates = [{ sku = \"*\", price = 1 }]\n";
    book.write("book.toml", book.read("book.toml") + fee);
    book.edit("book.toml", "[inputs]", "[inputs]\ncredits = [\"credits.csv\"]");
    book.edit("book.toml", "markup =", "at_cost = [\"power\"]\nmarkup =");
    for (grant, net) in [(600, "828.00"), (1500, "0.00")] {
        book.write(
            "credits.csv",
            format!("credit,cost_center,amount,from,pool\ng,a,{grant},2026-01,grants\n"),
        );
        book.run("run 2026-01").exits(0);
        assert_eq!(book.json("invoices 2026-01")["invoices"][0]["net"], net);
    }
    book.edit("book.toml", "[\"power\"]", "[\"power\", \"credits\"]").run("close 2026-01").exits(0);
    assert_eq!(book.json("invoices 2026-01")["invoices"][0]["net"], "45.00");
    replayed(&book, &["2026-01"]);
}

#[test]
fn a_customer_with_no_rate_blocks_the_close_and_a_forged_invoice_does_not_replay() {
    let book = seller();
    book.edit("rates.csv", "01-30", "01-10");
    book.run("close 2026-01").exits(3).says(&["no_rate", "customer `x` is invoiced in EUR"]);
    book.edit("rates.csv", "01-10", "01-30").run("close 2026-01").exits(0);
    book.run("bundle 2026-01 -o out.zip").exits(0);
    let changes: [fn(&mut Movements); 3] = [
        |posted| posted.invoices[1].number = "GPU-000003".to_owned(),
        |posted| posted.invoices[0].tax = Default::default(),
        |posted| drop(posted.invoices.pop()),
    ];
    for change in changes {
        let mut forgery = Forgery::of(&book, &std::fs::read(book.path("out.zip")).unwrap());
        let hash = forgery.closing().posted;
        let mut posted = Movements::decode(&forgery.blob(hash)).unwrap();
        change(&mut posted);
        let forged = forgery.seal(|it| {
            it.closing().posted = it.add(posted.encode());
            it.closing().invoices = InvoicesRoot::of(&posted.invoices);
        });
        book.write("forged.zip", forged).run("replay forged.zip").exits(1).says(&["its invoices"]);
    }
}

#[test]
fn a_draft_with_no_rate_does_not_hide_a_years_issued_invoices() {
    let book = seller();
    book.run("close 2026-01").exits(0);
    book.write("usage/feb.csv", [COLUMNS, &job("u4", "02-05", "a", 1)].concat());
    book.run("run 2026-02").exits(3).says(&["no_rate"]);
    book.run("invoices 2026-02").exits(1).says(&["has no exchange rate"]);
    book.run("invoices FY2026").exits(0).says(&["GPU-000002", "2026-02 is left out"]);
    book.run("export invoices FY2026 --number GPU-000001 -o out").exits(0);
}

#[test]
fn a_team_sees_only_the_invoices_that_are_wholly_its_own() {
    let (home, book) = (TestBook::empty(), seller());
    book.edit("book.toml", "b = {}", "b = {}\nc = {}").edit(
        "book.toml",
        "[\"b\"]",
        "[\"b\", \"c\"]",
    );
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.job("/periods/2026-01/close", json!({}));
    let [a, b] =
        ["a", "b"].map(|team| server.user("acme", &format!("--role viewer --cost-center {team}")));
    assert_eq!(items(&a.get("/periods/2026-01/invoices").json()["invoices"]).len(), 1);
    assert_eq!(b.get("/periods/2026-01/invoices").json(), json!({ "invoices": [] }));
    a.get("/periods/2026-01/exports/invoices?number=GPU-000002&as=pdf").is(404);
    a.get("/periods/2026-01/exports/invoices?number=GPU-000001&as=ubl").is(200).says("1124.55");
    a.run(&book, "export invoices 2026-01 -o own").exits(0).says(&["3 files"]);
    b.run(&book, "export invoices 2026-01 -o none").exits(0).says(&["0 files"]);

    let list = format!("{MONTH}/invoices");
    Visitor::of(&admin).get(&list).says("1,124.55").says("Ακμή");
    let mut visitor = Visitor::of(&a);
    visitor.get(&format!("{MONTH}/team")).says(&list);
    assert!(!visitor.get(&list).says("GPU-000001").text().contains("GPU-000002"));
    visitor.get(&format!("{list}?invoice=GPU-000001")).says("Markup").says("45.00");
    visitor.get(&format!("{list}?invoice=GPU-000002")).is(404);
    visitor.get(&format!("{list}/files?number=GPU-000001&as=pdf")).is(200).says("%PDF");
}

#[test]
fn a_mistake_in_a_customer_gets_its_line_and_remedy() {
    let book = seller();
    let sound = book.read("book.toml");
    for (from, to, words) in [
        ("\"0.19\"", "19", "write \"19%\""),
        ("{ rate = \"0.19\" }", "\"0.19\"", "{ rate = \"0.19\" }"),
        ("{ rate = \"0.19\" }", "{ category = \"reverse charge\" }", "`reverse-charge`"),
        ("\"DE\"", "\"Germany\"", "ISO 3166"),
        ("[\"b\"]", "[\"A\"]", "also a cost center of the customer `x`"),
        ("b = {}", "b = { moves = [{ from = \"2026-05-01\", parent = \"a\" }] }", "through `a`"),
        ("[\"b\"]", "[\"bb\"]", "no cost center `bb`"),
        ("markup =", "at_cost = [\"gpus\"]\nmarkup =", "did you mean `gpu`"),
        ("\"GPU-\"", "\"../\"", "must start with a letter or digit"),
        (
            "invoice_prefix",
            "iban = \"DE89 3704 0044 0532 0130 01\"\ninvoice_prefix",
            "check digits",
        ),
        ("[\"b\"]", "[\"b\"]\ntax.category = \"reverse-charge\"", "`tax_id` is missing"),
    ] {
        book.write("book.toml", &sound).edit("book.toml", from, to);
        book.run("check").exits(1).says(&["book.toml:", words]);
    }
    book.write("book.toml", sound.replace("\"0.19\"", "\"19 %\"").replace("\"0.05\"", "0.05"));
    book.run("run 2026-01").exits(0);
    assert_eq!(issued(&book, "2026-01")[0], "- invoice x EUR 945.00 179.55 1124.55 -");
}

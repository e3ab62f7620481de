//! Columns and rows that change what a file's amounts mean. The figures are made up.

use super::{at_end, xlsx};
use crate::support::{COLUMNS, FLAT, TestBook, bills, items, row};

/// Team `a` bears the pool `ops`, and team `b` the pool `net`.
const TWO_POOLS: &str = r#"costs = "costs*"
[cost_centers]
a = {}
b = {}
[[step]]
name = "ops"
policy = "fixed-split"
pool = "ops"
params = { weights = { a = 1 } }
[[step]]
name = "net"
policy = "fixed-split"
pool = "net"
params = { weights = { b = 1 } }
"#;

fn book(costs: impl AsRef<[u8]>) -> TestBook {
    let book = TestBook::new(TWO_POOLS, COLUMNS);
    book.write("costs", costs);
    book
}

fn with_settings(costs: &str, settings: &str) -> TestBook {
    let book = book(costs);
    at_end(&book, &format!("[[files]]\npath = \"costs\"\n{settings}\n"));
    book
}

/// Each team's bill, as in `a 1200, b 50`.
#[track_caller]
fn billed(book: &TestBook, period: &str) -> String {
    let statement = book.json(&format!("run {period}"));
    let teams = bills(items(&statement["lines"]));
    teams.iter().map(|(team, amount)| format!("{team} {amount}")).collect::<Vec<_>>().join(", ")
}

const DESCRIBED: &str = "period,pool,description,amount\n";
const DETAILS: &str = "2026-01,ops,Lease,900\n2026-01,ops,Power,300\n2026-01,net,Transit,50\n";

#[test]
fn a_total_that_is_the_sum_is_passed_over_wherever_it_stands() {
    let files = [
        format!("{DESCRIBED}{DETAILS}2026-01,ops,Total,1200\n"),
        format!("{DESCRIBED}2026-01,ops,TOTAL:,1200\n{DETAILS}"),
        format!("{DESCRIBED}{DETAILS}2026-01,Total,,1250\n"),
        format!("{DESCRIBED}{DETAILS}2026-01,all,Total for January,1250\n"),
        format!("{DESCRIBED}{DETAILS}Total,,,1250\nTotal\n"),
        format!("{DESCRIBED}{DETAILS}2026-01,ops,ops Total,1200\n2026-01,net,net Total,50\nGrand Total,,,1250\n"),
        format!("{DESCRIBED}{DETAILS}2026-02,ops,Lease,7\n2026-02,ops,Total,1257\n"),
        format!(
            "{DESCRIBED}2026-01,ops,Lease,900\n2026-01,ops,Subtotal,900\n2026-01,ops,Tax,300\n\
            2026-01,ops,Invoice total,1200\n2026-01,net,Total,50\n"
        ),
        "period,pool,amount,line\n2026-01,ops,1200,x\n2026-01,net,50,y\n2026-01,ops,1200,Sum\n".to_owned(),
        r#"[{"period":"2026-01","pool":"ops","amount":1200}, {"period":"2026-01","pool":"net","amount":50},
            {"period":"2026-01","pool":"net","amount":1250,"kind":"total"}]"#
            .to_owned(),
    ];
    for file in &files {
        assert_eq!(billed(&book(file), "2026-01"), "a 1200, b 50", "{file}");
    }
    assert_eq!(billed(&book(xlsx(&files[0])), "2026-01"), "a 1200, b 50");
}

#[test]
fn a_cost_may_have_the_word_total_in_its_name() {
    let supplier =
        format!("{DESCRIBED}{DETAILS}2026-01,ops,Total Energies,410\n2026-01,ops,Total,1610\n");
    assert_eq!(billed(&book(supplier), "2026-01"), "a 1610, b 50");
    let only_totals =
        format!("{DESCRIBED}2026-01,ops,Total,70\n2026-01,net,Total,70\n2026-02,ops,Total,140\n");
    let book = book(only_totals);
    assert_eq!([billed(&book, "2026-01"), billed(&book, "2026-02")], ["a 70, b 70", "a 140"]);
}

#[test]
fn a_total_that_is_not_the_sum_or_may_be_a_cost_is_refused() {
    let rows = [
        (
            "2026-01,ops,Total,1300",
            "`Total` is 1,300, and the rows that it belongs with add up to 1,200",
        ),
        ("Total,,,1300", "add up to 1,250"),
        ("2026-01,ops,Opening balance,80", "add up to 1,200"),
        ("2026-01,ops,Total hosting,1200", "may or may not be their total"),
    ];
    for (last, cause) in rows {
        book(format!("{DESCRIBED}{DETAILS}{last}\n"))
            .run("run 2026-01")
            .exits(1)
            .says(&["costs:5", cause]);
    }
    let skipped = with_settings(
        &format!("{DESCRIBED}{DETAILS}2026-01,ops,Total,1300\n"),
        "skip = { description = \"total\" }",
    );
    assert_eq!(billed(&skipped, "2026-01"), "a 1200, b 50");
}

#[test]
fn credits_come_off_however_they_are_marked() {
    let sides = "period,pool,Debit,Credit\n2026-01,ops,1000.00,\n2026-01,ops,,150.00\n";
    let files = [
        ("period,pool,amount,Dr/Cr\n2026-01,ops,1000,Dr\n2026-01,ops,150,CR\n", ""),
        ("period,pool,amount,D/C\n2026-01,ops,1000,D\n2026-01,ops,-150,C\n", ""),
        ("period;pool;amount;S/H\n2026-01;ops;1.000,00;S\n2026-01;ops;150,00;H\n", ""),
        (
            "period,pool,amount\n2026-01,ops,\"2,000.00 DR\"\n2026-01,ops,\"1,000 CR\"\n2026-01,ops,Cr. $150\n",
            "",
        ),
        (sides, ""),
        (sides, "columns.amount = \"Debit\""),
        (sides, "columns.amount = [\"Debit\", \"Credit\"]"),
        (
            "period,pool,debit,credit\n2026-01,ops,1000,0.00\n2026-01,ops,-,150\nTotal,,1000,150\n",
            "",
        ),
        ("period,pool,amount,debit,credit\n2026-01,ops,1000,1000,\n2026-01,ops,150,,150\n", ""),
        (
            "period,pool,amount,Type\n2026-01,ops,1000,Debit\n2026-01,ops,150,Credit\n",
            "columns.debit_credit = \"Type\"",
        ),
        ("period,pool,amount,Type\n2026-01,ops,1000,Usage\n2026-01,ops,-150,Credit\n", ""),
        ("{\"period\":\"2026-01\",\"pool\":\"ops\",\"debit\":1000,\"credit\":150}", ""),
    ];
    for (file, settings) in files {
        assert_eq!(billed(&with_settings(file, settings), "2026-01"), "a 850", "{file}{settings}");
    }
}

#[test]
fn what_may_change_an_amount_is_refused_until_the_book_says_what_it_means() {
    let one_row =
        |heading: &str, cell: &str| format!("period,pool,amount,{heading}\n2026-01,ops,5,{cell}\n");
    let titled = |title: &str| format!("{title}\n\nperiod,pool,amount\n2026-01,ops,5\n");
    let scale = "columns.amount = { column = \"amount\", scale = 1000 }";
    let files = [
        (
            one_row("Type", "Refund"),
            "marks a credit",
            "columns.debit_credit = { column = \"Type\", values = { Refund = \"Cr\" } }",
            "a -5",
        ),
        (one_row("Status", "Cancelled"), "was not spent", "ignore = \"Status\"", "a 5"),
        (
            one_row("Credit applied", "2"),
            "may be a credit",
            "columns = { debit = \"amount\", credit = \"Credit applied\" }\nignore = \"amount\"",
            "a 3",
        ),
        (one_row("credit", "2"), "debit less its credit", "ignore = \"credit\"", "a 5"),
        (one_row("Unit", "kUSD"), "not in whole units", scale, "a 5000"),
        (
            one_row("Paid in", "EUR"),
            "another currency",
            "columns.currency = { value = \"USD\" }",
            "a 5",
        ),
        (titled("All amounts in thousands"), "not in whole units", scale, "a 5000"),
        (titled("Costs ($000)"), "not in whole units", scale, "a 5000"),
        (
            titled("Costs in EUR"),
            "another currency",
            "columns.currency = { value = \"USD\" }",
            "a 5",
        ),
    ];
    for (file, cause, settings, expected) in files {
        book(&file).run("run 2026-01").exits(1).says(&[cause]);
        assert_eq!(billed(&with_settings(&file, settings), "2026-01"), expected, "{file}");
    }
    let refusals = [
        (
            "period,pool,Cost (000s)\n2026-01,ops,5\n",
            "columns.amount = \"Cost (000s)\"",
            "not in whole units",
        ),
        (
            "period,pool,Cost (EUR)\n2026-01,ops,5\n",
            "columns.amount = \"Cost (EUR)\"",
            "another currency",
        ),
        ("period,pool,Amount (USD),currency\n2026-01,ops,5,EUR\n", "", "headed `Amount (USD)`"),
        ("period,pool,amount,currency\n2026-01,ops,$5,EUR\n", "", "the row's currency is EUR"),
        ("period,pool,amount,Dr/Cr\n2026-01,ops,5,Cr\n2026-01,ops,-2,Cr\n", "", "reversal"),
        ("period,pool,debit,credit\n2026-01,ops,,-2\n", "", "reversal"),
        ("period,pool,amount,Dr/Cr\n2026-01,ops,5,maybe\n", "", "neither a debit nor a credit"),
        (
            "2026-01,ops,7\nperiod,pool,amount\n2026-01,ops,5\n",
            "",
            "costs:1: this row of data is above the header",
        ),
        (
            "p,c,Dr/Cr\n2026-01,5,Cr\n",
            "ignore = \"*\"\ncolumns = { period = \"p\", pool = { value = \"ops\" }, amount = \"c\" }",
            "marks a credit",
        ),
    ];
    for (file, settings, cause) in refusals {
        with_settings(file, settings).run("run 2026-01").exits(1).says(&[cause]);
    }
    book(xlsx("period,pool,amount\n2026-01,ops,5,CR"))
        .run("run 2026-01")
        .exits(1)
        .says(&["no heading"]);
}

#[test]
fn another_currency_is_never_added_to_the_books() {
    let files = [
        ("period,pool,amount,Currency\n2026-01,ops,1000,usd\n2026-01,ops,¥150000,JPY\n", "JPY"),
        ("period,pool,amount,ccy\n2026-01,ops,1000,\n2026-01,ops,$70,CAD\n", "CAD"),
        ("period,pool,amount\n2026-01,ops,$1000\n2026-01,ops,€70.50\n", "EUR"),
        ("period,pool,amount\n2026-01,ops,1000 USD\n2026-01,ops,CHF 70\n", "CHF"),
    ];
    for (file, code) in files {
        let book = book(file);
        let draft = book.run("--format json run 2026-01").exits(3).says(&["no_rate", code]).json();
        assert_eq!(draft["total"], "1000.00", "{file}");
        book.run("close 2026-01").exits(3);
    }
}

#[test]
fn a_costs_date_gives_its_period_by_the_books_clock() {
    let book = book(
        "date,pool,amount\n2026-01-13,ops,1\n15 Jan 2026,ops,2\n2026-02-01T03:00:00Z,ops,4\n\
        2026-02-01T00:00:00Z,ops,8\n2026-02-01 03:00,ops,16\n",
    );
    book.edit("book.toml", "UTC", "America/New_York");
    assert_eq!([billed(&book, "2026-01"), billed(&book, "2026-02")], ["a 7", "a 24"]);
    book.write(
        "costs",
        "period,date,pool,amount\n2026-01,2026-02-03,ops,3\n2026-02,paid late,ops,5\n",
    );
    assert_eq!(billed(&book, "2026-01"), "a 3");
    let mapped = with_settings("date,pool,amount\n2026-01-13,ops,1\n", "columns.period = \"date\"");
    assert_eq!(billed(&mapped, "2026-01"), "a 1");
}

#[test]
fn a_costs_file_that_another_repeats_is_refused() {
    let book = book(format!("{DESCRIBED}{DETAILS}"));
    book.write("costs (1)", format!("{DESCRIBED}{DETAILS}2026-01,net,Peering,5\n"));
    book.run("run 2026-01").exits(1).says(&["costs: all its costs are also in costs (1)"]);
    book.write("costs (1)", format!("{DESCRIBED}2026-01,net,Transit,50\n2026-01,net,Peering,5\n"));
    assert_eq!(billed(&book, "2026-01"), "a 1200, b 105");
}

#[test]
fn a_total_of_drivers_or_capacity_adds_nothing() {
    let rules = format!(
        "costs = \"costs\"\ndrivers = \"drivers\"\ncapacity = \"capacity\"\n{FLAT}\
        [[step]]\nname = \"ops\"\npolicy = \"headcount-split\"\npool = \"ops\"\n"
    );
    let book = TestBook::new(&rules, &format!("{COLUMNS}{}", row("u1", 1, "a")));
    let drivers = "driver,cost_center,value,period\nheadcount,a,1,2026-01\nheadcount,b,3,2026-01\n";
    let capacity = "sku,gpus,from,cluster\nH100,0.25,2026-01-01,\nH100,0.25,2026-01-01,\n";
    book.write("costs", "period,pool,amount\n2026-01,ops,100\n");
    book.write("drivers", format!("{drivers}headcount,Total,4,2026-01\n"));
    book.write("capacity", format!("{capacity}H100,0.5,2026-01-01,Total\n"));
    book.run("run 2026-01").exits(3).says(&["over_capacity"]);
    book.write("capacity", "sku,gpus,from\nH100,8,2026-01-01\nTotal,8,2026-01-01\n");
    assert_eq!(billed(&book, "2026-01"), "a 27, b 75");
    book.write("drivers", format!("{drivers}Total,,9,\n"));
    book.run("run 2026-01").exits(1).says(&["drivers:4", "add up to 4"]);
    book.write(
        "drivers",
        "driver,cost_center,value,from,until\nheadcount,a,1,2026-01-01,2026-01-09\n",
    );
    book.run("run 2026-01").exits(1).says(&["`until` is no column"]);
}

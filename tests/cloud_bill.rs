//! Cloud bills becoming the costs of pools. The bills here are made up.

mod deliveries;

use serde_json::json;

use crate::saved_files::gzip;
use crate::support::{COLUMNS, TestBook, items};

const POOLS: &str = r#"
[cost_centers]
a = {}
[[step]]
name = "gpu"
policy = "fixed-split"
pool = "gpu"
params = { weights = { a = 1 } }
[[step]]
name = "storage"
policy = "fixed-split"
pool = "storage"
params = { weights = { a = 1 } }
"#;

const HEADER: &str = "BillingAccountId,BillingCurrency,BillingPeriodStart,ChargePeriodStart,ChargeCategory,ServiceName,BilledCost,EffectiveCost,Tags\n";
const ROWS: &str = r#"111,USD,2026-01-01T00:00:00Z,2026-01-05T00:00:00Z,Usage,Compute,10.004,8,"{""Team"": ""ml""}"
111,USD,2026-01-01 00:00:00,2026-01-06 00:00:00,Usage,Compute,0.00400000001,0,NULL
111,USD,2026-01-01T00:00:00Z,2026-01-07T00:00:00Z,Usage,Storage,3,3,"{""team"": ""web""}"
111,USD,2026-01-01T00:00:00Z,2026-01-31T00:00:00Z,Credit,Compute,-1E0,-1,NULL
111,USD,2026-02-01T00:00:00Z,2026-01-31T23:00:00Z,Usage,Compute,5,5,NULL
"#;

fn book() -> TestBook {
    let book = TestBook::new(POOLS, COLUMNS);
    book.write("bill.csv", format!("{HEADER}{ROWS}"));
    book
}

fn bill(account: &str, amount: &str) -> String {
    format!("{HEADER}{account},USD,2026-01-01T00:00:00Z,NULL,Usage,Compute,{amount},0,NULL\n")
}

/// January's costs of `gpu` and `storage`.
fn costs(book: &TestBook) -> [String; 2] {
    let statement = book.json("run 2026-01");
    ["gpu", "storage"].map(|name| {
        let pool = items(&statement["pools"]).iter().find(|pool| pool["name"] == name);
        pool.map_or("0.00", |pool| pool["cost"].as_str().unwrap()).to_owned()
    })
}

#[test]
fn a_bill_is_summed_exactly_into_its_billing_months_in_any_zone() {
    let book = book();
    book.edit("book.toml", "UTC", "America/Los_Angeles");
    let month = |period, rows, amount| json!({"period": period, "source": "focus:gpu:111", "rows": rows, "amount": amount, "replaced": null});
    let expected = json!({
        "pool": "gpu", "currency": "USD", "cost_column": "BilledCost", "rows": 5, "rows_taken": 5, "total": "17.00800000001", "stored": true,
        "costs": [month("2026-01", 4, "12.00800000001"), month("2026-02", 1, "5")],
    });
    assert_eq!(book.json("import focus bill.csv --pool GPU"), expected);
    assert_eq!(costs(&book), ["12.01", "0.00"]);
    let from_tokyo = bill("2", "1").replace("2026-01-01T00", "2025-12-31T15");
    assert_eq!(
        book.pipe("--format json import focus - --pool gpu", &from_tokyo).json()["costs"][0]["period"],
        "2026-01"
    );
}

#[test]
fn a_dry_run_makes_no_store_and_prints_a_costs_file() {
    let book = book();
    let printed =
        book.run("--format csv import focus bill.csv --pool gpu --dry-run").exits(0).stdout;
    assert!(!book.path(".chargebook").exists());
    book.write("costs.csv", printed).edit(
        "book.toml",
        "[inputs]",
        "[inputs]\ncosts = \"costs.csv\"",
    );
    assert_eq!(costs(&book), ["12.01", "0.00"]);
}

#[test]
fn filters_and_the_cost_column_choose_what_is_taken() {
    let book = book();
    let totals = [
        ("--cost effective", "15"),
        ("--cost EffectiveCost --filter servicename=comp* --filter ChargeCategory!=Credit", "13"),
        ("--filter Tags.team=ml --filter Tags.team=web", "13.004"),
        ("--filter Tags.team=*", "13.004"),
        ("--filter Tags.team=", "4.00400000001"),
    ];
    for (flags, total) in totals {
        assert_eq!(
            book.json(&format!("import focus bill.csv --pool gpu --dry-run {flags}"))["total"],
            total,
            "{flags}"
        );
    }
    book.run("import focus bill.csv --pool gpu --cost cheapest").exits(2);
    book.run("import focus bill.csv --pool gpo --dry-run").exits(0).says(&["did you mean `gpu`"]);
}

#[test]
fn a_bill_that_comes_again_replaces_only_itself() {
    let book = book();
    book.write("again.csv.gz", gzip(book.read("bill.csv"))).write("other.csv", bill("222", "100"));
    book.run("import focus bill.csv --pool gpu --filter ServiceName=Compute").exits(0);
    book.run("import focus bill.csv --pool storage --filter ServiceName=Storage").exits(0);
    book.run("import focus other.csv --pool gpu")
        .exits(0)
        .says(&["also has costs for 2026-01 from `focus:gpu:111`"]);
    assert_eq!(costs(&book), ["109.01", "3.00"]);
    let leaves = book.count("log");
    book.run("import focus again.csv.gz --pool gpu --filter ServiceName=Compute").exits(0);
    assert_eq!(book.count("log"), leaves);
    book.pipe("import focus - --pool gpu", &bill("111", "20"))
        .exits(0)
        .says(&["gave 9.00800000001 for 2026-01"]);
    assert_eq!(
        (costs(&book), &book.json("run 2026-02")["total"]),
        (["120.00", "3.00"].map(String::from), &json!("0.00"))
    );
    book.run("import focus bill.csv other.csv --pool gpu --filter BillingAccountId=222").exits(0);
    assert_eq!(costs(&book), ["100.00", "3.00"]);
    book.run("void --source focus:gpu:222 --reason 'wrong pool'").exits(0);
    assert_eq!(costs(&book), ["0.00", "3.00"]);
}

#[test]
fn the_parts_of_a_bill_add_up_together_or_under_their_own_sources() {
    let book = book();
    book.write("1.csv", bill("111", "1")).write("2.csv", bill("111", "2"));
    book.run("import focus 1.csv 2.csv --pool gpu").exits(0);
    book.write("3.csv", bill("111", "3")).write("4.csv", bill("111", "4"));
    for flags in ["3.csv --source one", "4.csv --source two", "3.csv --source one"] {
        book.run(&format!("import focus --pool storage {flags}")).exits(0);
    }
    assert_eq!(costs(&book), ["3.00", "7.00"]);
}

#[test]
fn a_bill_for_a_closed_month_is_late_data() {
    let book = book();
    book.run("import focus bill.csv --pool gpu").exits(0);
    book.run("close 2026-01").exits(0);
    book.pipe("import focus - --pool gpu", &bill("111", "20")).exits(0);
    book.run("run 2026-02").exits(3).says(&["late_data"]);
    assert_eq!(book.json("restate 2026-01 --reason 'final bill'")["total"], "7.99");
}

#[test]
fn a_refused_bill_changes_nothing() {
    let book = book();
    book.run("import focus bill.csv --pool gpu").exits(0);
    let leaves = book.count("log");
    let one = bill("111", "1");
    let refusals = [
        (one.replace("USD", "Bucks"), "", "stdin:2: BillingCurrency: `Bucks` is not a currency"),
        (bill("111", "NULL"), "", "stdin:2: BilledCost: it is empty"),
        (bill("111", "lots"), "", "stdin:2: BilledCost: `lots`"),
        (one.clone(), "--cost list", "lacks `ListCost`"),
        (one.clone(), "--filter ServiceNme=Compute", "did you mean `ServiceName`"),
        (one.clone(), "--filter ServiceName=Network", "no row of the bill passes"),
        (one, "bill.csv ./bill.csv", "would count twice"),
        (HEADER.to_owned(), "", "has no rows"),
        (COLUMNS.to_owned(), "", "lacks `BillingCurrency`"),
    ];
    for (text, flags, cause) in refusals {
        book.pipe(&format!("import focus - {flags} --pool gpu"), &text).exits(1).says(&[cause]);
    }
    assert_eq!(book.count("log"), leaves);
}

//! Cost queries: each workload's amount, and rows that add up to the statements.

use chargebook_sdk::Decimal;
use serde_json::{Value, json};

use crate::console::visitor::{Visitor, quoted};
use crate::support::server::Server;
use crate::support::{Outcome, TestBook, bills, items, number, repository};

const COLUMNS: &str = "id,start,end,sku,cost_center,gpu_count,class,workload,label.project\n";
const RULES: &str = r#"costs = ["costs.csv"]
[cost_centers]
lab = {}
a = { parent = "lab" }
b = { parent = "lab", moves = [{ from = "2026-01-20" }] }
office = {}
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params.rates = [{ sku = "*", price = "2.00" }]
[[step]]
name = "spot"
policy = "spot-discount"
pool = "gpu"
params.discount = "0.5"
[[step]]
name = "commitment"
policy = "commit-discount"
pool = "gpu"
for = "a"
from = "2026-01-05"
until = "2026-01-06"
params = { sku = "H100", gpus = 2, price = "1.00" }
[[step]]
name = "staff"
policy = "fixed-split"
pool = "staff"
params.weights = { a = 1, b = 1, office = 1 }
"#;

/// `night` is wholly covered by the commitment, and `day` by half. It leaves 8 GPU-hours unused.
const JANUARY: &str = "\
u1,2026-01-05T00:00Z,2026-01-05T10:00Z,H100,a,2,,night,x
u2,2026-01-05T10:00Z,2026-01-05T20:00Z,H100,a,4,,day,y
u3,2026-01-06T00:00Z,2026-01-06T10:00Z,H100,b,1,spot,batch,x
u4,2026-01-25T00:00Z,2026-01-25T10:00Z,H100,b,1,,batch,
";

pub fn book() -> TestBook {
    let book = TestBook::new(RULES, &[COLUMNS, JANUARY].concat());
    book.write("costs.csv", "period,pool,amount\n2026-01,staff,300\n2026-02,staff,330\n");
    book
}

/// Each row's texts under those keys, with `-` for null. The rows must add up to the total.
#[track_caller]
fn rows(report: &Value, keys: &str) -> Vec<String> {
    let rows = items(&report["rows"]);
    assert_eq!(
        rows.iter().map(|row| number(&row["amount"])).sum::<Decimal>(),
        number(&report["total"])
    );
    let text = |row: &Value, key: &str| {
        row.pointer(&format!("/{key}")).unwrap().as_str().unwrap_or("-").to_owned()
    };
    rows.iter()
        .map(|row| Vec::from_iter(keys.split(' ').map(|key| text(row, key))).join(" "))
        .collect()
}

#[test]
fn each_workload_bears_its_own_hours_charges_and_its_part_of_the_rest() {
    let book = book();
    book.run("run 2026-01").exits(0);
    // The 108.00 that `a` shares goes 20 to 60, and the 100.00 of `b` by the parents that it had.
    assert_eq!(
        rows(&book.json("query 2026-01 --by workload"), "workload gpu_hours direct shared amount"),
        [
            "day 40 60.00 81.00 141.00",
            "batch 20 30.00 100.00 130.00",
            "- 0 0.00 100.00 100.00",
            "night 20 20.00 27.00 47.00"
        ]
    );
    assert_eq!(
        rows(&book.json("query 2026-01 --by category"), "category gpu_hours amount rate"),
        [
            "staff 80 300.00 3.7500",
            "on-demand 30 60.00 2.0000",
            "committed 40 40.00 1.0000",
            "spot 10 10.00 1.0000",
            "unused 8 8.00 1.0000",
        ]
    );
    let unit = book.json(
        "query 2026-01 --by cost_center,label.project --where cost_center=LAB --where day!=*-05",
    );
    assert_eq!(rows(&unit, "cost_center label.project direct amount"), ["b x 10.00 71.29"]);
    let top = book.json("query 2026-01 --by workload --top 1");
    assert_eq!(rows(&top, "workload amount"), ["day 141.00", "- 277.00"]);
    assert_eq!(top["rows"][1]["rest"], 3);

    book.run("query 2026-01 --by namespace").exits(1).says(&["`label.namespace`"]);
    book.run("query 2026-01 --by label.projekt").exits(0).says(&["did you mean `project`"]);
    book.run("query 2026-01 --by sku --where H100").exits(1).says(&["KEY=GLOB"]);
    book.run("query 2025-01 --by sku").exits(1).says(&["2025-01 has not been run"]);
}

#[test]
fn a_step_that_waits_for_the_period_charges_only_the_usage_that_it_selects() {
    let book = book();
    let free = "[[step]]\nname = \"free\"\npolicy = \"allowance\"\npool = \"gpu\"\nfor = \"a\"\nmatch.label.project = \"y\"\nparams = { sku = \"H100\", quantity = 4 }\n";
    book.write("book.toml", book.read("book.toml") + free).run("run 2026-01").exits(0);
    let report = book.json("query 2026-01 --by workload --where cost_center=a");
    assert_eq!(rows(&report, "workload direct"), ["day 52.00", "night 20.00"]);
}

#[test]
fn a_credit_follows_the_prices_that_it_undoes_and_a_renamed_team_is_still_found() {
    const STEPS: &str = r#"
[cost_centers]
old = {}
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params.rates = [{ sku = "*", price = 1 }, { sku = "*", price = 4, from = "2026-01-15" }]
[[step]]
name = "free"
policy = "allowance"
pool = "gpu"
params = { sku = "H100", quantity = 19 }
"#;
    let job = |id: &str, day: &str| {
        format!("{id},2026-01-{day}T00:00Z,2026-01-{day}T10:00Z,H100,old,1,,{id},\n")
    };
    let book = TestBook::new(STEPS, &[COLUMNS, &job("early", "05"), &job("late", "20")].concat());
    book.run("close 2026-01").exits(0);
    book.edit("book.toml", "old = {}", "new = { aliases = [\"old\"] }");
    book.write("usage/more.csv", [COLUMNS, &job("more", "21")].concat())
        .run("run 2026-02")
        .exits(3);
    let report = book.json("query 2026-01 --by workload --where cost_center=new");
    assert_eq!(rows(&report, "workload amount"), ["late 2.00", "early 0.50"]);
    for line in ["query 2026-01", "statement FY2026", "export costs 2026-01"] {
        book.run(line).says(&["2026-01 is out of date until it is restated"]);
    }
}

/// January is closed, and then loses `u4`. February is closed, with three times `a`'s hours at 2.50.
pub fn two_months() -> TestBook {
    let book = book();
    book.run("close 2026-01").exits(0);
    book.run("void u4 --reason down").exits(0);
    book.run("restate 2026-01 --reason down").exits(0);
    book.write(
        "usage/february.csv",
        [COLUMNS, "f1,2026-02-05T00:00Z,2026-02-05T10:00Z,H100,a,18,,day,y\n"].concat(),
    );
    book.edit("book.toml", "2.00", "2.50").run("close 2026-02").exits(0);
    book
}

#[test]
fn rows_tie_to_the_statements_with_corrections_and_from_a_bundle() {
    let book = two_months();
    book.run("gc").exits(0);
    let statements = ["2026-01", "2026-02"].map(|period| book.json(&format!("statement {period}")));
    let owed = bills(statements.iter().flat_map(|statement| items(&statement["lines"])));
    for keys in ["day", "step,rule", "pool,sku,class,cluster,workload"] {
        let report = book.json(&format!("query FY2026-Q1 --by cost_center,{keys}"));
        assert_eq!(bills(items(&report["rows"])), owed, "{keys}");
    }
    let february = book.json("query 2026-02 --by category,sku --where cost_center=b");
    assert_eq!(rows(&february, "category sku amount"), ["staff - 110.00", "correction - -20.00"]);

    let grown = book.json("query 2026-02 --compare 2026-01 --by cost_center");
    assert_eq!(
        rows(
            &grown,
            "cost_center before/amount amount change/amount change/quantity change/price change/shared"
        ),
        [
            // The 8.00 of January's unused commitment is gone, which counts as price.
            "a 188.00 560.00 372.00 160.00 202.00 10.00",
            "office 100.00 110.00 10.00 0.00 0.00 10.00",
            "b 110.00 110.00 0.00 -10.00 0.00 10.00"
        ]
    );
    let compared = book.json("compare 2026-01 --to 2026-02");
    for (row, team) in items(&grown["rows"]).iter().zip(items(&compared["cost_centers"])) {
        for part in ["quantity", "price", "shared"] {
            assert_eq!(row["change"][part], team[part], "{part} of {team}");
        }
    }
    for period in ["2026-01", "2026-02"] {
        book.run(&format!("bundle {period} -o out.zip")).exits(0);
        for view in ["", "--corrected"] {
            let keys = format!("--by day,cost_center,rule,workload {view}");
            assert_eq!(
                book.json(&format!("query --bundle out.zip {keys}")),
                book.json(&format!("query {period} {keys}"))
            );
        }
    }
}

#[test]
fn a_limited_viewer_gets_the_rows_of_their_own_statement() {
    let (home, book) = (TestBook::empty(), book());
    let server = Server::start(&home, "");
    server.host(&book, "acme").job("/periods/2026-01/run", json!({}));
    let viewer = server.user("acme", "--role viewer --cost-center lab");
    let report = viewer.get("/periods/2026-01/query?by=cost_center,day").json();
    let statement = viewer.get("/periods/2026-01/statement").json();
    assert_eq!(bills(items(&report["rows"])), bills(items(&statement["lines"])));
    assert!(!report.to_string().contains("01-25"));
    let hidden = viewer
        .run(&book, "--format json query 2026-01 --by workload --where cost_center=office")
        .exits(0);
    assert_eq!(hidden.json()["rows"], json!([]));
    let export = viewer.get("/periods/2026-01/exports/costs").is(200).says("night").text();
    assert!(!export.contains("office") && !export.contains("01-25"), "{export}");

    let mut visitor = Visitor::of(&viewer);
    let page = visitor.get("/t/acme/explore?range=2026-01&by=workload").says("141.00").text();
    let links = quoted(&page, "href=\"");
    let night = links.iter().find(|link| link.contains("workload%3Dnight")).unwrap();
    visitor.get(&night.replace("&#38;", "&")).says("47.00").says("workload=night ×");
    visitor
        .get("/t/acme/explore?range=2026-01&by=%3Ci%3E")
        .says("There is no key")
        .says("value=\"&#60;i&#62;\"");
    visitor
        .get("/t/acme/explore/rows.csv?range=2026-01&by=workload")
        .says("day,40,60.00,81.00,141.00");
}

#[test]
fn duckdb_reads_the_export_with_exact_types_and_finds_the_rows_of_a_query() {
    const READ: &str = "
import duckdb, json, sys
costs = duckdb.read_parquet('c.parquet') if sys.argv[1] == 'parquet' else duckdb.read_csv('c.csv')
rows = costs.aggregate('\"label.project\" p, sum(gpu_hours)::int h, sum(amount)::decimal(18,2) a').order('a desc, p')
types = dict(zip(costs.columns, map(str, costs.types)))
print(json.dumps([types, [' '.join(str(cell or '-') for cell in row) for row in rows.fetchall()]]))";
    let book = two_months();
    let wanted =
        rows(&book.json("query FY2026 --by label.project"), "label.project gpu_hours amount");
    for (form, money) in [("parquet", "DECIMAL(38,2)"), ("csv", "DOUBLE")] {
        book.run(&format!("export costs FY2026 -o c.{form}")).exits(0);
        let mut python = std::process::Command::new(repository().join("scripts/python"));
        let output = python.args(["python", "-c", READ, form]).current_dir(book.path("")).output();
        let read = Outcome::of(output.unwrap()).exits(0).json();
        assert_eq!(
            [&read[0]["day"], &read[0]["period"], &read[0]["amount"]],
            ["DATE", "VARCHAR", money]
        );
        assert_eq!(read[1], json!(wanted));
    }
}

#[test]
fn a_summary_answers_as_the_cells_do_and_a_wrong_one_is_not_believed() {
    let book = book();
    book.run("close 2026-01").exits(0);
    book.write(
        "usage/late.csv",
        [COLUMNS, "u5,2026-01-07T00:00Z,2026-01-07T03:00Z,H100,b,1,,late,x\n"].concat(),
    );
    book.run("restate 2026-01 --reason late").exits(0);
    book.write(
        "usage/more.csv",
        [COLUMNS, "u6,2026-02-02T00:00Z,2026-02-04T00:00Z,H100,b,1,,batch,y\n"].concat(),
    );
    book.run("run 2026-02").exits(0);
    assert_eq!(book.count("cost_summaries"), 1);
    let queries = [
        "2026-01..2026-02 --by period,cost_center,workload,label.project,class,sku",
        "2026-01..2026-02 --by workload --where cost_center=lab --corrected",
        "2026-02 --by cost_center --compare 2026-01",
    ];
    // A filter on steps that keeps them all has the query read the cells.
    let figures = |query: &str, more: &str| {
        let mut rows = book.json(&format!("query {query} {more}"))["rows"].take();
        for row in rows.as_array_mut().unwrap() {
            for of_hours in ["gpu_hours", "rate", "before", "change"] {
                row.as_object_mut().unwrap().remove(of_hours);
            }
        }
        rows
    };
    let answers = || queries.map(|query| book.json(&format!("query {query}")));
    book.sql("DELETE FROM cost_summaries").unwrap();
    let first_answers = answers();
    assert_eq!(book.count("cost_summaries"), 3);
    assert_eq!(answers(), first_answers);
    for query in queries {
        assert_eq!(figures(query, ""), figures(query, "--where step=*"), "{query}");
    }
    book.sql(
        "UPDATE cost_summaries SET (hash, packed) =
         (SELECT hash, packed FROM cost_summaries ORDER BY run LIMIT 1)",
    )
    .unwrap();
    assert_eq!(answers(), first_answers);
    book.run("discard 2026-02").exits(0);
    book.run("gc").exits(0);
    assert_eq!(book.count("cost_summaries"), 2);
}

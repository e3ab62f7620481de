//! Usage coming in, being repeated, amended and voided.

mod doors;
mod labels;
mod lost_costs;
mod lost_usage;
mod slips;

use serde_json::{Value, json};

use crate::support::{COLUMNS, FLAT, Outcome, TestBook, bills, items, row};

fn file(rows: &[String]) -> String {
    format!("{COLUMNS}{}", rows.concat())
}

/// Checks the kinds of a statement's blockers, and each team's amount as in `a 2.00, b 6.00`.
#[track_caller]
fn assert_statement(statement: &Value, blockers: &[&str], teams: &str) {
    let kinds = items(&statement["blockers"]).iter().map(|it| it["kind"].as_str().unwrap());
    assert_eq!(Vec::from_iter(kinds), blockers, "{}", statement["blockers"]);
    let amounts = bills(items(&statement["lines"]));
    let expected = teams.split_terminator(", ").map(|team| team.split_once(' ').unwrap());
    let expected = expected.map(|(name, amount)| (name.to_owned(), amount.parse().unwrap()));
    assert_eq!(amounts, expected.collect());
}

/// Checks the statement that a command printed as JSON, and its exit status.
#[track_caller]
fn assert_printed(outcome: Outcome, blockers: &[&str], teams: &str) -> Outcome {
    let outcome = outcome.exits(if blockers.is_empty() { 0 } else { 3 });
    assert_statement(&outcome.json(), blockers, teams);
    outcome
}

#[track_caller]
fn bills_of(book: &TestBook, line: &str, blockers: &[&str], teams: &str) -> Outcome {
    assert_printed(book.run(&format!("--format json {line}")), blockers, teams)
}

/// One H100 for some hours from midnight of a day of 2026, such as `01-05`.
fn job(id: &str, day: &str, hours: u32, team: &str) -> String {
    format!("{id},2026-{day}T00:00:00Z,2026-{day}T{hours:02}:00:00Z,H100,{team}\n")
}

/// At 2.00 an hour, `a` has 20.00 and 8.00, and `b` has 6.00.
fn january() -> [String; 3] {
    [job("u1", "01-05", 10, "a"), job("u2", "01-06", 4, "a"), job("u3", "01-07", 3, "b")]
}

/// A usage file of these rows.
fn file_of(rows: &[&String]) -> String {
    rows.iter().fold(COLUMNS.to_owned(), |text, row| text + row)
}

#[test]
fn csv_json_lines_and_json_are_the_same_records() {
    let book = TestBook::new(
        FLAT,
        "id,start,end,sku,cost_center,gpu_fraction,label.team,measure.tokens\n7,2026-01-05,2026-01-06,H100,a,1/4,\"x, \"\"y\"\"\",1000\n",
    );
    let digest = book.json("run 2026-01")["digest"].clone();
    let object = r#"{"id":7,"start":"2026-01-05T01:00:00+01:00","end":"2026-01-06T00:00:00.000Z","sku":"h100","cost_center":"A",
        "gpu_count":1,"gpu_fraction":2.5e-1,"class":"on-demand","utilization":null,"labels":{"Team":"x, \"y\""},"measures":{"tokens":1e3}}"#;
    book.write("usage/a.json", format!("[\n{object},\n{object}\n]"))
        .write("usage/b.jsonl", object.replace('\n', ""));
    assert_eq!(book.json("run 2026-01")["digest"], digest);
    assert_eq!(
        book.pipe("--format json ingest -", object).exits(0).json()["loaded"][0]["repeated"],
        1
    );
}

#[test]
fn every_bad_row_of_every_file_is_listed_and_nothing_is_stored() {
    let rows = "id,start,end,sku,gpu_count,gpu_fraction,memory_request,class,utilization,quantity,unit\r\n\r\n\
        ok,2026-01-05,2026-01-06,H100,,,,,,,\r\n\
        \"two\nlines\",2026-01-05,soon,H100,0.5,0,,spott,85,,\r\n\
        ,2026-01-05,2032-01-06,H100,,,20Gi,,,,\r\n\
        u4,2026-01-05,2026-01-06,disk,,,20,,,,TB\r\n\
        u5,2026-01-05,2026-01-06\r\n\
        u6,2026-01-05,2026-01-06,H100,,,,,,,\"open";
    let book = TestBook::new(FLAT, rows);
    book.write("usage/good.csv", file(&[row("g", 1, "a")]));
    book.write("usage/more.jsonl", "{\"id\":\"j1\",\"start\":\"2026-01-05\"\n{\"id\":\"j2\",\"id\":\"j3\"}\n{\"id\":[1]}\nnonsense\n{\"gpu_fration\":1}");
    insta::assert_snapshot!(book.run("run 2026-01").exits(1).stderr);
    assert_eq!(book.count("log") + book.count("blobs"), 0);
}

#[test]
fn a_file_longer_than_a_block_keeps_its_rows_and_its_line_numbers() {
    let note = format!("\"{}\n\"\"quoted\"\",\"", "x".repeat(900));
    let rows: String = (0..10_000)
        .map(|n| row(&format!("u{n}"), 1, "a").replace('\n', &format!(",{note}\n")))
        .collect();
    let book = TestBook::new(FLAT, &format!("id,start,end,sku,cost_center,label.note\n{rows}"));
    assert_eq!(book.total(), "20000.00");
    book.edit("usage/usage.csv", "u9999,2026-01-05T00", "u9999,2026-01-04T00")
        .run("run 2026-01")
        .exits(1)
        .says(&["usage.csv:20000: id: `u9999`"]);
    let object = |n| json!({"id": format!("j{n}"), "start": "2026-01-05", "end": "2026-01-05T01:00", "sku": "T4", "labels": {"note": "}\"{".repeat(200)}});
    let objects = serde_json::to_string_pretty(&(0..6000).map(object).collect::<Vec<_>>()).unwrap();
    assert_eq!(
        book.pipe("--format json ingest -", &objects).exits(0).json()["loaded"][0]["added"],
        6000
    );
    book.pipe("ingest -", objects.trim_end_matches(']')).exits(1).says(&["no closing `]`"]);
}

#[test]
fn an_unchanged_file_is_not_read_again_unless_its_settings_change() {
    let book =
        TestBook::new(FLAT, &format!("{COLUMNS}u1,2026-01-05 00:00,2026-01-05 01:00,H100,a\n"));
    assert_eq!(book.total(), "2.00");
    let leaves = book.count("log");
    assert_eq!((book.total(), book.count("log")), ("2.00".to_owned(), leaves));
    assert_eq!(book.json("ingest usage/usage.csv")["unchanged"], json!(["usage/usage.csv"]));
    book.edit("book.toml", "\"UTC\"", "\"Europe/Paris\"").run("run 2026-01").exits(1).says(&[
        "u1",
        "start was",
        "--amend",
    ]);
}

#[test]
fn a_growing_file_stores_only_what_is_new() {
    let book = TestBook::flat(&[row("u1", 1, "a"), row("u1", 1, "a")]);
    assert_eq!(book.total(), "2.00");
    book.write("usage/usage.csv", file(&[row("u1", 1, "a"), row("u2", 2, "a")]));
    assert_eq!(book.total(), "6.00");
    assert_eq!(book.sql("SELECT CAST(sum(records) AS BIGINT) FROM segments").unwrap(), [2]);
}

#[test]
fn an_amendment_can_move_a_record_to_another_month_and_back() {
    let book = TestBook::flat(&[row("u1", 3, "a")]);
    let digest = book.json("run 2026-01")["digest"].clone();
    let moved = file(&[row("u1", 3, "a").replace("2026-01", "2026-02")]);
    book.pipe("ingest -", &moved)
        .exits(1)
        .says(&["stdin:2", "already stored from usage/usage.csv"]);
    book.run("ingest - --amend").exits(2);
    book.pipe("ingest - --amend --reason 'wrong month'", &moved).exits(0);
    assert_eq!(
        (book.total(), &book.json("run 2026-02")["total"]),
        ("0.00".to_owned(), &json!("6.00"))
    );
    book.run("ingest usage/usage.csv --amend --reason 'right after all'").exits(0);
    assert_eq!(
        (&book.json("run 2026-01")["digest"], &book.json("run 2026-02")["total"]),
        (&digest, &json!("0.00"))
    );
}

#[test]
fn two_versions_that_come_together_are_refused_even_with_amend() {
    let book = TestBook::flat(&[row("u1", 1, "a"), row("u1", 2, "a")]);
    book.run("run 2026-01 --amend --reason x")
        .exits(1)
        .says(&["usage/usage.csv:3", "also at usage/usage.csv:2"]);
    book.write("usage/usage.csv", file(&[row("u1", 1, "a")]))
        .write("usage/zz.csv", file(&[row("u1", 1, "b")]));
    book.run("run 2026-01").exits(1).says(&[
        "usage/zz.csv:2",
        "cost_center was a and is b",
        "--amend",
    ]);
}

#[test]
fn a_voided_record_stays_void_when_its_file_is_read_again() {
    let book = TestBook::flat(&[row("u1", 1, "a"), row("u2", 2, "a")]);
    book.write("usage/copy.csv", file(&[row("u2", 2, "a")]));
    assert_eq!(book.total(), "6.00");
    book.run("void u2").exits(2);
    book.run("void u2 u9 --reason twice").exits(1).says(&["no record `u9`", "Nothing was voided"]);
    assert_eq!([0, 1].map(|_| book.json("void u2 --reason twice")["voided"].clone()), [1, 0]);
    assert_eq!(book.total(), "2.00");
    book.write("usage/usage.csv", file(&[row("u1", 1, "a"), row("u2", 2, "a"), row("u3", 4, "a")]));
    book.run("run 2026-01").exits(0).says(&["10.00", "1 record voided before"]);
    book.run("ingest usage/usage.csv --restore --reason 'it was real'").exits(0);
    assert_eq!(book.total(), "14.00");
    book.run("void u3 --reason wrong").exits(0);
    book.pipe("ingest -", &file(&[row("u3", 5, "b")])).exits(0);
    assert_eq!(book.total(), "16.00");
}

#[test]
fn a_restored_record_is_void_no_longer_whatever_becomes_of_its_source() {
    let book = TestBook::flat(&[row("u1", 1, "a"), row("u2", 2, "a")]);
    assert_eq!(book.total(), "6.00");
    book.run("void u2 --reason wrong").exits(0);
    book.run("ingest usage/usage.csv --restore --reason 'it was real'").exits(0);
    book.run("void --source usage/usage.csv --reason 'bad export'").exits(0);
    assert_eq!(book.total(), "0.00");
    book.run("ingest usage/usage.csv").exits(0);
    assert_eq!(book.total(), "6.00");
}

#[test]
fn voiding_a_source_counts_each_record_that_it_still_has_once() {
    let book = TestBook::flat(&[row("u1", 1, "a"), row("u2", 2, "a"), row("u3", 4, "a")]);
    assert_eq!(book.total(), "14.00");
    book.run("void u1 u3 --reason wrong").exits(0);
    let later = "u4,2026-01-20T00:00:00Z,2026-01-20T01:00:00Z,H100,a\n".to_owned();
    book.write("usage/usage.csv", file(&[row("u2", 3, "a"), row("u3", 4, "a"), later]));
    book.run("ingest usage/usage.csv --amend --restore --reason 'sent again'").exits(0);
    assert_eq!(book.total(), "16.00");
    assert_eq!(book.json("void --source usage/usage.csv --reason 'bad export'")["voided"], 3);
    assert_eq!(book.total(), "0.00");
}

#[test]
fn voiding_a_source_keeps_what_another_source_sent_too() {
    let book = TestBook::flat(&[row("u1", 1, "a"), row("u2", 2, "a")]);
    assert_eq!(book.total(), "6.00");
    std::fs::remove_file(book.path("usage/usage.csv")).unwrap();
    book.write("usage/renamed.csv", file(&[row("u1", 1, "a")]));
    book.run("run 2026-01").exits(3).says(&["6.00", "usage/usage.csv is gone", "`u2`"]);
    book.run("void --source usage/usgae.csv --reason x")
        .exits(1)
        .says(&["did you mean `usage/usage.csv`"]);
    book.run("void --source usage/usage.csv --reason renamed").exits(0);
    assert_eq!((book.total(), book.run("run 2026-01").stderr), ("2.00".to_owned(), String::new()));
    book.run("void --source ./usage/renamed.csv --reason 'bad export'").exits(0);
    assert_eq!(book.total(), "0.00");
    book.write("usage/renamed.csv", file(&[row("u1", 7, "a")]));
    assert_eq!(book.total(), "14.00");
}

#[test]
fn bad_costs_drivers_and_capacity_are_listed_with_their_lines() {
    let book = TestBook::new(
        &format!("costs = \"c.csv\"\ndrivers = \"d.csv\"\ncapacity = \"k.csv\"\n{FLAT}"),
        COLUMNS,
    );
    book.write("c.csv", "period,pool,amount,note\n2026-13,gpu,1,\n2026-01,,lots,\n");
    book.write("d.csv", "driver,cost_center,value,period,from\nheads,aa,-1,2026-01,\nheads,a,1,,\ngpu_hours,a,1,2026-01,\nheads,b,1,2026-01,\nHeads,B,2,2026-01,\n");
    book.write("k.csv", "sku,gpus,from,until\nH100,8,2026-01-02,2026-01-01\n");
    insta::assert_snapshot!(book.run("run 2026-01").exits(1).stderr);
}

#[test]
fn tenants_that_share_a_store_see_nothing_of_each_other() {
    let first = TestBook::flat(&[row("u1", 1, "a")]);
    let second = TestBook::flat(&[row("u1", 5, "b")]);
    assert_eq!(first.total(), "2.00");
    let shared = format!("--db '{}'", first.url());
    second
        .edit("book.toml", "acme", "other")
        .run(&format!("{shared} statement 2026-01"))
        .exits(1)
        .says(&["has not been run"]);
    assert_eq!(second.json(&format!("{shared} run 2026-01"))["total"], "10.00");
    second.run(&format!("{shared} void u1 --reason test")).exits(0);
    assert_eq!(first.total(), "2.00");
    // Someone signs in to the console before they choose a tenant. A stray object outlives its tenant.
    let unscoped = "SELECT count(*) FROM sqlite_schema AS t WHERE type = 'table' AND name NOT IN ('sessions', 'stray_objects') AND name NOT LIKE '\\_%' ESCAPE '\\'
                    AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE name = 'tenant' AND pk = 1)";
    let or_else = "SELECT count(*) FROM pg_stat_user_tables WHERE relname NOT IN ('_sqlx_migrations', 'compatible_schemas', 'sessions', 'stray_objects')
                   AND NOT EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = relid AND attname = 'tenant')";
    assert_eq!(first.sql(first.dialect(unscoped, or_else)).unwrap(), [0]);
}

#[test]
fn runs_that_start_together_on_a_new_store_all_agree() {
    let book = TestBook::flat(&[row("u1", 30, "a")]);
    let children: Vec<_> =
        (0..4).map(|_| book.command("--format json run 2026-01").spawn().unwrap()).collect();
    for child in children {
        assert_eq!(
            crate::support::Outcome::of(child.wait_with_output().unwrap()).exits(0).json()["total"],
            "60.00"
        );
    }
}

#[test]
fn a_bid_is_warned_of_only_if_no_auction_has_its_sku() {
    let auction = r#"[[step]]
name = "market"
policy = "auction"
pool = "gpu"
for = "a"
params = { sku = "H100", gpus = 4, reserve = "1.00" }
"#;
    let book = TestBook::new(&format!("tables.bids = \"bids.csv\"\n{FLAT}{auction}"), COLUMNS);
    let bids = ["h100", "A100"].map(|sku| format!("a,2026-01-05,2026-01-06,1,2.00,{sku}\n"));
    book.write("bids.csv", format!("cost_center,from,until,gpus,price,sku\n{}", bids.concat()));
    let said = book.run("run 2026-01").exits(0).says(&["bids.csv:3: the bid of `a`"]).stderr;
    assert!(!said.contains("bids.csv:2"), "{said}");
}

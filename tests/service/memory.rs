//! A busy day and a long statement take bounded memory, and a tenant past its limit fails alone.

use serde_json::{Value, json};

use super::small_book;
use crate::support::server::Server;
use crate::support::{TestBook, bills, items};

const RULES: &str = r#"[cost_centers]
a = {}
b = {}
c = {}

[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [{ sku = "*", price = "2.00" }] }

[[step]]
name = "reserved"
policy = "commit-discount"
pool = "gpu"
for = "c"
from = "2026-01-05T00:00"
until = "2026-01-05T01:00"
params = { sku = "H100", gpus = 1, price = "1.00" }
"#;

/// A day of three passes. `c` has usage only in the first and the last.
fn busy_book() -> TestBook {
    let mut usage = "id,start,end,sku,cost_center,workload
        early,2026-01-05T00:00:00Z,2026-01-05T02:00:00Z,H100,c,early
        late,2026-01-05T22:00:00Z,2026-01-06T00:00:00Z,H100,c,late\n"
        .to_owned();
    for number in 0..45_000 {
        let team = if number % 3 == 0 { "b" } else { "a" };
        usage += &format!("r{number},2026-01-05,2026-01-06,H100,{team},w{team}\n");
    }
    TestBook::new(RULES, &usage)
}

#[test]
fn a_day_that_is_priced_in_passes_bills_each_team_and_workload_and_replays() {
    let book = busy_book();
    let closed = book.json("close 2026-01");
    let bills = bills(items(&closed["lines"]));
    assert_eq!(["a", "b", "c"].map(|team| bills[team].to_string()), ["1440000", "720000", "7"]);
    assert_eq!(closed["records"], 45_002);
    let query = book.json("query 2026-01 --by workload");
    let rows = items(&query["rows"]).iter().map(|row| json!([row["workload"], row["direct"]]));
    assert_eq!(
        Value::from_iter(rows),
        json!([["wa", "1440000.00"], ["wb", "720000.00"], ["late", "4.00"], ["early", "3.00"]])
    );
    book.run("explain 2026-01 --record r1").exits(0).says(&["charged it 48 in all"]);
    book.run("bundle 2026-01 -o month.zip").exits(0);
    book.run("replay month.zip").exits(0);
}

#[test]
fn a_job_past_its_tenants_memory_fails_alone_and_once() {
    let home = TestBook::empty();
    home.write("service.toml", "[tenants.acme]\nmemory_mib = 48\n");
    let server = Server::start(&home, "--config service.toml");
    let other = server.host(busy_book().edit("book.toml", "acme", "globex"), "globex");
    let small = small_book();
    let hog = server.host(&small, "acme");
    let usage = busy_book().read("usage/usage.csv").replace(",c,", ",a,");
    hog.send("POST /usage", usage).is(200);
    let job = hog.ended(&hog.post("/periods/2026-01/run", json!({})).json());
    assert_eq!([&job["state"], &job["attempts"]], [&json!("failed"), &json!(1)]);
    assert!(job["errors"][0]["cause"].as_str().unwrap().contains("48 MiB of memory"), "{job}");
    assert_eq!(other.job("/periods/2026-01/run", json!({}))["total"], "2160007.00");
    assert_eq!(hog.job("/periods/2026-02/run", json!({}))["total"], "0.00");
}

#[test]
fn a_long_statement_is_read_whole_by_many_at_once_or_a_page_at_a_time() {
    let mut usage = "id,start,end,sku,cost_center\n".to_owned();
    for number in 0..10_000 {
        let team = if number < 1_500 { "b" } else { "a" };
        // With names this long, the month is large enough for its readers to take turns.
        let sku = format!("model-{number:0240}");
        usage += &format!("r{number},2026-01-05,2026-01-05T01:00:00Z,{sku},{team}\n");
    }
    let (home, book) = (TestBook::empty(), TestBook::new(RULES, &usage));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let job = admin.ended(&admin.post("/periods/2026-01/run", json!({})).json());
    let result = admin.get(&format!("/jobs/{}/result", job["id"])).is(200).text();
    let lines = "/periods/2026-01/lines";
    let [whole, again, _] = std::thread::scope(|threads| {
        [0; 3]
            .map(|_| threads.spawn(|| admin.get(lines).is(200).text()))
            .map(|it| it.join().unwrap())
    });
    assert!(whole == again && whole.contains("\"total\": \"20001.00\""));
    assert!(result == whole, "the job's result is not the statement");

    let team = server.user("acme", "--role viewer --cost-center b");
    let mut page = team.get(&format!("{lines}?limit=700")).is(200).json();
    let second = format!("{lines}?cursor={}", page["next"].as_str().unwrap());
    let mut paged = items(&page["items"]).to_vec();
    while let Some(next) = page["next"].as_str() {
        page = team.get(&format!("{lines}?limit=700&cursor={next}")).is(200).json();
        paged.extend_from_slice(items(&page["items"]));
    }
    assert_eq!(paged.len(), 1_500);
    assert_eq!(paged, items(&team.get(lines).json()["lines"]));
    for wrong in ["limit=0", "limit=1001", "cursor=x"] {
        team.get(&format!("{lines}?{wrong}")).is(400);
    }
    team.get(&format!("{lines}?limit=1&cost_center=a")).is(404);

    admin
        .send("POST /usage", "id,start,end,sku,cost_center\nx,2026-01-06,2026-01-07,H100,b\n")
        .is(200);
    let first = team.get(&format!("{lines}?limit=700")).is(200).json();
    assert_eq!(items(&first["items"]), &paged[..700]);
    admin.ended(&admin.post("/periods/2026-01/run", json!({})).json());
    team.get(&second).is(409);
}

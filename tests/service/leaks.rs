//! What a limited viewer can read in the API, searched for the names and figures of everyone else.

use std::collections::BTreeSet;

use chargebook_sdk::Decimal;
use serde_json::{Value, json};

use super::access::{readable, routes};
use crate::support::server::{Server, User};
use crate::support::{COLUMNS, TestBook, items, row};

const OWN: [&str; 2] = ["vision", "faces"];
pub const OTHERS: [&str; 6] = ["kingdom", "empire", "zebra", "okapi", "walrus", "heron"];

/// `idle` and `again` have three other teams or more. `power`, `support` and `lease` have fewer.
const RULES: &str = r#"costs = ["costs.csv"]
drivers = ["drivers.csv"]
[cost_centers]
kingdom = {}
empire = {}
vision = { parent = "kingdom" }
faces = { parent = "vision" }
zebra = { parent = "kingdom" }
okapi = { parent = "kingdom" }
walrus = { parent = "kingdom" }
heron = { parent = "empire" }
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [{ sku = "*", price = "2.37" }] }
[[step]]
name = "reserved"
policy = "commit-discount"
pool = "gpu"
for = "kingdom"
until = "2026-01-06"
params = { sku = "H100", gpus = "2", price = "1.91" }
[[step]]
name = "idle"
policy = "activity-based"
pool = "gpu"
params = { drivers = { gpu_hours = "1" } }
[[step]]
name = "again"
policy = "headcount-split"
pool = "gpu"
for = "kingdom"
share = "0.5"
[[step]]
name = "power"
policy = "activity-based"
pool = "power"
params = { drivers = { racks = "1" } }
[[step]]
name = "support"
policy = "activity-based"
pool = "support"
params = { drivers = { headcount = "0.5", tickets = "0.5" } }
[[step]]
name = "lease"
policy = "fixed-split"
pool = "lease"
params = { weights = { vision = "0.25", zebra = "0.75" } }
[[step]]
name = "inside"
policy = "fixed-split"
pool = "power"
for = "vision"
params = { weights = { vision = 1, faces = 3 } }
[budgets]
kingdom = 77123
vision = 5000
"#;

pub fn company() -> TestBook {
    let hours = [
        ("vision", 20),
        ("faces", 5),
        ("zebra", 113),
        ("okapi", 127),
        ("walrus", 139),
        ("heron", 151),
    ];
    let usage = hours.map(|(team, hours)| row(&format!("{team}-job"), hours, team)).concat();
    let book = TestBook::new(RULES, COLUMNS);
    book.write("usage/kingdom.csv", format!("{COLUMNS}{usage}"));
    let costs = ["gpu,91234.57", "power,23456.79", "support,34567.91", "lease,45678.13"];
    let costs =
        ["2026-01", "2026-02"].map(|period| costs.map(|it| format!("{period},{it}\n")).concat());
    book.write("costs.csv", format!("period,pool,amount\n{}", costs.concat()));
    let drivers = [
        "headcount,vision,11",
        "headcount,zebra,1103",
        "headcount,okapi,1201",
        "headcount,walrus,1301",
        "racks,vision,7",
        "racks,zebra,1409",
        "racks,okapi,1511",
        "tickets,vision,1",
        "tickets,zebra,1601",
    ];
    let drivers = drivers.map(|it| format!("{it},2026-01-01\n")).concat();
    book.write("drivers.csv", format!("driver,cost_center,value,from\n{drivers}"));
    book
}

/// Every number in a text, whether a comma in it parts thousands or cells.
pub fn figures(text: &str) -> BTreeSet<Decimal> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '.' && c != ',');
    let words =
        words.flat_map(|word| word.split(',').map(str::to_owned).chain([word.replace(',', "")]));
    words.filter_map(|word| word.trim_end_matches('.').parse().ok()).collect()
}

/// The pools' figures, the bills and lines of all but `own`, and what their steps shared.
pub fn figures_of_others(admin: &User, period: &str, own: &[&str]) -> BTreeSet<Decimal> {
    let statement = admin.get(&format!("/periods/{period}/statement")).json();
    let is_other = |name: &Value| !own.contains(&name.as_str().unwrap());
    let mut secret = Vec::new();
    let mut known = Vec::new();
    for center in items(&statement["cost_centers"]) {
        let list = if is_other(&center["name"]) { &mut secret } else { &mut known };
        list.extend([center["amount"].clone(), center["rolled_up"].clone()]);
    }
    for line in items(&statement["lines"]) {
        let list = if is_other(&line["cost_center"]) { &mut secret } else { &mut known };
        list.extend([line["amount"].clone(), line["quantity"].clone()]);
        if line["cost_center"] == own[0] && line["rule"] == "share" {
            let id = line["id"].as_str().unwrap();
            let share =
                admin.get(&format!("/periods/{period}/explain?line={id}")).json()["share"].take();
            secret.extend([share["available"].clone(), share["shared"].clone()]);
        }
    }
    secret.extend([statement["pools"].clone(), statement["total"].clone()]);
    let [secret, known] = [secret, known].map(|list| figures(&json!(list).to_string()));
    // A small or a round number could be anything, such as a place in a chart.
    let is_telling = |it: &&Decimal| **it > Decimal::from(100) && it.round(1) != **it;
    secret.difference(&known).filter(is_telling).copied().collect()
}

/// Each answer of the API about the period, in each format, with the request for it.
fn answers(server: &Server<'_>, viewer: &User, period: &str) -> Vec<(String, String)> {
    let statement = viewer.get(&format!("/periods/{period}/statement")).json();
    let lines = items(&statement["lines"]).iter();
    let lines = lines.map(|line| format!("line={}", line["id"].as_str().unwrap()));
    let more = "corrected=true as=html folder=true by=sku by=workload record=vision-job to=2026-02 cost_center=faces ";
    let queries: Vec<String> = lines.chain(more.split(' ').map(str::to_owned)).collect();
    let mut answers = Vec::new();
    for (_, _, path) in routes(server).iter().filter(|(_, method, _)| method == "GET") {
        'route: for query in &queries {
            let request = format!("GET {}?{query}", path.replace("2026-01", period));
            for accept in ["application/json", "text/plain", "text/csv"] {
                let reply = viewer.try_send(&request, &[("accept", accept)], b"").unwrap();
                answers.push((request.clone(), readable(&reply)));
                match reply.status {
                    200 => {}
                    403 => break 'route,
                    _ => break,
                }
            }
        }
    }
    answers
}

#[track_caller]
pub fn assert_absent(texts: &[(String, String)], names: &[&str], secret: &BTreeSet<Decimal>) {
    let mut leaks = Vec::new();
    for (request, text) in texts {
        let lower = text.to_lowercase();
        let named = names.iter().filter(|name| lower.contains(**name));
        leaks.extend(named.map(|name| format!("{request}: {name}")));
        leaks.extend(figures(text).intersection(secret).map(|it| format!("{request}: {it}")));
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

pub fn line_id<'a>(statement: &'a Value, team: &str, step: &str, rule: &str) -> &'a str {
    let is_it =
        |line: &&Value| line["cost_center"] == team && line["step"] == step && line["rule"] == rule;
    items(&statement["lines"]).iter().find(is_it).unwrap()["id"].as_str().unwrap()
}

/// Gives the company a dispute, an entry, a close, a restatement and a second month. Returns the
/// lead of `vision`, and the figures that they must not see.
pub fn host_two_months(server: &Server<'_>) -> (User, BTreeSet<Decimal>) {
    let admin = server.host(&company(), "acme");
    let draft = admin.job("/periods/2026-01/run", json!({}));
    let line = line_id(&draft, "heron", "gpu", "rate");
    admin
        .post("/disputes", json!({ "period": "2026-01", "line": line, "reason": "heron's node" }))
        .json();
    let upholding = json!({ "amount": "10", "debit": "vision", "reason": "heron lost a day" });
    admin.post("/disputes/1/uphold", upholding).json();
    let entry =
        json!({ "debit": "okapi", "credit": "faces", "amount": "12", "reason": "lent to okapi" });
    admin.post("/periods/2026-01/entries", entry).json();
    admin.job("/periods/2026-01/close", json!({}));
    admin.send("POST /usage", [COLUMNS, &row("zebra-late", 17, "zebra")].concat()).is(200);
    admin.job("/periods/2026-01/restate", json!({ "reason": "zebra's late job" }));
    let february =
        ["vision", "zebra"].map(|team| row(&format!("{team}-2"), 3, team).replace("-01-", "-02-"));
    admin.send("POST /usage", [COLUMNS, &february.concat()].concat()).is(200);
    admin.job("/periods/2026-02/run", json!({}));

    // The other teams' drivers, the totals of those with too few teams, and the parent's budget.
    let mut secret = figures("1103 1201 1301 3616 1409 1511 2927 1601 1602 77123");
    for period in ["2026-01", "2026-02"] {
        secret.extend(figures_of_others(&admin, period, &OWN));
    }
    assert!(secret.len() > 50, "{}", secret.len());
    (server.user("acme", "--name lead --role viewer,author --cost-center vision"), secret)
}

#[test]
fn no_route_has_the_name_or_the_figures_of_another_team_a_parent_or_a_pool() {
    let home = TestBook::empty();
    let server = Server::start(&home, "--requests-per-minute 1000000");
    let (viewer, secret) = host_two_months(&server);
    let texts = ["2026-01", "2026-02"].map(|period| answers(&server, &viewer, period)).concat();
    assert!(texts.len() > 400, "{}", texts.len());
    assert_absent(&texts, &OTHERS, &secret);
}

#[test]
fn three_other_teams_are_enough_for_a_total_and_two_are_not() {
    let home = TestBook::empty();
    let book = company();
    book.write(
        "drivers.csv",
        book.read("drivers.csv") + "racks,heron,73,2026-02-01\nracks,faces,1,2026-01-01\n",
    );
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let viewer = server.user("acme", "--name lead --role viewer --cost-center vision");
    let totals = ["2026-01", "2026-02"].map(|period| {
        let draft = admin.job(&format!("/periods/{period}/run"), json!({}));
        let line = line_id(&draft, "vision", "power", "share");
        let explained = viewer.get(&format!("/periods/{period}/explain?line={line}")).json();
        assert_eq!(explained["share"]["shared"], Value::Null);
        explained["terms"][0]["of_all"][0].clone()
    });
    assert_eq!(totals, [Value::Null, "3001".into()]);
}

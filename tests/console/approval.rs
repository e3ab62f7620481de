//! An approval is of the effect that was seen, and by another person than the proposer.

use serde_json::{Value, json};

use super::visitor::{Visitor, location, quoted};
use crate::support::provider::Provider;
use crate::support::server::{Server, User};
use crate::support::{COLUMNS, FLAT, TestBook, bills, items, row};

/// `a` has 100 hours of H100 and `b` 100 of A100, all at 2.00. They share what is left of 1,000.00.
fn shared_pool() -> TestBook {
    let idle = "[[step]]\nname = \"idle\"\npolicy = \"fixed-split\"\npool = \"gpu\"\n\
                params = { weights = { a = 1, b = 1 } }\n";
    let usage = [COLUMNS, &row("u1", 100, "a"), &row("u2", 100, "b").replace("H100", "A100")];
    let book = TestBook::new(&format!("costs = [\"costs.csv\"]\n{FLAT}{idle}"), &usage.concat());
    book.write("costs.csv", "period,pool,amount\n2026-01,gpu,1000\n2026-02,gpu,1000\n");
    book
}

/// Proposes an A100 at 3.00, which saves `a` 50.00 in January.
fn propose_dearer(author: &User, book: &TestBook) -> Value {
    let text =
        book.read("book.toml").replace("[{ sku", "[{ sku = \"A100\", price = \"3.00\" }, { sku");
    author.post("/proposals", json!({ "book": text, "reason": "cost" })).json()["proposal"]["id"]
        .take()
}

fn send_a100(admin: &User, id: &str, hours: u32, month: &str) {
    let record = row(id, hours, "a").replace("H100", "A100").replace("-01-", month);
    admin.send("POST /usage", [COLUMNS, &record].concat()).is(200);
}

fn change_of(effect: &Value, team: &str) -> Value {
    let mut teams = items(&effect["comparison"]["cost_centers"]).iter();
    teams.find(|it| it["name"] == team).unwrap()["change"].clone()
}

#[test]
fn an_effect_that_has_moved_is_refused_and_shown_anew_at_every_door() {
    let (home, book) = (TestBook::empty(), shared_pool());
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let approver = server.user("acme", "--name controller --role approver");
    let proposal = propose_dearer(&admin, &book);
    let first = approver.effect(&proposal);
    assert_eq!(change_of(&first, "a"), "-50.00");
    let log = || admin.get("/log").json();

    send_a100(&admin, "more", 200, "-01-");
    let before = log();
    let body = json!({ "effect": first["id"] }).to_string();
    let once = [("idempotency-key", "approve")];
    let refusal = approver.try_send("POST /proposals/2/approve", &once, body.as_bytes()).unwrap();
    let second = approver.effect(&proposal);
    refusal
        .is(409)
        .says("`a` was to change by -50.00, and now changes by 50.00, from 700.00 to 750.00")
        .says(second["id"].as_str().unwrap());
    approver.post("/proposals/2/approve", json!({ "effect": first["id"] })).is(409);
    assert_eq!(log(), before);

    send_a100(&admin, "yet-more", 100, "-01-");
    let command = format!("rules approve 2 --effect {}", second["id"]);
    approver.run(&book, &command).exits(1).says(&["now changes by 100.00", "was not approved"]);

    let mut visitor = Visitor::of(&approver);
    let form = |page: &str| format!("effect={}", quoted(page, "name=\"effect\" value=\"")[0]);
    let page = visitor.get("/t/acme/proposals/2").text();
    send_a100(&admin, "last", 50, "-01-");
    let refused = visitor.post("/t/acme/proposals/2/approve", &form(&page));
    let page = refused.is(409).says("Nothing was approved").says("125.00").text();
    assert_eq!(admin.get("/proposals/2").json()["state"], "open");
    visitor.post("/t/acme/proposals/2/approve", &form(&page)).is(303);
    let draft = admin.job("/periods/2026-01/run", json!({}));
    assert_eq!(bills(items(&draft["lines"]))["a"].to_string(), "975");
}

#[test]
fn an_effect_may_move_by_one_percent_of_a_bill() {
    // Each further hour moves both changes by 0.50, and takes 1.00 off the 500.00 of `b`.
    for (hours, status) in [(9, 200), (10, 409)] {
        let (home, book) = (TestBook::empty(), shared_pool());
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
    let (home, book) = (TestBook::empty(), shared_pool());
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

#[test]
fn moving_a_team_shows_in_the_totals_of_both_parents() {
    let (home, book) = (TestBook::empty(), shared_pool());
    book.edit(
        "book.toml",
        "a = {}\nb = {}",
        "east = {}\nwest = {}\na = { parent = \"east\" }\nb = { parent = \"east\" }",
    );
    let moved =
        book.read("book.toml").replace("a = { parent = \"east\"", "a = { parent = \"west\"");
    book.write("moved.toml", &moved);
    let parents = json!([
        { "name": "east", "before": "1000.00", "after": "500.00", "change": "-500.00" },
        { "name": "west", "before": "0.00", "after": "500.00", "change": "500.00" },
    ]);
    assert_eq!(book.json("compare 2026-01 --with moved.toml")["parents"], parents);
    let printed = book.run("compare 2026-01 --with moved.toml").exits(0).says(&["west", "-500.00"]);
    assert!(!printed.stdout.contains("no difference"));

    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.post("/proposals", json!({ "book": moved, "reason": "reorganized" })).json();
    assert_eq!(admin.effect(&2.into())["comparison"]["parents"], parents);
    Visitor::of(&admin).get("/t/acme/proposals/2").says("<td>west").says("−500.00");
    // No team's own change moves, and each parent's does.
    send_a100(&admin, "more", 100, "-01-");
    let approver = server.user("acme", "--name controller --role approver");
    approver.approve(&2.into()).is(409).says("`west`, with all below it, was to change by 500.00");
}

/// Signs in to the console at the provider's own forms.
fn sign_in(console: &str, provider: &Provider, login: &str) -> Visitor {
    let mut visitor = Visitor::new(console);
    let mut away = Visitor::new(&provider.1);
    let path = |url: String| url.replace(&provider.1, "").replace(console, "");
    let mut next = path(location(&visitor.get("/sign-in/provider")));
    for form in
        [format!("prompt=login&login={login}&password=made-up"), "prompt=consent".to_owned()]
    {
        let interaction = path(location(&away.get(&next)));
        next = path(location(&away.post(&interaction, &form)));
    }
    visitor.get(&path(location(&away.get(&next)))).is(303);
    visitor.get("/t/acme/disputes").is(200);
    visitor
}

#[test]
fn one_person_with_a_subject_for_each_application_cannot_approve_their_own_proposal() {
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (home, provider) = (TestBook::empty(), Provider::start(&format!("http://{free}")));
    let settings = format!(
        r#"oidc_issuer = "{}"
        oidc_client_id = "chargebook"
        oidc_client_secret = "made-up"
        group = [
            {{ name = "finance", tenant = "acme", role = "approver" }},
            {{ name = "finance", tenant = "acme", role = "author" }},
        ]"#,
        provider.1
    );
    home.write("settings.toml", settings);
    let server = Server::start(&home, &format!("--config settings.toml --listen {free}"));
    let book = shared_pool();
    server.host(&book, "acme");
    let [first, second, unnamed] = ["first-in-api", "second-in-api", "controller"]
        .map(|client| User { token: provider.token(client, "chargebook"), ..server.stranger() });
    let proposal = propose_dearer(&first, &book);
    let form = format!("effect={}", first.effect(&proposal)["id"].as_str().unwrap());
    let mut same_person = sign_in(&server.url, &provider, "first-in-console");
    same_person.post("/t/acme/proposals/2/approve", &form).is(403).says("their own");
    assert!(!same_person.get("/t/acme/proposals/2").text().contains(">Approve<"));
    unnamed.approve(&proposal).is(403).says("could be your own");

    // An earlier release kept neither claim, in a proposal or in a session.
    home.sql("UPDATE proposals SET record = replace(record, 'proposer_person', 'unread')").unwrap();
    same_person.post("/t/acme/proposals/2/approve", &form).is(403).says("proposed again");
    home.sql("UPDATE sessions SET record = replace(record, '\"oid\"', '\"unread\"')").unwrap();
    assert!(
        location(&same_person.post("/t/acme/proposals/2/approve", &form)).starts_with("/sign-in")
    );

    let again = propose_dearer(&first, &book);
    assert_ne!(again, proposal);
    second.approve(&again).is(200);
}

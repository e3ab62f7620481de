//! The console, in Chromium and as the requests that a browser sends.

mod approval;
mod guards;
mod leaks;
mod visitor;
mod withdraw;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use serde_json::json;

use self::visitor::Visitor;
use crate::support::provider::Provider;
use crate::support::server::Server;
use crate::support::{COLUMNS, FLAT, Outcome, TestBook, items, repository, row};

const MONTH: &str = "/t/acme/months/2026-01";

/// Runs a script of `tests/browser`.
fn walk(arguments: &[&str]) {
    let mut node = Command::new("node");
    let output = node.args(arguments).current_dir(repository().join("tests/browser")).output();
    Outcome::of(output.expect("install Node.js, and run scripts/node-packages")).exits(0);
}

struct Demo(Child);

impl Demo {
    /// With its links: a controller's, a team lead's and an auditor's.
    fn start(home: &TestBook) -> (Self, Vec<String>) {
        let mut demo = Self(home.command("demo . --serve --listen 127.0.0.1:0").spawn().unwrap());
        let lines = BufReader::new(demo.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let lines = lines.take_while(|line| !line.contains("Ctrl-C"));
        let links = lines.filter(|line| line.contains("code="));
        let links: Vec<_> = links.map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect();
        assert_eq!(links.len(), 3);
        (demo, links)
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn a_lead_contests_a_controller_closes_and_an_auditor_takes_the_bundle() {
    let home = TestBook::on_sqlite();
    let (demo, links) = Demo::start(&home);
    let mut stranger = Visitor::new(links[0].split("/sign-in").next().unwrap());
    stranger.get("/t/demo/months/2026-01").is(303);
    stranger.get("/sign-in/link?code=made-up").is(401);
    // The demo logs only warnings, so no check may wait on a line of the log.
    stranger.post("/sign-in", "token=cbk_wrong").is(401).says("token is unknown");
    assert!(!stranger.cookies.contains_key("chargebook"));
    let bundle = home.path("bundle.zip");
    walk(&["demo.js", &links[0], &links[1], &links[2], bundle.to_str().unwrap()]);
    home.run("replay bundle.zip").exits(0);

    drop(demo);
    let (_demo, links) = Demo::start(&home);
    let (url, path) = links[0].split_at(links[0].find("/sign-in").unwrap());
    let mut controller = Visitor::new(url);
    controller.get(path).is(303);
    controller.get("/t/demo/proposals/1").is(200).says("Approved");
}

#[test]
fn people_sign_in_at_an_identity_provider() {
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (home, provider) = (TestBook::empty(), Provider::start(&format!("http://{free}")));
    let settings = format!(
        r#"oidc_issuer = "{}"
        oidc_client_id = "chargebook"
        oidc_client_secret = "made-up"
        public_url = "http://{free}/"
        group = [
            {{ name = "finance", tenant = "acme", role = "approver" }},
            {{ name = "finance", tenant = "globex", role = "auditor" }},
            {{ name = "team-a", tenant = "acme", role = "viewer", cost_center = "a" }},
        ]"#,
        provider.1
    );
    home.write("settings.toml", settings);
    let server = Server::start(&home, &format!("--config settings.toml --listen {free}"));
    let admin = server.host(&TestBook::flat(&[row("u1", 1, "a"), row("u2", 1, "")]), "acme");
    walk(&["sign-in.js", &server.url]);
    let log = admin.get("/log").json();
    assert_eq!(items(&log["items"]).last().unwrap()["actor"], "controller@example.com");

    let mut other = Visitor::new(&server.url);
    other.get("/sign-in/callback?code=x&state=y").is(401).says("not begun in this browser");
    let away = visitor::location(&other.get("/sign-in/provider"));
    assert!(away.contains("code_challenge_method=S256") && away.contains("nonce="), "{away}");
    let state = away.split('&').find(|field| field.starts_with("state=")).unwrap();
    other.get(&format!("/sign-in/callback?code=x&{state}")).is(401).says("did not vouch");
}

#[test]
fn names_that_hold_markup_show_as_text() {
    const NAME: &str = "<img src=x onerror=alert(1)>&'";
    let rules = FLAT.replace("\nb = {}", &format!("\n{NAME:?} = {{ showback = true }}"));
    let rules = rules.replace("\"gpu\"", &format!("{NAME:?}"));
    let usage = COLUMNS.to_owned() + &row(NAME, 1, NAME).replace("H100", NAME);
    let (home, book) = (TestBook::empty(), TestBook::new(&rules, &usage));
    let server = Server::start(&home, "");
    server.host(&book, "acme");
    let user = server.user("acme", &format!("--name {NAME:?}"));
    let line = user.job("/periods/2026-01/run", json!({}))["lines"][0]["id"].clone();
    user.post("/disputes", json!({ "period": "2026-01", "line": line, "reason": NAME })).json();
    let version = user.get("/rules").json()["leaf"]["index"].clone();
    Visitor::of(&user).get(MONTH).says("Showback");
    let paths = format!(
        "{MONTH} {MONTH}/team {MONTH}/lines/{} /t/acme/disputes /t/acme/audit /t/acme/proposals/1 \
         /t/acme/rules/{version} /t/acme/jobs/2",
        line.as_str().unwrap()
    );
    let paths: Vec<_> = paths.split(' ').collect();
    walk(&[&["markup.js", &server.url, &user.token, NAME], &paths[..]].concat());
}

#[test]
fn a_line_is_traced_from_one_day_even_after_gc() {
    let later = "u2,2026-01-10T00:00:00Z,2026-01-10T03:00:00Z,H100,a\n".to_owned();
    let (home, book) = (TestBook::empty(), TestBook::flat(&[row("u1", 1, "a"), later]));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let line = admin.job("/periods/2026-01/close", json!({}))["lines"][0]["id"].clone();
    admin.job("/gc", json!({}));
    assert_eq!(home.count("days"), 31);
    let (mut visitor, page) =
        (Visitor::of(&admin), format!("{MONTH}/lines/{}", line.as_str().unwrap()));
    let dearest = visitor.get(&page).says("Usage on Sat 10 Jan").says(">u2<").says("10 Jan: 6.00");
    assert!(!dearest.text().contains(">u1<"));
    visitor.get(&format!("{page}?day=31")).says("No usage record");
    visitor.get(&format!("{page}?day=32")).is(404);

    // With no stored totals it is slower, and shows the same.
    home.sql("DELETE FROM days").unwrap();
    let slow = visitor.get(&format!("{page}?day=10")).says(">u2<");
    assert!(!slow.text().contains(">u1<"));
}

#[test]
fn a_restatement_shows_as_a_correction_that_leads_to_its_line() {
    let (home, book) = (TestBook::empty(), TestBook::flat(&[row("u1", 1, "a")]));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let line = admin.job("/periods/2026-01/close", json!({}))["lines"][0]["id"].clone();
    book.write("usage/late.csv", COLUMNS.to_owned() + &row("late", 2, "a"));
    admin.run(&book, "push").exits(0);
    let mut visitor = Visitor::of(&admin);
    let preview = visitor.finish(&format!("{MONTH}/restate"), "reason=late").says("4.00 USD");
    assert_eq!(home.count("closings"), 1);
    let fields = format!("reason=late&expect={}", review_id(&preview.says("nothing was posted")));
    visitor.finish(&format!("{MONTH}/restate"), &fields).says("4.00 USD").says("February 2026");
    visitor.get(MONTH).says("Restated since");
    visitor.get("/t/acme/months/2026-02").is(200).says("has not been run");
    visitor.finish("/t/acme/run", "period=2026-02");
    let link = format!("{MONTH}/lines/{}?posted=2026-02", line.as_str().unwrap());
    visitor.get("/t/acme/months/2026-02/team?name=a").says("Corrects Jan 2026").says(&link);
    let by_dispute = link.replace("2026-01", "2026-02").replace("?posted=2026-02", "");
    assert_eq!(visitor::location(&visitor.get(&by_dispute)), link);
    visitor.get(&link).says(">late<");
}

fn review_id(page: &crate::support::server::Reply) -> String {
    visitor::quoted(&page.text(), "name=\"expect\" value=\"").remove(0)
}

#[test]
fn the_close_button_signs_only_what_its_page_showed() {
    const FEBRUARY: &str = "/t/acme/months/2026-02";
    let (home, book) = (TestBook::empty(), TestBook::flat(&[row("u1", 1, "a")]));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.job("/periods/2026-01/close", json!({}));
    let mut visitor = Visitor::of(&admin);
    let send_late = |id: &str| {
        book.write(&format!("usage/{id}.csv"), COLUMNS.to_owned() + &row(id, 2, "a"));
        admin.run(&book, "push").exits(0);
    };
    let draw_page = |visitor: &mut Visitor| {
        admin.job("/periods/2026-02/run", json!({}));
        format!("accept=late_data&reason=small&expect={}", review_id(&visitor.get(FEBRUARY)))
    };
    let close = format!("{FEBRUARY}/close");

    let before_restatement = draw_page(&mut visitor);
    send_late("restated");
    admin.job("/periods/2026-01/restate", json!({ "reason": "late" }));
    visitor.finish(&close, &before_restatement).says("nothing was posted");

    send_late("seen");
    let before_more_data = draw_page(&mut visitor);
    send_late("unseen");
    visitor.finish(&close, &before_more_data).says("nothing was posted");
    let current = draw_page(&mut visitor);
    visitor.finish(&close, &current).says("Closed and signed");
}

#[test]
fn upholding_asks_for_the_amount() {
    let (home, book) = (TestBook::empty(), TestBook::flat(&[row("u1", 1, "a")]));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let line = admin.job("/periods/2026-01/run", json!({}))["lines"][0]["id"].clone();
    admin.post("/disputes", json!({ "period": "2026-01", "line": line, "reason": "down" })).json();
    let mut visitor = Visitor::of(&admin);
    visitor
        .post("/t/acme/disputes/1/uphold", "reason=yes&amount=")
        .says("mount to credit is empty");
    visitor.post("/t/acme/disputes/1/settle", "reason=voided").is(303);
    visitor.get("/t/acme/disputes").says("Settled");
}

#[test]
fn long_lists_are_paged() {
    let teams: String = (0..60).map(|team| format!("\nt{team:02} = {{}}")).collect();
    let usage: String = (0..60).map(|it| row(&format!("u{it}"), 1, &format!("t{it:02}"))).collect();
    let book = TestBook::new(&FLAT.replace("\nb = {}", &teams), &format!("{COLUMNS}{usage}"));
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.job("/periods/2026-01/run", json!({}));
    let mut visitor = Visitor::of(&admin);
    assert!(!visitor.get(MONTH).says("1 to 50 of 60").text().contains("t59"));
    visitor.get(&format!("{MONTH}?teams=2")).says("51 to 60 of 60").says("t59");
    visitor.get(&format!("{MONTH}/team?lines=99")).says("51 to 60 of 60");
    visitor.get("/t/acme/audit?log=1").says("issued token 1").says("Newest");
}

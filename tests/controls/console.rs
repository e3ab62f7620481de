//! The console's Audit page, a month's overrides, and the versions of the rules.

use serde_json::json;

use super::{amounts, book_with};
use crate::console::MONTH;
use crate::console::visitor::{Visitor, quoted};
use crate::exports::rows;
use crate::support::TestBook;
use crate::support::server::Server;

#[test]
fn an_entry_is_listed_approved_filtered_and_exported() {
    let (home, book) = (TestBook::empty(), book_with("[controls]\nsecond_person_above = 20\n"));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let controller = server.user("acme", "--name controller --role approver");
    let mut auditor = Visitor::of(&server.user("acme", "--name outsider --role auditor"));
    admin.run(&book, "entry 2026-01 --debit a --credit b --amount 30 --reason '=<b>loan'").exits(0);
    admin.run(&book, "void u1 --reason twice").exits(0);
    admin.run(&book, "close 2026-01").exits(3);

    let page = format!("{MONTH}/overrides");
    let text = auditor.get(&page).says("Not approved").says("u1").text();
    assert!(!text.contains("<b>loan") && !text.contains("name=\"through\""));
    assert!(!Visitor::of(&admin).get(&page).text().contains("name=\"through\""));
    let mut approver = Visitor::of(&controller);
    let through = &quoted(&approver.get(&page).text(), "name=\"through\" value=\"")[0];
    let form = format!("of=admin&through={through}&reason=");
    auditor.post(&format!("{MONTH}/approve"), &form).is(403);
    approver.post(&format!("{MONTH}/approve"), &form).is(303);
    assert_eq!(amounts(&admin.job("/periods/2026-01/close", json!({}))), "a 80, b 72");

    let mut file = |path: &str| rows(&auditor.get(path).is(200).text());
    let overrides = file(&format!("{MONTH}/files/overrides.csv"));
    assert!(
        overrides[0]["approver"].starts_with("controller") && overrides[0]["reason"] == "'=<b>loan"
    );
    assert_eq!(
        file(&format!("{MONTH}/files/sample-records.csv?size=5&seed=&by_amount=on"))[0]["id"],
        "u2"
    );
    assert_eq!(file(&format!("{MONTH}/files/sample-lines.csv?size=2")).len(), 2);
    for (filter, kinds) in [
        ("kind=Entry&month=&person=&text=", "entry"),
        ("text=LOAN", "entry"),
        ("person=controller", "approval"),
        ("month=2026-01&person=admin&text=twice", "void-records"),
        ("month=2026-02", ""),
    ] {
        let found = file(&format!("/t/acme/audit/log.csv?{filter}"));
        assert_eq!(Vec::from_iter(found.iter().map(|row| &*row["kind"])).join(" "), kinds);
    }
    assert!(!auditor.get("/t/acme/audit?kind=close").says("digest").text().contains("loan"));
    auditor.get("/t/acme/audit?month=January").is(400);
    let key = admin.get("/keys").json()["key"].as_str().unwrap().to_owned();
    let audit = auditor.get("/t/acme/audit").says("outsider").says("replay FILE --key").text();
    assert!(audit.rsplit_once("--key").unwrap().1.split('<').next().unwrap().contains(&key));

    let mut viewer = Visitor::of(&server.user("acme", "--role viewer --cost-center a"));
    for path in
        ["overrides", "files/overrides.csv", "files/sample-lines.csv", "files/sample-records.csv"]
    {
        viewer.get(&format!("{MONTH}/{path}")).is(403);
    }
    viewer.get("/t/acme/audit/log.csv").is(403);
    let lines = admin.get("/periods/2026-01/statement").json()["lines"].take();
    let share = lines.as_array().unwrap().iter().find(|it| it["step"] == "staff").unwrap();
    let line_page = format!("{MONTH}/lines/{}", share["id"].as_str().unwrap());
    auditor.get(&line_page).says("invoice 17").says("costs.csv");
    assert!(!viewer.get(&line_page).is(200).text().contains("invoice 17"));
}

#[test]
fn a_version_shows_its_diff_author_and_approver() {
    let (home, book) = (TestBook::empty(), book_with(""));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    book.edit("book.toml", "2.00", "2.50");
    server.user("acme", "--name engineer --role author").run(&book, "push").exits(0);
    admin.approve(&2.into()).is(200);
    let version = admin.get("/rules").json()["leaf"]["index"].take();
    let mut visitor = Visitor::of(&admin);
    visitor.get("/t/acme/rules").says("<th>Approver").says("<td>engineer<br>");
    let page = visitor.get(&format!("/t/acme/rules/{version}"));
    page.says("Author<dd>engineer (token")
        .says("Approver<dd>admin (token")
        .says("class=\"removed\">-params");
}

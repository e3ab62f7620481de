//! Withdrawing vanished facts in the console.

use serde_json::json;

use super::MONTH;
use super::visitor::{Visitor, quoted};
use crate::support::server::Server;
use crate::support::{COLUMNS, TestBook, bills, items, row};

#[test]
fn the_console_withdraws_only_what_its_page_listed() {
    let rows = [row("u1", 1, "a"), row("u2", 2, "a"), row("u3", 4, "a"), row("u4", 8, "b")];
    let home = TestBook::empty();
    let book = TestBook::flat(&rows);
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let push_from = |first: usize| {
        book.write("usage/usage.csv", format!("{COLUMNS}{}", rows[first..].concat()));
        admin.run(&book, "push").exits(0);
    };
    let owed = |query: &str| {
        let statement = admin.get(&format!("/periods/2026-01/statement{query}")).json();
        Vec::from_iter(bills(items(&statement["lines"])).values().map(ToString::to_string))
    };
    let form =
        |page: &str| format!("reason=wrong&expect={}", quoted(page, "name=\"expect\" value=\"")[0]);
    let withdraw = format!("{MONTH}/withdraw");
    let mut visitor = Visitor::of(&admin);
    let mut approver = Visitor::of(&server.user("acme", "--name controller --role approver"));

    push_from(1);
    admin.job("/periods/2026-01/run", json!({}));
    let stale = form(&visitor.get(MONTH).says(&withdraw).text());
    assert!(!approver.get(MONTH).text().contains(&withdraw));
    approver.post(&withdraw, &stale).is(403);
    push_from(2);
    visitor.post(&withdraw, &stale).is(409).says("nothing was withdrawn");
    admin.job("/periods/2026-01/run", json!({}));
    visitor.post(&withdraw, &stale).is(409).says("nothing was withdrawn");
    assert_eq!(owed(""), ["14", "16"]);
    let seen = form(&visitor.get(MONTH).text());
    visitor.finish(&withdraw, &seen).says("The draft is ready");
    assert_eq!(owed(""), ["8", "16"]);

    admin.job("/periods/2026-01/close", json!({}));
    push_from(3);
    let restate = format!("{MONTH}/restate");
    let preview = visitor.finish(&restate, "reason=wrong&withdraw=on").says("name=\"withdraw\"");
    let post = format!("{}&withdraw=on", form(&preview.text()));
    approver.post(&restate, "reason=wrong&withdraw=on").is(403);
    approver.post(&restate, &post).is(403);
    assert_eq!(owed("?corrected=true"), ["8", "16"]);
    visitor.finish(&restate, &post).says("Done");
    assert_eq!(owed("?corrected=true"), ["16"]);
}

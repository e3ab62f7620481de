//! One tenant cannot hurt another.

use serde_json::json;

use super::small_book;
use crate::support::server::{Server, User, eventually};
use crate::support::{COLUMNS, TestBook, row};

fn neighbour(server: &Server<'_>) -> User {
    server.host(small_book().edit("book.toml", "acme", "globex"), "globex")
}

#[test]
fn a_neighbour_is_served_while_a_run_goes_on_and_on_and_that_can_be_cancelled() {
    let home = TestBook::empty();
    let server = Server::start(&home, "--threads 1");
    let book = TestBook::slow(900, 90_000_000);
    let other = neighbour(&server);
    let hog = server.host(&book, "acme");
    let [running, queued] = [0; 2].map(|_| hog.post("/periods/2026-01/run", json!({})).json());
    let state = |job: &serde_json::Value| hog.get(&format!("/jobs/{}", job["id"])).json();
    eventually(|| (state(&running)["progress"]["total"] == 31).then_some(()));

    other.send("POST /usage", [COLUMNS, &row("more", 1, "a")].concat()).is(200);
    assert_eq!(other.job("/periods/2026-01/close", json!({}))["total"], "10.00");
    other.get("/periods/2026-01/explain?record=more").is(200);
    hog.send("POST /usage", [COLUMNS, &row("more", 1, "a")].concat()).is(200);
    assert_eq!([&state(&running)["state"], &state(&queued)["state"]], ["running", "queued"]);

    let author = server.user("acme", "--name author --role author");
    author.post(&format!("/jobs/{}/cancel", running["id"]), json!({})).is(403);
    for job in [queued, running] {
        hog.run(&book, &format!("job cancel {}", job["id"])).exits(0);
        assert_eq!(hog.ended(&job)["state"], "cancelled");
    }
    hog.get("/periods/2026-01/statement").is(404);
    assert_eq!(hog.job("/periods/2026-02/run", json!({}))["total"], "0.00");
}

#[test]
fn an_endless_loop_is_a_blocker_and_a_job_has_a_limit_on_its_time() {
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let looping = server.host(&TestBook::slow(1, u32::MAX), "acme");
    assert_eq!(
        looping.job("/periods/2026-01/run", json!({}))["blockers"][0]["kind"],
        "policy_failed"
    );
    let slow =
        server.host(TestBook::slow(900, 90_000_000).edit("book.toml", "acme", "globex"), "globex");
    drop(server);
    let server = Server::start(&home, "--job-seconds 1");
    let slow = User { url: server.url.clone(), ..slow };
    let job = slow.ended(&slow.post("/periods/2026-01/run", json!({})).json());
    assert_eq!(
        [&job["state"], &job["errors"][0]["cause"]],
        ["failed", "it ran past its limit of 1 second"]
    );
}

#[test]
fn size_and_rate_are_limited_for_each_tenant() {
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let [admin, other] = [server.host(&small_book(), "acme"), neighbour(&server)];
    drop(server);
    let server = Server::start(&home, "--file-mib 1 --requests-per-minute 10");
    let [admin, other] = [admin, other].map(|user| User { url: server.url.clone(), ..user });
    let padded = |size: usize| format!("{COLUMNS}{}", "\n".repeat(size - COLUMNS.len()));
    admin.send("POST /usage", padded(1 << 20)).is(200);
    admin.send("POST /usage", padded((1 << 20) + 1)).is(413).says("1 MiB");
    admin.send("POST /tokens", padded((1 << 20) + 1)).is(413);
    admin.send("PUT /modules?name=a.wasm", padded((8 << 20) + 1)).is(413).says("8 MiB");
    let refused =
        eventually(|| Some(admin.get("/log")).filter(|reply| reply.status != 200)).is(429);
    assert!(refused.headers.contains_key("retry-after"));
    other.get("/log").is(200);
}

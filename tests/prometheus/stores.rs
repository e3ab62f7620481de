//! Other stores that speak Prometheus's API. Only VictoriaMetrics is run: for the others, a gateway
//! before a real Prometheus makes their demands.

use serde_json::json;

use super::lab::Metrics;
use super::sketch::ALWAYS;
use super::{book, busy, collect, refusal};

#[test]
fn victoria_metrics_gives_the_same_records_as_prometheus() {
    let mut metrics = Metrics::whole_cards(8);
    metrics.pod("deleted", 600..630).of_team("a").asks("gpu", 2);
    let info = "node=n1,created_by_kind=Job,created_by_name=job";
    metrics.pod_with("shared", info, 615..705).annotated("gpu_fraction=0.5");
    metrics.series(
        "kube_job_labels",
        "namespace=ml,job_name=job,label_kai_scheduler_queue=b",
        ALWAYS,
        |_| 1,
    );
    metrics.sees(0, "namespace=ml,pod=deleted", 600..630).sees_idle(1..8);
    let servers = [metrics.serve(), metrics.serve_on_victoria_metrics()];
    let book = book("");
    let lines = servers.each_ref().map(|server| collect(&server.url(), "10:00", "12:00"));
    let [expected, found] = lines.each_ref().map(|line| book.json(&format!("{line} --dry-run")));
    assert_eq!(found, expected);
    book.json(&lines[1]);
    assert_eq!(book.team_bills(), "a 2.00, b 1.50");
}

#[test]
fn a_partial_answer_is_a_gap_and_never_replaces_a_whole_one() {
    let server = busy(10, 11).serve();
    let book = book("");
    let partial = json!({"status": "success", "isPartial": true, "data": {"result": []}});
    let losing = server.behind(move |_, head| {
        let is_lost = head.contains("/query?") && head.contains("resource_");
        is_lost.then(|| ("200 OK".to_owned(), partial.to_string()))
    });
    let line = collect(&losing.url, "10:00", "11:00");
    book.json(&line);
    book.run("run 2026-01").exits(3).says(&["usage_gap", "incomplete"]);
    book.json(&collect(&server.url(), "10:00", "11:00"));
    book.json(&format!("{line} --amend --reason again"));
    assert_eq!(book.team_bills(), "a 2.00");
}

#[test]
fn no_query_has_a_pattern_for_a_metrics_name() {
    let server = busy(10, 11).serve();
    let book = book("");
    let strict = server.behind(|_, head| {
        refusal("400 Bad Request", "=~ is unsupported for __name__")
            .filter(|_| head.contains("__name__"))
    });
    book.json(&collect(&strict.url, "10:00", "11:00"));
    assert_eq!(book.team_bills(), "a 2.00");
}

#[test]
fn the_organizations_id_is_sent_with_every_query() {
    let server = busy(10, 11).serve();
    let book = book("");
    let mimir = server.behind(|_, head| {
        let has_id = head.to_lowercase().contains("x-scope-orgid: east\r");
        refusal("401 Unauthorized", "no org id").filter(|_| !has_id)
    });
    let line = collect(&mimir.url, "10:00", "11:00");
    book.run(&line).exits(1).says(&["no org id", "--org-id"]);
    book.run(&format!("{line} --org-id 'two words'")).exits(1).says(&["X-Scope-OrgID"]);
    book.json(&format!("{line} --org-id east"));
    assert_eq!(book.team_bills(), "a 2.00");
}

#[test]
fn a_password_in_the_url_is_decoded_and_never_shown() {
    // `me:p@ss/w:rd`.
    const BASIC: &str = "bWU6cEBzcy93OnJk";
    let server = busy(10, 11).serve();
    let book = book("");
    let line = |url: &str| collect(&url.replace("//", "//me:p%40ss%2Fw%3Ard@"), "10:00", "11:00");
    let guarded = server.behind(|_, head| {
        refusal("401 Unauthorized", "who?").filter(|_| !head.contains(&format!("Basic {BASIC}\r")))
    });
    book.json(&line(&guarded.url));
    assert_eq!(book.team_bills(), "a 2.00");
    let echoing = server.behind(|_, _| refusal("403 Forbidden", &format!("{BASIC} is p@ss/w:rd")));
    book.run(&line(&echoing.url)).exits(1).says(&["(password) is (password)"]);
}

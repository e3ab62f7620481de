//! Collecting hours that are stored with other amounts, as after an upgrade or a change of settings.

use super::lab::Metrics;
use super::sketch::ALWAYS;
use super::{book, collect};
use crate::support::TestBook;

const AMEND: &str = "--amend --reason corrected";

/// One pod of `a` with an annotation, and one of `b` with a GPU.
fn as_first_read() -> Metrics {
    let mut metrics = Metrics::whole_cards(8);
    metrics.running("p", "a").annotated("gpu_fraction=0.5");
    metrics.running("q", "b").asks("gpu", 1);
    metrics
}

/// The annotated pod turns out to hold two GPUs.
fn as_read_now() -> Metrics {
    let mut metrics = as_first_read();
    metrics.running("p", "a").asks("gpu", 2);
    metrics
}

fn collect_from(book: &TestBook, metrics: &Metrics, flags: &str) -> serde_json::Value {
    let server = metrics.serve();
    book.json(&format!("{} {flags}", collect(&server.url(), "10:00", "12:00")))
}

#[test]
fn another_amount_blocks_until_it_is_amended() {
    let book = as_first_read().collected("");
    for _ in 0..2 {
        assert_eq!(collect_from(&book, &as_read_now(), "")["differing"], 2);
        book.run("run 2026-01").exits(3).says(&["usage_gap", "--amend", "6.00"]);
    }
    collect_from(&book, &as_first_read(), "");
    assert_eq!(book.team_bills(), "a 2.00, b 4.00");
    collect_from(&book, &as_read_now(), AMEND);
    assert_eq!(book.team_bills(), "a 8.00, b 4.00");
}

#[test]
fn a_closed_month_stays_as_it_is_unless_it_is_amended() {
    let book = as_first_read().collected("");
    book.json("close 2026-01");
    assert_eq!(collect_from(&book, &as_read_now(), "")["differing"], 2);
    book.run("run 2026-02").exits(0);
    collect_from(&book, &as_read_now(), AMEND);
    book.run("run 2026-02").exits(3).says(&["late_data"]);
}

#[test]
fn a_record_that_is_numbered_anew_is_not_billed_twice() {
    let mut metrics = Metrics::labelled_node("gpu_product=A30,gpu_count=2");
    metrics.running("p", "a").asks("gpu", 1);
    let book = metrics.collected("");
    // The slice now takes the first id, and the whole GPU the second.
    let slice = "container=first,resource=nvidia_com_mig_1g_6gb";
    metrics.running("p", "a").with("kube_pod_init_container_resource_requests", slice, 1);
    assert_eq!(collect_from(&book, &metrics, "")["added"], 0);
    collect_from(&book, &metrics, AMEND);
    assert_eq!(book.team_bills(), "a 5.00");
}

#[test]
fn an_amendment_withdraws_what_is_no_longer_billed_and_can_bring_it_back() {
    let mut metrics = as_first_read();
    let tool = "namespace=tools,pod=t,node=n1";
    metrics.series(
        "kube_pod_container_resource_requests",
        &format!("{tool},resource=nvidia_com_gpu"),
        ALWAYS,
        |_| 1,
    );
    metrics.series(
        "kube_pod_labels",
        &format!("{tool},label_kai_scheduler_queue=b"),
        ALWAYS,
        |_| 1,
    );
    let book = metrics.collected("[prometheus]\nignore_namespaces = []\n");
    book.edit("book.toml", "ignore_namespaces = []", "ignore_namespaces = [\"tools\"]");
    collect_from(&book, &metrics, "");
    book.run("run 2026-01").exits(3).says(&["usage_gap", "--amend"]);
    assert_eq!(collect_from(&book, &metrics, AMEND)["amended"], 2);
    assert_eq!(book.team_bills(), "a 2.00, b 4.00");
    book.edit("book.toml", "[\"tools\"]", "[]");
    collect_from(&book, &metrics, "");
    assert_eq!(book.team_bills(), "a 2.00, b 8.00");
    book.run("verify").exits(0);
}

#[test]
fn a_disagreement_that_is_found_later_becomes_a_gap() {
    let mut metrics = as_first_read();
    let book = metrics.collected("");
    collect_from(&book, metrics.sees_pod("stranger", 0..1).sees_idle(1..8), "");
    book.run("run 2026-01").exits(3).says(&["usage_gap", "ml/stranger"]);
}

#[test]
fn a_correction_by_hand_and_another_replicas_scrapes_make_no_gap() {
    let ending_at = |minute| {
        let mut metrics = as_first_read();
        metrics.pod("short", 600..minute).of_team("a").asks("gpu", 1);
        metrics
    };
    let book = book("");
    let records = collect_from(&book, &ending_at(630), "--dry-run");
    collect_from(&book, &ending_at(630), "");
    let moved = records.to_string().replace("\"cost_center\":\"b\"", "\"cost_center\":\"a\"");
    book.write("moved.json", moved).json(&format!("ingest moved.json {AMEND}"));
    assert_eq!(collect_from(&book, &ending_at(631), "")["differing"], 3);
    assert_eq!(book.team_bills(), "a 7.00");
}

#[test]
fn a_hashed_label_is_not_stored_and_collecting_again_links_no_erased_person() {
    let mut metrics = Metrics::whole_cards(8);
    metrics.pod("p", ALWAYS).labelled("kai_scheduler_queue=b,user=made-up-name").asks("gpu", 1);
    let book = metrics.collected("[labels]\nhash = [\"user\"]\n");
    let erased = book.json("person erase made-up-name --reason request");
    assert_eq!((&erased["records"], &erased["plain_in"]), (&2.into(), &serde_json::json!([])));
    assert_eq!(collect_from(&book, &metrics, "")["repeated"], 2);
    assert!(book.json("person find made-up-name")["pseudonym"].is_null());
    assert_eq!(book.team_bills(), "b 4.00");
}

//! An acceptance covers what was listed, and missing facts do not pass as idle time.

use super::{add_usage, assert_replays, blocked, book, job, owed, set_costs, step, text};
use crate::support::TestBook;

fn two_clusters(jobs: &[String]) -> TestBook {
    let book = book("a = {}\nb = {}", "", jobs);
    book.edit("book.toml", "costs = ", "capacity = [\"capacity.csv\"]\ncosts = ");
    book.write(
        "capacity.csv",
        "sku,gpus,from,cluster\nH100,4,2026-01-01,east\nH100,4,2026-01-01,west\n",
    );
    book
}

fn in_west(row: String) -> String {
    row.replace("east", "west")
}

#[test]
fn another_cluster_or_a_larger_excess_blocks_again() {
    let book = two_clusters(&[job("e", "01-05", "a", 5), in_west(job("w", "01-05", "b", 4))]);
    book.json("close 2026-01 --accept over_capacity --reason borrowed");
    add_usage(&book, "fits", &job("fits", "01-06", "a", 1));
    assert_eq!(owed(&book.json("restate 2026-01 --reason late")), "a=20");

    add_usage(&book, "twice", &in_west(job("w-again", "01-05", "b", 4)));
    let twice = blocked(&book, "restate 2026-01 --reason late", "over_capacity");
    assert_eq!(
        (text(&twice["blockers"][0]["subject"]), text(&twice["blockers"][0]["size"])),
        ("h100 in west", "40")
    );
    assert_eq!(twice["accepted"][0]["reason"], "borrowed");
    book.json("void w-again --reason twice");

    add_usage(&book, "more", &job("more", "01-05", "a", 1));
    blocked(&book, "restate 2026-01 --reason late", "over_capacity");
    assert_eq!(book.count("closings"), 2);
    assert_eq!(owed(&book.json("restate 2026-01 --accept over_capacity --reason more")), "a=20");
    assert_replays(&book, &["2026-01"]);
}

#[test]
fn one_clusters_accepted_excess_does_not_hide_that_of_usage_with_no_cluster() {
    let book = two_clusters(&[job("e", "01-05", "a", 5), in_west(job("w", "01-05", "b", 4))]);
    book.json("close 2026-01 --accept over_capacity --reason borrowed");
    add_usage(&book, "nowhere", &job("n", "01-07", "b", 9).replace("east", ""));
    assert_eq!(
        blocked(&book, "restate 2026-01 --reason late", "over_capacity")["blockers"][0]["subject"],
        "h100"
    );
}

#[test]
fn a_cluster_with_no_usage_is_a_gap_unless_unnamed_usage_can_only_be_its_own() {
    let book = two_clusters(&[job("e", "01-05", "a", 1).replace("east", "")]);
    assert_eq!(blocked(&book, "run 2026-01", "usage_gap")["blockers"].as_array().unwrap().len(), 2);
    book.edit("capacity.csv", "H100,4,2026-01-01,west\n", "H100,4,2026-02-01,west\n");
    assert_eq!(owed(&book.json("run 2026-01")), "a=20");
}

#[test]
fn a_late_record_under_a_new_name_does_not_fall_to_the_catch_all_owner() {
    let catch_all = "[[owner]]\ncost_center = \"rest\"\n";
    let jobs = [job("u1", "01-05", "vision", 1), job("u2", "01-05", "future", 1)];
    let book = book("vision = {}\nrest = {}", catch_all, &jobs);
    assert_eq!(owed(&book.json("close 2026-01")), "rest=20 vision=20");
    book.edit("book.toml", "vision = {}", "imaging = { aliases = [\"vision\"] }\nfuture = {}");
    assert_eq!(owed(&book.json("restate 2026-01 --reason unchanged")), "");

    add_usage(&book, "late", &job("late", "01-09", "Imaging", 2));
    let restated = blocked(&book, "restate 2026-01 --reason late", "unassigned");
    assert!(text(&restated["blockers"][0]["remedy"]).contains("--reprice"));
    assert_eq!(
        owed(&book.json("restate 2026-01 --reason late --reprice")),
        "future=20 imaging=40 rest=-20"
    );
    assert_replays(&book, &["2026-01"]);
}

#[test]
fn a_true_up_that_ends_inside_its_year_settles_in_its_last_month_and_its_successor_after_that() {
    let true_up = |name, term, team| {
        step(
            name,
            "fixed-split",
            &format!("window = \"year\"\n{term}\nparams = {{ weights = {{ {team} = 1 }} }}"),
        )
    };
    let steps = true_up("first", "until = \"2026-03-01\"", "a")
        + &true_up("second", "from = \"2026-03-01\"\nuntil = \"2026-04-01\"", "b");
    let book = book("a = {}\nb = {}", &steps, &[]);
    set_costs(&book, "2026-01,gpu,100\n2026-02,gpu,200\n2026-03,gpu,400\n");
    let closes = ["01", "02", "03"].map(|month| owed(&book.json(&format!("close 2026-{month}"))));
    assert_eq!(closes, ["", "a=300", "b=400"]);
    assert_replays(&book, &["2026-02"]);
}

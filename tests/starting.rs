//! The first five minutes.

use crate::support::{TestBook, assert_conserved, items};

#[test]
fn the_demo_needs_nothing_and_each_thing_it_suggests_works() {
    let folder = TestBook::on_sqlite();
    let shown = folder.run("demo").exits(0).says(&["made-up", "No blockers"]).stdout;
    let suggested: Vec<&str> =
        shown.lines().filter_map(|line| Some(line.rsplit_once("chargebook ")?.1)).collect();
    assert_eq!(suggested.len(), 8, "{shown}");
    suggested.into_iter().for_each(|command| _ = folder.run(command).exits(0));
    let statement = folder.json("demo");
    assert_conserved(&statement);
    assert_eq!(
        items(&statement["cost_centers"])
            .iter()
            .filter(|center| !center["parent"].is_null())
            .count(),
        12
    );
    assert!(
        ["spot", "committed", "unused", "share"]
            .iter()
            .all(|rule| items(&statement["lines"]).iter().any(|line| line["rule"] == *rule))
    );
}

#[test]
fn init_writes_a_book_that_runs_and_overwrites_nothing() {
    let folder = TestBook::on_sqlite();
    folder.run("run 2026-01").exits(1).says(&["book.toml", "chargebook init"]);
    folder.run("init mine").exits(0);
    assert_eq!(folder.json("-C mine run 2026-01")["total"], "10200.00");
    assert_eq!(folder.read("mine/.chargebook/.gitignore"), "*\n");
    folder.write("other/costs.csv", "mine");
    ["init other", "demo other"]
        .into_iter()
        .for_each(|command| _ = folder.run(command).exits(1).says(&["costs.csv", "already"]));
    assert_eq!(
        (folder.read("other/costs.csv").as_str(), folder.path("other/book.toml").exists()),
        ("mine", false)
    );
}

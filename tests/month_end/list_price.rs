//! A commitment or a tier replaces the list price, and nothing else.

use super::{assert_replays, blocked, book, job, owed, step, text};
use crate::pins::Pins;
use crate::support::TestBook;

const LAB: &str = "lab = {}\na = { parent = \"lab\" }\nb = { parent = \"lab\" }";
const TIERS: &str = r#"params = { sku = "*", mode = "volume", tiers = [{ price = 1 }] }"#;
const OLD_TIERS: &str = "158a2d7560d3a62316ea34a9e27c6b55779364bc8f03733d6b883b86c2e241c4";
const DAY: &str = "for = \"lab\"\nfrom = \"2026-01-05\"\nuntil = \"2026-01-05T10:00\"\n";

/// Each team has ten GPU-hours. `a` pays 1.25 more for each, and `b` gets 0.50 back.
fn with_extras(later_steps: &str) -> TestBook {
    let extras = r#"params.rules = [
        { name = "priority", when = "cost_center == 'a'", quantity = "quantity", rate = "1.25" },
        { name = "refund", when = "cost_center == 'b'", quantity = "quantity", rate = "-0.50" },
    ]"#;
    let peak =
        step("peak", "time-of-use", "params.windows = [{ from = 0, until = 5, multiplier = 2 }]");
    let steps = peak + &step("extras", "formula", extras) + later_steps;
    book(LAB, &steps, &[job("u1", "01-05", "a", 1), job("u2", "01-05", "b", 1)])
}

#[test]
fn surcharges_and_refunds_stand_and_peak_prices_do_not() {
    let commit =
        |params: &str| step("commit", "commit-discount", &format!("{DAY}params = {{ {params} }}"));
    let half = commit("sku = \"H100\", gpus = 1, price = 1.5");
    for (steps, wanted) in [
        (String::new(), "a=42.5 b=25"),
        (step("tiers", "tiers", TIERS), "a=22.5 b=5"),
        (half.clone(), "a=35 b=17.5"),
        (half + &step("tiers", "tiers", TIERS), "a=25 b=7.5"),
        (commit("spend = 4, discount = 0.5"), "a=27.5 b=10 lab=10"),
    ] {
        assert_eq!(owed(&with_extras(&steps).json("run 2026-01")), wanted, "{steps}");
    }
}

#[test]
fn replaces_names_the_steps_on_the_step_or_among_its_parameters() {
    let on_step =
        with_extras(&step("tiers", "tiers", &format!("replaces = [\"Extras\", \"gpu\"]\n{TIERS}")));
    let in_params = with_extras(&step(
        "tiers",
        "tiers",
        &TIERS.replace("sku", "replaces = [\"gpu\", \"extras\"], sku"),
    ));
    let close = on_step.json("close 2026-01");
    assert_eq!(owed(&close), "a=20 b=20");
    assert_eq!(in_params.json("run 2026-01")["digest"], close["digest"]);
    assert_replays(&on_step, &["2026-01"]);
    on_step
        .edit("book.toml", "Extras", "extra")
        .run("check")
        .exits(1)
        .says(&["book.toml:", "did you mean `extras`"]);
    in_params
        .edit("book.toml", "\"extras\"], sku", "\"tiers\"], sku")
        .run("check")
        .exits(1)
        .says(&["before this one"]);
}

#[test]
fn charges_with_no_list_price_are_unrated_and_a_list_price_of_zero_is_one() {
    let book = with_extras(&step("tiers", "tiers", TIERS));
    book.edit("book.toml", "price = \"2.00\"", "price = 0");
    assert_eq!(owed(&book.json("run 2026-01")), "a=22.5 b=5");
    book.edit("book.toml", "rate-card", "formula").edit(
        "book.toml",
        r#"rates = [{ sku = "*", price = 0 }]"#,
        r#"rules = [{ name = "time", quantity = "quantity", rate = "2" }]"#,
    );
    let draft = blocked(&book, "run 2026-01", "unrated");
    assert!(text(&draft["blockers"][0]["message"]).contains("`replaces`"));
}

#[test]
fn the_released_modules_block_only_a_book_that_meets_their_fault() {
    let pins = Pins::of_version(1);
    let commit = format!("{DAY}params = {{ sku = \"H100\", gpus = 2, price = 1 }}");
    for (hash, rest) in [
        (OLD_TIERS, TIERS),
        ("07504c451c9eb84594d593e2ab9bb8d6805d830e40ca562d095531a386847b7c", &commit),
    ] {
        let book = with_extras(&step("old", "old.wasm", rest));
        book.write("old.wasm", pins.blob(hash));
        let draft = blocked(&book, "close 2026-01", "outdated_policy");
        assert_eq!(draft["blockers"][0]["size"], "17.5");
        assert!(text(&draft["blockers"][0]["remedy"]).contains("policy upgrade"));
        book.edit("book.toml", "\"1.25\"", "\"0\"").edit("book.toml", "\"-0.50\"", "\"0\"");
        assert_eq!(owed(&book.json("close 2026-01")), "a=10 b=10");
    }
}

#[test]
fn quantities_in_other_units_are_not_added_to_gpu_hours() {
    let with_storage = |later_steps: String| {
        let book = book(LAB, &later_steps, &[job("u1", "01-05", "a", 1)]);
        let storage = "id,start,end,sku,cost_center,quantity,unit\ns,2026-01-05T00:00Z,2026-01-05T10:00Z,disk,b,90,GB\n";
        book.write("usage/storage.csv", storage);
        book
    };
    let commit = format!("{DAY}params = {{ sku = \"*\", gpus = 1, price = 1 }}");
    assert_eq!(
        owed(&with_storage(step("commit", "commit-discount", &commit)).json("run 2026-01")),
        "a=10 b=180"
    );
    let pooled = format!("for = \"lab\"\n{TIERS}");
    let draft = blocked(&with_storage(step("tiers", "tiers", &pooled)), "run 2026-01", "unrated");
    assert!(text(&draft["blockers"][0]["message"]).contains("several units"));
    let old = with_storage(step("old", "old.wasm", &pooled));
    old.write("old.wasm", Pins::of_version(1).blob(OLD_TIERS));
    blocked(&old, "run 2026-01", "outdated_policy");
}

//! Mistakes in `book.toml` point at their line, and say how to mend them.

use crate::support::{COLUMNS, TestBook};

const RULES: &str = r#"[cost_centers]
lab = {}
vision = { parent = "lab" }
[[owner]]
match = { namespace = "v-*" }
cost_center = "vision"
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [
    { sku = "H100", price = 2.00 },
    { sku = "T4", price = 0.35, cost_center = "lab" },
] }
[[step]]
name = "spot"
policy = "spot-discount"
pool = "gpu"
params = { discount = 0.6 }
[[step]]
name = "staff"
policy = "headcount-split"
pool = "staff"
"#;

#[test]
fn each_mistake_names_its_line_its_cause_and_a_remedy() {
    let cases = [
        ("currency =", "curency =", 2, "did you mean `currency`"),
        ("USD", "DOLLAR", 2, "ISO 4217"),
        ("\"UTC\"", "\"Europe/Berln\"", 3, "did you mean `Europe/Berlin`"),
        ("usage/*", "usage.csv", 5, "cannot read `usage.csv`"),
        ("lab = {}", "lab = ", 7, "not valid TOML"),
        ("lab = {}", "lab = { parent = \"vision\" }", 7, "form a loop"),
        (
            "lab = {}",
            "lab = { moves = [{ from = 2026-03-01, parent = \"vision\" }] }",
            7,
            "form a loop",
        ),
        ("lab = {}", "lab = { aliases = [\"Vision\"] }", 7, "already a cost center"),
        ("lab = {}", "lab = {}\nunassigned = {}", 8, "kept for usage"),
        ("parent = \"lab\"", "parent = \"lap\"", 8, "did you mean `lab`"),
        ("v-*", "v-{a,b}", 10, "list of globs"),
        ("cost_center = \"vision\"", "cost_center = \"vison\"", 11, "did you mean `vision`"),
        ("rate-card", "ratecard", 14, "did you mean `rate-card`"),
        ("price = 2.00", "prise = 2.00", 17, "did you mean `price`"),
        ("price = 2.00", "price = 2.0000000000001", 17, "more than 12 decimals"),
        ("price = 2.00", "price = nan", 17, "not a number"),
        (", price = 2.00", "", 17, "missing field `price`"),
        ("price = 0.35", "price = -0.35", 18, "negative"),
        ("cost_center = \"lab\"", "cost_center = \"Lap\"", 18, "no cost center `lap`"),
        ("\"T4\", price = 0.35, cost_center = \"lab\"", "\"h100\", price = 3", 18, "another price"),
        ("name = \"spot\"", "name = \"GPU\"", 21, "an earlier step has this name"),
        ("discount = 0.6", "discount = 60", 24, "for 60% write 0.6"),
        ("params = { discount", "share = 0.5\nparams = { discount", 24, "only an allocate step"),
        (
            "params = { discount",
            "window = \"year\"\nparams = { discount",
            24,
            "does not look at earlier periods",
        ),
        (
            "params = { discount",
            "match = { clutser = \"x\" }\nparams = { discount",
            24,
            "did you mean `cluster`",
        ),
        (
            "params = { discount",
            "match = { class = \"sopt\" }\nparams = { discount",
            24,
            "no class",
        ),
        (
            "params = { discount",
            "from = \"2026-01-05T09:30\"\nparams = { discount",
            24,
            "whole hour",
        ),
        ("\"headcount-split\"", "\"commit-discount\"", 27, "add for ="),
        ("pool = \"staff\"", "pool = \"staff\"\nfrom = 2026-01-15", 29, "whole months"),
        ("pool = \"staff\"", "pool = \"staff\"\nshare = 50", 29, "not from 0 to 1"),
        ("pool = \"staff\"", "", 25, "`pool` is missing"),
    ];
    TestBook::new(RULES, COLUMNS).run("run 2026-01").exits(0);
    for (from, to, line, words) in cases {
        let book = TestBook::new(RULES, COLUMNS);
        book.edit("book.toml", from, to).run("run 2026-01").exits(1).says(&[
            &format!("book.toml:{line}: "),
            words,
            "help: ",
        ]);
    }
}

#[test]
fn a_number_means_what_was_typed() {
    let usage = "id,start,end,sku,cost_center,quantity\nu1,2026-01-05,2026-01-05,H100,vision,1\n";
    let book = TestBook::new(&RULES.replace("2.00", "900_719_925_474_099.335"), usage);
    assert_eq!(book.total(), "900719925474099.34");
}

#[test]
fn what_is_stored_can_be_read_while_the_book_is_being_edited() {
    let book = TestBook::new(RULES, COLUMNS);
    let digest = book.json("run 2026-01")["digest"].clone();
    book.edit("book.toml", "0.6", "60").run("run 2026-01").exits(1);
    assert_eq!(book.json("statement 2026-01")["digest"], digest);
}

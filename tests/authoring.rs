//! From nothing to a bill with a policy of one's own. `scripts/test` provides the toolchains.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chargebook_format::blob::Blob;

use crate::support::{COLUMNS, FLAT, Outcome, TestBook, bills, items, repository, row};

/// Every crate here builds in one folder, a test at a time, so that serde is compiled only once.
fn workshop() -> (MutexGuard<'static, ()>, PathBuf) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    (turn, Path::new(env!("CARGO_TARGET_TMPDIR")).join("workshop"))
}

fn within(target: &Path, command: &mut Command) -> Outcome {
    Outcome::of(command.env("CARGO_TARGET_DIR", target).output().unwrap())
}

fn book_with(step: &str) -> TestBook {
    let book = TestBook::new(
        &format!(
            "costs = [\"costs.csv\"]\n{FLAT}[[step]]\nname = \"mine\"\npool = \"gpu\"\n{step}"
        ),
        &format!(
            "id,start,end,sku,cost_center,label.queue\n{}{}",
            row("u1", 80, "a").replace('\n', ",urgent\n"),
            row("u2", 10, "b").replace('\n', ",\n")
        ),
    );
    book.write("costs.csv", "period,pool,amount\n2026-01,gpu,280\n");
    book
}

fn own_bills(book: &TestBook) -> String {
    let statement = book.json("run 2026-01");
    let bills = bills(items(&statement["lines"]).iter().filter(|line| line["step"] == "mine"));
    bills.iter().map(|(name, amount)| format!("{name} {amount:.2}; ")).collect()
}

#[test]
fn each_stage_goes_from_new_through_test_and_build_to_a_bill() {
    let (_turn, target) = workshop();
    let stages = [
        ("price", "surcharge = 0.25", "a 40.00; "),
        ("adjust", "above = 100, rebate = 0.1", "a -6.00; "),
        ("allocate", "cap = 30", "a 75.00; b 25.00; "),
    ];
    // Each crate takes the last one's folder, since a new folder compiles every dependency again.
    let book = book_with("policy = \"mine/mine.wasm\"\n");
    let rules = book.read("book.toml");
    for (stage, params, expected) in stages {
        book.write("book.toml", format!("{rules}params = {{ {params} }}"));
        book.run(&format!("policy new mine --stage {stage}")).exits(0);
        book.run(&format!("policy new mine --stage {stage}")).exits(1);
        let source = book.read("mine/src/lib.rs");
        assert!(source.lines().count() < 30 && !source.contains("unsafe"));
        within(&target, Command::new(env!("CARGO")).arg("test").current_dir(book.path("mine")))
            .exits(0)
            .says(&["1 passed"]);
        within(&target, &mut book.command("policy test mine"))
            .exits(0)
            .says(&["ok", "fuel", "KiB"]);
        let built = within(&target, &mut book.command("policy build mine")).exits(0);
        let module = std::fs::read(book.path("mine/mine.wasm")).unwrap();
        built.says(&["mine.wasm", &blake3::hash(&module).to_hex()]);
        book.run("policy show mine/mine.wasm")
            .exits(0)
            .says(&[stage, params.split(' ').next().unwrap()]);
        assert_eq!(own_bills(&book), expected);
        std::fs::remove_dir_all(book.path("mine")).unwrap();
    }
}

#[test]
fn a_build_is_the_same_in_another_folder_and_names_its_source() {
    let (_turn, target) = workshop();
    let book = TestBook::empty();
    let [one, other] = ["one/mine", "quite/another/mine"].map(|folder| {
        book.run(&format!("policy new {folder} --stage price")).exits(0);
        within(&target, &mut book.command(&format!("policy build {folder}"))).exits(0);
        std::fs::read(book.path(&format!("{folder}/mine.wasm"))).unwrap()
    });
    assert!(one == other);
    let home = etcetera::home_dir().unwrap().join(".cargo");
    assert!(!String::from_utf8_lossy(&one).contains(home.to_str().unwrap()));
    let check = "policy check one/mine/mine.wasm --source quite/another/mine";
    book.run(check).exits(0).says(&["mine", "0.1.0", "rustc 1."]);
    book.edit("quite/another/mine/src/lib.rs", "\"urgent\"", "\"rush\"").run(check).exits(1);
}

#[test]
fn a_panic_shows_its_line_and_is_narrowed_to_its_record() {
    let (_turn, target) = workshop();
    let book = book_with("policy = \"mine/mine.wasm\"\nparams = { surcharge = 0.25 }");
    book.run("policy new mine --stage price").exits(0);
    within(&target, &mut book.command("policy build mine -o mended.wasm")).exits(0);
    let skip = "rules.skip(\"priority\", \"ordinary queue\")";
    book.edit("mine/src/lib.rs", skip, "panic!(\"no queue\")");
    within(&target, &mut book.command("policy build mine")).exits(0);
    let panic = ["no queue", "src/lib.rs:22"];
    within(&target, &mut book.command("policy test mine")).exits(1).says(&panic);
    book.run("run 2026-01 --save-failed call.bin").exits(3).says(&panic).says(&["policy_failed"]);
    let desk = TestBook::empty();
    for file in ["call.bin", "mended.wasm"] {
        desk.write(file, std::fs::read(book.path(file)).unwrap());
    }
    desk.run("policy rerun call.bin").exits(1).says(&panic).says(&["`u2`", "alone"]);
    desk.run("policy rerun call.bin --module mended.wasm").exits(0);
    desk.run("policy rerun mended.wasm").exits(1).says(&["not a saved call"]);
}

#[test]
fn table_cases_say_what_differs_and_where() {
    let book = TestBook::empty();
    let cases = r#"policy = "spot-discount"
[[case]]
name = "half off"
params = { discount = 0.5 }
price = 3
usage = [{ class = "spot" }]
expect = { team = -1.50 }
"#;
    book.write("cases.toml", cases).run("policy test .").exits(0);
    book.edit("cases.toml", "-1.50", "-1")
        .run("policy test .")
        .exits(1)
        .says(&["-1.50, not -1.00", "line 2"]);
    book.edit("cases.toml", "0.5", "50")
        .run("policy test .")
        .exits(1)
        .says(&["cases.toml:4", "discount"]);
    book.write("cases.toml", cases.replace("\"spot\"", "\"spto\""));
    book.run("policy test .").exits(1).says(&["cases.toml:6", "class"]);
}

#[test]
fn check_points_at_the_line_and_stores_nothing() {
    let book = book_with("policy = \"spot-discount\"\nparams = { discount = 60 }");
    let line = book.read("book.toml").lines().count();
    book.run("check").exits(1).says(&[&format!("book.toml:{line}"), "discount", "0.6"]);
    book.edit("book.toml", "60", "0.6").run("check").exits(0).says(&["2 steps", "2 usage rows"]);
    book.edit("costs.csv", "280", "lots").run("check").exits(1).says(&["costs.csv:2", "amount"]);
    assert!(!book.path(".chargebook").exists());
}

#[test]
fn a_pinned_module_stays_until_the_book_is_upgraded() {
    let book = TestBook::flat(&[row("u1", 3, "a")]);
    let current = book.json("run 2026-01")["digest"].clone();
    book.run("policy upgrade").exits(0).says(&["already"]);
    // An earlier release's module: the same code, with an empty custom section after it.
    let module = std::fs::read(repository().join("host/book/modules/rate-card.wasm")).unwrap();
    let Blob { hash, packed } = Blob::pack(&[&module[..], b"\0\x02\x01x"].concat()).unwrap();
    let packed: String = packed.iter().map(|byte| format!("{byte:02x}")).collect();
    let [module, packed] = [hash.to_string(), packed]
        .map(|hex| book.dialect(format!("x'{hex}'"), format!("'\\x{hex}'")));
    book.sql(&format!("INSERT INTO blobs VALUES ('acme', {module}, 'input', {packed}); UPDATE pins SET module = {module}")).unwrap();
    let close = book.json("close 2026-01");
    assert_ne!(close["digest"], current);
    assert_eq!(book.json("policy upgrade")[0]["from"], hash.to_string());
    assert_eq!(book.json("statement 2026-01"), close);
    assert_eq!(book.json("restate 2026-01 --reprice --reason upgrade")["digest"], current);
}

#[test]
fn a_policy_in_assemblyscript_prices_a_book() {
    let book = TestBook::new(
        "[cost_centers]\na = {}\nb = {}\n[[step]]\nname = \"mine\"\npool = \"gpu\"\npolicy = \"flat.wasm\"\nparams = { price = 2.50, spot_price = 1.1 }",
        &format!(
            "{}{}{}",
            COLUMNS.replace('\n', ",class,gpu_fraction\n"),
            row("u1", 30, "a").replace('\n', ",,\n"),
            row("u2", 7, "b").replace('\n', ",spot,1/7\n")
        ),
    );
    let mut build = Command::new("node");
    build.arg("build/main.js").arg(book.path("flat.wasm"));
    Outcome::of(build.current_dir(repository().join("tests/assemblyscript")).output().unwrap())
        .exits(0);
    assert_eq!(own_bills(&book), "a 75.00; b 1.10; ");
    book.edit("book.toml", ", spot_price = 1.1", "")
        .run("run 2026-01")
        .exits(3)
        .says(&["unrated", "no spot_price"]);
    book.edit("book.toml", "2.50", "-2.50").run("check").exits(1).says(&["must not be negative"]);
}

#[test]
fn a_toolchain_that_is_not_there_is_an_error() {
    let book = TestBook::empty();
    book.write("mine/Cargo.toml", "").write("half/cargo", "");
    for (folder, cause) in [("absent", "`absent` is no folder"), ("half", "`half` has no `rustc`")]
    {
        let mut build = book.command("policy build mine");
        let output = build.env("CHARGEBOOK_TOOLCHAIN", folder).output().unwrap();
        Outcome::of(output).exits(1).says(&["CHARGEBOOK_TOOLCHAIN", cause]);
    }
}

#[test]
fn an_unrated_record_is_named_with_the_labels_and_measures_that_it_lacks() {
    let step = |when: &str| {
        format!(
            "policy = \"formula\"\n\
             params.rules = [{{ name = \"r\", when = \"{when}\", quantity = \"quantity\", rate = \"1\" }}]"
        )
    };
    for (when, lack) in [
        ("label.queue == 'urgent'", "record `u2`, which has no `label.queue`:"),
        ("has(label.queue) and measure.load > 1", "record `u1`, which has no `measure.load`:"),
    ] {
        let statement = book_with(&step(when)).run("--format json run 2026-01").exits(3).json();
        let blockers = statement["blockers"].to_string();
        assert!(blockers.contains(lack), "{blockers}");
    }
}

//! Modules that misbehave. Each is refused, or fails its step and charges nothing.

use chargebook_sdk::abi::Writer;
use serde_json::json;

use crate::support::modules::{Module, ONE, charging, verdicts};
use crate::support::{COLUMNS, FLAT, TestBook, assert_conserved, items, row};

const OWN_STEP: &str =
    "[[step]]\nname = \"mine\"\npolicy = \"policies/mine.wasm\"\npool = \"gpu\"\n";

/// One slice, bucket and target, priced at 2.00 before the module's step.
fn book() -> TestBook {
    TestBook::new(
        &format!("{}{OWN_STEP}", FLAT.replace("b = {}\n", "")),
        &format!("{COLUMNS}{}", row("u1", 1, "a")),
    )
}

fn price() -> Module {
    Module::new("price")
}

#[test]
fn a_module_that_misbehaves_fails_its_step_and_the_next_run_works() {
    let answer = |out: Writer| price().answering(out.finish());
    let charge = |numbers| price().answering(charging(numbers, |_| {}));
    let taking = |taken: i128| {
        Module::new("adjust")
            .answering(charging([ONE; 3], |out| out.column("bucket.taken", [taken])))
    };
    let mut error = Writer::default();
    error.texts("error.message", ["no \u{1b}[2Jtariff"]);
    let mut in_longs = verdicts(&[1], &[0], &[1]);
    for (name, times) in [("charge.quantity", 1), ("charge.rate", 1), ("charge.amount", 2)] {
        in_longs.column(name, [times * ONE as i64]);
    }
    let cases = [
        (price().doing("(loop br 0)"), "fuel"),
        (
            price().doing(
                "(loop (memory.fill (i32.const 70000) (i32.const 1) (i32.const 100000)) br 0)",
            ),
            "fuel",
        ),
        (price().with("(func $deeper call $deeper)").doing("call $deeper"), "stack"),
        (price().doing("(loop (drop (memory.grow (i32.const 1000))) br 0)"), "memory"),
        (price().doing("(drop (memory.grow (i32.const -1)))"), "memory"),
        (
            price()
                .with("(table 1 funcref)")
                .doing("(drop (table.grow (ref.null func) (i32.const 100000)))"),
            "table",
        ),
        (price().doing("unreachable"), "unreachable"),
        (price().doing("(drop (i32.div_u (i32.const 1) (i32.const 0)))"), "divide by zero"),
        (price().doing("(drop (i32.load (i32.const -8)))"), "out of bounds"),
        (
            price().doing("(drop (memory.grow (i32.const 4000))) (return (i64.const 200000000))"),
            "bytes of output",
        ),
        (price().doing("(return (i64.const 0x7fffff0000000100))"), "outside its memory"),
        (price().answering(b"nonsense".to_vec()), "ABI header"),
        (price().answering([&b"CBAB\x02\0\0\0"[..], &[0; 8]].concat()), "ABI version"),
        (price().answering([&b"CBAB\x01\0\0\0"[..], &[0xff; 8]].concat()), "columns"),
        (answer(Writer::default()), "`verdict.outcome` is missing"),
        (answer(verdicts(&[2, 2], &[0, 0], &[0, 0])), "has 2 rows, not 1"),
        (answer(verdicts(&[0], &[0], &[0])), "unanswered"),
        (answer(verdicts(&[9], &[0], &[0])), "no outcome"),
        (answer(verdicts(&[2], &[1], &[0])), "not in its manifest"),
        (answer(verdicts(&[1], &[0], &[0])), "charged nothing"),
        (answer(error), "returned an error: no \\u001b[2Jtariff"),
        (charge([ONE, ONE, 2 * ONE]), "2 is not 1 x 1"),
        (answer(in_longs), "2 is not 1 x 1"),
        (charge([ONE, i128::MAX, i128::MAX]), "overflows"),
        (charge([i128::MIN; 3]), "overflows"),
        (charge([ONE, ONE * 10i128.pow(15), ONE * 10i128.pow(15)]), "past 10^15"),
        (
            price()
                .answering(charging([ONE; 3], |out| out.texts("note", ["another team's usage"]))),
            "unknown column",
        ),
        (
            price().answering(charging([ONE; 3], |out| out.column("charge.sku", [3]))),
            "did not declare",
        ),
        (taking(ONE + 1), "it takes 1.000000000001 of a bucket of 1"),
        (taking(-ONE), "it takes -1"),
        (Module::new("allocate").answering(charging([-ONE, ONE, -ONE], |_| {})), "negative"),
    ];
    let book = book();
    for (module, cause) in cases {
        book.write("policies/mine.wasm", module.bytes());
        let statement = book
            .run("--format json run 2026-01")
            .exits(3)
            .says(&["policy_failed", "step `mine`", cause])
            .json();
        assert_eq!(
            (&statement["total"], items(&statement["blockers"]).len()),
            (&json!("2.00"), 1),
            "{cause}"
        );
        assert_conserved(&statement);
    }
    book.write("policies/mine.wasm", price().bytes());
    assert_eq!(book.total(), "7.00");
}

#[test]
fn a_module_that_breaks_the_rules_of_admission_is_refused() {
    let huge = format!("(func {})", "nop ".repeat(600_000));
    let cases = [
        (price().with(r#"(import "wasi" "clock" (func))"#).bytes(), "imports `wasi.clock`"),
        (price().with("(func $first) (start $first)").bytes(), "start function"),
        (price().declaring("abi", json!(2)).bytes(), "ABI version 2"),
        (price().with(&huge).bytes(), "bytes in one function"),
        (price().with(&format!("(func (local {}))", "i32 ".repeat(10_001))).bytes(), "locals"),
        (price().with(&"(func)".repeat(20_001)).bytes(), "functions"),
        (price().with("(table 1000000 funcref)").bytes(), "table elements"),
        (price().with("(memory 9000)").bytes(), "initial memory"),
        (price().with("(memory 1)").bytes(), "multiple memories"),
        (price().with("(func (drop (v128.const i64x2 0 0)))").bytes(), "not valid"),
        (price().declaring("reads", json!(["slice.secret"])).bytes(), "reads `slice.secret`"),
        (price().declaring("reasons", json!(["line\nbreak"])).bytes(), "control character"),
        (
            price().declaring("rules", json!([{"name": "x", "on": "target", "unit": "x"}])).bytes(),
            "the price stage lacks",
        ),
        (wat::parse_str("(module)").unwrap(), "does not export its memory"),
        (b"#!/bin/sh".to_vec(), "not a core WebAssembly module"),
        (vec![0; (8 << 20) + 1], "over the limit"),
    ];
    let book = book();
    for (bytes, cause) in cases {
        book.write("policies/mine.wasm", bytes);
        book.run("run 2026-01").exits(1).says(&["book.toml:16", cause]);
        book.run("policy check policies/mine.wasm").exits(1).says(&[cause]);
    }
    assert_eq!(book.count("log"), 0);
}

#[test]
fn nothing_is_kept_from_one_call_to_the_next() {
    let once = "(if (i32.or (global.get $called) (i32.load (i32.const 200000))) (then unreachable))
                (global.set $called (i32.const 1)) (i32.store (i32.const 200000) (i32.const 1))";
    let book = book();
    book.write(
        "policies/mine.wasm",
        price().with("(global $called (mut i32) (i32.const 0))").doing(once).bytes(),
    );
    book.write(
        "usage/more.csv",
        format!(
            "{COLUMNS}{}{}",
            row("u2", 1, "a").replace("-05T", "-06T"),
            row("u3", 1, "a").replace("-05T", "-07T")
        ),
    );
    assert_eq!(book.json("--threads 1 run 2026-01")["total"], "21.00");
}

#[test]
fn a_failure_on_one_day_drops_the_whole_step_and_those_that_depend_on_it() {
    let later = r#"
[[step]]
name = "idle"
policy = "activity-based"
pool = "gpu"
params = { drivers = { gpu_hours = 1 } }
[[step]]
name = "by-charges"
policy = "activity-based"
pool = "shared"
params = { drivers = { charges = 1 } }
[[step]]
name = "by-hours"
policy = "activity-based"
pool = "staff"
params = { drivers = { gpu_hours = 1 } }
"#;
    // Its one canned verdict fits the 5th, and not the two slices of the 9th or the 20th.
    let rows = [
        row("u1", 1, "a"),
        row("u2", 2, "a").replace("-05T", "-09T"),
        row("u3", 2, "a").replace("-05T", "-20T"),
    ];
    let book = TestBook::new(
        &format!("costs = [\"costs.csv\"]\n{FLAT}{OWN_STEP}{later}"),
        &format!("{COLUMNS}{}", rows.concat()),
    );
    book.write("policies/mine.wasm", price().bytes()).write(
        "costs.csv",
        "period,pool,amount\n2026-01,gpu,99\n2026-01,shared,50\n2026-01,staff,30\n",
    );
    let runs = ["--threads 1", "--threads 7"].map(|threads| {
        book.run(&format!("--format json {threads} run 2026-01"))
            .exits(3)
            .says(&["failed on 2026-01-09", "`idle` and `by-charges` did not run"])
            .json()
    });
    assert_eq!(runs[0], runs[1]);
    assert_eq!(
        items(&runs[0]["lines"])
            .iter()
            .map(|line| line["step"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["gpu", "by-hours"]
    );
    assert_eq!(book.json("explain 2026-01 --record u1")["priced"], "2");
}

#[cfg(unix)]
#[test]
fn compiled_code_is_used_only_if_it_is_private_and_intact() {
    use std::os::unix::fs::PermissionsExt;
    let book = book();
    let cache = tempfile::tempdir().unwrap();
    book.write("policies/mine.wasm", price().bytes());
    let check = || {
        assert!(
            book.command("policy check policies/mine.wasm")
                .env("CHARGEBOOK_CACHE", cache.path())
                .output()
                .unwrap()
                .status
                .success()
        )
    };
    check();
    let file = cache.path().join("code").read_dir().unwrap().next().unwrap().unwrap().path();
    let code = std::fs::read(&file).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::write(&file, &code[..code.len() - 9]).unwrap();
    check();
    assert_eq!(std::fs::read(&file).unwrap(), code);
    std::fs::remove_file(&file).unwrap();
    std::fs::set_permissions(cache.path().join("code"), std::fs::Permissions::from_mode(0o777))
        .unwrap();
    check();
    assert!(!file.exists());
}

//! The limits of `docs/limits.md`, and those on the standard policies' parameters.

use chargebook_sdk::abi::Writer;
use serde_json::{Value, json};

use super::{KIB, Limit, MIB, When, each, limit, rules, run, stream, try_all};
use crate::support::modules::{Module, ONE, RESPONSE, verdicts};
use crate::support::{COLUMNS, FLAT, TestBook, row};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

pub fn all() -> Vec<Limit> {
    [admission(), manifests(), calls(), parameters()].into_iter().flatten().collect()
}

fn price() -> Module {
    Module::new("price")
}

fn install<'a>(book: &'a TestBook, bytes: &[u8]) -> &'a TestBook {
    let step = "[[step]]\nname = \"own\"\npolicy = \"own.wasm\"\npool = \"gpu\"\n";
    rules(book, &[FLAT, step].concat()).write("own.wasm", bytes)
}

/// A module that is loaded and set up, and never asked to price.
fn checked(name: &str, edge: usize, refusal: &str, make: fn(usize) -> Module) -> Limit {
    limit(name, edge, refusal, move |book, size| {
        install(book, &make(size).bytes());
        "check".to_owned()
    })
}

fn counted(what: &str, edge: usize, make: fn(usize) -> Module) -> Limit {
    let edge_text = chargebook_format::words::grouped(&edge.to_string());
    checked(what, edge, &format!("{what}, and the limit is {edge_text}"), make)
}

fn called(name: &str, edge: usize, refusal: &str, make: fn(usize) -> Module) -> Limit {
    limit(name, edge, refusal, move |book, size| run(install(book, &make(size).bytes()))).blocker()
}

/// A module of its own has two functions, two types and two data segments.
fn admission() -> Vec<Limit> {
    vec![
        limit("a module", 8 * MIB, "over the limit of 8 MiB", |book, size| {
            // A custom section with no name, whose length takes four bytes.
            let mut bytes = price().bytes();
            let length = size - bytes.len() - 5;
            bytes.push(0);
            bytes.extend(
                [0, 7, 14, 21].map(|bits| (length >> bits) as u8 & 0x7f | u8::from(bits < 21) << 7),
            );
            bytes.resize(size, 0);
            run(install(book, &bytes))
        }),
        counted("functions", 20_000, |count| {
            price().with(&"(func (type 0) i32.const 0)".repeat(count - 2))
        })
        .edge(When::Dear),
        counted("types", 20_000, |count| price().with(&"(type (func))".repeat(count - 2))),
        counted("data segments", 20_000, |count| price().with(&"(data \"\")".repeat(count - 2)))
            .edge(When::Dear),
        counted("bytes in one function", 512 * KIB, |size| {
            price().with(&format!("(func {})", "nop ".repeat(size - 2)))
        })
        .dear(),
        counted("locals in one function", 10_000, |count| {
            price().with(&format!("(func (local {}))", "i32 ".repeat(count)))
        }),
        counted("globals", 2000, |count| price().with(&"(global i32 (i32.const 0))".repeat(count))),
        counted("element segments", 2000, |count| price().with(&"(elem func)".repeat(count))),
        counted("tables", 1, |count| price().with(&"(table 1 funcref)".repeat(count))),
        counted("table elements", 20_000, |count| {
            price().with(&format!("(table {count} funcref)"))
        }),
        checked("initial memory", 8192, "the limit is 536,870,912", |pages| Module {
            pages,
            ..price()
        }),
        // Each local is traced back through each block, so the compiler's work is their product.
        checked("compiling", 0, "does not compile within 30 seconds and 2 GiB", |_| {
            let blocks = "(block (br_if 0 (local.get 0)))".repeat(60_000);
            let uses =
                each(9000, |n| format!("(i32.store (local.get 0) (local.get {}))", n % 4000));
            let function =
                format!("(func (param i32) (local {}) {blocks} {uses})", "i32 ".repeat(9000));
            price().with(&function.repeat(8))
        })
        .dear()
        .edge(When::Never),
    ]
}

fn listing(key: &str, count: usize, item: fn(usize) -> Value) -> Module {
    price().declaring(key, (0..count).map(item).collect())
}

fn manifests() -> Vec<Limit> {
    vec![
        counted("bytes of manifest", 256 * KIB, |size| {
            let bare = price().declaring("about", json!("")).manifest.to_string().len();
            price().declaring("about", json!("x".repeat(size - bare)))
        }),
        checked("rules", 256, "more than 256 rules", |count| {
            listing(
                "rules",
                count,
                |n| json!({"name": format!("r{n}"), "on": "slice", "unit": "x"}),
            )
        }),
        checked("reasons", 256, "1 to 256 reasons", |count| {
            listing("reasons", count, |n| json!(format!("r{n}")))
        }),
        checked("reads", 512, "more than 512 columns", |count| {
            // To mention the last one again is not to read one more.
            let names = (0..count).chain([count - 1]).map(|n| format!("slice.label.l{n}"));
            price().declaring("reads", names.collect())
        }),
        checked("a reason's text", 256, "longer than 256 bytes", |size| {
            price().declaring("reasons", json!(["x".repeat(size)]))
        }),
    ]
}

fn calls() -> Vec<Limit> {
    vec![
        // A turn takes eight units, and the request of some hundred bytes adds under a million.
        called("fuel", 125_000_000, "ran out of fuel", |turns| Module::spinning(turns as u32))
            .past(125_125_000),
        called("memory", 8192, "512 MiB", |pages| {
            price().doing(&format!("(drop (memory.grow (i32.const {})))", pages - 4))
        }),
        called("a table that grows", 20_000, "grew its table past the limit", |count| {
            let grow = format!("(drop (table.grow (ref.null func) (i32.const {count})))");
            price().with("(table 0 funcref)").doing(&grow)
        }),
        // A frame takes from 16 to 64 bytes, by the processor.
        called("the call stack", MIB / 64, "overflowed its stack", |depth| {
            let deeper = "(func $deeper (param i32)
                (if (local.get 0) (then (call $deeper (i32.sub (local.get 0) (i32.const 1))))))";
            price().with(deeper).doing(&format!("(call $deeper (i32.const {depth}))"))
        })
        .past(MIB / 16 + 1),
        called("a response", MIB + 432, "past this call's limit of 1,049,008", |size| {
            Module { pages: 32, ..price() }
                .doing(&format!("(return (i64.const {}))", RESPONSE << 32 | size))
        }),
        called("columns of a response", 8192, "more than 8192 columns", |count| {
            price().answering(
                [&b"CBAB\x01\0\0\0\x10\0\0\0"[..], &(count as u32).to_le_bytes()].concat(),
            )
        })
        .edge(When::Never),
        // The count is one byte, so 256 is read as none.
        called("charges on a verdict", 255, "invalid response", |count| {
            let mut out = verdicts(&[1], &[0], &[count as u8]);
            for column in ["charge.quantity", "charge.rate", "charge.amount"] {
                out.column(column, vec![ONE; count]);
            }
            price().answering(out.finish())
        }),
        called("mentions of reads", 51_200, "more than 51,200 times", |count| {
            let mut out = Writer::default();
            let read = out.text("slice.quantity");
            out.column("setup.reads", vec![read; count]);
            Module { setup: out.finish(), pages: 32, ..price() }
        }),
        limit("any response", 128 * MIB, "limit of 134,217,728", |book, size| {
            let rule = |n| json!({"name": format!("r{n}"), "on": "slice", "unit": "x"});
            let answer = format!("(return (i64.const {}))", RESPONSE << 32 | size);
            let module = Module { pages: 2100, ..listing("rules", 256, rule) }.doing(&answer);
            // With 256 verdicts on each, their own allowance would be more.
            stream(
                book,
                "usage/usage.csv",
                COLUMNS,
                (0..1300).map(|n| row(&format!("u{n}"), 1, "a")),
            );
            run(install(book, &module.bytes()))
        })
        .blocker()
        .edge(When::Never),
        called("names in a setup", 200_000, "more than 200,000 names", |count| {
            let mut out = Writer::default();
            let sku = out.text("h100");
            out.column("setup.skus", vec![sku; count]);
            Module { setup: out.finish(), pages: 32, ..price() }
        })
        .edge(When::Dear),
        limit("a request", 128 * MIB, "a request of over 128 MiB", |book, size| {
            let reads: Value = (0..4).map(|n| format!("slice.label.l{n}")).collect();
            let filler = "x".repeat(size / 2048 / 4 - 5);
            let labelled = |n| {
                let labels = each(4, |label| format!(",{filler}{label}{n:04}"));
                format!("u{n},2026-01-05T00:00:00Z,2026-01-05T01:00:00Z,H100,a{labels}\n")
            };
            let head = "id,start,end,sku,cost_center,label.l0,label.l1,label.l2,label.l3\n";
            stream(book, "usage/usage.csv", head, (0..2048).map(labelled));
            run(install(book, &price().declaring("reads", reads).bytes()))
        })
        .blocker()
        .dear()
        .edge(When::Never)
        .mib(2048),
    ]
}

fn standard(
    policy: &'static str,
    what: &str,
    edge: usize,
    refusal: &str,
    params: fn(usize) -> String,
) -> Limit {
    limit(&format!("{policy}: {what}"), edge, refusal, move |book, size| {
        let step = format!("[[step]]\nname = \"it\"\npolicy = \"{policy}\"\npool = \"gpu\"\n");
        let others = each(if policy == "reciprocal" { size - 1 } else { 0 }, |n| {
            format!(
                "[[step]]\nname = \"p{n}\"\npolicy = \"fixed-split\"\npool = \"p{n}\"\nparams.weights.a = 1\n"
            )
        });
        rules(book, &format!("{FLAT}{others}{step}params = {{ {} }}\n", params(size)));
        "check".to_owned()
    })
}

fn rate(expression: &str) -> String {
    format!("rules = [{{ name = \"r\", quantity = \"quantity\", rate = \"{expression}\" }}]")
}

fn parameters() -> Vec<Limit> {
    vec![
        standard("tiers", "tiers", 32, "1 to 32 tiers", |count| {
            let tiers = each(count, |n| format!("{{ up_to = {}, price = 1 }},", n + 1));
            format!("sku = \"*\", mode = \"volume\", tiers = [{tiers}]")
        }),
        standard("reciprocal", "pools", 32, "1 to 32 pools", |count| {
            format!("pools = [{}\"gpu\"]", each(count - 1, |n| format!("\"p{n}\",")))
        }),
        standard("energy", "overhead", 10_000, "not from 1 to 10", |thousandths| {
            format!("price = 1, overhead = {{ gpu = {thousandths}e-3 }}")
        }),
        standard("energy", "carbon", 10_000, "more than any grid emits", |grams| {
            format!("price = 1, carbon_price = 1, kg_per_kwh = {grams}e-3")
        }),
        standard("formula", "rules", 32, "1 to 32 rules", |count| {
            let rule = |n| format!("{{ name = \"r{n}\", quantity = \"quantity\", rate = \"1\" }},");
            format!("rules = [{}]", each(count, rule))
        }),
        standard("formula", "characters", 1000, "longer than 1000 characters", |size| {
            rate(&format!("1{}+1", " ".repeat(size - 3)))
        }),
        standard("formula", "nesting", 32, "more than 32 deep", |depth| {
            rate(&format!("1{}", "+1".repeat(depth - 1)))
        }),
    ]
}

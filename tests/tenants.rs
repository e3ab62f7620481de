//! What whoever runs the service does to tenants: moves, suspends, limits and removes them.

use std::io::Read;

use serde_json::{Value, json};

use crate::retention::{amounts, month_rows, two_closed_months};
use crate::support::server::{Server, User};
use crate::support::{COLUMNS, TestBook, items, row};

/// How many tables have a column `tenant`, of those whose names pass a test in SQL.
fn tenant_tables(book: &TestBook, test: &str) -> i64 {
    let columns = book.dialect(
        "(SELECT t.name AS table_name, c.name AS column_name
          FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table')",
        "information_schema.columns",
    );
    let sql = format!("SELECT count(*) FROM {columns} WHERE column_name = 'tenant' AND {test}");
    book.sql(&sql).unwrap()[0]
}

/// Each member of an export, by name.
fn members(book: &TestBook, file: &str) -> std::collections::BTreeMap<String, Vec<u8>> {
    let mut zip = zip::ZipArchive::new(std::fs::File::open(book.path(file)).unwrap()).unwrap();
    let member = |index| {
        let (mut member, mut bytes) = (zip.by_index(index).ok()?, Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        Some((member.name().unwrap().into_owned(), bytes))
    };
    (0..).map_while(member).collect()
}

#[test]
fn a_tenant_moves_to_postgresql_and_back_and_is_removed_from_each_alone() {
    let [lite, server] = [TestBook::on_sqlite(), TestBook::on_postgres()];
    two_closed_months(&lite);
    lite.write("late.csv", [COLUMNS, &row("late", 1, "b")].concat());
    lite.run("ingest late.csv").exits(0);
    lite.run("restate 2026-01 --reason late").exits(0);
    lite.run("token create --name ann").exits(0);
    lite.run("archive create 2026-01 --bundle january.zip").exits(0);
    let key = lite.json("key")["key"].clone();
    let usage = lite.read("usage/usage.csv");
    let keys = server.path("../keys");
    server.write("book.toml", lite.read("book.toml"));
    for book in [&lite, &server] {
        book.write("other/book.toml", lite.read("book.toml").replace("acme", "globex"));
        book.write("other/usage/usage.csv", [COLUMNS, &month_rows(1, 5)].concat());
        book.run(&format!("-C other --db {} close 2026-01", book.url())).exits(0);
    }

    lite.run("tenant export acm -o x.zip").exits(1).says(&["did you mean `acme`"]);
    lite.run("tenant export acme -o early.zip").exits(0).says(&["no private key"]);
    lite.run("tenant export acme -o early.zip").exits(1).says(&["exists"]);
    lite.run("tenant remove acme --exported early.zip").exits(1).says(&["only a suspended"]);
    lite.run("tenant suspend acme --reason moving").exits(0);
    lite.run("tenant export acme -o acme.zip --keys-to keys").exits(0).says(&["1 private key"]);
    let key_file = lite.path("keys").read_dir().unwrap().next().unwrap().unwrap();
    let secret = std::fs::read_to_string(key_file.path()).unwrap();
    let exported = members(&lite, "acme.zip");
    let has = |text: &str| exported.values().any(|it| String::from_utf8_lossy(it).contains(text));
    assert!(has("moving") && !has(secret.trim()) && !has("globex"));
    let manifest: Value = serde_json::from_slice(&exported["tenant.json"]).unwrap();
    let listed = items(&manifest["tables"]).iter().map(|it| it["name"].as_str().unwrap());
    let listed = Vec::from_iter(listed).join("', '");
    let left_out = "'blobs', 'blob_objects', 'leases', 'wrapped_keys'";
    assert!(!listed.contains("wrapped_keys"));
    for book in [&lite, &server] {
        let missed = tenant_tables(book, &format!("table_name NOT IN ('{listed}', {left_out})"));
        assert_eq!(missed, 0, "a table with a column `tenant` must refer to `tenants`");
    }

    let whole = std::fs::read(lite.path("acme.zip")).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    server.write("acme.zip", &whole).write("damaged.zip", &damaged);
    server.run("tenant import damaged.zip").exits(1).says(&["not a whole export"]);
    server.run("tenant import book.toml").exits(1).says(&["not a whole export"]);
    assert_eq!(server.count("tenants"), 1);
    server.run("tenant import acme.zip").exits(0).says(&["suspended", "2026-01"]);
    server.run("tenant import acme.zip").exits(1).says(&["already"]);
    server.run("tenant export acme -o again.zip").exits(0);
    assert!(members(&server, "again.zip") == exported);
    let partly = server.run("verify --all-tenants").exits(1);
    partly.says(&["failed", "sound", "`acme`", "private key is missing"]);
    std::fs::copy(key_file.path(), keys.join(key_file.file_name())).unwrap();

    server.run("tenant resume acme").exits(0);
    let january = lite.path("january.zip").display().to_string();
    server.run(&format!("archive restore 2026-01 --bundle {january}")).exits(0);
    server.write("usage/usage.csv", usage + &month_rows(3, 3));
    assert_eq!(amounts(&server.json("close 2026-03")), "a 6.00, b 4.00");
    server.run("tenant suspend acme --reason 'moving back'").exits(0);
    server.run("tenant export acme -o back.zip").exits(0);

    lite.write("damaged.zip", damaged).run("tenant export globex -o globex.zip").exits(0);
    lite.run("tenant remove acme").exits(2).says(&["--exported", "--without-export"]);
    lite.run("tenant create Acme").exits(1).says(&["differs only in letter case"]);
    for (proof, words) in [
        ("--without-export globex", "check which tenant"),
        ("--exported early.zip", "has changed since"),
        ("--exported globex.zip", "of another tenant"),
        ("--exported damaged.zip", "not a whole export"),
    ] {
        lite.run(&format!("tenant remove acme {proof}")).exits(1).says(&[words]);
    }
    for (book, proof) in [(&lite, "--exported acme.zip"), (&server, "--without-export acme")] {
        book.run(&format!("tenant remove acme {proof}")).exits(0);
        // Every table refers to `tenants`, so none has a row of a tenant that is not there.
        let left = book.json("tenant list");
        assert_eq!((items(&left).len(), &left[0]["tenant"]), (1, &json!("globex")));
        assert_eq!(book.json("verify --all-tenants")[0]["verified"]["closings"], 1);
        assert!(book.sql("DELETE FROM log").unwrap_err().to_string().contains("append-only"));
    }

    lite.run(&format!("tenant import {}", server.path("back.zip").display())).exits(0);
    assert_eq!(lite.json("verify")["closings"], 4);
    lite.run("bundle 2026-03 -o march.zip").exits(0);
    lite.run(&format!("replay march.zip --key {key}")).exits(0);
    assert_eq!(amounts(&lite.json("statement 2026-01 --corrected")), "a 14.00, b 6.00");
}

#[test]
fn a_tenant_is_suspended_and_limited_while_its_neighbour_is_served() {
    let home = TestBook::empty();
    for name in ["acme", "globex", "slow"] {
        home.run(&format!("tenant create {name}")).exits(0);
    }
    home.run("tenant create acme").exits(1).says(&["already"]);
    home.run("verify --all-tenants").exits(1).says(&["nothing of any tenant"]);
    let limits = "[tenants.acme]\nstorage_mib = 1\n[tenants.slow]\nrequests_per_minute = 2";
    let server = Server::start(home.write("settings.toml", limits), "--config settings.toml");
    let book = TestBook::flat(&[row("u1", 1, "a")]);
    let acme = server.host(&book, "acme");
    let globex = server.host(book.edit("book.toml", "acme", "globex"), "globex");
    let slow: User = server.user("slow", "");
    assert_eq!([0; 3].map(|_| slow.get("/jobs").status), [200, 200, 429]);

    // Random ids do not compress.
    let id = |n: u32| blake3::hash(&n.to_le_bytes()).to_hex().to_string();
    let large = COLUMNS.to_owned() + &String::from_iter((0..32_000).map(|n| row(&id(n), 1, "b")));
    acme.send("POST /usage", &large).is(413).says("storage_limit").says("1 MiB");
    globex.send("POST /usage", &large).is(200);
    assert_eq!(amounts(&acme.job("/periods/2026-01/close", json!({}))), "a 2.00");
    let size = |at: usize| home.json("tenant list")[at]["database_bytes"].as_u64().unwrap();
    assert!(size(0) < 1 << 20 && size(1) > 1 << 20);

    home.run("tenant suspend acme --reason unpaid").exits(0);
    acme.get("/periods/2026-01/statement").is(403).says("suspended").says("unpaid");
    acme.run(&home, "tenant resume acme").exits(1).says(&["does not work with --server"]);
    globex.get("/log").is(200);
    assert_eq!(home.json("tenant list")[0]["suspended"], "unpaid");
    home.run("tenant resume acme").exits(0);
    acme.get("/log").is(200).says("suspended the tenant");
    acme.run(&home, "verify --months 1").exits(0).says(&["sound"]);
}

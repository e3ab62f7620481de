//! The id index: `verify` holds it against the stored usage, and a hit in it is confirmed.

use crate::support::{COLUMNS, TestBook, row};

/// Four pages of ids, then repeats, an amendment, a void by id and a void by source.
fn book() -> TestBook {
    let rows: Vec<String> = (0..20_000).map(|id| row(&format!("u{id}"), 1, "a")).collect();
    let book = TestBook::flat(&rows);
    let more = [COLUMNS, &row("u1", 1, "a"), &row("u2", 2, "a"), &row("new", 1, "b").repeat(2)];
    book.write("more.csv", more.concat()).write("gone.csv", [COLUMNS, &row("g", 1, "a")].concat());
    for line in [
        "ingest usage/usage.csv gone.csv",
        "ingest more.csv --amend --reason longer",
        "void u3 u4 --reason tests",
        "void --source gone.csv --reason tests",
    ] {
        book.run(line).exits(0);
    }
    book
}

#[test]
fn verify_finds_an_index_that_has_lost_gained_or_moved_ids() {
    let book = book();
    // `more.csv` adds three records and withdraws one.
    assert_eq!(book.json("verify")["ids"], 20_000 + 1 + 4 + 2);
    book.sql(
        "CREATE TABLE runs AS SELECT * FROM id_runs; CREATE TABLE pages AS SELECT * FROM id_pages",
    )
    .unwrap();
    let damages = [
        ("DELETE FROM id_pages WHERE page = 2", "does not have the ids of segment 0"),
        ("DELETE FROM id_pages; DELETE FROM id_runs", "does not have the ids"),
        ("UPDATE id_pages SET entries = substr(entries, 1, 10) WHERE page = 1", "does not have the ids"),
        ("UPDATE id_pages SET entries = substr(entries, 1, 9) WHERE page = 1", "is damaged"),
        ("UPDATE id_pages SET entries = (SELECT entries FROM pages WHERE page = 2) WHERE page = 1", "out of order"),
        ("UPDATE id_runs SET page_bits = 3 WHERE first_segment = 0", "out of order"),
        (
            "INSERT INTO id_runs SELECT tenant, 90, entries, page_bits FROM runs WHERE first_segment = 0;
             INSERT INTO id_pages SELECT tenant, 90, page, entries FROM pages WHERE first_segment = 0",
            "names a segment that is not stored",
        ),
    ];
    for (sql, cause) in damages {
        book.sql(sql).unwrap();
        book.run("verify").exits(1).says(&["damaged", "id index", cause]);
        book.sql(
            "DELETE FROM id_pages; DELETE FROM id_runs;
             INSERT INTO id_runs SELECT * FROM runs; INSERT INTO id_pages SELECT * FROM pages",
        )
        .unwrap();
    }
    book.run("verify").exits(0);
}

#[test]
fn a_large_load_tells_a_lone_repeat_from_an_id_with_the_same_hash() {
    let (stored, twin) = ("id164512", "id2076877");
    let hash = |id: &str| xxhash_rust::xxh3::xxh3_64(id.as_bytes()) >> 24;
    assert_eq!(hash(stored), hash(twin));
    let book = TestBook::flat(&[row(stored, 1, "a")]);
    book.run("ingest usage/usage.csv").exits(0);
    let load = |name: &str, last: String| {
        let rows = String::from_iter((0..5000).map(|id| row(&format!("{name}{id}"), 1, "b")));
        book.write(name, [COLUMNS, &rows, &last].concat())
            .run(&format!("--format json ingest {name}"))
    };
    load("changed.csv", row(stored, 2, "a")).exits(1).says(&["is already stored"]);
    assert_eq!(load("twin.csv", row(twin, 2, "a")).exits(0).json()["loaded"][0]["added"], 5001);
    assert_eq!(load("again.csv", row(twin, 2, "a")).exits(0).json()["loaded"][0]["repeated"], 1);
    book.run("verify").exits(0);
}

//! Files that are refused until the book says how they are written.

use chargebook_book::FILE_NAME;
use chargebook_format::blob::Hash;
use chargebook_format::rules::Tree;
use rust_xlsxwriter::{Format, Workbook};

use crate::forms::{CLEAN, COLUMNS, encoded, sheet, utf16, xlsx};
use crate::outcome::assert_says;
use crate::support::{Folder, book_with};

#[test]
fn an_ambiguous_number_is_refused_until_the_book_settles_it() {
    for (costs, by_point, by_comma) in [
        ("period;pool;amount\n2026-01;ops;1.250\n", "ops 1.25", "ops 1250"),
        ("period,pool,amount\n2026-01,ops,\"1,250\"\n", "ops 1250", "ops 1.25"),
    ] {
        let folder = Folder::with_costs(costs);
        folder.read().assert_refused(&["costs:2: amount", "250` is ambiguous", "decimal_mark"]);
        assert_eq!(folder.add_at_top("decimal_mark = \".\"").read().costs(), by_point);
        assert_eq!(folder.add_entry("costs", "decimal_mark = \",\"").read().costs(), by_comma);
    }
}

#[test]
fn a_decimal_comma_in_the_book_never_multiplies_a_clean_number() {
    let folder = Folder::with_costs(xlsx("period,pool,amount\n2026-01,ops,1.251"));
    assert_eq!(folder.add_at_top("decimal_mark = \",\"").read().costs(), "ops 1.251");
    folder.write("costs", r#"{"period":"2026-01","pool":"ops","amount":2.251}"#);
    assert_eq!(folder.read().costs(), "ops 2.251");
    folder.write("costs", "period,pool,amount\n2026-01,ops,1.251\n2026-01,ops,0.5\n");
    folder.read().assert_refused(&["go against book.toml"]);
}

#[test]
fn date_order_settles_a_date() {
    let usage =
        |day: &str| Folder::with_usage(format!("{COLUMNS}u1,{day} 00:00,{day} 10:00,H100,a\n"));
    for (order, day) in [("mdy", "2026-01-05"), ("DD/MM/YYYY", "2026-05-01")] {
        let folder = usage("01/05/2026");
        folder.add_at_top(&format!("date_order = \"{order}\""));
        assert_eq!(folder.read().facts(), usage(day).read().facts(), "{order}");
    }
}

#[test]
fn a_files_fingerprint_covers_the_settings_that_apply_to_it() {
    let fingerprint = |keys: &str| {
        book_with(keys).unwrap().file_settings().fingerprint("usage/a.csv", Hash::of(b"rows"))
    };
    let plain = fingerprint("");
    assert_ne!(fingerprint("date_order = \"dmy\""), plain);
    assert_ne!(fingerprint("[[files]]\npath = \"a.csv\"\nignore = \"note\""), plain);
    assert_eq!(fingerprint("[[files]]\npath = \"b.csv\"\nignore = \"note\""), plain);
}

#[test]
fn a_file_may_have_its_own_time_zone() {
    let folder =
        Folder::with_usage(format!("{COLUMNS}u1,2026-02-01 07:00,2026-02-01 10:00,H100,a\n"));
    folder.add_entry("usage.csv", "timezone = \"Asia/Tokyo\"");
    let in_utc = format!("{COLUMNS}u1,2026-01-31T22:00:00Z,2026-02-01T01:00:00Z,H100,a\n");
    assert_eq!(folder.read().facts(), Folder::with_usage(in_utc).read().facts());
}

#[test]
fn text_that_is_not_utf8_is_refused_until_its_encoding_is_named() {
    let texts = [
        ("Łódź", encoding_rs::WINDOWS_1250),
        ("Обучение", encoding_rs::WINDOWS_1251),
        ("Café", encoding_rs::WINDOWS_1252),
    ];
    let json = "\n{\"id\":1,\"start\":\"2026-01-05\",\"end\":\"2026-01-06\",\"sku\":\"H100\",\"cost_center\":\"a\",\"workload\":\"Café\"}";
    for ((word, encoding), file) in texts.into_iter().zip([CLEAN, CLEAN, json]) {
        let text = file.replace("Café", word);
        let folder = Folder::with_usage(encoded(&text, encoding));
        folder.read().assert_refused(&["usage.csv:2: the text is not UTF-8", "`encoding = "]);
        folder.add_entry("*.csv", &format!("encoding = \"{}\"", encoding.name()));
        let clean = Folder::with_usage(&text).read().facts();
        assert_eq!(folder.read().facts(), clean);
        // A byte-order mark overrides the book.
        folder.write("usage/usage.csv", format!("\u{feff}{text}"));
        assert_eq!(folder.read().facts(), clean);
    }
}

#[test]
fn a_book_that_is_not_utf8_is_refused_by_its_line() {
    let folder = Folder::new();
    let text = format!("\n# Łódź\n{}", folder.text());
    folder.write(FILE_NAME, encoded(&text, encoding_rs::WINDOWS_1250));
    assert_says(folder.open(), &["book.toml:2", "not UTF-8"]);
}

#[test]
fn the_book_itself_may_be_utf16_with_accents_apart() {
    let folder = Folder::with_usage(format!("{COLUMNS}u1,2026-01-05,2026-01-06,H100,é\n"));
    let text = folder.text().replace("b = {}", "\"e\u{301}\"\u{a0}= {}").replace('\n', "\r\n");
    folder.write(FILE_NAME, utf16(&text, u16::to_le_bytes));
    let tree = Tree::new(&folder.open().unwrap().rules.cost_centers).unwrap();
    assert!(tree.find("é").is_some());
    let facts = folder.read().facts();
    assert_eq!(facts.ids(), ["u1"]);
    assert!(facts.records[0].1.contains("\"é\""), "{facts:?}");
}

#[test]
fn a_workbook_that_is_ambiguous_is_refused_by_its_row() {
    let mut workbook = Workbook::new();
    sheet(&mut workbook, "Plan", &["period,pool,amount", "2026-01,ops,1"]);
    sheet(
        &mut workbook,
        "Actual",
        &["period,pool,amount,description", "2026-01,ops,2,two\nlines", ",,,,,a note"],
    );
    sheet(
        &mut workbook,
        "Wrong",
        &["period,pool,amount,description", "2026-01,ops,2,two\nlines", "", "2026-01,ops,lots"],
    );
    let merged =
        sheet(&mut workbook, "Merged", &["period,pool,amount", "2026-01,,1", "2026-01,,2"]);
    merged.merge_range(1, 1, 2, 1, "ops", &Format::new()).unwrap();
    let bytes = workbook.save_to_buffer().unwrap();
    let read_sheet = |name: &str| {
        Folder::with_costs(&bytes).add_entry("costs", &format!("sheet = \"{name}\"")).read()
    };
    Folder::with_costs(&bytes).read().assert_refused(&["`Plan`", "more than one", "`sheet`"]);
    assert_eq!(read_sheet("actual").costs(), "ops 2");
    read_sheet("Wrong").assert_refused(&["costs:4: amount"]);
    read_sheet("Merged").assert_refused(&["costs:2", "merged"]);
    read_sheet("Other").assert_refused(&["no sheet `Other`"]);
}

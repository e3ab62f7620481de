//! Workbooks that leave doubt, and files that are damaged.

use std::io::Write;

use rust_xlsxwriter::{Format, Workbook};

use super::{CLEAN, at_end, costs_book, gzip, sheet, usage_book, xlsx};
use crate::support::{COLUMNS, FLAT, TestBook};

#[test]
fn a_workbook_that_leaves_doubt_is_refused_by_its_row() {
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
    let book = costs_book(workbook.save_to_buffer().unwrap());
    book.run("run 2026-01").exits(1).says(&["`Plan`", "more than one", "`sheet`"]);
    at_end(&book, "[[files]]\npath = \"costs\"\nsheet = \"actual\"");
    assert_eq!(book.total(), "2.00");
    book.edit("book.toml", "actual", "Wrong")
        .run("run 2026-01")
        .exits(1)
        .says(&["costs:4: amount"]);
    book.edit("book.toml", "Wrong", "Merged")
        .run("run 2026-01")
        .exits(1)
        .says(&["costs:2", "merged"]);
    book.edit("book.toml", "Merged", "Other")
        .run("run 2026-01")
        .exits(1)
        .says(&["no sheet `Other`"]);
}

/// A workbook whose one sheet has these rows, as XML.
fn xlsx_with(rows: &str) -> Vec<u8> {
    let mut plain = zip::ZipArchive::new(std::io::Cursor::new(xlsx(COLUMNS))).unwrap();
    let (mut out, name) =
        (zip::ZipWriter::new(std::io::Cursor::new(Vec::new())), "xl/worksheets/sheet1.xml");
    let sheet = std::io::read_to_string(plain.by_name(name).unwrap()).unwrap();
    for index in 0..plain.len() {
        let part = plain.by_index(index).unwrap();
        if part.name_raw() != name.as_bytes() {
            out.raw_copy_file(part).unwrap();
        }
    }
    out.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    out.write_all(sheet.replace("</sheetData>", &format!("{rows}</sheetData>")).as_bytes())
        .unwrap();
    out.finish().unwrap().into_inner()
}

#[test]
fn a_file_that_is_damaged_or_unpacks_without_end_is_refused() {
    let far_right: String =
        (2..50_000).map(|row| format!("<row><c r=\"BYA{row}\"><v>1</v></c></row>")).collect();
    let blank = gzip(vec![b'\n'; 1 << 20]).repeat(100);
    let cut = |bytes: Vec<u8>| bytes[..bytes.len() - 30].to_vec();
    let files = [
        ([gzip(COLUMNS), blank.clone()].concat(), "500 times"),
        (xlsx_with(&" ".repeat(65 << 20)), "limit of 64 MiB"),
        (xlsx_with(&far_right), "limit of"),
        (xlsx_with("<row><c r=\"XFD1048576\"><v>1</v></c></row>"), "past 2,048 columns"),
        (
            xlsx_with("<row><c r=\"A2\"><f>1+1</f></c></row>"),
            "usage.csv:2: a formula has no result",
        ),
        (xlsx_with("<row><c r=\"A99999999999\"><v>1</v></c></row>"), "1,048,576 rows"),
        (cut(gzip(CLEAN)), "cut short"),
        (cut(xlsx(CLEAN)), "no xlsx workbook"),
        (gzip(gzip(CLEAN)), "compressed twice"),
    ];
    for (bytes, cause) in files {
        usage_book(bytes).run("run 2026-01").exits(1).says(&[cause]);
    }
    let book = TestBook::new(&format!("tables = {{ t = \"t\" }}\n{FLAT}"), COLUMNS);
    book.write("t", [gzip("a,b\n"), blank].concat())
        .run("check")
        .exits(1)
        .says(&["limit of 16 MiB"]);
}

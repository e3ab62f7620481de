//! Files that are damaged, or that unpack without end.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::support::forms::{CLEAN, COLUMNS, gzip, xlsx};
use crate::support::{read, read_usage};

/// A workbook whose one sheet has these rows, as XML.
fn xlsx_with(rows: &str) -> Vec<u8> {
    let mut plain = ZipArchive::new(Cursor::new(xlsx(COLUMNS))).unwrap();
    let mut out = ZipWriter::new(Cursor::new(Vec::new()));
    let name = "xl/worksheets/sheet1.xml";
    let sheet = std::io::read_to_string(plain.by_name(name).unwrap()).unwrap();
    for index in 0..plain.len() {
        let part = plain.by_index(index).unwrap();
        if part.name_raw() != name.as_bytes() {
            out.raw_copy_file(part).unwrap();
        }
    }
    out.start_file(name, SimpleFileOptions::default()).unwrap();
    out.write_all(sheet.replace("</sheetData>", &format!("{rows}</sheetData>")).as_bytes())
        .unwrap();
    out.finish().unwrap().into_inner()
}

/// A header, and then 100 MiB of blank lines, in gzip.
fn endless(header: &str) -> Vec<u8> {
    [gzip(header), gzip(vec![b'\n'; 1 << 20]).repeat(100)].concat()
}

#[test]
fn usage_that_unpacks_without_end_is_refused() {
    read_usage(endless(COLUMNS)).assert_refused(&["500 times"]);
}

#[test]
fn a_table_that_unpacks_without_end_is_refused() {
    read(&[("table", endless("a,b\n"))]).assert_refused(&["limit of 16 MiB"]);
}

#[test]
fn a_workbook_that_unpacks_without_end_is_refused() {
    read_usage(xlsx_with(&" ".repeat(65 << 20))).assert_refused(&["limit of 64 MiB"]);
}

#[test]
fn a_workbook_whose_cells_lie_far_to_the_right_is_refused() {
    let far_right: String =
        (2..50_000).map(|row| format!("<row><c r=\"BYA{row}\"><v>1</v></c></row>")).collect();
    read_usage(xlsx_with(&far_right)).assert_refused(&["limit of"]);
}

#[test]
fn a_file_that_is_damaged_is_refused() {
    let cut = |bytes: Vec<u8>| bytes[..bytes.len() - 30].to_vec();
    let files = [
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
        read_usage(bytes).assert_refused(&[cause]);
    }
}

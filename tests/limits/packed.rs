//! The limits of `docs/limits.md`, on gzip and on workbooks.

use std::io::{Cursor, Write};

use rust_xlsxwriter::Workbook;
use zip::write::SimpleFileOptions;

use super::{GIB, KIB, Limit, MIB, When, limit, padded, sparse, try_all};
use crate::saved_files::gzip;
use crate::support::forge::members;
use crate::support::{COLUMNS, TestBook, row};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

fn ingest(book: &TestBook, bytes: Vec<u8>) -> String {
    book.write("sent", bytes);
    "ingest sent".to_owned()
}

/// Text of that size, from blank lines that shrink a thousand times.
pub fn blank_after(head: &str, size: usize) -> Vec<u8> {
    let blank = gzip("\n".repeat(MIB)).repeat(size / MIB - 1);
    [gzip(padded(head, "\n", MIB + size % MIB)), blank].concat()
}

/// Gzip of about that size, which unpacks to nothing.
pub fn ballast(size: usize) -> Vec<u8> {
    let empty = gzip("");
    empty.repeat(size.div_ceil(empty.len()))
}

/// It has one record, on the row with that index.
fn workbook(sheets: usize, index: u32) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, COLUMNS.trim_end().split(',')).unwrap();
    sheet.write_row(index, 0, row("u1", 1, "a").trim_end().split(',')).unwrap();
    (1..sheets).for_each(|_| _ = workbook.add_worksheet());
    workbook.save_to_buffer().unwrap()
}

/// A zip file of these members, and one more with that many spaces.
pub fn zip_with(
    parts: impl IntoIterator<Item = (String, Vec<u8>)>,
    name: &str,
    size: usize,
) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in parts.into_iter().filter(|part| part.0 != name) {
        zip.start_file(name, stored).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    let spaces = vec![b' '; MIB];
    (0..size).step_by(MIB).for_each(|at| zip.write_all(&spaces[..MIB.min(size - at)]).unwrap());
    zip.finish().unwrap().into_inner()
}

/// A workbook whose sheets, or else whose other parts, unpack to that size.
fn swollen(book: &TestBook, of_sheets: bool, size: usize) -> String {
    let parts = members(&workbook(1, 1));
    let own = parts.iter().filter(|(name, _)| name.contains("/sheet") == of_sheets);
    let rest = size - own.map(|(_, bytes)| bytes.len()).sum::<usize>();
    ingest(book, zip_with(parts, if of_sheets { "sheet-spare" } else { "spare" }, rest))
}

pub fn all() -> Vec<Limit> {
    vec![
        limit("small gzip, unpacked", 64 * MIB, "500 times its size", |book, size| {
            ingest(book, blank_after(COLUMNS, size))
        })
        .dear(),
        limit("large gzip, unpacked", 499, "500 times its size", |book, times| {
            let text = blank_after(COLUMNS, 80 * MIB);
            ingest(book, [ballast(80 * MIB / times - text.len()), text].concat())
        })
        .past(501)
        .dear(),
        limit("a workbook", 256 * MIB, "over the limit of 256 MiB", |book, size| {
            sparse(book, "sent", "PK\x03\x04", size);
            "ingest sent".to_owned()
        })
        .edge(When::Never)
        .mib(1024),
        limit("sheets", 256, "more than 256 sheets", |book, count| {
            ingest(book, workbook(count, 1))
        }),
        limit("sheets, unpacked", GIB, "its limit of 1024 MiB", |book, size| {
            swollen(book, true, size)
        })
        .dear(),
        limit("other parts, unpacked", 128 * MIB, "its limit of 128 MiB", |book, size| {
            swollen(book, false, size)
        })
        .dear(),
        limit("a sheet's rows", 1 << 20, "1,048,576 rows", |book, count| {
            let mut parts = members(&workbook(1, 76));
            let sheet = parts.get_mut("xl/worksheets/sheet1.xml").unwrap();
            *sheet = String::from_utf8_lossy(sheet).replace("77\"", &format!("{count}\"")).into();
            ingest(book, zip_with(parts, "spare", KIB))
        }),
        limit("a sheet's columns", 2048, "past 2,048 columns", |book, count| {
            let mut workbook = Workbook::new();
            let sheet = workbook.add_worksheet();
            let labels = (5..count).map(|n| format!("label.l{n}"));
            sheet
                .write_row(0, 0, COLUMNS.trim_end().split(',').map(str::to_owned).chain(labels))
                .unwrap();
            sheet.write_row(1, 0, row("u1", 1, "a").trim_end().split(',')).unwrap();
            ingest(book, workbook.save_to_buffer().unwrap())
        }),
    ]
}

//! Made-up files, and the forms in which people save them. The tests of the book and of the binary
//! use this module too.

use std::io::Write;

use encoding_rs::Encoding;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};

pub const COLUMNS: &str = "id,start,end,sku,cost_center\n";

pub const CLEAN: &str = "id,start,end,sku,cost_center,gpu_fraction,energy_kwh,workload\n\
    u1,2026-01-05T00:00:00Z,2026-01-05T10:00:00Z,H100,a,0.25,1234.5,Café\n\
    u2,2026-01-25T13:30:00Z,2026-01-26T00:00:00Z,H100,b,1,2000,\n";

/// Costs of January under `DESCRIBED`: 1,200 in the pool `ops`, and 50 in `net`.
pub const DETAILS: &str = "2026-01,ops,Lease,900\n2026-01,ops,Power,300\n2026-01,net,Transit,50\n";
pub const DESCRIBED: &str = "period,pool,description,amount\n";

/// Costs of 1,000 USD, and of some amount in another currency: each file, that amount and its code.
pub const FOREIGN_COSTS: [(&str, &str, &str); 4] = [
    (
        "period,pool,amount,Currency\n2026-01,ops,1000,usd\n2026-01,ops,¥150000,JPY\n",
        "150000",
        "JPY",
    ),
    ("period,pool,amount,ccy\n2026-01,ops,1000,\n2026-01,ops,$70,CAD\n", "70", "CAD"),
    ("period,pool,amount\n2026-01,ops,$1000\n2026-01,ops,€70.50\n", "70.5", "EUR"),
    ("period,pool,amount\n2026-01,ops,1000 USD\n2026-01,ops,CHF 70\n", "70", "CHF"),
];

/// A clean file of each kind other than usage, by name.
pub const CLEAN_SHEETS: [(&str, &str); 4] = [
    ("costs", "period,pool,amount\n2026-01,ops,1234.5"),
    (
        "drivers",
        "driver,cost_center,value,from\nheadcount,a,1500,2026-01-01\nheadcount,b,2.5,2026-01-20",
    ),
    ("capacity", "sku,gpus,from\nH100,8,2026-01-02T09:00:00"),
    ("tariff", "sku,date,unit_price,code\nH100,2026-01-05,1.125,x1\nT4,2026-01-25,1000.5,007a"),
];

/// `CLEAN_SHEETS` as a European spreadsheet saves them.
pub const EUROPEAN_SHEETS: [&str; 4] = [
    "Kosten\n\nPeriod;Pool;Amount\n01.01.2026;ops;1.234,5 $\nSumme;;1.234,5",
    "Driver\tCost Centre\tValue\tFrom\nheadcount\ta\t1.500\t1 Jan 2026\nheadcount\tb\t2,5\t20/01/2026",
    "SKU;GPUs;From\nH100;8,0;02.01.2026 10:00 +01:00",
    "Tariff, January;;;\n;;;\nSKU;Date;Unit Price;Code\nH100;05/01/2026;$1,125;x1\nT4;25/01/2026;$1.000,5;007a\nTotal;;1.001,625;",
];

/// A record of one day that has a measure, and one more column.
pub fn measured(heading: &str, cell: &str) -> String {
    format!(
        "id,start,end,sku,cost_center,measure.tokens,{heading}\nu1,2026-01-05,2026-01-06,H100,a,900,{cell}\n"
    )
}

/// Records that have a measure, and do not say whether they are GPU time.
pub fn only_measured() -> [String; 4] {
    let json = r#"{"id":1,"start":"2026-01-05","end":"2026-01-06","sku":"H100","measures":{"tokens":900}}"#;
    [
        measured("gpu_count", ""),
        measured("utilization", "NULL"),
        measured("node", "n1"),
        json.to_owned(),
    ]
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    out.write_all(bytes.as_ref()).unwrap();
    out.finish().unwrap()
}

/// UTF-16 with a byte-order mark.
pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

pub fn encoded(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    encoding.encode(text).0.into_owned()
}

/// Adds a sheet of comma-separated rows, with numbers and dates stored as such.
pub fn sheet<'a>(workbook: &'a mut Workbook, name: &str, rows: &[&str]) -> &'a mut Worksheet {
    let sheet = workbook.add_worksheet().set_name(name).unwrap();
    let shown = Format::new().set_num_format("dd/mm/yyyy hh:mm");
    for (row, line) in (0..).zip(rows) {
        for (column, cell) in (0..).zip(line.split(',')).filter(|(_, cell)| !cell.is_empty()) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write(row, column, number),
                _ if cell.starts_with("2026-") && cell.len() > 7 => {
                    let time = ExcelDateTime::parse_from_str(cell).unwrap();
                    sheet.write_with_format(row, column, &time, &shown)
                }
                _ => sheet.write(row, column, cell),
            }
            .unwrap();
        }
    }
    sheet
}

pub fn xlsx(text: &str) -> Vec<u8> {
    let mut workbook = Workbook::new();
    sheet(&mut workbook, "Sheet1", &text.lines().collect::<Vec<_>>());
    workbook.save_to_buffer().unwrap()
}

/// One workbook that has all of `CLEAN_SHEETS`, after a sheet of notes.
pub fn workbook_of_all_sheets() -> Vec<u8> {
    let mut workbook = Workbook::new();
    sheet(&mut workbook, "Read me", &["Made up for a test"]);
    for (name, text) in CLEAN_SHEETS {
        sheet(&mut workbook, name, &text.lines().collect::<Vec<_>>());
    }
    workbook.save_to_buffer().unwrap()
}

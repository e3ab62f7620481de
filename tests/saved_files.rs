//! Files as people save them give the same result as clean ones, or a refusal that says why.

use std::io::Write;

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};

use crate::support::{COLUMNS, FLAT, TestBook, row};

const CLEAN: &str = "id,start,end,sku,cost_center,gpu_fraction,energy_kwh,workload\n\
    u1,2026-01-05T00:00:00Z,2026-01-05T10:00:00Z,H100,a,0.25,1234.5,Café\n\
    u2,2026-01-25T13:30:00Z,2026-01-26T00:00:00Z,H100,b,1,2000,\n";

const SPLIT: &str = "costs = \"costs\"\n[cost_centers]\na = {}\n\
    [[step]]\nname = \"s\"\npolicy = \"fixed-split\"\npool = \"ops\"\nparams = { weights = { a = 1 } }\n";

fn usage_book(bytes: impl AsRef<[u8]>) -> TestBook {
    let book = TestBook::new(FLAT, "");
    book.write("usage/usage.csv", bytes);
    book
}

fn digest(book: &TestBook) -> String {
    book.json("run 2026-01")["digest"].to_string()
}

fn at_top(book: &TestBook, keys: &str) {
    book.write("book.toml", format!("{keys}\n{}", book.read("book.toml")));
}

fn at_end(book: &TestBook, keys: &str) {
    book.write("book.toml", format!("{}\n{keys}", book.read("book.toml")));
}

fn costs_book(bytes: impl AsRef<[u8]>) -> TestBook {
    let book = TestBook::new(SPLIT, COLUMNS);
    book.write("costs", bytes);
    book
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    out.write_all(bytes.as_ref()).unwrap();
    out.finish().unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn encoded(text: &str, encoding: &'static encoding_rs::Encoding) -> Vec<u8> {
    encoding.encode(text).0.into_owned()
}

fn sheet<'a>(workbook: &'a mut Workbook, name: &str, rows: &[&str]) -> &'a mut Worksheet {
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

fn xlsx(text: &str) -> Vec<u8> {
    let mut workbook = Workbook::new();
    sheet(&mut workbook, "Sheet1", &text.lines().collect::<Vec<_>>());
    workbook.save_to_buffer().unwrap()
}

#[test]
fn every_way_of_saving_usage_gives_the_same_records() {
    let german = "ID;Start;End;SKU;Cost Centre;GPU-Fraction;Energy (kWh);Workload\r\n\
        u1;05.01.2026 00:00;05.01.2026 10:00;H100;A;25 %;1.234,5;Café\r\n\
        u2;25.01.2026 13:30;25.01.2026 24:00;H100;B;1,000;2.000;\r\n";
    let american = "id,start,end,sku,cost_center,gpu_fraction,energy_kwh,workload\n\
        u1, 1/5/26 12:00 AM, 1/5/26 10:00 AM, \"H100\", a, .25,\"1,234.5 kWh\",Cafe\u{301}\n\
        u2,1/25/26 1:30 PM,1/26/26,H100,b,100%,\"2,000\",\nTotal,,,,,1.25,3234.5,\n";
    let json = r#"// exported
        {"id":"u1","start":1767571200,"end":1767607200000,"sku":"H100","Cost Centre":"a","gpu_fraction":"25%","energy_kwh":1234.5,"workload":"Café"}
        {"id":"u2","start":"25 Jan 2026 14:30 +0100","end":"Mon Jan 26 00:00:00 UTC 2026","sku":"H100","costCenter":"b","energy_kwh":2e3}"#;
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let (first, second) = CLEAN.split_at(100);
    let tabs = format!("\u{feff}{}", german.replace(';', "\t"));
    let ways: [Vec<u8>; 13] = [
        encoded(german, encoding_rs::WINDOWS_1252),
        utf16(&tabs, u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        american.into(),
        json.into(),
        encoded(json, encoding_rs::WINDOWS_1252),
        gzip(utf16(json, u16::to_le_bytes)),
        [gzip(first), gzip(second)].concat(),
        format!("sep=~\r{}", CLEAN.replace(',', "~").replace('\n', "\r")).into(),
        format!("[Draft] usage, January\n\n{header}\n,,,,,-,kWh,\n\n\u{feff}{header}\n{rows}")
            .into(),
        format!("```csv\n{CLEAN}```\n").into(),
        xlsx(&format!("Usage\n\n{}", CLEAN.replace("0.25", "0.25000000000000006"))),
        gzip(xlsx(CLEAN)),
    ];
    let clean = digest(&usage_book(CLEAN));
    for (number, bytes) in ways.iter().enumerate() {
        let book = usage_book(bytes);
        assert_eq!(digest(&book), clean, "way {number}");
        assert_eq!(book.json("ingest usage/usage.csv")["unchanged"][0], "usage/usage.csv");
    }
}

#[test]
fn money_and_months_are_read_as_typed() {
    let rows = [
        ("Jan 2026", "$1,234.50"),
        ("January 2026", "(34.50)"),
        ("Jan-26", "USD 1 000"),
        ("01/2026", "100-"),
        ("2026/1", "−$0.50"),
        ("202601", "$ -"),
        ("31.01.2026", "1'000.-"),
        ("1/1/2026", "1,00,000"),
        ("2026-01-01T00:00:00Z", "$(.50)"),
        ("46023", "US$2,000"),
    ];
    let rows = rows.map(|(period, amount)| format!("{period},ops,\"{amount}\"\n"));
    assert_eq!(
        costs_book(format!("Period,Pool,Amount (USD)\n{}", rows.concat())).total(),
        "105099.00"
    );
    let refused = [
        ("€5", "not the book's currency"),
        ("5 CR", "CR"),
        ("5%", "`%`"),
        ("12,34,5", "not a number"),
        ("(-5)", "not a number"),
    ];
    for (amount, cause) in refused {
        costs_book(format!("period;pool;amount\n2026-01;ops;{amount}\n"))
            .run("run 2026-01")
            .exits(1)
            .says(&["costs:2: amount", cause]);
    }
    costs_book("period,pool,amount (EUR)\n2026-01,ops,5\n")
        .run("run 2026-01")
        .exits(1)
        .says(&["amount (EUR)"]);
}

#[test]
fn an_ambiguous_number_is_refused_until_the_book_or_the_file_settles_it() {
    for (costs, point, comma) in [
        ("period;pool;amount\n2026-01;ops;1.250\n", "1.25", "1250.00"),
        ("period,pool,amount\n2026-01,ops,\"1,250\"\n", "1250.00", "1.25"),
    ] {
        let book = costs_book(costs);
        book.run("run 2026-01").exits(1).says(&[
            "costs:2: amount",
            "250` is ambiguous",
            "decimal_mark",
        ]);
        at_top(&book, "decimal_mark = \".\"");
        assert_eq!(book.total(), point);
        at_end(&book, "[[files]]\npath = \"costs\"\ndecimal_mark = \",\"");
        assert_eq!(book.total(), comma);
    }
    assert_eq!(costs_book("period,pool,amount\n2026-01,ops,1.250\n").total(), "1.25");
    assert_eq!(
        costs_book("period;pool;amount\n2026-01;ops;1.250\n2026-01;ops;0,5\n").total(),
        "1250.50"
    );
    let mixed = "period,pool,amount\n2026-01,ops,1.250\n2026-01,ops,\"0,5\"\n";
    costs_book(mixed).run("run 2026-01").exits(1).says(&["`1.250` is ambiguous", "has both"]);
}

#[test]
fn a_decimal_comma_in_the_book_never_multiplies_a_clean_number() {
    let book = costs_book(xlsx("period,pool,amount\n2026-01,ops,1.251"));
    at_top(&book, "decimal_mark = \",\"");
    assert_eq!(book.total(), "1.25");
    assert_eq!(
        book.write("costs", r#"{"period":"2026-01","pool":"ops","amount":2.251}"#).total(),
        "2.25"
    );
    book.write("costs", "period,pool,amount\n2026-01,ops,1.251\n2026-01,ops,0.5\n")
        .run("run 2026-01")
        .exits(1)
        .says(&["go against book.toml"]);
}

#[test]
fn numbers_that_a_workbook_has_as_text_are_read_as_in_any_other_file() {
    let mut workbook = Workbook::new();
    let costs = sheet(
        &mut workbook,
        "Costs",
        &["period,pool,amount", "2026-01,ops", "2026-01,ops", "2026-01,ops,0.25"],
    );
    costs.write_column(1, 2, ["1.250", "0,5"]).unwrap();
    assert_eq!(costs_book(workbook.save_to_buffer().unwrap()).total(), "1250.75");
}

#[test]
fn date_order_settles_a_date_and_is_part_of_the_fingerprint() {
    let book = usage_book(format!("{COLUMNS}u1,01/05/2026 00:00,01/05/2026 10:00,H100,a\n"));
    at_top(&book, "date_order = \"mdy\"");
    assert_eq!(book.total(), "20.00");
    book.edit("book.toml", "mdy", "dmy")
        .run("run 2026-01")
        .exits(1)
        .says(&["start was", "--amend"]);
    assert_eq!(book.json("run 2026-05 --amend --reason 'day first'")["total"], "20.00");
    for (time, cause) in [
        ("01/25/2026", "goes against"),
        ("1.76757E+12", "rounded"),
        ("5 Jan 2026 10:00 EST", "is not a time"),
        ("2026010510", "is not a time"),
    ] {
        book.pipe("ingest -", &format!("{COLUMNS}u2,{time},2026-02-01,H100,a\n"))
            .exits(1)
            .says(&["stdin:2: start", cause]);
    }
}

#[test]
fn a_clue_on_the_last_line_settles_every_block_on_any_number_of_threads() {
    let note = "x".repeat(1000);
    let rows: String = (0..9000)
        .map(|n| format!("u{n},01/05/2026 00:00,01/05/2026 01:00,H100,a,{note}\n"))
        .collect();
    let unsettled = format!("id,start,end,sku,cost_center,label.note\n{rows}");
    let settled = format!("{unsettled}last,01/25/2026 00:00,01/25/2026 01:00,H100,a,\n");
    let clean = digest(&usage_book(settled.replace("01/05/2026", "2026-01-05")));
    for threads in [1, 3] {
        assert_eq!(
            usage_book(&settled).json(&format!("--threads {threads} run 2026-01"))["digest"]
                .to_string(),
            clean
        );
    }
    let mixed = settled.replace("u7,01/05/2026 00:00,01/05/2026", "u7,25/01/2026 00:00,25/01/2026");
    for (usage, cause) in [(unsettled, "nothing in the file shows"), (mixed, "has both")] {
        usage_book(usage).run("run 2026-01").exits(1).says(&[
            "usage.csv:2: start: `01/05/2026 00:00`",
            cause,
            "1 problem.",
        ]);
    }
}

#[test]
fn another_script_needs_its_encoding() {
    let russian = CLEAN.replace("Café", "Обучение");
    let book = usage_book(encoded(&russian, encoding_rs::WINDOWS_1251));
    book.run("run 2026-01").exits(1).says(&["usage.csv:2", "`encoding`"]);
    at_end(&book, "[[files]]\npath = \"*.csv\"\nencoding = \"utf-8\"");
    book.run("run 2026-01").exits(1).says(&["usage.csv:2", "damaged"]);
    assert_eq!(
        digest(book.edit("book.toml", "utf-8", "windows-1251")),
        digest(&usage_book(russian))
    );
}

#[test]
fn the_book_itself_may_be_utf16_with_accents_apart() {
    let book = usage_book(format!("{COLUMNS}{}", row("u1", 1, "é")));
    let text =
        book.read("book.toml").replace("b = {}", "\"e\u{301}\"\u{a0}= {}").replace('\n', "\r\n");
    assert_eq!(
        book.write("book.toml", utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)).total(),
        "2.00"
    );
}

#[test]
fn a_column_that_may_be_ours_is_refused_until_the_book_says_what_it_is() {
    for heading in ["GPUs", "gpu_cuont", "GPU count (max)"] {
        let book = usage_book(format!(
            "id,start,end,sku,cost_center,{heading},note\nu1,2026-01-05,2026-01-06,H100,a,2,x\n"
        ));
        book.run("run 2026-01").exits(1).says(&[heading, "close to `gpu_count`"]);
        at_end(&book, &format!("[[files]]\npath = \"usage/*\"\nignore = \"{heading}\""));
        book.run("run 2026-01").exits(0).says(&["48.00", "column `note`"]);
    }
}

const MAPPING: &str = r#"
[[files]]
path = "usage/usage.csv"
skip = { began = "", state = ["cancel*"] }
ignore = ["cpu*"]
[files.columns]
id = ["pod", "try"]
start = { column = "began", unit = "s", since = 2026-01-01T00:00:00Z }
end = { column = "minutes", unit = "min", since = "start" }
sku = { column = "model", value = "T4", values = { "H100*" = "H100" } }
gpu_fraction = { column = "milli", scale = 0.001 }
energy_kwh = { column = "joules", scale = "1/3600000" }
memory_used = { column = "mib", unit = "Mi" }
class = { column = "qos", values = { BE = "spot", "*" = "on-demand" } }
cost_center = { value = "a" }
label.qos = "qos"
"#;

#[test]
fn a_foreign_file_is_mapped_onto_our_columns_and_units() {
    let clean = digest(&usage_book(
        "id,start,end,sku,cost_center,gpu_fraction,energy_kwh,memory_used,class,label.qos\n\
        p 1,2026-01-02T00:00:00Z,2026-01-02T01:30:00Z,H100,a,0.46,1.234,2Gi,spot,BE\n\
        p 2,2026-01-01T00:00:00Z,2026-01-01T02:00:00Z,T4,a,1,,,on-demand,LS\n",
    ));
    let csv = "Pod;Try;began;minutes;model;milli;joules;mib;qos;state;cpu_milli\n\
        p;1;86400;90;H100|A100;460;4442400;2048;BE;done;1\n\
        p;2;0;2:00:00;;1000;;;LS;done;1\n\
        p;3;;;;1000;;;LS;pending;1\n\
        p;4;0;5;;1000;;;LS;Cancelled;1\n";
    let json = r#"[{"pod":"p","try":1,"began":86400,"minutes":90,"model":"H100","milli":460,"joules":4442400,"mib":2048,"qos":"BE","cpu":{}},
        {"pod":"p","try":2,"began":0,"minutes":120,"milli":1000,"qos":"LS"}, {"pod":"p","try":3}]"#;
    for file in [csv, json] {
        let book = usage_book(file);
        at_end(&book, MAPPING);
        assert_eq!(
            (book.run("check").exits(0).stderr, digest(&book)),
            (String::new(), clean.clone())
        );
    }
    let mistakes = [
        ("\"milli\"", "\"mili\"", "did you mean `milli`"),
        ("gpu_fraction =", "gpu_fration =", "did you mean `gpu_fraction`"),
        ("\"min\"", "\"weeks\"", "needs a `unit` of time"),
        ("unit = \"s\"", "unit = \"d\", value = 0, scale = 2", "not both"),
        ("path = \"usage/usage.csv\"", "path = \"usage/other.csv\"", "applies to none"),
    ];
    for (right, wrong, message) in mistakes {
        let book = usage_book(csv);
        at_end(&book, &MAPPING.replace(right, wrong));
        book.run("check").exits(1).says(&[message]);
    }
}

#[test]
fn a_file_may_have_its_own_time_zone() {
    let book = usage_book(format!("{COLUMNS}u1,2026-02-01 07:00,2026-02-01 10:00,H100,a\n"));
    at_end(&book, "[[files]]\npath = \"usage.csv\"\ntimezone = \"Asia/Tokyo\"");
    assert_eq!(book.total(), "4.00");
}

const ALL_KINDS: &str = r#"costs = "costs"
drivers = "drivers"
capacity = "capacity"
tables = { tariff = "tariff" }
[cost_centers]
a = {}
b = {}
[[step]]
name = "gpu"
policy = "formula"
pool = "gpu"
params = { rules = [{ name = "rate", quantity = "quantity", rate = "lookup('tariff', 'unit_price', sku = sku, date = date)" }] }
[[step]]
name = "ops"
policy = "headcount-split"
pool = "ops"
"#;

#[test]
fn every_kind_of_fact_may_come_from_a_spreadsheet() {
    let clean = [
        ("costs", "period,pool,amount\n2026-01,ops,1234.5"),
        (
            "drivers",
            "driver,cost_center,value,from\nheadcount,a,1500,2026-01-01\nheadcount,b,2.5,2026-01-20",
        ),
        ("capacity", "sku,gpus,from\nH100,8,2026-01-02T09:00:00"),
        ("tariff", "sku,date,unit_price,code\nH100,2026-01-05,1.125,x1\nT4,2026-01-25,1000.5,007a"),
    ];
    let european = [
        "Kosten\n\nPeriod;Pool;Amount\n01.01.2026;ops;1.234,5 $\nSumme;;1.234,5",
        "Driver\tCost Centre\tValue\tFrom\nheadcount\ta\t1.500\t1 Jan 2026\nheadcount\tb\t2,5\t20/01/2026",
        "SKU;GPUs;From\nH100;8,0;02.01.2026 10:00 +01:00",
        "Tariff, January;;;\n;;;\nSKU;Date;Unit Price;Code\nH100;05/01/2026;$1,125;x1\nT4;25/01/2026;$1.000,5;007a\nTotal;;1.001,625;",
    ];
    let mut workbook = Workbook::new();
    sheet(&mut workbook, "Read me", &["Made up for a test"]);
    clean
        .iter()
        .for_each(|(name, text)| _ = sheet(&mut workbook, name, &text.lines().collect::<Vec<_>>()));
    let one_workbook = workbook.save_to_buffer().unwrap();
    let with = |bytes: &dyn Fn(usize) -> Vec<u8>| {
        let book = TestBook::new(ALL_KINDS, &format!("{COLUMNS}{}", row("u1", 4, "a")));
        clean.iter().enumerate().for_each(|(kind, (name, _))| _ = book.write(name, bytes(kind)));
        (book.total(), digest(&book))
    };
    let expected = with(&|kind| clean[kind].1.into());
    assert_eq!(expected.0, "1239.00");
    assert_eq!(with(&|kind| gzip(utf16(european[kind], u16::to_le_bytes))), expected);
    assert_eq!(with(&|_| one_workbook.clone()), expected);
}

#[test]
fn a_driver_that_no_step_reads_is_named() {
    let book = TestBook::new(
        &format!(
            "drivers = \"d\"\n{FLAT}[[step]]\nname = \"s\"\npolicy = \"headcount-split\"\npool = \"ops\"\n"
        ),
        COLUMNS,
    );
    book.write(
        "d",
        "driver,cost_center,value,period\nheadcount,a,1,2026-01\nheadcount.,b,1,2026-01\n",
    );
    book.run("run 2026-01")
        .says(&["no step reads the driver `headcount.`; did you mean `headcount`"]);
}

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

//! Files as people save them give the same result as clean ones, or a refusal that says why.

mod costs;
mod mapping;
mod refusals;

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

/// With a byte-order mark.
fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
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
    let tabs = german.replace(';', "\t");
    let ways: [Vec<u8>; 13] = [
        german.into(),
        utf16(&tabs, u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        american.into(),
        json.into(),
        format!("\u{feff}{json}").into(),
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
        ("¥5", "not the book's currency"),
        ("5k", "`k`"),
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
    workbook.worksheet_from_index(0).unwrap().write(3, 2, 1.125).unwrap();
    costs_book(workbook.save_to_buffer().unwrap())
        .run("run 2026-01")
        .exits(1)
        .says(&["costs:2", "`1.250` is ambiguous"]);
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
fn text_that_is_not_utf8_is_refused_until_its_encoding_is_named() {
    let texts = [
        ("Łódź", encoding_rs::WINDOWS_1250),
        ("Обучение", encoding_rs::WINDOWS_1251),
        ("Café", encoding_rs::WINDOWS_1252),
    ];
    let json = "\n{\"id\":1,\"start\":\"2026-01-05\",\"end\":\"2026-01-06\",\"sku\":\"H100\",\"cost_center\":\"a\",\"workload\":\"Café\"}";
    for ((word, encoding), file) in texts.into_iter().zip([CLEAN, CLEAN, json]) {
        let text = file.replace("Café", word);
        let book = usage_book(encoded(&text, encoding));
        book.run("run 2026-01")
            .exits(1)
            .says(&["usage.csv:2: the text is not UTF-8", "`encoding = "]);
        at_end(&book, &format!("[[files]]\npath = \"*.csv\"\nencoding = \"{}\"", encoding.name()));
        let clean = digest(&usage_book(&text));
        assert_eq!(digest(&book), clean);
        assert_eq!(digest(book.write("usage/usage.csv", format!("\u{feff}{text}"))), clean);
    }
    let book = usage_book(&utf16("id,start,end,sku\n", u16::to_le_bytes)[2..]);
    book.run("run 2026-01").exits(1).says(&["usage.csv:1", "utf-16le"]);
    let rules =
        encoded(&format!("\n# Łódź\n{}", book.read("book.toml")), encoding_rs::WINDOWS_1250);
    book.write("book.toml", rules).run("check").exits(1).says(&["book.toml:2", "not UTF-8"]);
}

#[test]
fn a_record_with_measures_says_whether_it_is_gpu_time() {
    let csv = |heading: &str, cell: &str| {
        format!(
            "id,start,end,sku,cost_center,measure.tokens,{heading}\nu1,2026-01-05,2026-01-06,H100,a,900,{cell}\n"
        )
    };
    let json = r#"{"id":1,"start":"2026-01-05","end":"2026-01-06","sku":"H100","measures":{"tokens":900}}"#;
    for file in
        [csv("gpu_count", ""), csv("utilization", "NULL"), csv("node", "n1"), json.to_owned()]
    {
        usage_book(&file).run("run 2026-01").exits(1).says(&[
            "has measures",
            "`gpu_count`",
            "`quantity`",
        ]);
        usage_book(COLUMNS).pipe("ingest -", &file).exits(1).says(&["has measures"]);
    }
    assert_eq!(usage_book(csv("gpu_count", "1")).total(), "48.00");
    assert_eq!(usage_book(csv("quantity", "3")).total(), "6.00");
}

#[test]
fn usage_that_would_be_billed_twice_or_by_a_wrong_default_is_refused() {
    let first = row("u1", 1, "a");
    let with = |heading: &str| {
        format!("id,start,end,sku,cost_center,{heading}\nu1,2026-01-05,2026-01-06,H100,a,1\n")
    };
    let files = [
        (
            format!("{COLUMNS}{first}{}", row("Total", 1, "a")),
            "usage.csv:3: id: `Total` marks a total",
        ),
        (format!("{COLUMNS}{first}{}", row("a Total", 1, "a")), "marks a total"),
        (format!("{}{COLUMNS}{first}", row("u0", 1, "a")), "above the header"),
        (with("GPU hours"), "one whole GPU"),
        (with("preemptible"), "on-demand"),
    ];
    for (file, cause) in files {
        usage_book(file).run("run 2026-01").exits(1).says(&[cause]);
    }
    assert_eq!(
        usage_book(format!("{COLUMNS}{first}{}Subtotal a,,,,\n", row("total-7", 1, "b"))).total(),
        "4.00"
    );
}

#[test]
fn the_book_itself_may_be_utf16_with_accents_apart() {
    let book = usage_book(format!("{COLUMNS}{}", row("u1", 1, "é")));
    let text =
        book.read("book.toml").replace("b = {}", "\"e\u{301}\"\u{a0}= {}").replace('\n', "\r\n");
    assert_eq!(book.write("book.toml", utf16(&text, u16::to_le_bytes)).total(), "2.00");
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
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    assert_eq!(
        with(&|kind| clean[kind].1.lines().map(reversed).collect::<String>().into()),
        expected
    );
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

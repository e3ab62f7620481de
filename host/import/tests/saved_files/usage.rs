//! Usage files.

use crate::support::forms::{CLEAN, COLUMNS, gzip, only_measured, utf16, xlsx};
use crate::support::read_usage;

/// A row of `COLUMNS` for one hour.
fn row(id: &str) -> String {
    format!("{id},2026-01-05T00:00:00Z,2026-01-05T01:00:00Z,H100,a\n")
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
    let clean = read_usage(CLEAN).facts();
    assert_eq!(clean.ids(), ["u1", "u2"]);
    for (number, bytes) in ways.iter().enumerate() {
        assert_eq!(read_usage(bytes).facts(), clean, "way {number}");
    }
}

#[test]
fn what_is_passed_over_is_named_in_a_warning() {
    let file = "January\nid,start,end,sku,note\nu1,2026-01-05,2026-01-06,H100,x\nTotal,,,,\n";
    let outcome = read_usage(file);
    for phrase in ["is ignored (`January`)", "column `note`", "usage.csv:4: the row `Total`"] {
        let warnings = &outcome.warnings;
        assert!(warnings.iter().any(|warning| warning.contains(phrase)), "{phrase}: {warnings:?}");
    }
    assert_eq!(outcome.facts().ids(), ["u1"]);
}

#[test]
fn utf16_with_no_byte_order_mark_is_refused() {
    let bytes = utf16("id,start,end,sku\n", u16::to_le_bytes);
    read_usage(&bytes[2..]).assert_refused(&["usage.csv:1", "utf-16le"]);
}

#[test]
fn a_record_with_measures_says_whether_it_is_gpu_time() {
    for file in only_measured() {
        read_usage(file).assert_refused(&["has measures", "`gpu_count`", "`quantity`"]);
    }
}

#[test]
fn usage_that_would_be_billed_twice_or_by_a_wrong_default_is_refused() {
    let first = row("u1");
    let with = |heading: &str| {
        format!("id,start,end,sku,cost_center,{heading}\nu1,2026-01-05,2026-01-06,H100,a,1\n")
    };
    let files = [
        (format!("{COLUMNS}{first}{}", row("Total")), "usage.csv:3: id: `Total` marks a total"),
        (format!("{COLUMNS}{first}{}", row("a Total")), "marks a total"),
        (format!("{}{COLUMNS}{first}", row("u0")), "above the header"),
        (with("GPU hours"), "one whole GPU"),
        (with("preemptible"), "on-demand"),
    ];
    for (file, cause) in files {
        read_usage(file).assert_refused(&[cause]);
    }
}

#[test]
fn a_subtotal_is_passed_over_and_an_id_may_have_the_word_total() {
    let clean = format!("{COLUMNS}{}{}", row("u1"), row("total-7"));
    let facts = read_usage(format!("{clean}Subtotal a,,,,\n")).facts();
    assert_eq!(facts.ids(), ["total-7", "u1"]);
    assert_eq!(facts, read_usage(clean).facts());
}

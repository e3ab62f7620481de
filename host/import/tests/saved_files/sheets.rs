//! Drivers, capacity and tables, beside costs.

use crate::support::forms::{CLEAN_SHEETS, EUROPEAN_SHEETS, gzip, utf16, workbook_of_all_sheets};
use crate::support::read;

const DRIVERS: &str =
    "driver,cost_center,value,period\nheadcount,a,1,2026-01\nheadcount,b,3,2026-01\n";

#[test]
fn every_kind_of_fact_may_come_from_a_spreadsheet() {
    let clean = read(&CLEAN_SHEETS).facts();
    assert_eq!(clean.costs_in("2026-01"), "ops 1234.5");
    assert_eq!(clean.sheets.standing_drivers.len(), 2);
    assert_eq!(clean.sheets.capacity.len(), 1);
    assert_eq!(clean.sheets.tables["tariff"].rows.len(), 2);

    let mut european = Vec::new();
    for ((name, _), text) in CLEAN_SHEETS.into_iter().zip(EUROPEAN_SHEETS) {
        european.push((name, gzip(utf16(text, u16::to_le_bytes))));
    }
    assert_eq!(read(&european).facts(), clean);
    let workbook = workbook_of_all_sheets();
    assert_eq!(read(&CLEAN_SHEETS.map(|(name, _)| (name, &workbook))).facts(), clean);
}

#[test]
fn a_total_of_drivers_adds_nothing() {
    let facts = read(&[("drivers", format!("{DRIVERS}headcount,Total,4,2026-01\n"))]).facts();
    assert_eq!(facts, read(&[("drivers", DRIVERS)]).facts());
    let values = facts.sheets.monthly_drivers.values().flatten();
    let values: Vec<String> = values.map(|row| format!("{} {}", row.target, row.value)).collect();
    assert_eq!(values, ["a 1", "b 3"]);
    read(&[("drivers", format!("{DRIVERS}Total,,9,\n"))])
        .assert_refused(&["drivers:4", "add up to 4"]);
}

#[test]
fn a_total_of_capacity_adds_nothing() {
    let capacity = |file: &str| -> Vec<String> {
        let rows = read(&[("capacity", file)]).facts().sheets.capacity;
        rows.iter().map(|row| format!("{} {}", row.sku, row.gpus)).collect()
    };
    let parts = "sku,gpus,from,cluster\nH100,0.25,2026-01-01,\nH100,0.25,2026-01-01,\n";
    assert_eq!(capacity(&format!("{parts}H100,0.5,2026-01-01,Total\n")), ["h100 0.25"; 2]);
    assert_eq!(capacity("sku,gpus,from\nH100,8,2026-01-01\nTotal,8,2026-01-01\n"), ["h100 8"]);
}

#[test]
fn a_driver_has_no_end() {
    let file = "driver,cost_center,value,from,until\nheadcount,a,1,2026-01-01,2026-01-09\n";
    read(&[("drivers", file)]).assert_refused(&["`until` is no column"]);
}

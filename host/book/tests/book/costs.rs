//! Costs whose meaning the book has to give.

use crate::forms::{DESCRIBED, DETAILS};
use crate::outcome::Outcome;
use crate::support::Folder;

fn read_with(costs: &str, settings: &str) -> Outcome {
    Folder::with_costs(costs).add_entry("costs", settings).read()
}

#[test]
fn a_total_that_is_not_the_sum_may_be_skipped() {
    let file = format!("{DESCRIBED}{DETAILS}2026-01,ops,Total,1300\n");
    assert_eq!(read_with(&file, "skip = { description = \"total\" }").costs(), "net 50, ops 1200");
}

#[test]
fn a_pool_that_a_step_names_is_no_total() {
    let folder = Folder::with_costs("period,pool,amount\n2026-01,ops,5\n2026-01,total,5\n");
    assert_eq!(folder.read().costs(), "ops 5");
    folder.add_at_end("[[step]]\nname = \"s\"\npolicy = \"fixed-split\"\npool = \"Total\"");
    assert_eq!(folder.read().costs(), "ops 5, total 5");
}

#[test]
fn credits_come_off_however_they_are_mapped() {
    let sides = "period,pool,Debit,Credit\n2026-01,ops,1000.00,\n2026-01,ops,,150.00\n";
    let typed = "period,pool,amount,Type\n2026-01,ops,1000,Debit\n2026-01,ops,150,Credit\n";
    let files = [
        (sides, "columns.amount = \"Debit\""),
        (sides, "columns.amount = [\"Debit\", \"Credit\"]"),
        (typed, "columns.debit_credit = \"Type\""),
    ];
    for (file, settings) in files {
        assert_eq!(read_with(file, settings).costs(), "ops 850", "{file}{settings}");
    }
}

#[test]
fn what_may_change_an_amount_is_refused_until_the_book_says_what_it_means() {
    let one_row =
        |heading: &str, cell: &str| format!("period,pool,amount,{heading}\n2026-01,ops,5,{cell}\n");
    let titled = |title: &str| format!("{title}\n\nperiod,pool,amount\n2026-01,ops,5\n");
    let scale = "columns.amount = { column = \"amount\", scale = 1000 }";
    let files = [
        (
            one_row("Type", "Refund"),
            "marks a credit",
            "columns.debit_credit = { column = \"Type\", values = { Refund = \"Cr\" } }",
            "ops -5",
        ),
        (one_row("Status", "Cancelled"), "was not spent", "ignore = \"Status\"", "ops 5"),
        (
            one_row("Credit applied", "2"),
            "may be a credit",
            "columns = { debit = \"amount\", credit = \"Credit applied\" }\nignore = \"amount\"",
            "ops 3",
        ),
        (one_row("credit", "2"), "debit less its credit", "ignore = \"credit\"", "ops 5"),
        (one_row("Unit", "kUSD"), "not in whole units", scale, "ops 5000"),
        (
            one_row("Paid in", "EUR"),
            "another currency",
            "columns.currency = { value = \"USD\" }",
            "ops 5",
        ),
        (titled("All amounts in thousands"), "not in whole units", scale, "ops 5000"),
        (titled("Costs ($000)"), "not in whole units", scale, "ops 5000"),
        (
            titled("Costs in EUR"),
            "another currency",
            "columns.currency = { value = \"USD\" }",
            "ops 5",
        ),
    ];
    for (file, cause, settings, expected) in files {
        Folder::with_costs(&file).read().assert_refused(&[cause]);
        assert_eq!(read_with(&file, settings).costs(), expected, "{file}");
    }
}

#[test]
fn a_mapping_does_not_hide_what_changes_an_amount() {
    let refusals = [
        (
            "period,pool,Cost (000s)\n2026-01,ops,5\n",
            "columns.amount = \"Cost (000s)\"",
            "not in whole units",
        ),
        (
            "period,pool,Cost (EUR)\n2026-01,ops,5\n",
            "columns.amount = \"Cost (EUR)\"",
            "another currency",
        ),
        (
            "p,c,Dr/Cr\n2026-01,5,Cr\n",
            "ignore = \"*\"\ncolumns = { period = \"p\", pool = { value = \"ops\" }, amount = \"c\" }",
            "marks a credit",
        ),
    ];
    for (file, settings, cause) in refusals {
        read_with(file, settings).assert_refused(&[cause]);
    }
}

#[test]
fn a_date_may_be_mapped_to_the_period() {
    let file = "date,pool,amount\n2026-01-13,ops,1\n";
    assert_eq!(read_with(file, "columns.period = \"date\"").costs(), "ops 1");
}

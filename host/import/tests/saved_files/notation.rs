//! Numbers and dates, and those that can be read in two ways.

use rayon::ThreadPoolBuilder;
use rust_xlsxwriter::Workbook;

use crate::support::forms::sheet;
use crate::support::{read_costs, read_usage};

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
    let file = format!("Period,Pool,Amount (USD)\n{}", rows.concat());
    assert_eq!(read_costs(file).costs(), "ops 105099");
}

#[test]
fn an_amount_that_is_no_money_of_the_books_is_refused() {
    let refused = [
        ("¥5", "not the book's currency"),
        ("5k", "`k`"),
        ("5%", "`%`"),
        ("12,34,5", "not a number"),
        ("(-5)", "not a number"),
    ];
    for (amount, cause) in refused {
        read_costs(format!("period;pool;amount\n2026-01;ops;{amount}\n"))
            .assert_refused(&["costs:2: amount", cause]);
    }
    read_costs("period,pool,amount (EUR)\n2026-01,ops,5\n").assert_refused(&["amount (EUR)"]);
}

#[test]
fn an_ambiguous_number_is_settled_by_the_rest_of_its_file() {
    assert_eq!(read_costs("period,pool,amount\n2026-01,ops,1.250\n").costs(), "ops 1.25");
    let european = "period;pool;amount\n2026-01;ops;1.250\n2026-01;ops;0,5\n";
    assert_eq!(read_costs(european).costs(), "ops 1250.5");
    let mixed = "period,pool,amount\n2026-01,ops,1.250\n2026-01,ops,\"0,5\"\n";
    read_costs(mixed).assert_refused(&["`1.250` is ambiguous", "has both"]);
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
    assert_eq!(read_costs(workbook.save_to_buffer().unwrap()).costs(), "ops 1250.75");
    workbook.worksheet_from_index(0).unwrap().write(3, 2, 1.125).unwrap();
    read_costs(workbook.save_to_buffer().unwrap())
        .assert_refused(&["costs:2", "`1.250` is ambiguous"]);
}

/// Several blocks of usage, in which no date shows whether the day or the month comes first.
fn unsettled_usage() -> String {
    let note = "x".repeat(1000);
    let rows: String = (0..9000)
        .map(|n| format!("u{n},01/05/2026 00:00,01/05/2026 01:00,H100,a,{note}\n"))
        .collect();
    format!("id,start,end,sku,cost_center,label.note\n{rows}")
}

fn settled_usage() -> String {
    unsettled_usage() + "last,01/25/2026 00:00,01/25/2026 01:00,H100,a,\n"
}

#[test]
fn a_clue_on_the_last_line_settles_every_block_on_any_number_of_threads() {
    let settled = settled_usage();
    let clean = read_usage(settled.replace("01/05/2026", "2026-01-05")).facts();
    assert_eq!(clean.records.len(), 9001);
    for threads in [1, 3] {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let facts = pool.install(|| read_usage(&settled).facts());
        assert!(facts == clean, "the records differ on {threads} threads");
    }
}

#[test]
fn blocks_with_no_clue_or_with_clues_that_disagree_are_refused_once() {
    let mixed =
        settled_usage().replace("u7,01/05/2026 00:00,01/05/2026", "u7,25/01/2026 00:00,25/01/2026");
    for (usage, cause) in [(unsettled_usage(), "nothing in the file shows"), (mixed, "has both")] {
        read_usage(usage).assert_refused(&[
            "usage.csv:2: start: `01/05/2026 00:00`",
            cause,
            "1 problem.",
        ]);
    }
}

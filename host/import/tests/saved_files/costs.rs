//! Columns and rows that change what a file's amounts mean.

use crate::support::forms::{DESCRIBED, DETAILS, FOREIGN_COSTS, xlsx};
use crate::support::{read, read_by, read_costs, rules};

#[test]
fn a_total_that_is_the_sum_is_passed_over_wherever_it_stands() {
    let files = [
        format!("{DESCRIBED}{DETAILS}2026-01,ops,Total,1200\n"),
        format!("{DESCRIBED}2026-01,ops,TOTAL:,1200\n{DETAILS}"),
        format!("{DESCRIBED}{DETAILS}2026-01,Total,,1250\n"),
        format!("{DESCRIBED}{DETAILS}2026-01,all,Total for January,1250\n"),
        format!("{DESCRIBED}{DETAILS}Total,,,1250\nTotal\n"),
        format!("{DESCRIBED}{DETAILS}2026-01,ops,ops Total,1200\n2026-01,net,net Total,50\nGrand Total,,,1250\n"),
        format!("{DESCRIBED}{DETAILS}2026-02,ops,Lease,7\n2026-02,ops,Total,1257\n"),
        format!(
            "{DESCRIBED}2026-01,ops,Lease,900\n2026-01,ops,Subtotal,900\n2026-01,ops,Tax,300\n\
            2026-01,ops,Invoice total,1200\n2026-01,net,Total,50\n"
        ),
        "period,pool,amount,line\n2026-01,ops,1200,x\n2026-01,net,50,y\n2026-01,ops,1200,Sum\n".to_owned(),
        r#"[{"period":"2026-01","pool":"ops","amount":1200}, {"period":"2026-01","pool":"net","amount":50},
            {"period":"2026-01","pool":"net","amount":1250,"kind":"total"}]"#
            .to_owned(),
    ];
    for file in &files {
        assert_eq!(read_costs(file).costs(), "net 50, ops 1200", "{file}");
    }
    assert_eq!(read_costs(xlsx(&files[0])).costs(), "net 50, ops 1200");
}

#[test]
fn a_cost_may_have_the_word_total_in_its_name() {
    let supplier =
        format!("{DESCRIBED}{DETAILS}2026-01,ops,Total Energies,410\n2026-01,ops,Total,1610\n");
    assert_eq!(read_costs(supplier).costs(), "net 50, ops 1610");
    let only_totals =
        format!("{DESCRIBED}2026-01,ops,Total,70\n2026-01,net,Total,70\n2026-02,ops,Total,140\n");
    let facts = read_costs(only_totals).facts();
    assert_eq!(facts.costs_in("2026-01"), "net 70, ops 70");
    assert_eq!(facts.costs_in("2026-02"), "ops 140");
}

#[test]
fn a_total_that_is_not_the_sum_or_may_be_a_cost_is_refused() {
    let rows = [
        (
            "2026-01,ops,Total,1300",
            "`Total` is 1,300, and the rows that it belongs with add up to 1,200",
        ),
        ("Total,,,1300", "add up to 1,250"),
        ("2026-01,ops,Opening balance,80", "add up to 1,200"),
        ("2026-01,ops,Total hosting,1200", "may or may not be their total"),
    ];
    for (last, cause) in rows {
        read_costs(format!("{DESCRIBED}{DETAILS}{last}\n")).assert_refused(&["costs:5", cause]);
    }
}

#[test]
fn credits_come_off_however_they_are_marked() {
    let files = [
        "period,pool,amount,Dr/Cr\n2026-01,ops,1000,Dr\n2026-01,ops,150,CR\n",
        "period,pool,amount,D/C\n2026-01,ops,1000,D\n2026-01,ops,-150,C\n",
        "period;pool;amount;S/H\n2026-01;ops;1.000,00;S\n2026-01;ops;150,00;H\n",
        "period,pool,amount\n2026-01,ops,\"2,000.00 DR\"\n2026-01,ops,\"1,000 CR\"\n2026-01,ops,Cr. $150\n",
        "period,pool,Debit,Credit\n2026-01,ops,1000.00,\n2026-01,ops,,150.00\n",
        "period,pool,debit,credit\n2026-01,ops,1000,0.00\n2026-01,ops,-,150\nTotal,,1000,150\n",
        "period,pool,amount,debit,credit\n2026-01,ops,1000,1000,\n2026-01,ops,150,,150\n",
        "period,pool,amount,Type\n2026-01,ops,1000,Usage\n2026-01,ops,-150,Credit\n",
        r#"{"period":"2026-01","pool":"ops","debit":1000,"credit":150}"#,
    ];
    for file in files {
        assert_eq!(read_costs(file).costs(), "ops 850", "{file}");
    }
}

#[test]
fn an_amount_whose_meaning_is_unclear_is_refused() {
    let refusals = [
        ("period,pool,Amount (USD),currency\n2026-01,ops,5,EUR\n", "headed `Amount (USD)`"),
        ("period,pool,amount,currency\n2026-01,ops,$5,EUR\n", "the row's currency is EUR"),
        ("period,pool,amount,Dr/Cr\n2026-01,ops,5,Cr\n2026-01,ops,-2,Cr\n", "reversal"),
        ("period,pool,debit,credit\n2026-01,ops,,-2\n", "reversal"),
        ("period,pool,amount,Dr/Cr\n2026-01,ops,5,maybe\n", "neither a debit nor a credit"),
        (
            "2026-01,ops,7\nperiod,pool,amount\n2026-01,ops,5\n",
            "costs:1: this row of data is above the header",
        ),
    ];
    for (file, cause) in refusals {
        read_costs(file).assert_refused(&[cause]);
    }
    read_costs(xlsx("period,pool,amount\n2026-01,ops,5,CR")).assert_refused(&["no heading"]);
}

#[test]
fn a_cost_in_another_currency_keeps_its_currency() {
    for (file, amount, code) in FOREIGN_COSTS {
        assert_eq!(read_costs(file).costs(), format!("ops 1000, ops {amount} {code}"), "{file}");
    }
}

#[test]
fn a_costs_date_gives_its_period_by_the_books_clock() {
    let in_new_york = |file: &str| read_by(&rules("America/New_York"), &[("costs", file)]).facts();
    let dated = in_new_york(
        "date,pool,amount\n2026-01-13,ops,1\n15 Jan 2026,ops,2\n2026-02-01T03:00:00Z,ops,4\n\
        2026-02-01T00:00:00Z,ops,8\n2026-02-01 03:00,ops,16\n",
    );
    assert_eq!(dated.costs_in("2026-01"), "ops 7");
    assert_eq!(dated.costs_in("2026-02"), "ops 24");
    let with_period =
        in_new_york("period,date,pool,amount\n2026-01,2026-02-03,ops,3\n2026-02,paid late,ops,5\n");
    assert_eq!(with_period.costs_in("2026-01"), "ops 3");
}

#[test]
fn a_costs_file_that_another_repeats_is_refused() {
    let beside =
        |other: String| read(&[("costs", format!("{DESCRIBED}{DETAILS}")), ("costs (1)", other)]);
    beside(format!("{DESCRIBED}{DETAILS}2026-01,net,Peering,5\n"))
        .assert_refused(&["costs: all its costs are also in costs (1)"]);
    let overlapping = format!("{DESCRIBED}2026-01,net,Transit,50\n2026-01,net,Peering,5\n");
    assert_eq!(beside(overlapping).costs(), "net 105, ops 1200");
}

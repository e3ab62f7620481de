//! Bills that come in several files or deliveries, come again, or do not come.

use super::{book, costs};
use crate::support::TestBook;
use crate::support::server::Server;

const HEADER: &str = "BillingAccountId,BillingCurrency,BillingPeriodStart,ChargePeriodStart,ChargePeriodEnd,ResourceId,ServiceName,BilledCost\n";

/// An hour's charge on a day such as `01-31`, billed in a month such as `02`.
fn charge(month: &str, day: &str, resource: &str, amount: &str) -> String {
    format!(
        "4400,USD,2026-{month}-01T00:00:00Z,2026-{day}T00:00:00Z,2026-{day}T01:00:00Z,{resource},Compute,{amount}\n"
    )
}

/// A charge of that amount for each of some resources, on each of some days in January.
fn january(
    days: std::ops::RangeInclusive<u32>,
    resources: std::ops::Range<u32>,
    amount: &str,
) -> String {
    let of_day = |day: u32| {
        let day = format!("01-{day:02}");
        resources.clone().map(move |number| charge("01", &day, &format!("vm-{number}"), amount))
    };
    days.flat_map(of_day).collect()
}

fn import(book: &TestBook, rows: &str, flags: &str) -> crate::support::Outcome {
    book.write("delivery.csv", format!("{HEADER}{rows}"));
    book.run(&format!("import focus delivery.csv --pool gpu {flags}"))
}

fn total(book: &TestBook, period: &str) -> String {
    book.json(&format!("run {period}"))["total"].as_str().unwrap().to_owned()
}

#[test]
fn exports_that_repeat_each_other_are_refused_together_and_parts_add_up() {
    let book = book();
    let together = |first: String, second: String, flags: &str| {
        book.write("1.csv", format!("{HEADER}{first}")).write("2.csv", format!("{HEADER}{second}"));
        book.run(&format!("import focus 1.csv 2.csv --pool gpu {flags}"))
    };
    let revised = january(1..=9, 0..100, "2");
    together(january(1..=2, 0..100, "1"), revised.clone(), "")
        .exits(1)
        .says(&["2.csv", "1.csv", "repeats"]);
    together(revised.clone(), january(9..=20, 0..100, "2"), "--dry-run")
        .exits(1)
        .says(&["repeats"]);
    together(revised, january(1..=9, 100..150, "1"), "").exits(0);
    assert_eq!(costs(&book)[0], "2250.00");
}

#[test]
fn deliveries_of_other_days_add_and_an_export_of_them_all_replaces_them() {
    let book = book();
    for day in [1, 3, 2, 3] {
        import(&book, &january(day..=day, 0..50, "1"), "").exits(0);
    }
    assert_eq!(costs(&book)[0], "150.00");
    import(&book, &january(2..=2, 0..50, "3"), "").exits(0);
    assert_eq!(costs(&book)[0], "250.00");
    import(&book, &january(1..=31, 0..50, "2"), "").exits(0);
    assert_eq!(costs(&book)[0], "3100.00");
}

#[test]
fn an_overlap_that_may_add_or_replace_needs_a_flag() {
    let book = book();
    import(&book, &january(1..=10, 0..1, "10"), "").exits(0);
    let leaves = book.count("log");
    let later = january(8..=12, 0..1, "1");
    for rows in [&later, &january(1..=5, 0..1, "10"), &january(1..=10, 1..2, "10")] {
        import(&book, rows, "").exits(1).says(&["focus:gpu:4400", "--append", "--replace"]);
    }
    import(&book, &later, "--append --replace").exits(2);
    assert_eq!(book.count("log"), leaves);
    for flags in ["--append", "--append", ""] {
        import(&book, &later, flags).exits(if flags.is_empty() { 1 } else { 0 });
        assert_eq!(costs(&book)[0], "105.00");
    }
    import(&book, &later, "--replace").exits(0);
    assert_eq!(costs(&book)[0], "5.00");
}

#[test]
fn a_stray_row_goes_with_its_own_bill_and_counts_once() {
    let february = charge("02", "02-01", "vm-1", "2000") + &charge("02", "02-28", "vm-1", "3000");
    for day in ["01-31", "02-01"] {
        let stray = |amount| charge("02", day, "vm-9", amount);
        let with_stray = |amount| january(1..=3, 0..1, "100") + &stray(amount);
        for order in [[&february, &with_stray("0.24")], [&with_stray("0.24"), &february]] {
            let book = book();
            for rows in order.into_iter().chain(order) {
                import(&book, rows, "").exits(0);
            }
            assert_eq!(total(&book, "2026-02"), "5000.24");
            import(&book, &with_stray("0.30"), "--replace").exits(0);
            assert_eq!(total(&book, "2026-02"), "5000.30");
            import(&book, &(february.clone() + &stray("0.30")), "").exits(0);
            import(&book, &with_stray("0.30"), "").exits(0);
            assert_eq!([total(&book, "2026-01"), total(&book, "2026-02")], ["300.00", "5000.30"]);
        }
    }
}

#[test]
fn a_row_counts_in_one_pool_and_under_one_source() {
    let book = book();
    let rows = january(1..=3, 0..2, "10");
    import(&book, &rows, "").exits(0);
    for flags in ["--pool gpu --source again", "--pool storage --filter ResourceId=vm-1"] {
        book.run(&format!("import focus delivery.csv {flags}"))
            .exits(1)
            .says(&["focus:gpu:4400", "twice"]);
    }
    import(&book, &rows, "--filter ResourceId!=vm-1").exits(0);
    book.run("import focus delivery.csv --pool storage --filter ResourceId=vm-1").exits(0);
    assert_eq!(costs(&book), ["30.00", "30.00"]);
}

#[test]
fn a_total_row_is_refused_until_it_is_left_out() {
    let book = book();
    let rows =
        january(1..=3, 0..1, "10") + &charge("01", "01-03", "", "30").replace("Compute", "Total");
    import(&book, &rows, "").exits(1).says(&["delivery.csv:5: ServiceName", "marks a total"]);
    import(&book, &rows, "--filter 'ServiceName!=*total*'").exits(0);
    assert_eq!(costs(&book)[0], "30.00");
}

#[test]
fn a_bill_in_another_currency_blocks_its_month() {
    let book = book();
    let rows = charge("01", "01-01", "vm-1", "10")
        + &charge("01", "01-02", "vm-2", "900").replace("USD", "JPY");
    import(&book, &rows, "").exits(0).says(&["JPY"]);
    let draft = book.run("--format json run 2026-01").exits(3).says(&["no_rate", "JPY"]).json();
    assert_eq!(draft["total"], "10.00");
}

#[test]
fn an_account_that_the_last_close_had_needs_a_bill() {
    let book = book();
    let stray = charge("02", "01-31", "vm-1", "0.24");
    import(&book, &(january(1..=3, 0..1, "100") + &stray), "").exits(0);
    book.run("close 2026-01").exits(0);
    book.run("close 2026-02").exits(3).says(&["no_cost", "focus:gpu:4400 has no bill for 2026-02"]);
    import(&book, &charge("02", "02-10", "vm-1", "5000"), "--source february").exits(0);
    assert_eq!(book.json("close 2026-02")["total"], "5000.24");
    book.run("close 2026-03").exits(3).says(&["focus:gpu:february has no bill of account `4400`"]);
    book.run("close 2026-03 --accept no_cost --reason 'the account is closed'").exits(0);
    book.run("run 2026-04").exits(0);
}

#[test]
fn the_service_takes_the_same_flags() {
    let home = TestBook::empty();
    let book = book();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let import = |rows: String, flags: &str| {
        book.write("delivery.csv", format!("{HEADER}{rows}"));
        admin.run(&book, &format!("import focus delivery.csv --pool gpu {flags}"))
    };
    let cost = || admin.run(&book, "--format json run 2026-01").json()["pools"][0]["cost"].clone();
    import(january(1..=10, 0..1, "10"), "").exits(0);
    import(january(8..=12, 0..1, "1"), "").exits(1).says(&["--append", "--replace"]);
    import(january(8..=12, 0..1, "1"), "--append").exits(0);
    assert_eq!(cost(), "105.00");
    import(january(2..=3, 0..1, "7"), "--replace").exits(0);
    assert_eq!(cost(), "14.00");
}

use chargebook_report::{Statement, Status};

use crate::month::{Month, correction};

fn april() -> Month {
    Month::new("2026-04", 1000)
        .with_usage("vision", 30, 4, 2)
        .with_usage("speech", 30, 1, 2)
        .with_usage("search", 30, 5, 2)
        .with_idle_share("vision", 160)
        .with_idle_share("search", 200)
}

/// Each cost center's name, own amount and amount with all below it.
fn bills(statement: &Statement) -> Vec<String> {
    let rows = statement.cost_centers.iter();
    rows.map(|row| format!("{} {} {}", row.name, row.amount, row.rolled_up)).collect()
}

#[test]
fn a_parent_has_its_teams_amounts_and_the_pool_keeps_what_was_not_charged() {
    let statement = april().statement(&[], None);
    assert_eq!(
        bills(&statement),
        [
            "research 0.00 460.00",
            "speech 60.00 60.00",
            "vision 400.00 400.00",
            "search 500.00 500.00"
        ]
    );
    assert_eq!(statement.total.to_string(), "960.00");
    assert_eq!(statement.pools[0].residual.to_string(), "40.00");
}

#[test]
fn a_narrowed_statement_has_nothing_of_other_teams_or_of_the_pools() {
    let statement = april().statement(&[correction("search", 7)], Some("Research"));
    assert_eq!(statement.total.to_string(), "460.00");
    let json = serde_json::to_string(&statement).unwrap();
    assert!(!json.contains("\"search\"") && !json.contains("1000.00"), "{json}");
}

#[test]
fn a_misspelt_cost_center_is_refused_with_the_likely_name() {
    let month = april();
    let refusal = Statement::new(&month.rules, &month.run, Status::Draft, &[], Some("vison"));
    assert!(format!("{:?}", refusal.unwrap_err()).contains("did you mean `vision`"));
}

#[test]
fn a_correction_is_on_the_bill_and_changes_the_review_id_but_not_the_digest() {
    let plain = april().statement(&[], None);
    let corrected = april().statement(&[correction("speech", -10)], None);
    assert_eq!(bills(&corrected)[..2], ["research 0.00 450.00", "speech 50.00 50.00"]);
    assert_eq!(corrected.digest, plain.digest);
    assert_ne!(corrected.review, plain.review);
}

#[test]
fn a_printed_bill_has_a_unit_price_for_usage_and_a_section_for_corrections() {
    let month = april();
    let statement = month.statement(&[correction("vision", -10)], Some("vision"));
    let bills = statement.bills(&month.rules.currency);
    let [charges, corrections] = &bills[0].sections[..] else { panic!("two sections") };
    let prices = charges.lines.iter().map(|line| line.price.map(|price| price.to_string()));
    assert_eq!(prices.collect::<Vec<_>>(), [Some("2.0000".to_owned()), None]);
    assert_eq!(charges.subtotal.to_string(), "400.00");
    assert_eq!(corrections.subtotal.to_string(), "-10.00");
}

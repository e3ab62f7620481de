use crate::month::Month;

#[test]
fn a_change_is_split_into_quantity_at_the_old_price_then_price_and_shared_cost() {
    let april = Month::new("2026-04", 0)
        .with_usage("vision", 10, 10, 2)
        .with_usage("search", 10, 1, 2)
        .with_idle_share("vision", 50);
    let may =
        Month::new("2026-05", 0).with_usage("vision", 10, 15, 3).with_idle_share("vision", 20);
    let variance = april.draft_outlook().variance(&may.draft_outlook());
    let rows = variance.cost_centers.iter().chain([&variance.total]);
    let parts: Vec<String> = rows
        .map(|row| {
            format!(
                "{} {} = {} + {} + {}",
                row.name, row.change, row.quantity, row.price, row.shared
            )
        })
        .collect();
    assert_eq!(
        parts,
        [
            "vision 220.00 = 100.00 + 150.00 + -30.00",
            "search -20.00 = -20.00 + 0.00 + 0.00",
            "Total 200.00 = 80.00 + 150.00 + -30.00"
        ]
    );
}

#![cfg(test)]

use chargebook_policy_tiers::Tiers;
use chargebook_sdk::testing::{Outcome, Report, Test, TestBucket, TestUsage, decimal, json};

fn run(mode: &str, sku: &str, buckets: impl IntoIterator<Item = TestBucket>) -> Report {
    let tiers =
        json!([{ "up_to": 100, "price": 2, "fee": 10 }, { "up_to": 200, "price": 1, "fee": 5 }]);
    let test = Test::<Tiers>::new(json!({ "sku": sku, "mode": mode, "tiers": tiers })).unwrap();
    test.adjust(buckets.into_iter().fold(TestUsage::new("org"), TestUsage::bucket)).unwrap()
}

#[test]
fn an_edge_belongs_to_the_lower_tier_at_six_decimals() {
    for (quantity, graduated, volume) in [
        ("0", "0", "0"),
        ("0.0000004", "0.0000008", "0.0000008"),
        ("100", "210", "210"),
        ("100.0000004", "210.0000008", "210.0000008"),
        // Halfway, as a sum of rounded slices may give it.
        ("100.000000500002", "210.000001000004", "210.000001000004"),
        ("100.000001", "215.000001", "105.000001"),
        ("200", "315", "205"),
    ] {
        let total = |mode| run(mode, "*", [TestBucket::new("a", "H100", quantity)]).total();
        assert_eq!(
            [total("graduated"), total("volume")],
            [graduated, volume].map(decimal),
            "{quantity}"
        );
    }
}

#[test]
fn usage_beyond_the_last_tier_is_unrated_and_keeps_its_charge() {
    for mode in ["graduated", "volume"] {
        let report = run(mode, "*", [TestBucket::new("a", "H100", "200.000001").charged("7")]);
        assert_eq!(report.verdict("tier", 0).outcome, Outcome::Unrated);
        assert!(report.total().is_zero() && report.taken(0).is_zero());
    }
}

#[test]
fn only_on_demand_usage_of_the_sku_is_credited_and_taken() {
    let bucket = |sku| TestBucket::new("a", sku, "80").charged("720");
    let report = run("volume", "h100", [bucket("H100").spot(), bucket("H100"), bucket("A100")]);
    assert_eq!([0, 1, 2].map(|bucket| report.taken(bucket)), ["0", "80", "0"].map(decimal));
    assert_eq!(report.verdict("credit", 1).amount(), decimal("-720"));
    assert_eq!(report.total(), decimal("-550"));
}

#[test]
fn pooled_shares_add_up_exactly() {
    let buckets = [("a", "H100", "50"), ("a", "A100", "50"), ("b", "H100", "50")];
    let report =
        run("graduated", "*", buckets.map(|(who, sku, used)| TestBucket::new(who, sku, used)));
    assert_eq!(report.total(), decimal("265"));
    assert_eq!(report.total_for("b").round(6), decimal("88.333333"));
    assert_eq!(report.total_for("org"), decimal("0"));
    for bucket in 0..3 {
        let parts = &report.verdict("tier", bucket).charges;
        assert_eq!(parts[0].quantity + parts[1].quantity, decimal("50"));
    }
}

#[test]
fn tiers_out_of_order_are_refused() {
    for (tiers, path) in [
        (json!([]), "tiers: "),
        (json!([{ "price": 2 }, { "price": 1 }]), "tiers[0]: "),
        (json!([{ "up_to": 9, "price": 2 }, { "up_to": 9, "price": 1 }]), "tiers[1].up_to: "),
    ] {
        let refusal = Test::<Tiers>::new(json!({ "sku": "*", "mode": "volume", "tiers": tiers }));
        assert!(refusal.unwrap_err().to_string().starts_with(path));
    }
}

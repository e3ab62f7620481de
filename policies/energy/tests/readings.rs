#![cfg(test)]

use chargebook_policy_energy::Energy;
use chargebook_sdk::Field;
use chargebook_sdk::testing::{Outcome, Test, TestSlice, decimal, json};

#[test]
fn overhead_follows_the_boundary_and_counts_for_carbon() {
    let overhead = json!({ "gpu": "1.5", "server": "1.2" });
    let params =
        json!({ "price": "0.1", "overhead": overhead, "kg_per_kwh": "0.4", "carbon_price": 50 });
    let test = Test::<Energy>::new(params).unwrap();
    for (boundary, energy, carbon) in
        [("gpu", "15", "3"), ("server", "12", "2.4"), ("facility", "10", "2")]
    {
        let slice =
            TestSlice::new().with(Field::EnergyKwh, "100").with(Field::EnergyBoundary, boundary);
        let report = test.price([slice]).unwrap();
        assert_eq!(report.verdict("energy", 0).amount(), decimal(energy));
        assert_eq!(report.verdict("carbon", 0).amount(), decimal(carbon));
    }
}

#[test]
fn a_missing_reading_is_not_a_reading_of_zero() {
    for (missing, outcome) in [("unrated", Outcome::Unrated), ("skip", Outcome::Skipped)] {
        let params = json!({ "price": 1, "missing": missing, "kg_per_kwh": 1, "carbon_price": 1 });
        let slices = [TestSlice::new(), TestSlice::new().with(Field::EnergyKwh, "0")];
        let report = Test::<Energy>::new(params).unwrap().price(slices).unwrap();
        assert_eq!(report.verdict("energy", 0).outcome, outcome);
        assert_eq!(report.verdict("energy", 1).outcome, Outcome::Applied);
    }
}

#[test]
fn numbers_in_the_wrong_unit_and_half_a_carbon_price_are_refused() {
    for (params, words) in [
        (json!({ "price": 1, "overhead": { "gpu": "0.4" } }), "overhead.gpu: "),
        (json!({ "price": 1, "overhead": { "server": 40 } }), "overhead.server: "),
        (json!({ "price": 1, "kg_per_kwh": 400, "carbon_price": 1 }), "for grams write 0.4"),
        (json!({ "price": 1, "kg_per_kwh": 1 }), "add `carbon_price`"),
        (json!({ "price": 1, "carbon_price": 1 }), "add `kg_per_kwh`"),
    ] {
        let refusal = Test::<Energy>::new(params).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

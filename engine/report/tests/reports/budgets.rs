use chargebook_report::{Budget, BudgetRow, Budgets};

use crate::month::{Month, correction};

fn budget(team: &str, amount: i32) -> Budget {
    let thresholds = vec!["0.25".parse().unwrap(), "0.8".parse().unwrap()];
    Budget { cost_center: team.to_owned(), amount: amount.into(), thresholds }
}

fn row<'a>(budgets: &'a Budgets, team: &str) -> &'a BudgetRow {
    budgets.cost_centers.iter().find(|row| row.name == team).unwrap()
}

#[test]
fn ten_days_of_thirty_are_projected_at_three_times_their_spend() {
    let month = Month::new("2026-04", 0).with_usage("vision", 10, 5, 2);
    let budgets = month.draft_outlook().budgets(&[budget("vision", 250)], &[]);
    let vision = row(&budgets, "vision");
    assert_eq!(vision.spent.to_string(), "100.00");
    assert_eq!(vision.projected.to_string(), "300.00");
    assert_eq!(vision.used.unwrap().to_string(), "0.40");
    assert_eq!(vision.reached, ["0.25".parse().unwrap()]);
    assert!(vision.is_heading_over && !vision.is_over);
}

#[test]
fn an_idle_share_shrinks_by_what_the_rest_of_the_month_will_charge() {
    let month = Month::new("2026-04", 1000)
        .with_usage("vision", 10, 5, 2)
        .with_idle_share("vision", 450)
        .with_idle_share("search", 450);
    let budgets = month.draft_outlook().budgets(&[], &[]);
    // Usage will come to 300, which leaves 350 of the pool for each.
    assert_eq!(row(&budgets, "vision").projected.to_string(), "650.00");
    assert_eq!(row(&budgets, "search").projected.to_string(), "350.00");
    assert_eq!(row(&budgets, "search").spent.to_string(), "116.67");
}

#[test]
fn a_parent_with_no_budget_has_the_sum_of_its_teams_and_a_correction_counts_once() {
    let month = Month::new("2026-04", 0).with_usage("vision", 10, 5, 2);
    let limits = [budget("vision", 250), budget("speech", 50)];
    let budgets = month.draft_outlook().budgets(&limits, &[correction("speech", 60)]);
    let research = row(&budgets, "research");
    assert_eq!(research.budget.unwrap().to_string(), "300.00");
    assert_eq!(research.spent.to_string(), "160.00");
    assert_eq!(research.projected.to_string(), "360.00");
    assert!(!research.is_own && row(&budgets, "speech").is_over);
}

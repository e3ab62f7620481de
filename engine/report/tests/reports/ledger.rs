use chargebook_format::ledger::Balances;
use chargebook_report::TrialBalance;

use crate::month::Month;

#[test]
fn the_trial_balance_has_each_teams_bill_and_what_is_left_in_the_pool() {
    let month =
        Month::new("2026-04", 1000).with_usage("vision", 30, 4, 2).with_idle_share("search", 700);
    let mut balances = Balances::default();
    month.run.movements.postings(month.run.period()).for_each(|posting| balances.add(&posting));
    let balance = TrialBalance::new(None, &month.rules.currency, &balances);
    let of = |name: &str| {
        let row = balance.accounts.iter().find(|row| row.account.ends_with(name)).unwrap();
        row.balance.to_string()
    };
    assert_eq!([of("vision"), of("search"), of("gpu")], ["240.00", "700.00", "60.00"]);
    assert_eq!(balance.debits, balance.credits);
}

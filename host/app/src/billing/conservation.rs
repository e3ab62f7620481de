//! The last check before the ledger: a close or a restatement neither makes nor loses money.
//!
//! The engine and the postings conserve money by construction, so a refusal here is a bug. The
//! ledger cannot be changed, which makes this the last moment to stop one.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::{Kind, Result};
use chargebook_format::facts::CostAccount;
use chargebook_format::ledger::{Account, Line, Posting};
use chargebook_format::money::Money;
use chargebook_format::party::Party;
use chargebook_format::record::Run;

/// Words that say where money was made or lost.
type Imbalance = String;

/// `postings` are to take the ledger from the period's run `before`, if it has one, to `run`.
pub(super) fn check(
    run: &Run,
    before: Option<&Run>,
    postings: impl IntoIterator<Item = Posting>,
) -> Result<()> {
    let checked = check_lines(&run.movements.lines)
        .and_then(|()| check_pools(run))
        .and_then(|()| check_postings(run, before, postings));
    checked.map_err(|imbalance| {
        Kind::Fault.because(
            format!("nothing was posted, because {} does not balance: {imbalance}", run.period()),
            "this is a bug in Chargebook: report it with this message",
        )
    })
}

fn check_lines(lines: &[Line]) -> Result<(), Imbalance> {
    let mut in_clearing = Money::ZERO;
    for line in lines {
        let in_parts: Money = line.parts.values().map(|part| part.amount).sum();
        if !line.parts.is_empty() && in_parts != line.amount {
            return Err(format!(
                "the parts of the line of `{}` for step `{}` do not add up to it",
                line.cost_center, line.step
            ));
        }
        if line.counterparty() == Party::Clearing {
            in_clearing.add(line.amount);
        }
    }
    if in_clearing != Money::ZERO {
        return Err("the manual entries between cost centers do not cancel out".to_owned());
    }
    Ok(())
}

/// The engine counts each pool's residual as it goes. The movements must leave the same residual.
fn check_pools(run: &Run) -> Result<(), Imbalance> {
    let totals = run.movements.pools();
    let counted = &run.carry.pools;
    for key in totals.keys().chain(counted.keys()).collect::<BTreeSet<_>>() {
        let left = totals.get(key).map_or(Money::ZERO, |pool| pool.residual);
        if left != counted.get(key).map_or(Money::ZERO, |pool| pool.residual) {
            return Err(format!(
                "the cost and transfers of pool `{key}` are not its charges and its residual"
            ));
        }
    }
    Ok(())
}

/// Each account's balance before, with the postings, must be its balance in the new run.
fn check_postings(
    run: &Run,
    before: Option<&Run>,
    postings: impl IntoIterator<Item = Posting>,
) -> Result<(), Imbalance> {
    let mut unexplained = net_debits(run);
    for (account, earlier) in before.map(net_debits).unwrap_or_default() {
        unexplained.entry(account).or_default().add(earlier.negated());
    }
    for Posting { debit, credit, amount, .. } in postings {
        unexplained.entry(debit).or_default().add(amount.negated());
        unexplained.entry(credit).or_default().add(amount);
    }
    match unexplained.into_iter().find(|(_, amount)| *amount != Money::ZERO) {
        Some((account, _)) => {
            Err(format!("the postings to `{account}` do not follow from its lines"))
        }
        None => Ok(()),
    }
}

/// Each account's debits less its credits, from a run's totals and not by way of postings.
fn net_debits(run: &Run) -> BTreeMap<Account, Money> {
    let mut accounts: BTreeMap<Account, Money> = BTreeMap::new();
    for line in &run.movements.lines {
        let team = Account::of(Party::CostCenter(&line.cost_center));
        accounts.entry(team).or_default().add(line.amount);
    }
    for (key, pool) in run.movements.pools() {
        accounts.entry(Account::of(Party::of_pool_field(&key))).or_default().add(pool.residual);
        accounts.entry(Account::Cost(CostAccount::Costs)).or_default().add(pool.cost.negated());
    }
    for ((_, account), part) in &run.movements.cost_credits {
        accounts.entry(Account::Cost(account.clone())).or_default().add(part.negated());
        accounts.entry(Account::Cost(CostAccount::Costs)).or_default().add(*part);
    }
    accounts
}

#[cfg(test)]
mod tests {
    use chargebook_format::EngineVersion;
    use chargebook_format::blob::Hash;
    use chargebook_format::calendar::Calendar;
    use chargebook_format::facts::{Carry, PoolCarry};
    use chargebook_format::ledger::{LineItem, Movements, Part, Transfer};
    use chargebook_format::record::RunWithTree;
    use chargebook_format::rules::Tree;

    use super::*;

    fn cents(minor: i128) -> Money {
        Money::of_minor(minor).unwrap()
    }

    fn line(cost_center: &str, pool: &str, amount: i128) -> Line {
        Line {
            cost_center: cost_center.to_owned(),
            item: LineItem {
                step: "step".to_owned(),
                pool: pool.to_owned(),
                ..LineItem::default()
            }
            .into(),
            amount: cents(amount),
            ..Line::default()
        }
    }

    /// Pool `gpu` costs 1,000, of which 300 are an estimate. It passes 100 on to `ops`, and charges
    /// `a` the given amount in two parts. A manual entry moves 50 from `a` to `b`.
    fn run_charging(charged: i128) -> Run {
        let period = "2026-01".parse().unwrap();
        let part = |parent: &str, amount| {
            (vec![parent.to_owned()], Part { amount: cents(amount), ..Part::default() })
        };
        let parts = BTreeMap::from([part("old", 200), part("new", charged - 200)]).into();
        let pool = |key: &str, residual| {
            (key.to_owned(), PoolCarry { residual: cents(residual), ..PoolCarry::default() })
        };
        let transfer = Transfer {
            step: "idle".to_owned(),
            from: "gpu".to_owned(),
            to: "ops".to_owned(),
            amount: cents(100),
        };
        Run {
            engine: EngineVersion::NEWEST,
            rules: Hash::default(),
            calendar: Calendar::new(period, "UTC").unwrap(),
            facts: Hash::default(),
            usage: Vec::new(),
            setups: Vec::new(),
            calls: Vec::new(),
            movements: Movements {
                costs: [("gpu".to_owned(), cents(1000))].into(),
                transfers: vec![transfer],
                invoices: Vec::new(),
                cost_credits: [(("gpu".to_owned(), CostAccount::Accruals), cents(300))].into(),
                lines: vec![
                    Line { parts, ..line("A", "GPU", charged) },
                    line("a", "", -50),
                    line("b", "", 50),
                ]
                .into(),
            },
            sharings: Vec::new(),
            carry: Carry {
                drawn: BTreeMap::new(),
                period,
                pools: [pool("gpu", 900 - charged), pool("ops", 100)].into(),
                drivers: BTreeMap::new(),
            },
            blockers: Vec::new(),
            origins: Vec::new(),
            sources: BTreeMap::new(),
            spellings: BTreeMap::new(),
        }
    }

    fn refusal_of_close(tamper: impl FnOnce(&mut Movements)) -> String {
        let mut run = run_charging(600);
        tamper(&mut run.movements);
        let postings = run.movements.postings(run.period());
        check(&run, None, postings).unwrap_err().to_string()
    }

    #[test]
    fn a_run_whose_lines_or_pools_were_tampered_with_is_refused() {
        let run = run_charging(600);
        check(&run, None, run.movements.postings(run.period())).unwrap();

        let refusal = refusal_of_close(|moved| moved.lines[0].amount = cents(601));
        assert!(refusal.contains("the parts of the line of `A`"), "{refusal}");
        let refusal = refusal_of_close(|moved| moved.lines[2].amount = cents(51));
        assert!(refusal.contains("do not cancel out"), "{refusal}");
        let refusal = refusal_of_close(|moved| moved.lines.push(line("b", "gpu", 1)));
        assert!(refusal.contains("pool `gpu`"), "{refusal}");
        let refusal = refusal_of_close(|moved| moved.transfers[0].to = "staff".to_owned());
        assert!(refusal.contains("pool `ops`"), "{refusal}");
    }

    #[test]
    fn a_close_with_any_posting_missing_is_refused() {
        let run = run_charging(600);
        let postings = Vec::from_iter(run.movements.postings(run.period()));
        assert_eq!(postings.len(), 7);
        for missing in 0..postings.len() {
            let mut rest = postings.clone();
            rest.remove(missing);
            let refusal = check(&run, None, rest).unwrap_err().to_string();
            assert!(refusal.contains("do not follow from its lines"), "{refusal}");
        }
    }

    #[test]
    fn a_restatement_must_post_just_the_difference() {
        let before = run_charging(600);
        let after = run_charging(750);
        let tree = &Tree::new(&[]).unwrap();
        let difference =
            RunWithTree { run: &after, tree }.since(RunWithTree { run: &before, tree });
        check(&after, Some(&before), difference.postings(after.period())).unwrap();
        assert!(check(&after, Some(&before), after.movements.postings(after.period())).is_err());
        assert!(check(&after, Some(&before), []).is_err());
    }
}

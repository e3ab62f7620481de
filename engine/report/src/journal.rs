//! The ledger as an accountant reads it: the journal, and the trial balance.

use std::collections::BTreeMap;

use chargebook_format::calendar::Period;
use chargebook_format::facts::Cost;
use chargebook_format::ledger::{Balance, Balances, Posted};
use chargebook_format::money::{Currency, Money};
use serde::Serialize;

use crate::Figure;
use crate::descriptions::PostingDescriptions;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Journal {
    pub period: Period,
    pub currency: String,
    pub closed: bool,
    pub postings: Vec<PostingRow>,
    /// The sum of the debits, which is that of the credits.
    pub total: Figure,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PostingRow {
    /// Its leaf, and its place among that leaf's postings. It never changes.
    pub id: String,
    pub debit: String,
    pub credit: String,
    pub amount: Figure,
    pub memo: String,
    pub line: Option<String>,
    pub corrects: Option<Period>,
    /// A correction's reason, or the descriptions of a cost.
    pub note: Option<String>,
}

impl Journal {
    /// `reasons` are those of the restatements, by their leaves. `costs` are those of the close.
    pub fn new(
        period: Period,
        closed: bool,
        currency: &Currency,
        posted: &[Posted],
        reasons: &BTreeMap<u64, String>,
        costs: &[Cost],
    ) -> Self {
        let descriptions = PostingDescriptions::new(costs);
        let row = |Posted { leaf, number, for_period, posting, .. }: &Posted| PostingRow {
            id: format!("{leaf}-{number}"),
            debit: posting.debit.to_string(),
            credit: posting.credit.to_string(),
            amount: Figure::money(posting.amount, currency),
            memo: posting.memo.clone(),
            line: posting.line.clone(),
            corrects: Some(*for_period).filter(|for_period| *for_period != period),
            note: reasons.get(leaf).cloned().or_else(|| descriptions.of(posting)),
        };
        let total =
            Figure::money(posted.iter().map(|posted| posted.posting.amount).sum(), currency);
        Self {
            period,
            currency: currency.code.clone(),
            closed,
            postings: posted.iter().map(row).collect(),
            total,
        }
    }
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct TrialBalance {
    /// The last period whose postings it holds, if it does not hold all.
    pub through: Option<Period>,
    pub currency: String,
    pub accounts: Vec<AccountRow>,
    pub debits: Figure,
    pub credits: Figure,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AccountRow {
    pub account: String,
    pub debits: Figure,
    pub credits: Figure,
    /// Debits less credits.
    pub balance: Figure,
}

impl TrialBalance {
    pub fn new(
        through: Option<Period>,
        currency: &Currency,
        Balances(accounts): &Balances,
    ) -> Self {
        let sum = |side: fn(&Balance) -> Money| {
            Figure::money(accounts.values().map(side).sum(), currency)
        };
        let rows = accounts.iter().map(|(account, balance)| AccountRow {
            account: account.to_string(),
            debits: Figure::money(balance.debits, currency),
            credits: Figure::money(balance.credits, currency),
            balance: Figure::money(balance.net(), currency),
        });
        Self {
            through,
            currency: currency.code.clone(),
            accounts: rows.collect(),
            debits: sum(|balance| balance.debits),
            credits: sum(|balance| balance.credits),
        }
    }
}

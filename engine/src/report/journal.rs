//! The ledger as an accountant reads it: the journal, and the trial balance.

use serde::Serialize;

use crate::calendar::Period;
use crate::ledger::{Posted, balances};
use crate::money::{Currency, Money};

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Journal {
    pub period: Period,
    pub currency: String,
    pub closed: bool,
    pub postings: Vec<PostingRow>,
    /// The sum of the debits, which is that of the credits.
    pub total: String,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PostingRow {
    /// Its leaf, and its place among that leaf's postings. It never changes.
    pub id: String,
    pub debit: String,
    pub credit: String,
    pub amount: String,
    pub memo: String,
    pub line: Option<String>,
    pub corrects: Option<Period>,
}

impl Journal {
    pub fn new(period: Period, closed: bool, currency: &Currency, posted: &[Posted]) -> Self {
        let row = |Posted { leaf, number, for_period, posting, .. }: &Posted| PostingRow {
            id: format!("{leaf}-{number}"),
            debit: posting.debit.to_string(),
            credit: posting.credit.to_string(),
            amount: currency.format(posting.amount),
            memo: posting.memo.clone(),
            line: posting.line.clone(),
            corrects: Some(*for_period).filter(|for_period| *for_period != period),
        };
        let total = currency.format(posted.iter().map(|posted| posted.posting.amount).sum());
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
    pub debits: String,
    pub credits: String,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AccountRow {
    pub account: String,
    pub debits: String,
    pub credits: String,
    /// Debits less credits.
    pub balance: String,
}

impl TrialBalance {
    pub fn new(through: Option<Period>, currency: &Currency, posted: &[Posted]) -> Self {
        let accounts = balances(posted.iter().map(|posted| &posted.posting));
        let sum =
            |side: fn(&(Money, Money)) -> Money| currency.format(accounts.values().map(side).sum());
        let rows = accounts.iter().map(|(account, (debits, credits))| {
            let [debits, credits, balance] =
                [*debits, *credits, debits.minus(*credits)].map(|amount| currency.format(amount));
            AccountRow { account: account.to_string(), debits, credits, balance }
        });
        Self {
            through,
            currency: currency.code.clone(),
            accounts: rows.collect(),
            debits: sum(|sums| sums.0),
            credits: sum(|sums| sums.1),
        }
    }
}

//! Reports of made-up runs. No policy is called, so these take no time.

#![cfg(test)]

mod budgets;
mod ledger;
mod month;
mod statement;
mod variance;

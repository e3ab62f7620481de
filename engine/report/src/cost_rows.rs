//! A run's costs, row by row, each with where it came from, so that it can be tied to an invoice.

use chargebook_format::Result;
use chargebook_format::facts::{Cost, Facts};
use chargebook_format::money::Currency;
use chargebook_format::month::{MonthLog, SourcedCost};
use serde::Serialize;

use crate::Figure;
use crate::line_row::stated;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CostRow {
    /// In lower case.
    pub pool: String,
    /// Exact. A pool's rows are summed, and then rounded once.
    pub amount: Figure,
    pub currency: String,
    /// For a cost in another currency: the rates that convert it.
    pub rate: Option<String>,
    /// In the book's currency. `None` if it has no rate.
    pub converted: Option<Figure>,
    pub description: String,
    /// `costs`, `depreciation`, `disposals`, `accruals`, `payables`, or the row's own code.
    pub credit_account: String,
    /// The file that it was loaded from, or else the name of its import. `None` if the log does not say.
    pub source: Option<String>,
    /// The leaf of the log that loaded it.
    pub leaf: Option<u64>,
}

impl CostRow {
    /// The rows of `facts`, which were read when the log had that size.
    pub fn all(
        facts: &Facts,
        currency: &Currency,
        log: &MonthLog,
        log_size: u64,
    ) -> Result<Vec<Self>> {
        let mut logged = log.rows_at(log_size)?.costs().into_iter().peekable();
        let row = |cost: &Cost| {
            while logged.next_if(|sourced| sourced.cost < cost).is_some() {}
            let sourced = logged.next_if(|sourced| sourced.cost == cost);
            let source =
                |it: &SourcedCost<'_>| stated(it.file).unwrap_or_else(|| it.source.to_owned());
            let conversion = facts.conversions.get(&cost.currency);
            let converted = match conversion {
                Some(conversion) => conversion.convert(cost.amount.into(), &cost.currency),
                None => cost.is_in(currency).then(|| cost.amount.into()),
            };
            Self {
                rate: conversion.map(ToString::to_string),
                converted: converted.map(|it| Figure::from(it).rounded(6).padded(currency.digits)),
                pool: cost.pool.clone(),
                amount: Figure::from(cost.amount).padded(currency.digits),
                currency: stated(&cost.currency).unwrap_or_else(|| currency.code.clone()),
                description: cost.description.clone(),
                credit_account: cost.credit_account.name().to_owned(),
                source: sourced.as_ref().map(source),
                leaf: sourced.map(|sourced| sourced.leaf),
            }
        };
        Ok(facts.costs.iter().map(row).collect())
    }
}

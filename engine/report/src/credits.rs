//! The balances of credits over one month.

use chargebook_format::calendar::Period;
use chargebook_format::facts::{Credit, Draws};
use chargebook_format::money::{Currency, Money};
use serde::Serialize;

use crate::{Figure, Status, Subtree};

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CreditBalances {
    pub period: Period,
    pub currency: String,
    pub status: Status,
    pub credits: Vec<CreditRow>,
}

/// opening - drawn - lapsed = closing.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CreditRow {
    pub credit: String,
    pub cost_center: String,
    /// Its amount, less what earlier closed periods drew, as corrected.
    pub opening: Figure,
    pub drawn: Figure,
    /// What is left at the end of its last month.
    pub lapsed: Figure,
    pub closing: Figure,
    /// The first month in which it no longer holds.
    pub until: Option<Period>,
    /// The month in which it is used up at this month's pace, unless it lapses first or is not drawn on.
    pub runs_out: Option<Period>,
}

/// A month's credits, with what it and the months before it drew.
pub struct CreditMonth<'a> {
    pub period: Period,
    pub currency: &'a Currency,
    pub credits: &'a [Credit],
    pub earlier: &'a Draws,
    pub own: &'a Draws,
}

impl CreditMonth<'_> {
    /// Of the credits whose holders are `within`.
    pub fn balances(&self, status: Status, within: &Subtree<'_>) -> CreditBalances {
        let visible = self.credits.iter().filter(|credit| within.holds_name(&credit.cost_center));
        CreditBalances {
            period: self.period,
            currency: self.currency.code.clone(),
            status,
            credits: visible.map(|credit| self.row(credit, within)).collect(),
        }
    }

    fn row(&self, credit: &Credit, within: &Subtree<'_>) -> CreditRow {
        let drawn_in = |draws: &Draws| draws.get(&credit.key()).copied().unwrap_or_default();
        let opening = self.currency.rounded(credit.amount).minus(drawn_in(self.earlier));
        let drawn = drawn_in(self.own);
        let left = opening.minus(drawn);
        let lapsed = if credit.holds_in(self.period.next()) { Money::ZERO } else { left };
        let pace = u128::try_from(drawn.minor()).ok().filter(|pace| *pace > 0);
        let months = pace.map(|pace| left.max(Money::ZERO).minor().unsigned_abs().div_ceil(pace));
        let runs_out = months.and_then(|months| self.period.plus(months.try_into().ok()?));
        let holder = within.tree.find(&credit.cost_center).map(|center| within.tree.name(center));
        let figure = |amount| Figure::money(amount, self.currency);
        CreditRow {
            credit: credit.name.clone(),
            cost_center: holder.unwrap_or(&credit.cost_center).to_owned(),
            opening: figure(opening),
            drawn: figure(drawn),
            lapsed: figure(lapsed),
            closing: figure(left.minus(lapsed)),
            until: credit.until,
            runs_out: runs_out.filter(|month| credit.holds_in(*month)),
        }
    }
}

//! Disputes: raising one, listing them, and deciding them.

use askama::Template;

use super::frame::Shown;
use super::show::{self, Pager};
use super::visit::Visit;
use crate::app::disputes::{Dispute, Upholding, Verdict};
use crate::auth::Access;
use crate::error::{Problem, Result};

#[derive(Template)]
#[template(path = "console/disputes.html")]
struct Disputes<'a> {
    v: &'a Visit<'a>,
    disputes: Vec<Dispute>,
    pager: Pager,
}

pub fn page(v: &Visit<'_>) -> Result<Shown> {
    let fetch = |before, limit| v.app.disputes(before, limit);
    let (disputes, pager) = show::newest(v, "disputes", fetch, |dispute| dispute.id)?;
    Shown::page("Disputes", "Disputes", &Disputes { v, disputes, pager })
}

fn listed(v: &Visit<'_>, dispute: &Dispute) -> Shown {
    v.go(format_args!("/disputes#dispute-{}", dispute.id))
}

pub fn contest(v: &Visit<'_>) -> Result<Shown> {
    let line: String = v.sent.required("line")?;
    Ok(listed(v, &v.app.contest(v.sent.required("period")?, &line, &v.sent.reason()?)?))
}

pub fn uphold(v: &Visit<'_>) -> Result<Shown> {
    let (amount, debit) = (v.sent.optional("amount")?, v.sent.optional("debit")?);
    if amount.is_none() {
        let problem = Problem::new(
            "the amount to credit is empty",
            "type it; to credit nothing, settle or reject",
        );
        return Err(problem.of_field("amount").into());
    }
    let upholding = Upholding { reason: v.sent.reason()?, amount, debit };
    Ok(listed(v, &v.app.uphold_dispute(v.sent.required("id")?, &upholding)?))
}

pub fn reject(v: &Visit<'_>) -> Result<Shown> {
    Ok(listed(v, &v.app.reject_dispute(v.sent.required("id")?, &v.sent.reason()?)?))
}

pub fn settle(v: &Visit<'_>) -> Result<Shown> {
    Ok(listed(v, &v.app.settle_dispute(v.sent.required("id")?, &v.sent.reason()?)?))
}

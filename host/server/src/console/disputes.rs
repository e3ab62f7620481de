//! Disputes: raising one, listing them, and deciding them.

use askama::Template;
use chargebook_app::billing::disputes::{
    Contest, Disputes, RejectDispute, SettleDispute, UpholdDispute,
};
use chargebook_app::operation::{Operation, UseCase};
use chargebook_base::error::{Problem, Result};
use chargebook_store::{Dispute, DisputeState};

use super::pager::{self, Pager};
use super::show;
use super::shown::Shown;
use super::visit::Visit;

#[derive(Template)]
#[template(path = "console/disputes.html")]
struct DisputesPage<'a> {
    visit: &'a Visit<'a>,
    disputes: Vec<Dispute>,
    pager: Pager,
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let (disputes, pager) = pager::listed::<Disputes>(visit, "disputes")?;
    Shown::page("Disputes", "Disputes", &DisputesPage { visit, disputes, pager })
}

/// Performs the request, and goes to its dispute in the list.
fn send(visit: &Visit<'_>, request: impl UseCase<Reply = Dispute>) -> Result<Shown> {
    let dispute = visit.app.perform(request)?;
    Ok(visit.go(format_args!("/disputes#dispute-{}", dispute.id)))
}

pub fn contest(visit: &Visit<'_>) -> Result<Shown> {
    let line = visit.sent.required("line")?;
    send(
        visit,
        Contest { period: visit.sent.required("period")?, line, reason: visit.sent.reason()? },
    )
}

pub fn uphold(visit: &Visit<'_>) -> Result<Shown> {
    let amount = visit.sent.optional("amount")?;
    if amount.is_none() {
        let problem = Problem::new(
            "the amount to credit is empty",
            "type it; to credit nothing, settle or reject",
        );
        return Err(problem.of_field("amount").into());
    }
    let debit = visit.sent.optional("debit")?;
    send(
        visit,
        UpholdDispute {
            id: visit.sent.required("id")?,
            reason: visit.sent.reason()?,
            amount,
            debit,
        },
    )
}

pub fn reject(visit: &Visit<'_>) -> Result<Shown> {
    send(visit, RejectDispute { id: visit.sent.required("id")?, reason: visit.sent.reason()? })
}

pub fn settle(visit: &Visit<'_>) -> Result<Shown> {
    send(visit, SettleDispute { id: visit.sent.required("id")?, reason: visit.sent.reason()? })
}

//! Withdrawing the facts that have vanished, as part of a run, a close or a restatement.

use chargebook_base::error::{Code, Result};
use chargebook_engine::program::Program;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;

use crate::context::WholeTenant;
use crate::facts::load::load_facts;
use crate::facts::vanished::{withdraw_listed, withdraw_vanished};
use crate::facts::void::Void;
use crate::operation::Operation;
use crate::reason::{self, Reason};
use crate::stored::carry_over::carry_over;
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

/// The reason for withdrawing, if the request withdraws. Like a void, that needs a reason and a role.
pub(crate) fn withdrawal_reason<'a>(
    tenant: &WholeTenant<'_>,
    withdraw: bool,
    reason: &'a Option<Reason>,
) -> Result<Option<&'a str>> {
    if !withdraw {
        return Ok(None);
    }
    tenant.require(Void::ENDPOINT.access)?;
    Ok(Some(reason::required(reason, "withdrawing")?))
}

/// Like `load_facts`. With a reason, it then withdraws the lost facts that block the period.
pub(crate) fn load_and_withdraw(
    tenant: &WholeTenant<'_>,
    period: Period,
    reason: Option<&str>,
) -> Result<(Program, u64)> {
    carry_over(tenant)?;
    let (program, log_size) = load_facts(tenant)?;
    let Some(reason) = reason else { return Ok((program, log_size)) };
    withdraw_vanished(tenant, period, reason)?;
    Ok((program, tenant.read(|db| db.log_size())?))
}

/// Withdraws only the facts that the draft with this review id lists as vanished.
pub fn withdraw_reviewed(
    tenant: &WholeTenant<'_>,
    period: Period,
    review: Hash,
    reason: &str,
) -> Result<()> {
    tenant.require(Void::ENDPOINT.access)?;
    let draft = StoredPeriod::open(&tenant.as_viewer(), period, View::Closed)?.statement(None)?;
    if draft.review != review {
        return Err(Code::ReviewChanged.because(
            "the draft has changed since the page was drawn, so nothing was withdrawn",
            "review the month again",
        ));
    }
    withdraw_listed(tenant, period, &draft.blockers, reason).map(drop)
}

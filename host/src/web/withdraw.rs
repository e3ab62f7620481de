//! Withdrawing the facts that have vanished from a month's files.

use chargebook_engine::blob::Hash;

use super::frame::Shown;
use super::jobs::start;
use super::visit::Visit;
use crate::app::View;
use crate::app::jobs::Task;
use crate::auth::Access;
use crate::error::{Kind, Result};

/// It withdraws only what the draft that the person saw had listed, and then runs the month again.
pub fn from_draft(v: &Visit<'_>) -> Result<Shown> {
    v.call.caller.admit(v.app.tenant, Access::DRAFT)?;
    let period = v.sent.required("period")?;
    let seen: Hash = v.sent.required("expect")?;
    let draft = v.app.statement(period, View::Closed, None)?;
    if draft.review != seen {
        return Err(Kind::Conflict.because(
            "the draft has changed since the page was drawn, so nothing was withdrawn",
            "review the month again",
        ));
    }
    v.app.withdraw_listed(period, &draft.blockers, &v.sent.reason()?)?;
    start(v, Task::Run { period })
}

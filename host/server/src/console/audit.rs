//! What an auditor reads and takes away: bundles, checkpoints, disputes and the log.

use askama::Template;
use chargebook_app::audit::keys::GetKeys;
use chargebook_app::audit::ledger::recent_log;
use chargebook_app::audit::proof::recent_checkpoints;
use chargebook_app::billing::disputes::{Disputes, UpholdDispute};
use chargebook_app::operation::Operation;
use chargebook_base::error::{Code, Result};
use chargebook_format::calendar::Period;
use chargebook_format::log::{Checkpoint, base64};
use chargebook_report::{LogRow, Status};
use chargebook_store::{Dispute, DisputeState};

use super::pager::{self, Pager};
use super::show;
use super::shown::Shown;
use super::visit::Visit;

#[derive(Template)]
#[template(path = "console/audit.html")]
struct AuditPage<'a> {
    visit: &'a Visit<'a>,
    closed: &'a [Period],
    closed_pager: Pager,
    checkpoints: Vec<Checkpoint>,
    key: Option<String>,
    disputes: Vec<Dispute>,
    log: Vec<LogRow>,
    pager: Pager,
}

impl AuditPage<'_> {
    fn root_of(&self, checkpoint: &Checkpoint) -> String {
        base64(&checkpoint.root)
    }
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let tenant = visit.viewer.whole_tenant()?;
    let periods = visit.periods()?.into_iter().filter(|row| row.status != Status::Draft);
    let periods: Vec<Period> = periods.map(|row| row.period).collect();
    let (closed, closed_pager) = pager::slice(visit, "closed", &periods)?;
    let key = match visit.app.perform(GetKeys {}) {
        Err(error) if error.code() == Code::NoKey => None,
        keys => Some(keys?.key),
    };
    let fetch = |before, limit| recent_log(tenant, before, limit);
    let (log, pager) = pager::newest(visit, "log", fetch, |leaf| leaf.index)?;
    let checkpoints = recent_checkpoints(tenant, 6)?;
    let disputes = visit.app.list::<Disputes>(None, 5)?;
    let page = AuditPage { visit, closed, closed_pager, checkpoints, key, disputes, log, pager };
    Shown::page("Audit", "Audit", &page)
}

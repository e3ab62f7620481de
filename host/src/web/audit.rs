//! What an auditor reads and takes away: bundles, checkpoints, disputes and the log.

use askama::Template;
use chargebook_engine::calendar::Period;
use chargebook_engine::log::{Checkpoint, base64};
use chargebook_engine::report::{LogRow, Status};

use super::frame::Shown;
use super::show::{self, Pager};
use super::visit::{Visit, if_any};
use crate::app::disputes::{Dispute, Verdict};
use crate::auth::Access;
use crate::error::Result;

#[derive(Template)]
#[template(path = "console/audit.html")]
struct Audit<'a> {
    v: &'a Visit<'a>,
    closed: &'a [Period],
    closed_pager: Pager,
    checkpoints: Vec<Checkpoint>,
    key: Option<String>,
    disputes: Vec<Dispute>,
    log: Vec<LogRow>,
    pager: Pager,
}

impl Audit<'_> {
    fn root_of(&self, checkpoint: &Checkpoint) -> String {
        base64(&checkpoint.root)
    }
}

pub fn page(v: &Visit<'_>) -> Result<Shown> {
    let periods = v.app.periods()?.into_iter().filter(|row| row.status != Status::Draft);
    let periods: Vec<_> = periods.map(|row| row.period).collect();
    let (closed, closed_pager) = show::page(v, "closed", &periods)?;
    let checkpoints = v.app.recent_checkpoints(6)?;
    let keys = if_any(v.app.logged_keys())?.unwrap_or_default();
    let (key, disputes) = (keys.last().map(ToString::to_string), v.app.disputes(u64::MAX, 5)?);
    let fetch = |before, limit| v.app.recent_log(before, limit);
    let (log, pager) = show::newest(v, "log", fetch, |leaf| leaf.index)?;
    let page = Audit { v, closed, closed_pager, checkpoints, key, disputes, log, pager };
    Shown::page("Audit", "Audit", &page)
}

//! What an auditor reads and takes away: bundles, checkpoints, tokens, disputes and the log.

use askama::Template;
use chargebook_app::admin::tokens::Tokens;
use chargebook_app::audit::keys::GetKeys;
use chargebook_app::audit::ledger::recent_log;
use chargebook_app::audit::proof::recent_checkpoints;
use chargebook_app::billing::disputes::{Disputes, UpholdDispute};
use chargebook_app::insight::outlook::PeriodRow;
use chargebook_app::operation::{Listing, Operation};
use chargebook_base::error::{Code, Result};
use chargebook_format::log::{Checkpoint, base64};
use chargebook_render::print::{json_name, shell_word};
use chargebook_report::{LogFilter, LogRow, Status};
use chargebook_store::{Dispute, DisputeState, Token};

use super::pager::{self, Pager};
use super::show;
use super::shown::Shown;
use super::visit::Visit;
use crate::downloads::csv_file;

#[derive(Template)]
#[template(path = "console/audit.html")]
struct AuditPage<'a> {
    visit: &'a Visit<'a>,
    months: &'a [PeriodRow],
    month_pager: Pager,
    checkpoints: Vec<Checkpoint>,
    key: Option<String>,
    tokens: Option<(Vec<Token>, Pager)>,
    disputes: Vec<Dispute>,
    filter: LogFilter,
    log: Vec<LogRow>,
    pager: Pager,
}

impl AuditPage<'_> {
    fn root_of(&self, checkpoint: &Checkpoint) -> String {
        base64(&checkpoint.root)
    }

    fn roles_of(&self, token: &Token) -> String {
        Vec::from_iter(token.roles.iter().map(json_name)).join(", ")
    }
}

fn filter(visit: &Visit<'_>) -> Result<LogFilter> {
    Ok(LogFilter {
        kind: visit.sent.optional("kind")?,
        period: visit.sent.optional("month")?,
        person: visit.sent.optional("person")?,
        text: visit.sent.optional("text")?,
    })
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let tenant = visit.viewer.whole_tenant()?;
    let periods = visit.periods()?;
    let (months, month_pager) = pager::slice(visit, "months", &periods)?;
    let key = match visit.app.perform(GetKeys {}) {
        Err(error) if error.code() == Code::NoKey => None,
        keys => Some(keys?.key),
    };
    let filter = filter(visit)?;
    let fetch = |before, limit| recent_log(tenant, &filter, before, limit);
    let (log, pager) = pager::newest(visit, "log", fetch, |leaf| leaf.index)?;
    let tokens = visit.may(Tokens::ENDPOINT).then(|| pager::listed::<Tokens>(visit, "tokens"));
    let page = AuditPage {
        visit,
        months,
        month_pager,
        checkpoints: recent_checkpoints(tenant, 6)?,
        key,
        tokens: tokens.transpose()?,
        disputes: visit.app.list::<Disputes>(None, 5)?,
        filter,
        log,
        pager,
    };
    Shown::page("Audit", "Audit", &page)
}

/// All the leaves that the filter matches, the oldest first.
pub fn log_file(visit: &Visit<'_>) -> Result<Shown> {
    let mut rows = recent_log(visit.viewer.whole_tenant()?, &filter(visit)?, u64::MAX, u64::MAX)?;
    rows.reverse();
    csv_file(visit.call, "log.csv".to_owned(), &rows).map(Shown::File)
}

//! Views of the ledger and the log: `journal`, `balance` and `log`.

use chargebook_base::error::{Code, Result};
use chargebook_format::calendar::Period;
use chargebook_format::ledger::Balances;
use chargebook_format::money::Currency;
use chargebook_format::rules::Rules;
use chargebook_report::{Journal, LogFilter, LogRow, TrialBalance};
use chargebook_store::{Db, NOW};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Listing, Operation, UseCase};
use crate::stored::log::log_row;
use crate::stored::period::run_facts;

fn currency(db: &mut Db<'_>) -> Result<Currency> {
    let rules = db.latest_rules()?.ok_or_else(|| {
        Code::NothingRun
            .because("nothing has been run for this tenant", "start with `chargebook run PERIOD`")
    })?;
    Ok(db.document::<Rules>(rules)?.currency)
}

/// An open period's journal has only the corrections that were posted into it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetJournal {
    pub period: Period,
}

impl Operation for GetJournal {
    const ENDPOINT: Endpoint = Endpoint {
        id: "journal",
        route: "GET /periods/{period}/journal",
        access: Access::LEDGER,
        body: Body::None,
        summary: "The postings of a period",
    };
}

impl UseCase for GetJournal {
    type Reply = Journal;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Journal> {
        let period = self.period;
        viewer.whole_tenant()?.read(|db| {
            let closings = db.closings(NOW)?;
            let reasons =
                closings.posted_in(period).map(|it| (it.leaf.index, it.leaf.reason.clone()));
            let close = closings.of(period).next();
            let facts = close.map(|close| run_facts(db, close.stored_run())).transpose()?;
            let costs = facts.unwrap_or_default().costs;
            let postings = db.postings(period)?;
            let currency = currency(db)?;
            Ok(Journal::new(
                period,
                close.is_some(),
                &currency,
                &postings,
                &reasons.collect(),
                &costs,
            ))
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetBalance {
    /// Leave out what was posted in later periods.
    pub period: Option<Period>,
}

impl Operation for GetBalance {
    const ENDPOINT: Endpoint = Endpoint {
        id: "balance",
        route: "GET /balance",
        access: Access::LEDGER,
        body: Body::None,
        summary: "The trial balance",
    };
}

impl UseCase for GetBalance {
    type Reply = TrialBalance;

    fn perform(self, viewer: &Viewer<'_>) -> Result<TrialBalance> {
        viewer.whole_tenant()?.read(|db| {
            let mut balances = Balances::default();
            let mut some = db.postings_after(None)?;
            while let Some(last) = some.last().map(|posted| (posted.leaf, posted.number)) {
                some.retain(|posted| self.period.is_none_or(|through| posted.posted_in <= through));
                some.iter().for_each(|posted| balances.add(&posted.posting));
                some = db.postings_after(Some(last))?;
            }
            Ok(TrialBalance::new(self.period, &currency(db)?, &balances))
        })
    }
}

pub struct Log;

impl Listing for Log {
    const ENDPOINT: Endpoint = Endpoint {
        id: "log",
        route: "GET /log",
        access: Access::LEDGER,
        body: Body::None,
        summary: "Who changed what, when and why, the oldest first",
    };
    const START: u64 = 0;
    type Item = LogRow;

    fn fetch(viewer: &Viewer<'_>, first: u64, limit: u64) -> Result<Vec<LogRow>> {
        viewer.whole_tenant()?.read_latest(|db| {
            db.leaves_from(first, limit)?.iter().map(|leaf| log_row(db, leaf)).collect()
        })
    }

    fn cursor_after(item: &LogRow) -> u64 {
        item.index + 1
    }
}

/// Up to `limit` of the leaves before an index that the filter matches, the newest first.
pub fn recent_log(
    tenant: &WholeTenant<'_>,
    filter: &LogFilter,
    before: u64,
    limit: u64,
) -> Result<Vec<LogRow>> {
    const LEAVES_AT_ONCE: u64 = 200;
    let mut end = tenant.read_latest(|db| db.log_size())?.min(before);
    let mut rows = Vec::new();
    while end > 0 && (rows.len() as u64) < limit {
        let start = end.saturating_sub(LEAVES_AT_ONCE);
        let read = Log::fetch(&tenant.as_viewer(), start, end - start)?;
        rows.extend(read.into_iter().rev().filter(|row| filter.matches(row)));
        end = start;
    }
    rows.truncate(limit.try_into().unwrap_or(usize::MAX));
    Ok(rows)
}

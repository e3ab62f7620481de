//! `overrides`: a month's entries, voids, amendments and late changes, as a replay will list them.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Facts;
use chargebook_format::month::MonthLog;
use chargebook_format::record::BlockerKind;
use chargebook_format::rules::Rules;
use chargebook_report::{OverrideFinder, OverrideRow};
use chargebook_store::{Db, NOW};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::billing::second_person::{awaiting_approval, calendar_of};
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::inputs::RunInputs;
use crate::stored::late;
use crate::stored::log::{controls, history, with_fetch};
use crate::stored::rules::in_force;

#[derive(Serialize, JsonSchema)]
pub struct Overrides {
    pub period: Period,
    pub overrides: Vec<OverrideRow>,
    /// Whose entries, voids and amendments are not posted yet, and have had no second person.
    pub unapproved: Vec<UnapprovedRow>,
}

#[derive(Serialize, JsonSchema)]
pub struct UnapprovedRow {
    pub person: String,
    pub leaves: usize,
    /// The last of those leaves.
    pub through: u64,
    /// What the latest draft says that they move, if that is above the book's limit.
    pub blockers: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetOverrides {
    pub period: Period,
}

impl Operation for GetOverrides {
    const ENDPOINT: Endpoint = Endpoint {
        id: "overrides",
        route: "GET /periods/{period}/overrides",
        access: Access::LEDGER,
        body: Body::None,
        summary: "A period's entries, voids, amendments, tables and changes after its close",
    };
}

impl UseCase for GetOverrides {
    type Reply = Overrides;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Overrides> {
        viewer.whole_tenant()?.read(|db| overrides(db, self.period))
    }
}

/// The keys of the tables that the period's runs have read: its closings', or else its draft's.
fn tables_read(db: &mut Db<'_>, period: Period) -> Result<BTreeSet<String>> {
    let mut runs: Vec<_> = db.closings(NOW)?.of(period).map(|stored| stored.closing.run).collect();
    runs.extend(db.draft(period)?.map(|draft| draft.run));
    let mut tables = BTreeSet::new();
    for run in runs {
        let run = db.run_head(run)?;
        tables.extend(db.document::<Facts>(run.facts)?.tables.into_keys());
    }
    Ok(tables)
}

fn overrides(db: &mut Db<'_>, period: Period) -> Result<Overrides> {
    let calendar = calendar_of(db, period)?;
    let tables = tables_read(db, period)?;
    let history = history(db, NOW)?;
    let closings = db.closings(NOW)?;
    let tables = tables.iter().map(String::as_str).collect();
    let log = with_fetch(db, |fetch| MonthLog::read(&history, &calendar, &tables, fetch))?;
    let table_loads = log.rows.iter().filter(|logged| logged.change.table().is_some());
    let sizes = closings.of(period).map(|stored| stored.closing.facts_at);
    let mut controls_by_size = BTreeMap::new();
    for log_size in sizes.chain(table_loads.map(|logged| logged.index)).chain([NOW]) {
        controls_by_size.insert(log_size, controls(db, log_size)?);
    }
    let draft = db.draft(period)?.filter(|_| !closings.is_closed(period));
    let inputs: Option<RunInputs> = draft.map(|draft| db.document(draft.inputs)).transpose()?;
    let mut blockers = inputs.map(|inputs| inputs.blockers).unwrap_or_default();
    blockers.retain(|blocker| blocker.kind == BlockerKind::Unapproved);
    let has_late_data = match closings.of(period).next_back() {
        Some(latest) => late::blocker(db, latest, NOW)?.is_some(),
        None => false,
    };
    let version = in_force(db)?;
    let rules: Rules = db.document(version.rules)?;
    with_fetch(db, |fetch| {
        let finder = OverrideFinder {
            history: &history,
            log: &log,
            rules: &rules,
            controls: &|log_size| controls_by_size.get(&log_size).cloned().unwrap_or_default(),
            has_late_data,
            fetch,
        };
        let mut by_person: BTreeMap<String, BTreeSet<u64>> = BTreeMap::new();
        for awaiting in awaiting_approval(&log) {
            by_person.entry(awaiting.person.name).or_default().extend(awaiting.leaves);
        }
        let row = |(person, leaves): (String, BTreeSet<u64>)| UnapprovedRow {
            blockers: blockers
                .iter()
                .filter(|it| it.subject == person)
                .map(|it| it.message.clone())
                .collect(),
            person,
            leaves: leaves.len(),
            through: leaves.last().copied().unwrap_or_default(),
        };
        Ok(Overrides {
            period,
            overrides: finder.find()?,
            unapproved: by_person.into_iter().map(row).collect(),
        })
    })
}

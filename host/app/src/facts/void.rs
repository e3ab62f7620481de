//! `void`: withdraws usage, by id or by source. What was stored stays, and stops counting.

use std::collections::BTreeSet;

use chargebook_base::error::{Code, Error, Kind, Problem, Result};
use chargebook_base::record_ids::{IdEntry, id_hash};
use chargebook_format::calendar::Period;
use chargebook_format::facts::{Collected, SourceFacts};
use chargebook_format::log::{Event, SourceVoid};
use chargebook_format::words::{excerpt, suggest};
use chargebook_sdk::abi::fold;
use chargebook_store::{Db, NOW, SegmentKind, SheetParts, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::upload_overlap::UPLOAD_PREFIX;
use super::{cloud_bill, supplier_invoice, vanished};
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::histories::{ByDay, Held, SegmentCache, covering, histories};
use crate::stored::sheets::{
    BOOK_SOURCE, Load, latest_source_facts, put_source_facts, store_source_facts,
};
use crate::stored::withdrawn::{count_standing, withdraw};
use crate::usage_log::months::MonthCutter;

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Voided {
    pub voided: u64,
    /// The hours whose capacity and gaps were withdrawn, if the source is a collector.
    pub collected_hours: u64,
}

/// The hours that a source has collected. A source that is no collector has none.
fn collected(db: &mut Db<'_>, source: &str) -> Result<Collected> {
    Ok(latest_source_facts(db, source)?.collected)
}

/// Skips an id that is void already. If any id was never stored, nothing is voided.
fn void_records(tenant: &WholeTenant<'_>, ids: &[String], reason: &str) -> Result<Voided> {
    let ids: Vec<&str> =
        ids.iter().map(|id| id.trim()).collect::<BTreeSet<_>>().into_iter().collect();
    let mut wanted: Vec<IdEntry> = ids.iter().map(|id| IdEntry::new(id_hash(id), 0)).collect();
    wanted.sort_unstable();
    tenant.write(|db| {
        let hits = db.find_ids(&wanted)?;
        let found = histories(db, &mut SegmentCache::new(), &ids, &hits)?;
        for (id, history) in ids.iter().zip(&found) {
            if let Some(copy) = history.archived.first() {
                return Err(Error::from(copy.refusal(id)).with_code(Code::Archived));
            }
        }
        let unknown = ids
            .iter()
            .zip(&found)
            .filter(|(_, history)| history.standing.is_empty() && history.voided.is_empty());
        let remedy = "check the id; a file's records are stored by `run` or `ingest`";
        let unknown: Vec<Problem> = unknown
            .map(|(id, _)| {
                Problem::new(format!("no record `{}` is stored", excerpt(id, 100)), remedy)
            })
            .collect();
        if !unknown.is_empty() {
            return Err(Error::from(unknown).with_outcome("Nothing was voided."));
        }
        let standing: Vec<Held> =
            found.iter().filter_map(|history| history.standing.first().cloned()).collect();
        if standing.is_empty() {
            return Ok(Voided::default());
        }
        withdraw(tenant, db, reason, SegmentKind::Voided, &ByDay::of(&standing))?;
        Ok(Voided { voided: standing.len() as u64, ..Voided::default() })
    })
}

/// Withdraws all the costs of a cloud bill or an invoice, and counts them. `None` if neither has any
/// of those names.
fn void_imported_costs(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    names: &[String],
    reason: &str,
) -> Result<Option<u64>> {
    let prefixes = [cloud_bill::SOURCE_PREFIX, supplier_invoice::SOURCE_PREFIX];
    let mut imports = db.sheets(NOW)?;
    imports.retain(|source, _| prefixes.iter().any(|prefix| source.starts_with(prefix)));
    let Some((source, hash)) = names.iter().find_map(|name| imports.remove_entry(&*fold(name)))
    else {
        return Ok(None);
    };
    let mut facts: SourceFacts = db.document(hash)?;
    let mut voided = 0;
    for costs in facts.costs.values_mut() {
        voided += costs.len() as u64;
        costs.clear();
    }
    facts.deliveries.clear();
    store_source_facts(tenant, db, &source, facts, Load::void(reason))?;
    Ok(Some(voided))
}

pub(super) fn row_count(facts: &SourceFacts) -> u64 {
    let differences = facts.changes_since(&SourceFacts::default());
    differences.values().map(|rows| rows.added.len() as u64).sum()
}

/// Withdraws all that an upload gave, and counts its rows. `None` if no upload has one of the names.
fn void_upload(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    names: &[String],
    reason: &str,
) -> Result<Option<u64>> {
    let Some(source) = names.iter().find(|name| name.starts_with(UPLOAD_PREFIX)) else {
        return Ok(None);
    };
    if !db.sheets(NOW)?.contains_key(source) {
        return Ok(None);
    }
    let rows = row_count(&latest_source_facts(db, source)?);
    put_source_facts(tenant, db, source, &SourceFacts::default(), Load::void(reason))?;
    db.set_sheet_parts(source, &SheetParts::new())?;
    Ok(Some(rows))
}

/// `names` are the ways in which the source may be known. A record that another source sent
/// too stays billed. A collector's capacity and gaps go with its usage.
fn void_source(tenant: &WholeTenant<'_>, names: &[String], reason: &str) -> Result<Voided> {
    tenant.write(|db| {
        if let Some(voided) = void_imported_costs(tenant, db, names, reason)? {
            return Ok(Voided { voided, ..Voided::default() });
        }
        if let Some(voided) = void_upload(tenant, db, names, reason)? {
            return Ok(Voided { voided, ..Voided::default() });
        }
        let mut sources = db.sources()?;
        sources.remove(BOOK_SOURCE);
        let mut found = None;
        for name in names.iter().rev() {
            let collected = collected(db, name)?;
            if sources.contains_key(name) || collected != Collected::default() {
                found = Some((name, collected));
            }
        }
        let Some((name, collected)) = found else {
            let name = names.first().map_or("", String::as_str);
            let remedy = suggest(
                name,
                sources.keys().map(String::as_str),
                "give its path from the book's folder, as `chargebook log` shows it",
            );
            return Err(Error::new(format!("no usage has come from `{name}`"), remedy));
        };
        let source = sources.get(name).filter(|source| !source.void);
        let collected_hours = collected.hour_count();
        if source.is_none() && collected_hours == 0 {
            return Ok(Voided::default());
        }
        let segments = db.segments_of(name)?;
        let records = count_standing(db, &segments)?;
        vanished::before_void(db, name)?;
        // A gap that is withdrawn must show among the overrides of its month, as usage does.
        let seen = collected.extent();
        let touches = covering(segments.iter().map(|segment| &segment.extent).chain(&seen));
        let parts = MonthCutter::new(db, tenant.book())?.void_parts(name, &segments)?;
        let seq = db.append_with_parts(
            tenant.because(reason),
            Event::VoidSource(SourceVoid { source: name.clone(), records, touches }),
            parts,
        )?;
        db.add_source_void(seq, name)?;
        if let Some(source) = source {
            db.set_source(name, Source { void: true, ..*source })?;
        }
        if collected_hours > 0 {
            db.remove_idle_energy(name)?;
            store_source_facts(tenant, db, name, SourceFacts::default(), Load::void(reason))?;
        }
        Ok(Voided { voided: records, collected_hours })
    })
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Void {
    #[serde(default)]
    pub ids: Vec<String>,
    pub source: Option<String>,
    /// A period, whose `vanished` blockers name the facts to withdraw.
    pub vanished: Option<Period>,
    pub reason: Reason,
    /// Another name that `source` may have: its path from the book, if it was typed as a file's path.
    #[serde(skip)]
    pub source_as_path: Option<String>,
}

impl Operation for Void {
    const ENDPOINT: Endpoint = Endpoint {
        id: "void",
        route: "POST /voids",
        access: Access::INGEST,
        body: Body::Json { limit_mib: 16 },
        summary: "Withdraw usage by id or by source, or the facts that have vanished",
    };
}

impl UseCase for Void {
    type Reply = Voided;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Voided> {
        let tenant = viewer.whole_tenant()?;
        match (self.source, self.ids.is_empty(), self.vanished) {
            (Some(source), true, None) => {
                let names: Vec<String> = [source].into_iter().chain(self.source_as_path).collect();
                void_source(tenant, &names, &self.reason)
            }
            (None, false, None) => void_records(tenant, &self.ids, &self.reason),
            (None, true, Some(period)) => {
                let voided = vanished::withdraw_vanished(tenant, period, &self.reason)?;
                Ok(Voided { voided, ..Voided::default() })
            }
            _ => Err(Kind::Malformed
                .because("it takes `ids`, a `source` or `vanished`", "give one of them")),
        }
    }
}

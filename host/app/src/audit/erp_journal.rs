//! `export journal`: a period's postings as entries for a general ledger, under their fixed codes.

use chargebook_base::error::Result;
use chargebook_base::progress::Progress;
use chargebook_book::accounts::Accounts;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Facts;
use chargebook_format::ledger::{AccountCodes, Movements};
use chargebook_format::rules::Rules;
use chargebook_format::words::count;
use chargebook_report::{Batch, Correction, Entries, Showback, ShowbackSplit, Status};
use chargebook_store::{Closings, Db, NOW};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::billing::outdated::warn_if_outdated;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::codes::{PostedMovements, codings, fix_on_export};
use crate::stored::period::{StoredPeriod, find_run};
use crate::stored::rules::{tree_of, with_current_book};
use crate::stored::view::View;

/// Which cost centers are in showback. A correction follows the close of the period that it corrects.
fn showback(db: &mut Db<'_>, closings: &Closings, period: Period) -> Result<Showback> {
    let mut rules = |view| -> Result<Rules> {
        let stored = find_run(db, closings, period, view)?;
        let run = db.run_head(stored.run)?;
        db.document(run.rules)
    };
    let as_closed = Showback::new(&rules(View::Closed)?, period)?;
    Ok(as_closed.with_newcomers(&rules(View::Corrected)?, period)?)
}

/// How much of a period's bills, with the `corrections` posted into it, its journal leaves out.
pub(crate) fn showback_split(
    tenant: &WholeTenant<'_>,
    stored: &StoredPeriod<'_>,
    corrections: &[Correction],
) -> Result<Option<ShowbackSplit>> {
    let mut batches = vec![(&stored.run.movements, Showback::new(&stored.rules, stored.period)?)];
    for late in corrections {
        let as_closed = tenant.read(|db| showback(db, &stored.closings, late.corrects))?;
        batches.push((&late.movements, as_closed));
    }
    Ok(ShowbackSplit::of(&batches, &stored.rules.currency))
}

/// Adds what was posted in the journal's period, and what was recoded there.
fn add_posted(db: &mut Db<'_>, closings: &Closings, entries: &mut Entries) -> Result<()> {
    let period = entries.period;
    let codings = codings(db)?;
    for stored in &closings.all {
        let own = codings.get(&stored.leaf.index).map_or(&[][..], Vec::as_slice);
        let first = own.first().filter(|_| stored.closing.posted_in == period);
        let recodings: Vec<_> =
            own.array_windows().filter(|[_, new]| new.posted_in == period).collect();
        if first.is_none() && recodings.is_empty() {
            continue;
        }
        let posted = PostedMovements::read(db, stored)?;
        let facts: Facts = db.document(posted.run.facts)?;
        let batch = Batch {
            leaf: Some(stored.leaf.index),
            period: stored.closing.period,
            movements: &posted.movements,
            tree: &posted.tree,
            showback: &showback(db, closings, stored.closing.period)?,
            manual: &facts.entries,
            costs: &facts.costs,
            reason: if stored.is_close() { "" } else { &stored.leaf.reason },
        };
        if let Some(first) = first {
            entries.add(&batch, &db.document(first.codes)?);
        }
        for [old, new] in recodings {
            entries.add_recoding(
                &batch,
                new.leaf,
                &db.document(old.codes)?,
                &db.document(new.codes)?,
            );
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JournalForm {
    #[default]
    Csv,
    Hledger,
}

pub struct ErpJournal {
    pub entries: Entries,
    pub form: JournalForm,
    /// Whether to write the entries' summary in their place.
    pub summary: bool,
}

impl ErpJournal {
    pub(super) fn new(entries: Entries, form: JournalForm, progress: &dyn Progress) -> Self {
        if entries.shown_only > 0 {
            progress.warn(&format!("{} in showback left out", count(entries.shown_only, "line")));
        }
        Self { entries, form, summary: false }
    }
}

/// An open period's journal has what is posted in it so far, and its draft under today's codes.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportJournal {
    pub period: Period,
    #[serde(default, rename = "as")]
    pub form: JournalForm,
    /// One entry for each close or restatement, with a row for each account.
    #[serde(default)]
    pub summary: bool,
}

impl Operation for ExportJournal {
    const ENDPOINT: Endpoint = Endpoint {
        id: "export_journal",
        route: "GET /periods/{period}/exports/journal",
        access: Access::LEDGER,
        body: Body::None,
        summary: "Balanced entries for a general ledger",
    };
}

impl UseCase for ExportJournal {
    type Reply = ErpJournal;

    fn perform(self, viewer: &Viewer<'_>) -> Result<ErpJournal> {
        let tenant = viewer.whole_tenant()?;
        let entries = with_current_book(tenant, |book| {
            fix_on_export(tenant, self.period, &book.accounts)?;
            match corrections_alone(tenant, self.period)? {
                Some(entries) => Ok(entries),
                None => all_entries(viewer, self.period, &book.accounts),
            }
        })?;
        Ok(ErpJournal {
            summary: self.summary,
            ..ErpJournal::new(entries, self.form, tenant.progress())
        })
    }
}

/// The entries of a period that has not been run, if anything is posted in it.
fn corrections_alone(tenant: &WholeTenant<'_>, period: Period) -> Result<Option<Entries>> {
    tenant.read(|db| {
        let closings = db.closings(NOW)?;
        let is_run = closings.is_closed(period) || db.draft(period)?.is_some();
        let Some(rules) = db.latest_rules()? else { return Ok(None) };
        if is_run {
            return Ok(None);
        }
        let mut entries = Entries::new(&db.document(rules)?, period)?;
        add_posted(db, &closings, &mut entries)?;
        if entries.entries.is_empty() && closings.posted_in(period).next().is_none() {
            return Ok(None);
        }
        tenant
            .progress()
            .warn(&format!("{period} has not been run: it has only corrections so far"));
        Ok(Some(entries))
    })
}

fn all_entries(viewer: &Viewer<'_>, period: Period, accounts: &Accounts) -> Result<Entries> {
    let stored = StoredPeriod::open(viewer, period, View::Closed)?;
    stored.warn_if_draft();
    warn_if_outdated(viewer, &stored)?;
    let StoredPeriod { run, rules, closings, .. } = &stored;
    viewer.whole_tenant()?.read(|db| {
        let mut entries = Entries::new(rules, period)?;
        add_posted(db, closings, &mut entries)?;
        if stored.status == Status::Draft {
            let tree = tree_of(rules)?;
            let facts: Facts = db.document(run.facts)?;
            let movements =
                &Movements { invoices: stored.draft_invoices(db)?, ..run.movements.clone() };
            let batch = Batch {
                leaf: None,
                period,
                movements,
                tree: &tree,
                showback: &Showback::new(rules, period)?,
                manual: &facts.entries,
                costs: &facts.costs,
                reason: "",
            };
            let code = |account: &_, parents: &_| accounts.code(account, parents);
            entries.add(&batch, &AccountCodes::of(movements, period, &tree, code));
        }
        Ok(entries)
    })
}

//! The one way into the ledger, for a close and a restatement alike.

use std::collections::BTreeMap;

use chargebook_base::error::{Error, Result};
use chargebook_base::random::random;
use chargebook_engine::program::Program;
use chargebook_engine::replay::RunFacts;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_format::facts::changed_draws;
use chargebook_format::ledger::{Invoice, Line, Movements, Posted};
use chargebook_format::log::{BillsRoot, Closing, CorrectedUnder, Event, InvoicesRoot, TeamBills};
use chargebook_format::record::{Acceptance, Run};
use chargebook_format::rules::Rules;
use chargebook_store::{Db, Keep, NOW};

use super::compute::Computed;
use super::conservation;
use crate::context::WholeTenant;
use crate::facts::vanished::keep_vanished;
use crate::stored::codes;
use crate::stored::invoices::UnpostedRun;
use crate::stored::late::{self, overtaken};
use crate::stored::log::{history, month_log, with_fetch};
use crate::stored::logged_rows::check_logged_rows;
use crate::stored::signing::{seal, signing_key};

pub(crate) struct Posting<'a> {
    pub computed: &'a Computed<'a>,
    pub program: &'a Program,
    /// For a restatement, the run that was last posted for the period.
    pub before: Option<&'a Run>,
    pub movements: &'a Movements,
    pub posted_in: Period,
    pub repriced: bool,
    pub accepted: Vec<Acceptance>,
    pub reason: &'a str,
    /// Whether teams and customers may read a restatement's reason.
    pub is_public: bool,
}

/// Posts and signs, if money is conserved and the period's facts are still those that were computed.
/// Returns the invoices that it issued.
pub(crate) fn post_closing(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    posting: Posting<'_>,
) -> Result<Vec<Invoice>> {
    let Posting {
        computed,
        program,
        before,
        movements,
        posted_in,
        repriced,
        accepted,
        reason,
        is_public,
    } = posting;
    let run = &computed.run;
    conservation::check(run, before, movements.postings(run.period()))?;
    let log_size = db.log_size()?;
    if log_size != computed.snapshot.log_size {
        db.put_document(&computed.snapshot.facts, Keep::Input)?;
        if let Some(change) = late::change(db, &computed.inputs, log_size)? {
            return Err(overtaken(&change.words));
        }
        if history(db, NOW)?.changes_terms_in(computed.snapshot.log_size..log_size) {
            return Err(overtaken("rules or ledger have changed"));
        }
    }
    check_follows_from_log(db, computed, &program.rules)?;
    keep_vanished(tenant, db, run.period(), &computed.inputs.blockers, reason)?;
    let signer = signing_key(tenant, db)?;
    let stored = computed.store(db)?;
    let salt = Hash(random()?);
    let unposted = UnpostedRun { run, facts: &computed.snapshot.facts, rules: &program.rules };
    let invoices = unposted.numbered_invoices(db, salt, if is_public { reason } else { "" })?;
    let movements = &Movements { invoices, ..movements.clone() };
    let root = TeamBills::of(movements, run.period(), &program.rules, &program.tree, salt).root();
    let corrected =
        before.map(|before| corrected_under(db, run, before, movements, is_public)).transpose()?;
    let drawn_so_far =
        db.closings(NOW)?.all.pop().map(|last| last.closing.total_drawn).unwrap_or_default();
    let undone = before.map(|before| before.carry.drawn.clone()).unwrap_or_default();
    let closing = Closing {
        total_drawn: changed_draws(&drawn_so_far, &undone, &run.carry.drawn),
        period: run.period(),
        posted_in,
        facts_at: stored.log_size,
        repriced,
        digest: run.digest(),
        run: stored.run,
        posted: db.put_document(movements, Keep::Input)?,
        carry: db.put_document(&run.carry, Keep::Input)?,
        other_blockers: computed.inputs.blockers.clone(),
        accepted,
        sources: run.sources.clone(),
        codes: codes::fix_on_posting(db, run, movements)?,
        bills: Some(BillsRoot { salt, root }),
        corrected,
        invoices: InvoicesRoot::of(&movements.invoices),
    };
    let event = if posted_in == closing.period { Event::Close } else { Event::Restate };
    let seq = db.append(tenant.because(reason), event(closing.clone()))?;
    db.post(
        seq,
        &closing,
        computed.inputs.hash(),
        Posted::all(seq, posted_in, closing.period, movements.postings(closing.period)),
    )?;
    seal(tenant, db, &signer)?;
    Ok(movements.invoices.clone())
}

/// Refuses a run whose facts are not those that the log says were loaded, since it would not replay.
fn check_follows_from_log(db: &mut Db<'_>, computed: &Computed<'_>, rules: &Rules) -> Result<()> {
    let Computed { run, snapshot, .. } = computed;
    check_logged_rows(db)?;
    let tables = snapshot.facts.tables.keys().map(String::as_str).collect();
    let log = month_log(db, &run.calendar, &tables, NOW)?;
    let facts = RunFacts { run, rules, facts: &snapshot.facts, segments: Some(&snapshot.segments) };
    match with_fetch(db, |fetch| facts.first_difference(&log, snapshot.log_size, fetch))? {
        Some(part) => Err(Error::corrupt(format_args!(
            "the stored facts of {} do not follow from the log: see its {part}",
            run.period()
        ))),
        None => Ok(()),
    }
}

fn corrected_under(
    db: &mut Db<'_>,
    run: &Run,
    before: &Run,
    corrections: &Movements,
    is_public: bool,
) -> Result<CorrectedUnder> {
    let closings = db.closings(NOW)?;
    let close =
        closings.of(run.period()).next().ok_or_else(|| Error::corrupt("a close is missing"))?;
    let spelt = |line: &Line| {
        run.spellings.get_key_value(&line.sku).or(before.spellings.get_key_value(&line.sku))
    };
    let mut spellings = BTreeMap::new();
    spellings.extend(corrections.lines.iter().filter_map(spelt));
    Ok(CorrectedUnder {
        rules: run.rules,
        rules_at_close: db.run_head(close.closing.run)?.rules,
        spellings: spellings.into_iter().map(|(key, name)| (key.clone(), name.clone())).collect(),
        is_public,
    })
}

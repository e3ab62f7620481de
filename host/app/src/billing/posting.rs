//! The one way into the ledger, for a close and a restatement alike.

use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_format::ledger::{Movements, Posted};
use chargebook_format::log::{Closing, Event};
use chargebook_format::record::{Acceptance, Run};
use chargebook_store::{Db, Keep};

use super::compute::Computed;
use super::conservation;
use crate::context::WholeTenant;
use crate::facts::vanished::keep_vanished;
use crate::stored::codes;
use crate::stored::late::{self, overtaken};
use crate::stored::signing::{seal, signing_key};

pub(crate) struct Posting<'a> {
    pub computed: &'a Computed<'a>,
    /// For a restatement, the run that was last posted for the period.
    pub before: Option<&'a Run>,
    pub movements: &'a Movements,
    pub posted_in: Period,
    pub repriced: bool,
    pub accepted: Vec<Acceptance>,
    pub reason: &'a str,
}

/// Posts and signs, if money is conserved and the period's facts are still those that were computed.
pub(crate) fn post_closing(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    posting: Posting<'_>,
) -> Result<()> {
    let Posting { computed, before, movements, posted_in, repriced, accepted, reason } = posting;
    let run = &computed.run;
    let postings = movements.postings(run.period());
    conservation::check(run, before, &postings)?;
    let log_size = db.log_size()?;
    if log_size != computed.snapshot.log_size {
        db.put_document(&computed.snapshot.facts, Keep::Input)?;
        if let Some(change) = late::change(db, &computed.inputs, log_size)? {
            return Err(overtaken(&change.words));
        }
    }
    keep_vanished(tenant, db, run.period(), &computed.inputs.blockers, reason)?;
    let signer = signing_key(tenant, db)?;
    let stored = computed.store(db)?;
    let closing = Closing {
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
    };
    let event = if posted_in == closing.period { Event::Close } else { Event::Restate };
    let seq = db.append(tenant.because(reason), event(closing.clone()))?;
    db.post(
        seq,
        &closing,
        computed.inputs.hash(),
        &Posted::all(seq, posted_in, closing.period, postings),
    )?;
    seal(db, &signer)
}

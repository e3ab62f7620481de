//! The one way into the ledger, for a close and a restatement alike.

use chargebook_engine::calendar::Period;
use chargebook_engine::codec::Document;
use chargebook_engine::ledger::{Movements, Posted};
use chargebook_engine::log::{Closing, Event};
use chargebook_engine::run::Acceptance;

use super::compute::Computed;
use super::{App, codes, late};
use crate::error::{Error, Kind, Result};
use crate::store::{Db, Keep};

pub(super) struct Posting<'a> {
    pub computed: &'a Computed<'a>,
    pub movements: &'a Movements,
    pub posted_in: Period,
    pub repriced: bool,
    pub accepted: Vec<Acceptance>,
    pub reason: &'a str,
}

pub(super) fn overtaken(what: &str) -> Error {
    Kind::Conflict.because(
        format!("nothing was posted, because while the period was being computed its {what}"),
        "review the period, and try again",
    )
}

impl App<'_> {
    /// Posts and signs, if the period's facts are still those that were computed.
    pub(super) fn post(&self, db: &mut Db<'_>, posting: Posting<'_>) -> Result<()> {
        let Posting { computed, movements, posted_in, repriced, accepted, reason } = posting;
        let (run, log_size) = (&computed.run, db.log_size()?);
        if log_size != computed.snapshot.log_size {
            db.put_document(&computed.snapshot.facts, Keep::Input)?;
            late::change(db, &computed.basis, log_size)?
                .map_or(Ok(()), |change| Err(overtaken(&change.words)))?;
        }
        self.keep_vanished(db, run.period(), &computed.basis.blockers, reason)?;
        let (signer, stored) = (self.signer(db)?, computed.store(db)?);
        let closing = Closing {
            period: run.period(),
            posted_in,
            facts_at: stored.log_size,
            repriced,
            digest: run.digest(),
            run: stored.run,
            posted: db.put_document(movements, Keep::Input)?,
            carry: db.put_document(&run.carry, Keep::Input)?,
            other_blockers: computed.basis.blockers.clone(),
            accepted,
            sources: run.sources.clone(),
            codes: codes::fix_on_posting(db, run, movements)?,
        };
        let event = if posted_in == closing.period { Event::Close } else { Event::Restate };
        let seq = db.append(self.because(reason), event(closing.clone()))?;
        db.post(
            seq,
            &closing,
            computed.basis.hash(),
            &Posted::all(seq, posted_in, closing.period, movements),
        )?;
        Self::seal(db, &signer)
    }
}

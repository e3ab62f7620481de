//! `gc`: drops the results that no close, latest draft or running job needs. Facts always stay.

use std::collections::BTreeSet;

use chargebook_engine::run::{DayTotals, Run};
use serde::Serialize;

use super::App;
use super::basis::Basis;
use crate::error::Result;
use crate::store::{NOW, StoredClosing};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Collected {
    pub blobs: u64,
    pub bytes: u64,
}

impl App<'_> {
    pub fn gc(&self) -> Result<Collected> {
        // No run can store anything while this transaction lasts.
        let collected = self.write(|db| {
            let (mut needed, mut reusable, leased) =
                (BTreeSet::new(), BTreeSet::new(), db.leased_periods()?);
            let mut runs: Vec<_> =
                db.closings(NOW)?.0.iter().map(StoredClosing::stored_run).collect();
            for period in db.draft_periods()? {
                let Some(draft) = db.draft(period)? else { continue };
                runs.push(draft);
            }
            for stored in runs {
                // The next draft reuses a run's days, and the console traces a line with them.
                let basis: Basis = db.document(stored.basis)?;
                reusable.extend(basis.day_keys);
                needed.extend(db.document::<Run>(stored.run)?.responses().chain([
                    stored.run,
                    stored.basis,
                    basis.overview,
                ]));
            }
            for (key, period, totals) in db.days()? {
                if reusable.contains(&key) || leased.contains(&period) {
                    needed.extend(
                        db.document::<DayTotals>(totals)?
                            .calls
                            .iter()
                            .map(|call| call.response)
                            .chain([totals]),
                    );
                } else {
                    db.drop_day(key)?;
                }
            }
            let mut collected = Collected::default();
            for (hash, size, _) in db
                .blob_sizes()?
                .into_iter()
                .filter(|(hash, _, is_result)| *is_result && !needed.contains(hash))
            {
                db.drop_result(hash)?;
                collected = Collected { blobs: collected.blobs + 1, bytes: collected.bytes + size };
            }
            Ok(collected)
        })?;
        if collected.blobs > 0
            && let Err(error) = self.store.shrink()
        {
            self.listener.warn(&format!(
                "the space is free for reuse, but the file was not made smaller: {error}"
            ));
        }
        Ok(collected)
    }
}

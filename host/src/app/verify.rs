//! `verify`: checks a live store against itself.

use std::collections::BTreeMap;
use std::path::Path;

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::Usage;
use chargebook_engine::ledger::{Movements, Posted};
use chargebook_engine::log::{Event, History};
use chargebook_engine::replay::check_closing;
use chargebook_engine::run::Trail;
use chargebook_engine::words::list;
use serde::Serialize;

use super::{Amount, App};
use crate::error::{Error, Kind, Result};
use crate::store::{Db, NOW, id_hash};

/// How much was checked.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Verified {
    pub blobs: usize,
    /// Entries of the id index.
    pub ids: u64,
    pub leaves: usize,
    pub checkpoints: usize,
    pub closings: usize,
    pub postings: usize,
    pub drafts: usize,
    pub evaluations: u64,
}

fn require(holds: bool, cause: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(cause)) }
}

/// A finding, which the tenant is told of, and not a fault of the host. So it names no folder.
fn unable_to_sign(error: Error) -> Error {
    if error.kind == Kind::Unavailable {
        return error;
    }
    let mut problems = error.problems;
    for problem in &mut problems {
        let name = problem.file.as_deref().and_then(|path| Path::new(path).file_name());
        problem.file = name.map(|name| name.to_string_lossy().into());
    }
    let outcome =
        "All else in the store passed its checks, but without that key no period can be closed.";
    Error { kind: Kind::Conflict, problems, outcome: Some(outcome.to_owned()) }
}

/// Stands for a set of ids' hashes, in whatever order they come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct IdSum {
    count: u64,
    sum: u64,
}

impl IdSum {
    fn add(&mut self, hash: u64) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(xxhash_rust::xxh3::xxh3_64(&hash.to_le_bytes()));
    }
}

impl App<'_> {
    pub fn verify(&self) -> Result<Verified> {
        let mut verified = Verified::default();
        let (history, closings, postings, drafts) = self.read(|db| {
            self.check_tenant(db)?;
            let history = self.verify_log(db, &mut verified)?;
            verified.ids = self.verify_ids(db)?;
            let drafts = db
                .draft_periods()?
                .into_iter()
                .filter_map(|period| db.draft(period).transpose())
                .collect::<Result<Vec<_>>>()?;
            Ok((history, db.closings(NOW)?, db.postings(None, None)?, drafts))
        })?;
        require(
            closings
                .0
                .iter()
                .map(|stored| &stored.leaf)
                .eq(history.closings().map(|(leaf, _)| leaf)),
            "the ledger's closings are not those in the log",
        )?;
        let (mut latest, mut due) = (BTreeMap::<Period, Trail>::new(), Vec::new());
        for stored in &closings.0 {
            let (closing, audit) = (&stored.closing, self.open(stored.stored_run())?);
            let posted: Movements = self.read(|db| db.document(closing.posted))?;
            audit.walk(None)?;
            check_closing(
                &history,
                &stored.leaf,
                &audit.trail,
                latest.get(&closing.period),
                &posted,
            )?;
            due.extend(Posted::all(stored.leaf.index, closing.posted_in, closing.period, &posted));
            verified.evaluations += audit.trail.run.evaluations();
            latest.insert(closing.period, audit.trail);
        }
        if let Some(at) =
            (0..due.len().max(postings.len())).find(|at| due.get(*at) != postings.get(*at))
        {
            let Posted { leaf, number, .. } = due.get(at).unwrap_or_else(|| &postings[at]);
            return Err(Error::corrupt(format_args!(
                "posting {leaf}-{number} of the ledger is not what its period's lines give"
            )));
        }
        for draft in &drafts {
            let audit = self.open(*draft)?;
            audit.walk(None)?;
            verified.evaluations += audit.trail.run.evaluations();
        }
        self.read(|db| self.check_key(db)).map_err(unable_to_sign)?;
        Ok(Verified {
            closings: closings.0.len(),
            postings: postings.len(),
            drafts: drafts.len(),
            ..verified
        })
    }

    /// Every check holds of nothing, which is also what a failed restore leaves.
    fn check_tenant(&self, db: &mut Db<'_>) -> Result<()> {
        if db.log_size()? > 0 {
            return Ok(());
        }
        Err(Kind::Missing.because(
            format!("the store has nothing of the tenant `{}` to verify", self.tenant),
            "check the tenant's name and the database; after a restore, check that it succeeded",
        ))
    }

    /// A record that the index has lost would be billed again if it came again.
    fn verify_ids(&self, db: &mut Db<'_>) -> Result<u64> {
        let (mut indexed, mut ids) = (BTreeMap::<u64, IdSum>::new(), 0);
        db.each_id(|hash, segment| indexed.entry(segment).or_default().add(hash))?;
        for (segment, blob) in db.segment_blobs()? {
            self.listener.proceed()?;
            let (records, mut due) = (db.document::<Usage>(blob)?, IdSum::default());
            let mut hashes: Vec<u64> =
                (0..records.len()).map(|row| id_hash(records.id(row))).collect();
            hashes.sort_unstable();
            hashes.dedup();
            hashes.into_iter().for_each(|hash| due.add(hash));
            require(
                indexed.remove(&segment).unwrap_or_default() == due,
                format_args!("the id index does not have the ids of segment {segment}"),
            )?;
            ids += due.count;
        }
        require(indexed.is_empty(), "the id index names a segment that is not stored").map(|()| ids)
    }

    fn verify_log(&self, db: &mut Db<'_>, verified: &mut Verified) -> Result<History> {
        let (blobs, history, checkpoints) =
            (db.blob_sizes()?, History::read(db.leaves(NOW)?)?, db.checkpoints()?);
        self.listener
            .begin("Checking hashes", Amount::Bytes(blobs.iter().map(|(_, size, _)| size).sum()));
        for (hash, size, _) in &blobs {
            db.blob(*hash)?.unpack()?;
            self.listener.advance(*size);
        }
        for checkpoint in &checkpoints {
            history.dispute(checkpoint).map_or(Ok(()), |cause| {
                Err(Error::corrupt(format_args!("a checkpoint {cause}")))
            })?;
        }
        let signed = |index: u64| {
            checkpoints.binary_search_by_key(&(index + 1), |checkpoint| checkpoint.size).is_ok()
        };
        require(
            history.closings().all(|(leaf, _)| signed(leaf.index)),
            "a close or restatement has no checkpoint",
        )?;

        let mut due: Vec<(u64, String, Vec<u8>)> = Vec::new();
        for leaf in &history.leaves {
            let (source, hashes) = match &leaf.event {
                Event::Rules(change) => ("", &[change.rules, change.book][..]),
                Event::Sheet(load) => (load.source.as_str(), std::slice::from_ref(&load.sheet)),
                Event::Usage(load) => (load.source.as_str(), &load.segments[..]),
                Event::VoidRecords(void) => ("", &void.segments[..]),
                Event::VoidSource(void) => {
                    due.push((leaf.index, void.source.clone(), Vec::new()));
                    continue;
                }
                Event::Entry(_)
                | Event::Note(_)
                | Event::Key(_)
                | Event::Codes(_)
                | Event::Close(_)
                | Event::Restate(_) => continue,
            };
            due.extend(hashes.iter().map(|hash| (leaf.index, source.to_owned(), hash.0.to_vec())));
        }
        require(
            db.rows_of_leaves()? == due,
            "the stored rules and facts are not those in the log",
        )?;
        let stored: std::collections::BTreeSet<&[u8]> =
            blobs.iter().map(|(hash, ..)| &hash.0[..]).collect();
        require(
            due.iter().all(|(.., hash)| hash.is_empty() || stored.contains(&hash[..])),
            "a blob that the log names is missing",
        )?;
        let codings = super::codes::codings(db)?;
        require(
            codings.values().flatten().all(|coding| stored.contains(&coding.codes.0[..])),
            "the account codes of a close or restatement are missing",
        )?;
        let missing = db.missing_guards()?;
        require(
            missing.is_empty(),
            format_args!("the database has lost its guards {}", list(&missing)),
        )?;
        *verified = Verified {
            blobs: blobs.len(),
            leaves: history.leaves.len(),
            checkpoints: checkpoints.len(),
            ..*verified
        };
        Ok(history)
    }
}

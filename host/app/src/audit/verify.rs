//! `verify`: checks a live store against itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::num::NonZeroU16;
use std::path::Path;

use chargebook_base::error::{Code, Error, Kind, Result};
use chargebook_base::progress::WorkSize;
use chargebook_base::record_ids::{PLACE_BITS, id_hash};
use chargebook_engine::replay::ClosingCheck;
use chargebook_engine::run::RecordedRun;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Usage;
use chargebook_format::ledger::{Invoice, Movements, Posted};
use chargebook_format::log::{Event, History};
use chargebook_format::month::ClosedMonth;
use chargebook_format::words::list;
use chargebook_store::{BlobSize, Closings, Db, Job, NOW, StoredRun, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::posting_check::PostingCheck;
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, JobOperation, Operation, UseCase};
use crate::stored::audit::Audit;
use crate::stored::codes::codings;
use crate::stored::detail::{ARCHIVE_TOPIC, Detail};
use crate::stored::inputs::segments;
use crate::stored::jobs::start_job;
use crate::stored::log::{history, with_fetch};
use crate::stored::logged_rows::check_logged_rows;
use crate::stored::marks::Marks;
use crate::stored::signing::check_key;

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
    /// The closed months whose usage and audit trail were not read, as they are archived.
    pub archived_months: usize,
    /// The others that were not read, as they are older than was asked for.
    pub older_months: usize,
}

/// The closed months whose detail is not read. Their leaves, runs and postings are still checked.
struct Unread {
    archived: BTreeSet<Period>,
    older: BTreeSet<Period>,
    /// The detail of the older months, without what a recent month has too.
    blobs: BTreeSet<Hash>,
}

impl Unread {
    fn new(db: &mut Db<'_>, closings: &Closings, months: Option<NonZeroU16>) -> Result<Self> {
        let archived = db.archived_periods()?;
        let recent = months.map_or(usize::MAX, |months| months.get().into());
        let older = closings.closed_periods().into_iter().rev().skip(recent);
        let older: BTreeSet<Period> = older.filter(|it| !archived.contains(it)).collect();
        let mut blobs = Detail::of(db, closings, |it| older.contains(&it))?.blobs();
        if !blobs.is_empty() {
            let read = Detail::of(db, closings, |it| !older.contains(&it))?.responses;
            blobs.retain(|hash| !read.contains(hash));
        }
        Ok(Self { archived, older, blobs })
    }

    fn has(&self, period: Period) -> bool {
        self.archived.contains(&period) || self.older.contains(&period)
    }
}

fn require(holds: bool, cause: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(cause)) }
}

/// Turns a problem with the signing key into a finding for the tenant, rather than a fault of the
/// host. The finding names the key's file without its folder.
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
    Error::from(problems).of_kind(Kind::Conflict).with_outcome(outcome)
}

/// A checksum of a set of id hashes, which does not depend on their order.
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

/// What is read in one transaction, to be checked against the recorded runs afterwards.
struct Ledger {
    history: History,
    closings: Closings,
    posting_count: u64,
    drafts: Vec<StoredRun>,
    unread: Unread,
}

fn verify(tenant: &WholeTenant<'_>, months: Option<NonZeroU16>) -> Result<Verified> {
    let mut verified = Verified::default();
    let ledger = tenant.read(|db| {
        check_tenant(tenant, db)?;
        // If the closings cannot be read, the check of the log says better why.
        let unread = db.closings(NOW).and_then(|closings| Unread::new(db, &closings, months));
        let unhashed = unread.as_ref().ok().map(|unread| &unread.blobs);
        let history = verify_log(tenant, db, unhashed, &mut verified)?;
        let unread = unread?;
        verify_archives(db, &unread.archived)?;
        db.check_queued_posts()?;
        verified.ids = verify_ids(tenant, db, &unread.blobs)?;
        let drafts = db
            .draft_periods()?
            .into_iter()
            .filter_map(|period| db.draft(period).transpose())
            .collect::<Result<Vec<_>>>()?;
        Ok(Ledger {
            history,
            closings: db.closings(NOW)?,
            posting_count: db.posting_count()?,
            drafts,
            unread,
        })
    })?;
    verified.evaluations += verify_closings(tenant, &ledger)?;
    for draft in &ledger.drafts {
        let audit = Audit::of_store(&tenant.as_viewer(), *draft)?;
        audit.walk(None)?;
        verified.evaluations += audit.recorded.run.evaluations();
    }
    tenant.read(|db| check_key(tenant, db)).map_err(unable_to_sign)?;
    Ok(Verified {
        closings: ledger.closings.all.len(),
        postings: ledger.posting_count as usize,
        drafts: ledger.drafts.len(),
        archived_months: ledger.unread.archived.len(),
        older_months: ledger.unread.older.len(),
        ..verified
    })
}

/// Checks each close and restatement against its run, and the postings against the runs' lines.
/// Returns how many evaluations those runs have.
fn verify_closings(tenant: &WholeTenant<'_>, ledger: &Ledger) -> Result<u64> {
    let Ledger { history, closings, posting_count, unread, .. } = ledger;
    require(
        closings
            .all
            .iter()
            .map(|stored| stored.leaf.index)
            .eq(history.closings().map(|(index, _)| index)),
        "the ledger's closings are not those in the log",
    )?;
    let mut latest = BTreeMap::<Period, RecordedRun>::new();
    let mut issued = BTreeMap::<Period, Vec<Invoice>>::new();
    let mut postings = PostingCheck::new(tenant, *posting_count);
    let mut evaluations = 0;
    for stored in &closings.all {
        let closing = &stored.closing;
        let audit = Audit::of_store(&tenant.as_viewer(), stored.stored_run())?;
        let is_read = !unread.has(closing.period);
        if is_read {
            audit.walk(None)?;
            evaluations += audit.recorded.run.evaluations();
        }
        let posted: Movements = tenant.read(|db| db.document(closing.posted))?;
        let issued = issued.entry(closing.period).or_default();
        let checked = tenant.read(|db| {
            let segments = segments(db, &audit.recorded.run.calendar, closing.facts_at)?;
            with_fetch(db, |fetch| {
                let is_first_format = false;
                let month = ClosedMonth::read(history, closing.period, is_first_format, fetch)?;
                let check = ClosingCheck {
                    history,
                    month: &month,
                    leaf: &stored.leaf,
                    closing,
                    recorded: &audit.recorded,
                    // Given the log's own segments, the check has no need to read their usage.
                    segments: &if is_read {
                        segments
                    } else {
                        month.log.segments(closing.facts_at)
                    },
                    before: latest.get(&closing.period),
                    posted: &posted,
                    issued,
                };
                check.check(fetch)
            })
        });
        match checked {
            // Usage is the last thing checked, and the bundle replayed before it was archived.
            Err(error) if error.code() == Code::Archived && !is_read => {}
            checked => checked?,
        }
        let own = posted.postings(closing.period);
        postings.expect(Posted::all(stored.leaf.index, closing.posted_in, closing.period, own))?;
        // A run is kept only for the restatement that follows it.
        latest.remove(&closing.period);
        if closings.of(closing.period).any(|later| later.leaf.index > stored.leaf.index) {
            latest.insert(closing.period, audit.recorded);
        }
        issued.extend(posted.invoices);
    }
    postings.expect_no_more()?;
    Ok(evaluations)
}

/// Refuses an empty tenant. It would pass every check, and is what a failed restore leaves.
fn check_tenant(tenant: &WholeTenant<'_>, db: &mut Db<'_>) -> Result<()> {
    if db.log_size()? > 0 {
        return Ok(());
    }
    Err(Kind::Missing.because(
        format!("the store has nothing of the tenant `{}` to verify", tenant.name()),
        "check the tenant's name and the database; after a restore, check that it succeeded",
    ))
}

/// Checks that the log tells of each archived month, so that a loss cannot pass for an archive.
fn verify_archives(db: &mut Db<'_>, archived: &BTreeSet<Period>) -> Result<()> {
    if archived.is_empty() {
        return Ok(());
    }
    let mut notes = Vec::new();
    for leaf in db.leaves_of("note", NOW)? {
        if let Event::Note(note) = leaf.event
            && note.topic == ARCHIVE_TOPIC
        {
            notes.push(note.text);
        }
    }
    archived.iter().try_for_each(|period| {
        let last = notes.iter().rfind(|text| text.contains(&period.to_string()));
        require(
            last.is_some_and(|text| text.starts_with("archived ")),
            format_args!("{period} is marked as archived, and the log does not say that it was"),
        )
    })
}

/// Checks the id index: a record that it has lost would be billed again if it came again.
fn verify_ids(tenant: &WholeTenant<'_>, db: &mut Db<'_>, unread: &BTreeSet<Hash>) -> Result<u64> {
    let mut indexed = BTreeMap::<u64, IdSum>::new();
    let mut ids = 0;
    db.each_id(|hit| indexed.entry(hit.segment).or_default().add(hit.hash))?;
    let archived = db.archived_segments()?;
    for (segment, blob) in db.segment_blobs()? {
        tenant.progress().proceed()?;
        let mut hashes: Vec<u64> = if archived.contains(&segment) {
            let Marks(marks) = Marks::decode(&db.segment_marks(segment)?)?;
            marks.iter().map(|mark| mark.id >> PLACE_BITS).collect()
        } else if unread.contains(&blob) {
            indexed.remove(&segment);
            continue;
        } else {
            let records = db.document::<Usage>(blob)?;
            (0..records.len()).map(|row| id_hash(records.id(row))).collect()
        };
        let mut expected = IdSum::default();
        hashes.sort_unstable();
        hashes.dedup();
        for hash in hashes {
            expected.add(hash);
        }
        require(
            indexed.remove(&segment).unwrap_or_default() == expected,
            format_args!("the id index does not have the ids of segment {segment}"),
        )?;
        ids += expected.count;
    }
    require(indexed.is_empty(), "the id index names a segment that is not stored")?;
    Ok(ids)
}

fn verify_log(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    unhashed: Option<&BTreeSet<Hash>>,
    verified: &mut Verified,
) -> Result<History> {
    let stored = db.readable_blobs()?;
    let is_hashed = |blob: &&BlobSize| unhashed.is_none_or(|all| !all.contains(&blob.hash));
    let blobs: Vec<&BlobSize> = stored.iter().filter(is_hashed).collect();
    let history = history(db, NOW)?;
    let checkpoints = db.checkpoints()?;
    let total_bytes = blobs.iter().map(|blob| blob.bytes).sum();
    tenant.progress().begin("Checking hashes", WorkSize::Bytes(total_bytes));
    for blob in &blobs {
        db.blob(blob.hash)?.unpack()?;
        tenant.progress().advance(blob.bytes);
    }
    for checkpoint in &checkpoints {
        if let Some(cause) = history.check_checkpoint(checkpoint) {
            return Err(Error::corrupt(format_args!("a checkpoint {cause}")));
        }
    }
    let is_signed = |index: u64| {
        checkpoints.binary_search_by_key(&(index + 1), |checkpoint| checkpoint.size).is_ok()
    };
    require(
        history.closings().all(|(index, _)| is_signed(index)),
        "a close or restatement has no checkpoint",
    )?;
    verify_logged_rows(db, &history, &stored)?;
    let missing = db.missing_guards()?;
    require(
        missing.is_empty(),
        format_args!("the database has lost its guards {}", list(&missing)),
    )?;
    *verified = Verified {
        blobs: blobs.len(),
        leaves: history.headers.len(),
        checkpoints: checkpoints.len(),
        ..*verified
    };
    Ok(history)
}

/// Checks that the tables and the blobs have the rules, facts and account codes that the log names.
fn verify_logged_rows(db: &mut Db<'_>, history: &History, blobs: &[BlobSize]) -> Result<()> {
    let expected = check_logged_rows(db)?;
    let archived = db.archived_blobs()?;
    let known = blobs.iter().map(|blob| &blob.hash).chain(&archived);
    let stored: BTreeSet<&[u8]> = known.map(|hash| &hash.0[..]).collect();
    let parts =
        history.headers.iter().flat_map(|header| &header.parts).map(|(_, hash)| &hash.0[..]);
    let mut named =
        expected.iter().map(|row| &row.blob[..]).filter(|hash| !hash.is_empty()).chain(parts);
    require(named.all(|hash| stored.contains(hash)), "a blob that the log names is missing")?;
    require(
        codings(db)?.values().flatten().all(|coding| stored.contains(&coding.codes.0[..])),
        "the account codes of a close or restatement are missing",
    )
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// Read the usage and audit trail of only this many closed months, the latest, and of the drafts.
    pub months: Option<NonZeroU16>,
}

impl Operation for Verify {
    const ENDPOINT: Endpoint = Endpoint {
        id: "verify",
        route: "POST /verify",
        access: Access::LEDGER,
        body: Body::None,
        summary: "Check the store's hashes, log, ledger and lines",
    };
}

impl UseCase for Verify {
    type Reply = Verified;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Verified> {
        verify(viewer.whole_tenant()?, self.months)
    }
}

impl JobOperation for Verify {
    fn start(self, tenant: &WholeTenant<'_>) -> Result<Job> {
        start_job(tenant, Task::Verify { months: self.months })
    }
}

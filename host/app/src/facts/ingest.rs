//! `ingest`: takes in usage files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::progress::{Progress, WorkSize};
use chargebook_format::blob::Hash;
use chargebook_format::rules::name_fault;
use chargebook_format::words::count;
use chargebook_import::files::labels::is_same_but_for_labels;
use chargebook_import::files::usage::{self, Batch, UsageFile};
use chargebook_import::files::{Inputs, Report, Settings};
use chargebook_store::{Db, Listing, Source};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intake::{Arrival, Intake};
use super::labels::{check_in_force, take_in_treated};
use super::lookup::EarlyHits;
use super::small_posts::SmallPost;
use super::vanished::{after_load, last_listing, sift_all};
use crate::access::Access;
use crate::context::{ConflictOptions, Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::rules::with_current_book;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Ingested {
    pub loaded: Vec<Intake>,
    /// Files that equal their latest load.
    pub unchanged: Vec<String>,
    /// Sources whose costs, drivers, capacity or tables have changed.
    pub replaced: Vec<String>,
    /// Usage files that the book had, and has no longer.
    #[serde(default)]
    pub gone: Vec<String>,
}

impl Ingested {
    pub fn append(&mut self, more: Self) {
        self.loaded.extend(more.loaded);
        self.unchanged.extend(more.unchanged);
        self.replaced.extend(more.replaced);
        self.gone.extend(more.gone);
    }
}

/// What a load of usage is to its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sending {
    /// More records, which only add to those that it has sent.
    Records,
    /// All that a file now holds, so that a row which it no longer has is lost.
    File,
    /// A file that the book names, whose rows are also lost when the book no longer has it.
    BookFile,
}

/// Checks the name that a user gives to a source. Names in brackets, such as `(book)`, are reserved.
pub fn source_name(name: &str) -> Result<String> {
    match name_fault(name).or(name.starts_with('(').then_some("starts with a bracket")) {
        Some(cause) => Err(Problem::new(format!("it {cause}"), "choose another name")
            .of_field("source")
            .into()),
        None => Ok(name.to_owned()),
    }
}

/// Whether a name ends as that of a file of facts does.
pub fn is_file_name(name: &str) -> bool {
    const EXTENSIONS: [&str; 9] =
        ["csv", "tsv", "txt", "xlsx", "json", "jsonl", "ndjson", "gz", "zip"];
    name.rsplit_once('.')
        .is_some_and(|(_, own)| EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(own)))
}

/// The names of all of a book's input files.
pub(super) fn file_names(inputs: &Inputs) -> impl Iterator<Item = &str> {
    let lists = [
        &inputs.usage,
        &inputs.costs,
        &inputs.drivers,
        &inputs.capacity,
        &inputs.assets,
        &inputs.exchange_rates,
        &inputs.credits,
    ];
    lists.into_iter().flatten().chain(inputs.tables.values()).map(|file| file.name.as_str())
}

impl Sending {
    /// Standard input and other pipes carry records.
    pub fn of(file: &UsageFile) -> Self {
        let is_file = file.path.as_ref().is_some_and(|path| path.is_file());
        if is_file { Self::File } else { Self::Records }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ingest {
    /// The name to file it under, by which it can be voided. The default is `api`.
    pub source: Option<String>,
    /// Replace stored records whose ids come with other content.
    #[serde(default)]
    pub amend: bool,
    /// Take in records that were voided by id.
    #[serde(default)]
    pub restore: bool,
    /// Whether the body is all that a file now holds, so that a row which it has lost raises
    /// `vanished`. Otherwise its records only add. The default is true if `source` ends as a file's
    /// name does, as in `.csv`.
    pub file: Option<bool>,
    /// It is one of the book's files: pass it over if it has not changed, even if it was voided.
    #[serde(default)]
    pub routine: bool,
    pub reason: Option<Reason>,
    /// Labels that the sender needs dropped or hashed, one on each line. The request is refused
    /// unless `[labels]` in the rules in force names them all.
    pub personal: Option<String>,
    #[serde(skip)]
    pub upload: PathBuf,
}

impl Operation for Ingest {
    const ENDPOINT: Endpoint = Endpoint {
        id: "ingest",
        route: "POST /usage",
        access: Access::INGEST,
        body: Body::FILE,
        summary: "Take in a file of usage, whole or not at all",
    };

    fn attach(&mut self, file: &Path) -> Result<()> {
        file.clone_into(&mut self.upload);
        Ok(())
    }
}

impl UseCase for Ingest {
    type Reply = Ingested;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Ingested> {
        let name = source_name(self.source.as_deref().unwrap_or("api"))?;
        let conflicts = ConflictOptions::new(self.amend, self.restore, &self.reason)?;
        let sending = if self.routine {
            Sending::BookFile
        } else if self.file.unwrap_or(is_file_name(&name)) {
            Sending::File
        } else {
            Sending::Records
        };
        let file = UsageFile { name, path: Some(self.upload) };
        let tenant = viewer.whole_tenant()?;
        if self.personal.is_some() {
            with_current_book(tenant, |book| check_in_force(book, self.personal.as_deref()))?;
        }
        ingest_files(tenant, vec![(sending, file)], conflicts)
    }
}

/// Takes in each file as its `Sending` says, all of them or none.
pub fn ingest_files(
    tenant: &WholeTenant<'_>,
    files: Vec<(Sending, UsageFile)>,
    conflicts: ConflictOptions<'_>,
) -> Result<Ingested> {
    let settings = &with_current_book(tenant, |book| Ok(book.file_settings()))?;
    let sendings: BTreeMap<String, Sending> =
        files.iter().map(|(sending, file)| (file.name.clone(), *sending)).collect();
    let mut known = tenant.read(|db| sources_named(db, sendings.keys()))?;
    known.retain(|name, source| {
        sendings.get(name).is_some_and(|sending| may_pass_over(*sending, source, conflicts))
    });
    let mut report = Report::default();
    let files = files.into_iter().map(|(_, file)| file).collect();
    let mut read = read_usage(tenant, files, &known, settings, &mut report)?;
    let unchanged = std::mem::take(&mut read.unchanged);
    warn_and_check(tenant.progress(), &mut report)?;
    // The files of a book come one at a time, so their lost rows are checked once all have come.
    let sifts = read.batch.files.iter().any(|(name, _)| sendings[name] == Sending::File);
    let (loaded, listings) = tenant.write_beside_queue(|db| {
        db.enrol()?;
        if sendings.values().all(|sending| *sending == Sending::Records) {
            read.small_post = SmallPost::of(db, &mut read.batch)?;
        }
        if read.small_post.is_none() && !read.batch.files.is_empty() {
            tenant.empty_queue(db)?;
        }
        let loaded = store_usage(tenant, db, read, settings, conflicts, |name| sendings[name])?;
        Ok((loaded, if sifts { sift_all(db)? } else { Vec::new() }))
    })?;
    for (name, listing) in listings.iter().filter(|(name, _)| sendings.contains_key(name)) {
        if !listing.lost.is_empty() {
            let records = count(listing.lost.len(), "record");
            tenant.progress().warn(&format!(
                "{name} has lost {records}: see the blocker `vanished` of the next run"
            ));
        }
    }
    Ok(Ingested { loaded, unchanged, ..Ingested::default() })
}

fn sources_named<'a>(
    db: &mut Db<'_>,
    names: impl Iterator<Item = &'a String>,
) -> Result<BTreeMap<String, Source>> {
    let mut known = BTreeMap::new();
    for name in names {
        known.extend(db.source(name)?.map(|source| (name.clone(), source)));
    }
    Ok(known)
}

/// Naming a file is asking for it, even if it was voided or has been amended since. A book's file
/// that equals its latest load is passed over, as a run does.
fn may_pass_over(sending: Sending, source: &Source, conflicts: ConflictOptions<'_>) -> bool {
    sending == Sending::BookFile || (!source.void && !conflicts.amend && !conflicts.restore)
}

/// Passes on the warnings, and refuses if there is any problem.
pub(crate) fn warn_and_check(progress: &dyn Progress, report: &mut Report) -> Result<()> {
    for warning in &report.warnings {
        progress.warn(warning);
    }
    report.check()
}

/// Usage files that have been read, and not yet stored.
pub(crate) struct ReadUsage {
    pub batch: Batch,
    /// The files that equal their latest load, and so were not read.
    pub unchanged: Vec<String>,
    early_hits: EarlyHits,
    small_post: Option<SmallPost>,
}

/// Reads the files that differ from their latest load.
pub(crate) fn read_usage(
    tenant: &WholeTenant<'_>,
    files: Vec<UsageFile>,
    known: &BTreeMap<String, Source>,
    settings: &Settings,
    report: &mut Report,
) -> Result<ReadUsage> {
    tenant.runtime().sandbox.work(|| {
        let is_unchanged = |file: &UsageFile| {
            let Some(source) = known.get(&file.name) else { return Ok(false) };
            let Some(content) = file.content()? else { return Ok(false) };
            let fingerprint = settings.usage_fingerprint(&file.name, content);
            // A change to `[labels]` must not bring a voided file back.
            Ok(fingerprint == source.fingerprint
                || (source.void && is_same_but_for_labels(fingerprint, source.fingerprint)))
        };
        let verdicts: Vec<bool> = files.par_iter().map(is_unchanged).collect::<Result<_>>()?;
        let mut unchanged = Vec::new();
        let mut changed = Vec::new();
        for (file, is_unchanged) in files.into_iter().zip(verdicts) {
            if is_unchanged {
                unchanged.push(file.name);
            } else {
                changed.push(file);
            }
        }
        let sizes = changed.iter().map(UsageFile::size);
        tenant.progress().begin("Reading usage", WorkSize::Bytes(sizes.sum()));
        let mut batch =
            usage::read(&changed, settings, report, &|bytes| tenant.progress().advance(bytes))?;
        let early_hits = EarlyHits::of(tenant, &mut batch)?;
        Ok(ReadUsage { batch, unchanged, early_hits, small_post: None })
    })
}

/// Stores the records, and marks the rows that a file has lost.
pub(crate) fn store_usage(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    read: ReadUsage,
    settings: &Settings,
    conflicts: ConflictOptions<'_>,
    sending: impl Fn(&str) -> Sending,
) -> Result<Vec<Intake>> {
    let ReadUsage { batch, early_hits, small_post, .. } = read;
    if batch.files.is_empty() {
        return Ok(Vec::new());
    }
    let known = sources_named(db, batch.files.iter().map(|(name, _)| name))?;
    let mut files: Vec<(String, Hash)> = Vec::new();
    let mut reread = BTreeSet::new();
    for (place, (name, content)) in batch.files.iter().enumerate() {
        let fingerprint = settings.usage_fingerprint(name, *content);
        if let Some(source) = known.get(name)
            && may_pass_over(sending(name), source, conflicts)
            && fingerprint != source.fingerprint
            && is_same_but_for_labels(fingerprint, source.fingerprint)
        {
            reread.insert(place);
        }
        // The fingerprint of a few posted records would let a guess at a plain value be tested.
        let is_kept = settings.labels.is_empty() || sending(name) != Sending::Records;
        files.push((name.clone(), if is_kept { fingerprint } else { Hash::default() }));
    }
    let mut earlier = Vec::new();
    for (name, _) in &files {
        let is_compared = sending(name) != Sending::Records && known.contains_key(name);
        earlier.push(if is_compared { last_listing(db, name)? } else { Listing::default() });
    }
    let is_compared = Vec::from_iter(earlier.iter().map(|it| !it.present.is_empty()));
    let arrival = Arrival { is_compared: &is_compared, early_hits: &early_hits, small_post };
    let (intakes, sightings) =
        take_in_treated(tenant, db, batch, &settings.labels, &reread, conflicts, arrival)?;
    let mut listings = BTreeMap::new();
    for (((name, fingerprint), listing), sighting) in files.into_iter().zip(earlier).zip(sightings)
    {
        let was_in_book = known.get(&name).is_some_and(|source| source.in_book);
        let source = Source {
            fingerprint,
            in_book: was_in_book || sending(&name) == Sending::BookFile,
            void: false,
        };
        db.set_source(&name, source)?;
        if sending(&name) != Sending::Records {
            listings.insert(name, after_load(db, listing, sighting)?);
        }
    }
    db.set_listings(&Vec::from_iter(listings))?;
    Ok(intakes)
}

/// Opens a file that is given to an import. A file with no path is standard input.
pub fn open_input(input: &UsageFile) -> Result<Box<dyn Read + Send>> {
    let Some(path) = &input.path else { return Ok(Box::new(std::io::stdin())) };
    Ok(Box::new(std::fs::File::open(path).map_err(Error::io("read", path))?))
}

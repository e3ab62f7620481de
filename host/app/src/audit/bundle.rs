//! `bundle`: writes all that an auditor needs of one closed period.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self, Seek, SeekFrom, Write};

use chargebook_base::error::{Code, Error, Result};
use chargebook_base::progress::WorkSize;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::bundle::BundleWriter;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_format::log::{Closing, History};
use chargebook_format::month::ClosedMonth;
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use chargebook_store::NOW;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::WholeTenant;
use crate::operation::{Body, Endpoint, Operation};
use crate::stored::inputs::{day_usage, segments};
use crate::stored::log::with_fetch;
use crate::stored::signing::todays_checkpoint;

/// Keeps the first error in writing, and writes no more after it. A zip file that is dropped tries
/// to finish, and would print its own complaint.
struct Output<W> {
    file: W,
    error: Option<io::Error>,
}

impl<W: Write + Seek> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.error.is_some() {
            return self.file.seek_relative(bytes.len() as i64).map(|()| bytes.len());
        }
        let keep = |error| self.error.insert(error).kind().into();
        self.file.write_all(bytes).map(|()| bytes.len()).map_err(keep)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl<W: Seek> Seek for Output<W> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// Returns the log's public key. `failed` makes the error for a failure to write to `file`.
pub fn write_bundle_file(
    tenant: &WholeTenant<'_>,
    period: Period,
    file: impl Write + Seek,
    failed: impl FnOnce(io::Error) -> Error,
) -> Result<String> {
    let mut out = Output { file, error: None };
    let key = write_bundle(tenant, period, &mut out);
    match out.error {
        Some(error) => Err(failed(error)),
        None => key,
    }
}

fn write_bundle<W: Write + Seek>(
    tenant: &WholeTenant<'_>,
    period: Period,
    out: W,
) -> Result<String> {
    if !tenant.read(|db| db.closings(NOW))?.is_closed(period) {
        return Err(Code::NoBundle.because(
            format!("{period} is not closed, and only a closed period has a bundle"),
            format!("close it with `chargebook close {period}`"),
        ));
    }
    let checkpoint = todays_checkpoint(tenant)?;
    let leaves = tenant.read(|db| db.leaves(checkpoint.size))?;
    // The bundle gets just the blobs that reading the month takes, so it can hold nothing of another.
    let needed = RefCell::new(BTreeSet::new());
    let (history, month) = tenant.read(|db| {
        with_fetch(db, |fetch| {
            let noting = |hash| {
                needed.borrow_mut().insert(hash);
                fetch(hash)
            };
            let history = History::read(&leaves, &noting)?;
            let is_first_format = false;
            let month = ClosedMonth::read(&history, period, is_first_format, &noting)?;
            Ok((history, month))
        })
    })?;
    if let Some(cause) = history.check_checkpoint(&checkpoint) {
        return Err(Error::corrupt(format_args!("the latest checkpoint {cause}")));
    }
    let log = &month.log;
    let mut writer = BundleWriter::new(out, period, &checkpoint, &leaves)?;
    copy_blobs(tenant, &mut writer, needed.take())?;
    for (leaf, closing) in log.own().chain(log.incoming()) {
        writer.prove(&history, leaf.index)?;
        copy_blobs(tenant, &mut writer, [closing.posted])?;
    }
    for (leaf, closing) in log.own() {
        let run = add_run(tenant, &mut writer, closing)?;
        if !log.is_sealed(leaf) {
            add_days(tenant, &mut writer, &run, closing.facts_at)?;
        }
    }
    copy_blobs(tenant, &mut writer, log.all_segments().map(|segment| segment.blob))?;
    let close = log.own().next().map_or(0, |(leaf, _)| leaf.index);
    for (stamped, token) in tenant.read(|db| db.stamps())? {
        if close < stamped.size && stamped.size <= checkpoint.size {
            writer.add_stamp(&stamped, &token)?;
        }
    }
    writer.finish()?;
    Ok(history.keys.latest())
}

fn copy_blobs<W: Write + Seek>(
    tenant: &WholeTenant<'_>,
    writer: &mut BundleWriter<W>,
    hashes: impl IntoIterator<Item = Hash>,
) -> Result<()> {
    tenant.read(|db| {
        for hash in hashes {
            if !writer.has(hash) {
                let blob = db.blob(hash)?;
                // Unpacking checks the blob against its hash.
                blob.unpack()?;
                writer.add(&blob)?;
            }
        }
        Ok(())
    })
}

fn add_run<W: Write + Seek>(
    tenant: &WholeTenant<'_>,
    writer: &mut BundleWriter<W>,
    closing: &Closing,
) -> Result<Run> {
    let run: Run = tenant.read(|db| db.document(closing.run))?;
    let rules: Rules = tenant.read(|db| db.document(run.rules))?;
    copy_blobs(tenant, writer, rules.steps.iter().map(|step| step.module).chain(run.responses()))?;
    Ok(run)
}

/// For a run of the first release, whose usage does not follow from the log: each day's usage as
/// the segments then gave it.
fn add_days<W: Write + Seek>(
    tenant: &WholeTenant<'_>,
    writer: &mut BundleWriter<W>,
    run: &Run,
    log_size: u64,
) -> Result<()> {
    let segments = tenant.read(|db| segments(db, &run.calendar, log_size))?;
    tenant
        .progress()
        .begin(&format!("Bundling {}", run.period()), WorkSize::Days(run.usage.len() as u64));
    let day_hashes = run.usage.iter().zip(&run.origins);
    for (day, (&usage_hash, &origins_hash)) in run.calendar.days().iter().zip(day_hashes) {
        if !writer.has(usage_hash) || !writer.has(origins_hash) {
            let usage = day_usage(tenant, &segments, day)?;
            let records = Blob::pack(&usage.records.encode())?;
            let origins = Blob::pack(&usage.sources.encode())?;
            if records.hash != usage_hash || origins.hash != origins_hash {
                return Err(Error::corrupt(format_args!(
                    "the usage of {} is not what was closed",
                    day.date
                )));
            }
            writer.add(&records)?;
            writer.add(&origins)?;
        }
        tenant.progress().advance(1);
    }
    Ok(())
}

/// Its reply is a file, which [`write_bundle_file`] writes.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetBundle {
    pub period: Period,
}

impl Operation for GetBundle {
    const ENDPOINT: Endpoint = Endpoint {
        id: "bundle",
        route: "GET /periods/{period}/bundle",
        access: Access::LEDGER,
        body: Body::None,
        summary: "All that a replay of a closed period needs",
    };
}

//! `bundle`: writes all that an auditor needs of one closed period.

use std::io::{self, Seek, SeekFrom, Write};

use chargebook_base::error::{Code, Error, Result};
use chargebook_base::progress::WorkSize;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::bundle::BundleWriter;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_format::log::{Closing, History};
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::WholeTenant;
use crate::operation::{Body, Endpoint, Operation};
use crate::stored::inputs::{Segments, day_usage};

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
    let not_closed = || {
        Code::NoBundle.because(
            format!("{period} is not closed, and only a closed period has a bundle"),
            format!("close it with `chargebook close {period}`"),
        )
    };
    let (checkpoint, leaves) = tenant.read(|db| {
        let checkpoint = db.latest_checkpoint()?.ok_or_else(not_closed)?;
        Ok((checkpoint.clone(), db.leaves(checkpoint.size)?))
    })?;
    let history = History::read(&leaves)?;
    if let Some(cause) = history.check_checkpoint(&checkpoint) {
        return Err(Error::corrupt(format_args!("the latest checkpoint {cause}")));
    }
    if !history.closings().any(|(_, closing)| closing.period == period) {
        return Err(not_closed());
    }
    let mut writer = BundleWriter::new(out, period, &checkpoint, &leaves)?;
    for (leaf, closing) in history
        .closings()
        .filter(|(_, closing)| closing.period == period || closing.posted_in == period)
    {
        writer.prove(&history, leaf.index)?;
        copy_blobs(tenant, &mut writer, [closing.posted])?;
        if closing.period == period {
            add_run(tenant, &mut writer, closing)?;
        }
    }
    writer.finish()?;
    Ok(history.latest_key())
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
) -> Result<()> {
    let run: Run = tenant.read(|db| db.document(closing.run))?;
    let (rules, segments): (Rules, _) = tenant.read(|db| {
        Ok((db.document(run.rules)?, Segments::read(db, &run.calendar, closing.facts_at)?))
    })?;
    tenant
        .progress()
        .begin(&format!("Bundling {}", closing.period), WorkSize::Days(run.usage.len() as u64));
    copy_blobs(
        tenant,
        writer,
        [closing.run, run.rules, run.facts]
            .into_iter()
            .chain(rules.steps.iter().map(|step| step.module))
            .chain(run.responses()),
    )?;
    // A day's canonical usage is not stored: it follows from the segments that stood then.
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

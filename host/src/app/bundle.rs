//! `bundle`: writes all that an auditor needs of one closed period.

use std::io::{self, Seek, SeekFrom, Write};

use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::bundle::BundleWriter;
use chargebook_engine::calendar::Period;
use chargebook_engine::codec::Document;
use chargebook_engine::log::{Closing, History};
use chargebook_engine::rules::Rules;
use chargebook_engine::run::Run;

use super::basis::Segments;
use super::{Amount, App};
use crate::error::{Error, Kind, Result};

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

impl App<'_> {
    /// Returns the log's public key. `failed` words an error in writing to `file`.
    pub fn bundle(
        &self,
        period: Period,
        file: impl Write + Seek,
        failed: impl FnOnce(io::Error) -> Error,
    ) -> Result<String> {
        let mut out = Output { file, error: None };
        let key = self.write_bundle(period, &mut out);
        out.error.map_or(key, |error| Err(failed(error)))
    }

    fn write_bundle<W: Write + Seek>(&self, period: Period, out: W) -> Result<String> {
        let not_closed = || {
            Kind::Missing.because(
                format!("{period} is not closed, and only a closed period has a bundle"),
                format!("close it with `chargebook close {period}`"),
            )
        };
        let (checkpoint, leaves) = self.read(|db| {
            let checkpoint = db.latest_checkpoint()?.ok_or_else(not_closed)?;
            Ok((checkpoint.clone(), db.leaves(checkpoint.size)?))
        })?;
        let history = History::read(&leaves)?;
        history.dispute(&checkpoint).map_or(Ok(()), |cause| {
            Err(Error::corrupt(format_args!("the latest checkpoint {cause}")))
        })?;
        history.closings().find(|(_, closing)| closing.period == period).ok_or_else(not_closed)?;
        let mut writer = BundleWriter::new(out, period, &checkpoint, &leaves)?;
        for (leaf, closing) in history
            .closings()
            .filter(|(_, closing)| [closing.period, closing.posted_in].contains(&period))
        {
            writer.prove(&history, leaf.index)?;
            self.copy(&mut writer, [closing.posted])?;
            if closing.period == period {
                self.add_run(&mut writer, closing)?;
            }
        }
        writer.finish()?;
        Ok(history.latest_key())
    }

    fn copy<W: Write + Seek>(
        &self,
        writer: &mut BundleWriter<W>,
        hashes: impl IntoIterator<Item = Hash>,
    ) -> Result<()> {
        self.read(|db| {
            for hash in hashes {
                if !writer.has(hash) {
                    let blob = db.blob(hash)?;
                    blob.unpack().and_then(|_| writer.add(&blob))?;
                }
            }
            Ok(())
        })
    }

    fn add_run<W: Write + Seek>(
        &self,
        writer: &mut BundleWriter<W>,
        closing: &Closing,
    ) -> Result<()> {
        let run: Run = self.read(|db| db.document(closing.run))?;
        let (rules, segments): (Rules, _) = self.read(|db| {
            Ok((db.document(run.rules)?, Segments::read(db, &run.calendar, closing.facts_at)?))
        })?;
        self.listener
            .begin(&format!("Bundling {}", closing.period), Amount::Days(run.usage.len() as u64));
        self.copy(
            writer,
            [closing.run, run.rules, run.facts]
                .into_iter()
                .chain(rules.steps.iter().map(|step| step.module))
                .chain(run.responses()),
        )?;
        // A day's canonical usage is not stored: it follows from the segments that stood then.
        for (day, hashes) in run.calendar.days().iter().zip(run.usage.iter().zip(&run.origins)) {
            if !writer.has(*hashes.0) || !writer.has(*hashes.1) {
                let usage = self.day_usage(&segments, day)?;
                let blobs =
                    [Blob::pack(&usage.records.encode())?, Blob::pack(&usage.sources.encode())?];
                if (&blobs[0].hash, &blobs[1].hash) != hashes {
                    return Err(Error::corrupt(format_args!(
                        "the usage of {} is not what was closed",
                        day.date
                    )));
                }
                blobs.iter().try_for_each(|blob| writer.add(blob))?;
            }
            self.listener.advance(1);
        }
        Ok(())
    }
}

//! Writes a bundle. The same content always gives the same bytes.

use std::collections::BTreeSet;
use std::io::{Seek, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{
    CHECKPOINT, FORMAT, LABEL, LOG, MAX_LOG_BYTES, MAX_MEMBERS, NOTE, NOTE_TEXT, blob_name, label,
    proof_name, proof_text, stamp_name, stamped_checkpoint_name,
};
use crate::blob::{Blob, Hash};
use crate::calendar::Period;
use crate::codec::Canonical;
use crate::log::merkle::inclusion_proof;
use crate::log::{Checkpoint, History};
use crate::{Error, Result};

pub struct BundleWriter<W: Write + Seek> {
    zip: ZipWriter<W>,
    written: BTreeSet<Hash>,
    members: usize,
}

fn cannot_write(error: impl std::fmt::Display) -> Error {
    Error::refused(format!("cannot write the bundle: {error}"), "check the disk's free space")
}

impl<W: Write + Seek> BundleWriter<W> {
    /// `leaves` are the encoded leaves that the checkpoint covers. The blobs are still to be added.
    pub fn new(
        out: W,
        period: Period,
        checkpoint: &Checkpoint,
        leaves: &[Vec<u8>],
    ) -> Result<Self> {
        let mut writer = Self { zip: ZipWriter::new(out), written: BTreeSet::new(), members: 0 };
        writer.member(NOTE, NOTE_TEXT.as_bytes())?;
        writer.member(LABEL, label(FORMAT, period).as_bytes())?;
        writer.member(CHECKPOINT, checkpoint.to_string().as_bytes())?;
        let mut log = Vec::new();
        for leaf in leaves {
            leaf.len().put(&mut log);
            log.extend_from_slice(leaf);
        }
        writer.member(LOG, &log)?;
        Ok(writer)
    }

    /// Adds the proof that a leaf is in the checkpoint.
    pub fn prove(&mut self, history: &History, leaf: u64) -> Result<()> {
        self.member(
            &proof_name(leaf),
            proof_text(&inclusion_proof(&history.hashes, leaf as usize)).as_bytes(),
        )
    }

    /// Adds a checkpoint of the log, and an RFC 3161 token for its text.
    pub fn add_stamp(&mut self, checkpoint: &Checkpoint, token: &[u8]) -> Result<()> {
        self.member(&stamped_checkpoint_name(checkpoint.size), checkpoint.to_string().as_bytes())?;
        self.member(&stamp_name(checkpoint.size), token)
    }

    pub fn has(&self, hash: Hash) -> bool {
        self.written.contains(&hash)
    }

    pub fn add(&mut self, blob: &Blob) -> Result<()> {
        if self.written.insert(blob.hash) {
            self.member(&blob_name(blob.hash), &blob.packed)
        } else {
            Ok(())
        }
    }

    fn member(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.members += 1;
        if self.members > MAX_MEMBERS || (name == LOG && bytes.len() > MAX_LOG_BYTES) {
            return Err(Error::refused(
                "the bundle would pass 4,000,000 members or 1 GiB of log, and no replay would take it",
                "check this month with `chargebook verify`, and split the tenant for later ones",
            ));
        }
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(zip::DateTime::default());
        self.zip.start_file(name, options).map_err(cannot_write)?;
        self.zip.write_all(bytes).map_err(cannot_write)
    }

    pub fn finish(self) -> Result<W> {
        self.zip.finish().map_err(cannot_write)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_member_after_the_most_that_a_replay_takes_is_refused() {
        let zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
        let mut writer = BundleWriter { zip, written: BTreeSet::new(), members: MAX_MEMBERS - 1 };
        writer.add(&Blob::pack(b"the last").unwrap()).unwrap();
        let refusal = writer.add(&Blob::pack(b"one more").unwrap()).unwrap_err();
        assert!(refusal.to_string().contains("4,000,000 members"));
    }
}

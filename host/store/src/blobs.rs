//! Content-addressed blobs. Each is checked against its hash whenever it is read.

use std::sync::LazyLock;

use chargebook_base::error::{Error, Result};
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::codec::Document;
use chargebook_format::record::RunHead;

use crate::archives::archived;
use crate::db::Db;
use crate::insert::Insert;
use crate::value::values;

/// How long a blob is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Rules, modules and facts: for ever.
    Input,
    /// What a run made: while a run needs it.
    Result,
}

impl Db<'_> {
    pub fn put_blob(&mut self, blob: &Blob, keep: Keep) -> Result<Hash> {
        let sql = "INSERT INTO blobs (tenant, hash, kind, packed) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (tenant, hash) DO UPDATE SET kind = $3 WHERE $3 = 'input' AND blobs.kind <> $3";
        let kind = if keep == Keep::Input { "input" } else { "result" };
        self.execute(sql, values![&blob.hash, kind, &blob.packed[..]]).map(|_| blob.hash)
    }

    /// Stores each blob as `put_blob` does with [`Keep::Input`].
    pub fn put_inputs(&mut self, mut blobs: Vec<Blob>) -> Result<()> {
        static INSERT: LazyLock<Insert> = LazyLock::new(|| {
            let tail = "ON CONFLICT (tenant, hash) DO UPDATE SET kind = 'input' WHERE blobs.kind <> 'input'";
            Insert::new("INSERT INTO blobs (tenant, hash, kind, packed)", tail)
        });
        // PostgreSQL refuses a statement that meets one row twice.
        blobs.sort_by_key(|blob| blob.hash);
        blobs.dedup_by_key(|blob| blob.hash);
        self.insert(&INSERT, &blobs, |blob| {
            [(&blob.hash).into(), "input".into(), blob.packed[..].into()]
        })
    }

    /// Stores each blob as `put_blob` does with [`Keep::Result`].
    pub fn put_results(&mut self, blobs: &[Blob]) -> Result<()> {
        static INSERT: LazyLock<Insert> = LazyLock::new(|| {
            Insert::new("INSERT INTO blobs (tenant, hash, kind, packed)", "ON CONFLICT DO NOTHING")
        });
        self.insert(&INSERT, blobs, |blob| {
            [(&blob.hash).into(), "result".into(), blob.packed[..].into()]
        })
    }

    pub fn put_document(&mut self, document: &impl Document, keep: Keep) -> Result<Hash> {
        self.put_blob(&Blob::pack(&document.encode())?, keep)
    }

    pub fn has_input(&mut self, hash: Hash) -> Result<bool> {
        let sql = "SELECT count(*) FROM blobs WHERE tenant = $1 AND hash = $2 AND kind = 'input'";
        Ok(self.number(sql, values![&hash])? > 0)
    }

    /// From the database, or else from the bucket.
    pub fn blob(&mut self, hash: Hash) -> Result<Blob> {
        let sql = "SELECT packed FROM blobs WHERE tenant = $1 AND hash = $2";
        if let Some(packed) = self.row(sql, values![&hash], |row| row.bytes(0))? {
            return Ok(Blob { hash, packed });
        }
        if let Some(object) = self.object_of(hash)? {
            return Ok(Blob { hash, packed: self.store.required_bucket()?.get(&object)? });
        }
        Err(match self.archive_of_blob(hash)? {
            Some(period) => archived(period),
            None => Error::corrupt(format_args!("blob {hash} is missing")),
        })
    }

    /// What the run with that hash rests on. It is quicker than the whole run, and holds no lines.
    pub fn run_head(&mut self, run: Hash) -> Result<RunHead> {
        Ok(RunHead::read(&self.blob(run)?.unpack()?)?)
    }

    pub fn document<T: Document>(&mut self, hash: Hash) -> Result<T> {
        Ok(T::decode(&self.blob(hash)?.unpack()?)?)
    }
}

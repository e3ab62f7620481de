//! Where facts came from: each source's latest load, its `SourceFacts`, and how it spelt its SKUs.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;

use crate::db::Db;
use crate::value::{Row, values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// The hash of its bytes and of the settings that they were read with.
    pub fingerprint: Hash,
    /// Whether it is a usage file that one of the book's globs named.
    pub in_book: bool,
    pub void: bool,
}

fn source(row: &Row) -> Result<Source> {
    Ok(Source {
        fingerprint: row.hash(0)?,
        in_book: row.integer(1)? != 0,
        void: row.integer(2)? != 0,
    })
}

impl Db<'_> {
    pub fn sources(&mut self) -> Result<BTreeMap<String, Source>> {
        let sql = "SELECT fingerprint, in_book, void, source FROM sources WHERE tenant = $1";
        let sources = self.rows(sql, values![], |row| Ok((row.text(3)?, source(row)?)))?;
        Ok(sources.into_iter().collect())
    }

    pub fn source(&mut self, name: &str) -> Result<Option<Source>> {
        let sql =
            "SELECT fingerprint, in_book, void FROM sources WHERE tenant = $1 AND source = $2";
        self.row(sql, values![name], source)
    }

    pub fn set_source(&mut self, name: &str, source: Source) -> Result<()> {
        let sql = "INSERT INTO sources (tenant, source, fingerprint, in_book, void) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (tenant, source) DO UPDATE SET fingerprint = $3, in_book = $4, void = $5";
        self.execute(sql, values![name, &source.fingerprint, source.in_book, source.void]).map(drop)
    }

    /// The hash of each source's latest `SourceFacts`, when the log had that size.
    pub fn sheets(&mut self, log_size: u64) -> Result<BTreeMap<String, Hash>> {
        let sql = "SELECT source, sheet FROM sheets AS s WHERE tenant = $1 AND seq =
                   (SELECT MAX(seq) FROM sheets WHERE tenant = $1 AND source = s.source AND seq < $2)";
        Ok(self
            .rows(sql, values![log_size], |row| Ok((row.text(0)?, row.hash(1)?)))?
            .into_iter()
            .collect())
    }

    pub fn add_sheet(&mut self, seq: u64, source: &str, facts: Hash) -> Result<()> {
        self.execute(
            "INSERT INTO sheets (tenant, source, seq, sheet) VALUES ($1, $2, $3, $4)",
            values![source, seq, &facts],
        )
        .map(drop)
    }

    /// How usage first spelt each SKU, by the lower-case SKU.
    pub fn spellings(&mut self) -> Result<BTreeMap<String, String>> {
        let sql = "SELECT sku, spelling FROM sku_spellings WHERE tenant = $1";
        Ok(self.rows(sql, values![], |row| Ok((row.text(0)?, row.text(1)?)))?.into_iter().collect())
    }

    /// The first spelling of a SKU stays.
    pub fn add_spelling(&mut self, sku: &str, spelling: &str) -> Result<()> {
        let sql = "INSERT INTO sku_spellings (tenant, sku, spelling) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.execute(sql, values![sku, spelling]).map(drop)
    }
}

//! Versions of the rules, and the modules that standard policies are pinned to.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;

use crate::db::Db;
use crate::log::NOW;
use crate::value::values;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredRules {
    /// The leaf that put it in force.
    pub seq: u64,
    pub rules: Hash,
    /// The text of `book.toml`.
    pub book: Hash,
}

impl Db<'_> {
    /// Up to `limit` versions before a leaf, the newest first.
    pub fn versions(&mut self, before: u64, limit: u64) -> Result<Vec<StoredRules>> {
        let sql = "SELECT seq, rules, book FROM rule_versions WHERE tenant = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3";
        self.rows(sql, values![before, limit], |row| {
            Ok(StoredRules { seq: row.count(0)?, rules: row.hash(1)?, book: row.hash(2)? })
        })
    }

    pub fn latest_version(&mut self) -> Result<Option<StoredRules>> {
        Ok(self.versions(NOW, 1)?.pop())
    }

    pub fn latest_rules(&mut self) -> Result<Option<Hash>> {
        Ok(self.latest_version()?.map(|version| version.rules))
    }

    pub fn add_version(&mut self, version: StoredRules) -> Result<()> {
        let sql = "INSERT INTO rule_versions (tenant, seq, rules, book) VALUES ($1, $2, $3, $4)";
        self.execute(sql, values![version.seq, &version.rules, &version.book]).map(drop)
    }

    pub fn pins(&mut self) -> Result<BTreeMap<String, Hash>> {
        let pins =
            self.rows("SELECT policy, module FROM pins WHERE tenant = $1", values![], |row| {
                Ok((row.text(0)?, row.hash(1)?))
            });
        Ok(pins?.into_iter().collect())
    }

    pub fn unpin_all(&mut self) -> Result<()> {
        self.execute("DELETE FROM pins WHERE tenant = $1", values![]).map(drop)
    }

    pub fn pin(&mut self, policy: &str, module: Hash) -> Result<()> {
        let sql = "INSERT INTO pins (tenant, policy, module) VALUES ($1, $2, $3)
                   ON CONFLICT (tenant, policy) DO UPDATE SET module = $3";
        self.execute(sql, values![policy, &module]).map(drop)
    }
}

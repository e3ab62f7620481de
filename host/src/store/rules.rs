//! Versions of the rules, and the modules that standard policies are pinned to.

use std::collections::BTreeMap;

use chargebook_engine::blob::Hash;

use super::db::{Db, values};
use crate::error::Result;

impl Db<'_> {
    pub fn latest_rules(&mut self) -> Result<Option<Hash>> {
        self.row(
            "SELECT rules FROM rule_versions WHERE tenant = $1 ORDER BY seq DESC LIMIT 1",
            values![],
            |row| row.hash(0),
        )
    }

    pub fn add_rules(&mut self, seq: u64, rules: Hash) -> Result<()> {
        self.execute(
            "INSERT INTO rule_versions (tenant, seq, rules) VALUES ($1, $2, $3)",
            values![seq, &rules],
        )
        .map(drop)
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

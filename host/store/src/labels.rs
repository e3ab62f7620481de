//! The pseudonyms of hashed labels, and which labels have been dropped or hashed.

use std::sync::LazyLock;

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Instant;

use crate::db::Db;
use crate::insert::Insert;
use crate::value::values;

/// A label that some stored records came with, and that was dropped or hashed.
#[derive(Clone, Debug)]
pub struct TreatedLabel {
    pub label: String,
    pub is_hashed: bool,
    /// No such record ends later.
    pub ends_at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PseudonymState {
    Linked,
    Erased,
}

impl Db<'_> {
    pub fn label_key_id(&mut self) -> Result<Option<String>> {
        self.row("SELECT key_id FROM label_keys WHERE tenant = $1", values![], |row| row.text(0))
    }

    pub fn add_label_key_id(&mut self, key_id: &str) -> Result<()> {
        let sql = "INSERT INTO label_keys (tenant, key_id) VALUES ($1, $2)";
        self.execute(sql, values![key_id]).map(drop)
    }

    /// `lookup` is the keyed hash of a plain value.
    pub fn pseudonym(&mut self, lookup: Hash) -> Result<Option<String>> {
        let sql = "SELECT pseudonym FROM pseudonyms WHERE tenant = $1 AND lookup = $2";
        self.row(sql, values![&lookup], |row| row.text(0))
    }

    /// `None` if the text was never given out as a pseudonym.
    pub fn pseudonym_state(&mut self, text: &str) -> Result<Option<PseudonymState>> {
        let sql = "SELECT lookup FROM pseudonyms WHERE tenant = $1 AND pseudonym = $2";
        self.row(sql, values![text], |row| {
            let is_erased = row.bytes(0)?.is_empty();
            Ok(if is_erased { PseudonymState::Erased } else { PseudonymState::Linked })
        })
    }

    /// Each pseudonym comes with its lookup.
    pub fn add_pseudonyms(&mut self, pseudonyms: &[(String, Hash)]) -> Result<()> {
        static INSERT: LazyLock<Insert> =
            LazyLock::new(|| Insert::new("INSERT INTO pseudonyms (tenant, pseudonym, lookup)", ""));
        self.insert(&INSERT, pseudonyms, |(pseudonym, lookup)| {
            [pseudonym.as_str().into(), lookup.into()]
        })
    }

    pub fn erase_lookup(&mut self, lookup: Hash) -> Result<()> {
        let sql = "UPDATE pseudonyms SET lookup = $3 WHERE tenant = $1 AND lookup = $2";
        self.execute(sql, values![&lookup, &[][..]]).map(drop)
    }

    pub fn treated_labels(&mut self) -> Result<Vec<TreatedLabel>> {
        let sql = "SELECT label, is_hashed, ends_at FROM treated_labels WHERE tenant = $1
                   ORDER BY label, is_hashed";
        self.rows(sql, values![], |row| {
            Ok(TreatedLabel {
                label: row.text(0)?,
                is_hashed: row.integer(1)? != 0,
                ends_at: Instant::from_micros(row.integer(2)?),
            })
        })
    }

    /// An earlier `ends_at` than the stored one changes nothing.
    pub fn add_treated_label(&mut self, treated: &TreatedLabel) -> Result<()> {
        let sql =
            "INSERT INTO treated_labels (tenant, label, is_hashed, ends_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (tenant, label, is_hashed) DO UPDATE SET ends_at = $4
                   WHERE treated_labels.ends_at < $4";
        let TreatedLabel { label, is_hashed, ends_at } = treated;
        self.execute(sql, values![label.as_str(), *is_hashed, *ends_at]).map(drop)
    }
}

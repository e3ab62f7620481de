//! Closes, restatements and their postings. The database refuses to change any of them.

use std::sync::LazyLock;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::ledger::{Posted, Posting};
use chargebook_engine::log::{Closing, Leaf};

use super::StoredRun;
use super::db::Db;
use super::insert::Insert;
use super::value::{Value, values};
use crate::error::{Error, Result};

/// A close or a restatement.
#[derive(Clone, Debug)]
pub struct StoredClosing {
    pub leaf: Leaf,
    pub closing: Closing,
    pub basis: Hash,
}

impl StoredClosing {
    pub fn is_close(&self) -> bool {
        self.closing.period == self.closing.posted_in
    }

    pub fn stored_run(&self) -> StoredRun {
        StoredRun { log_size: self.closing.facts_at, run: self.closing.run, basis: self.basis }
    }
}

/// Every close and restatement of a tenant, in order.
pub struct Closings(pub Vec<StoredClosing>);

impl Closings {
    /// The period's close, then its restatements.
    pub fn of(&self, period: Period) -> impl DoubleEndedIterator<Item = &StoredClosing> {
        self.0.iter().filter(move |stored| stored.closing.period == period)
    }

    /// The restatements that posted into the period.
    pub fn posted_in(&self, period: Period) -> impl DoubleEndedIterator<Item = &StoredClosing> {
        self.0.iter().filter(move |stored| stored.closing.posted_in == period && !stored.is_close())
    }

    /// What stands for each closed period: its latest restatement, or else its close.
    pub fn latest(&self) -> impl Iterator<Item = &StoredClosing> {
        self.0
            .iter()
            .map(|stored| (stored.closing.period, stored))
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_values()
    }

    /// `None` until the first close, which may be of any period.
    pub fn first_open(&self) -> Option<Period> {
        self.0.iter().map(|stored| stored.closing.period).max().map(Period::next)
    }
}

impl Db<'_> {
    /// As they stood when the log had that size.
    pub fn closings(&mut self, log_size: u64) -> Result<Closings> {
        let sql = "SELECT leaf, basis, period, posted_in FROM closings JOIN log USING (tenant, seq) WHERE tenant = $1 AND seq < $2 ORDER BY seq";
        let closings = self.rows(sql, values![log_size], |row| {
            let (leaf, periods) = (Leaf::read(&row.bytes(0)?)?, (row.period(2)?, row.period(3)?));
            let closing = leaf
                .event
                .closing()
                .filter(|closing| (closing.period, closing.posted_in) == periods)
                .cloned();
            Ok(StoredClosing {
                closing: closing
                    .ok_or_else(|| Error::corrupt("a closing differs from its leaf"))?,
                leaf,
                basis: row.hash(1)?,
            })
        });
        closings.map(Closings)
    }

    pub fn post(
        &mut self,
        seq: u64,
        closing: &Closing,
        basis: Hash,
        postings: &[Posted],
    ) -> Result<()> {
        static INSERT: LazyLock<Insert> = LazyLock::new(|| {
            let head = "INSERT INTO postings (tenant, seq, number, posted_in, for_period, debit, credit, amount, memo, line)";
            Insert::new(head, "")
        });
        self.insert(
            &INSERT,
            postings,
            |Posted { leaf, number, posted_in, for_period, posting }| {
                let Posting { debit, credit, amount, memo, line, .. } = posting;
                let texts = [
                    debit.to_string(),
                    credit.to_string(),
                    amount.minor().to_string(),
                    memo.clone(),
                    line.clone().unwrap_or_default(),
                ];
                [(*leaf).into(), (*number).into(), (*posted_in).into(), (*for_period).into()]
                    .into_iter()
                    .chain(texts.map(|text| Value::Text(text.into())))
            },
        )?;
        let sql = "INSERT INTO closings (tenant, seq, period, posted_in, basis) VALUES ($1, $2, $3, $4, $5)";
        self.execute(sql, values![seq, closing.period, closing.posted_in, &basis]).map(drop)
    }

    /// Those posted in the periods from `first` to `last`, or in any if `None`.
    pub fn postings(&mut self, first: Option<Period>, last: Option<Period>) -> Result<Vec<Posted>> {
        let sql = "SELECT debit, credit, amount, memo, line, seq, number, posted_in, for_period FROM postings
                   WHERE tenant = $1 AND posted_in BETWEEN $2 AND $3 ORDER BY seq, number";
        self.rows(
            sql,
            &[first.map_or("0000".into(), Value::from), last.map_or("9999".into(), Value::from)],
            |row| {
                let posting = Posting::stored([
                    row.text(0)?,
                    row.text(1)?,
                    row.text(2)?,
                    row.text(3)?,
                    row.text(4)?,
                ]);
                let posting = posting
                    .ok_or_else(|| Error::corrupt("a posting has no valid accounts or amount"))?;
                Ok(Posted {
                    leaf: row.count(5)?,
                    number: row.count(6)?,
                    posted_in: row.period(7)?,
                    for_period: row.period(8)?,
                    posting,
                })
            },
        )
    }
}

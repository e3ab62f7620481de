//! Closes, restatements and their postings. The database refuses to change any of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use chargebook_base::error::{Error, Result};
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::ledger::{Posted, Posting, StoredPosting};
use chargebook_format::log::{Closing, Leaf};

use crate::StoredRun;
use crate::db::Db;
use crate::insert::Insert;
use crate::log::{select_leaves, whole_leaf};
use crate::value::{Row, values};

/// How many postings are held at once, of a closing that may have millions.
const POSTINGS_AT_ONCE: usize = 8192;

/// A close or a restatement.
#[derive(Clone, Debug)]
pub struct StoredClosing {
    pub leaf: Leaf,
    pub closing: Closing,
    /// The hash of its run's `RunInputs`. The column is called `basis`.
    pub inputs: Hash,
}

impl StoredClosing {
    pub fn is_close(&self) -> bool {
        self.closing.period == self.closing.posted_in
    }

    pub fn stored_run(&self) -> StoredRun {
        StoredRun { log_size: self.closing.facts_at, run: self.closing.run, inputs: self.inputs }
    }
}

/// Every close and restatement of a tenant, in order.
pub struct Closings {
    pub all: Vec<StoredClosing>,
}

impl Closings {
    /// The period's close, then its restatements.
    pub fn of(&self, period: Period) -> impl DoubleEndedIterator<Item = &StoredClosing> {
        self.all.iter().filter(move |stored| stored.closing.period == period)
    }

    pub fn is_closed(&self, period: Period) -> bool {
        self.of(period).next().is_some()
    }

    pub fn closed_periods(&self) -> BTreeSet<Period> {
        self.all.iter().map(|stored| stored.closing.period).collect()
    }

    /// The restatements that posted into the period.
    pub fn posted_in(&self, period: Period) -> impl DoubleEndedIterator<Item = &StoredClosing> {
        self.all
            .iter()
            .filter(move |stored| stored.closing.posted_in == period && !stored.is_close())
    }

    /// What stands for each closed period: its latest restatement, or else its close.
    pub fn latest(&self) -> impl Iterator<Item = &StoredClosing> {
        self.all
            .iter()
            .map(|stored| (stored.closing.period, stored))
            .collect::<BTreeMap<_, _>>()
            .into_values()
    }

    /// The period after the last closed one. `None` until the first close, which may be of any
    /// period.
    pub fn first_open(&self) -> Option<Period> {
        self.all.iter().map(|stored| stored.closing.period).max().map(Period::next)
    }
}

impl Db<'_> {
    /// The closes and restatements, as they stood when the log had that size.
    pub fn closings(&mut self, log_size: u64) -> Result<Closings> {
        let sql = select_leaves!(
            ", period, posted_in, basis",
            "JOIN closings ON closings.tenant = log.tenant AND closings.seq = log.seq
             WHERE closings.tenant = $1 AND closings.seq < $2 ORDER BY closings.seq"
        );
        let all = self.rows(sql, values![log_size], |row| {
            let leaf = whole_leaf(row)?;
            let period = row.period(2)?;
            let posted_in = row.period(3)?;
            let closing = leaf
                .event
                .closing()
                .filter(|closing| closing.period == period && closing.posted_in == posted_in)
                .cloned()
                .ok_or_else(|| Error::corrupt("a closing differs from its leaf"))?;
            Ok(StoredClosing { leaf, closing, inputs: row.hash(4)? })
        })?;
        Ok(Closings { all })
    }

    pub fn post(
        &mut self,
        seq: u64,
        closing: &Closing,
        inputs: Hash,
        mut postings: impl Iterator<Item = Posted>,
    ) -> Result<()> {
        static INSERT: LazyLock<Insert> = LazyLock::new(|| {
            let head = "INSERT INTO postings (tenant, seq, number, posted_in, for_period, debit, credit, amount, memo, line)";
            Insert::new(head, "")
        });
        // The bundle of an archived month must stay the whole of it.
        self.require_not_archived(closing.period)?;
        loop {
            let some = Vec::from_iter(postings.by_ref().take(POSTINGS_AT_ONCE));
            if some.is_empty() {
                break;
            }
            self.insert(
                &INSERT,
                &some,
                |Posted { leaf, number, posted_in, for_period, posting }| {
                    let Posting { debit, credit, amount, memo, line, .. } = posting;
                    [
                        (*leaf).into(),
                        (*number).into(),
                        (*posted_in).into(),
                        (*for_period).into(),
                        debit.to_string().into(),
                        credit.to_string().into(),
                        amount.minor().to_string().into(),
                        memo.clone().into(),
                        line.clone().unwrap_or_default().into(),
                    ]
                },
            )?;
        }
        let sql = "INSERT INTO closings (tenant, seq, period, posted_in, basis) VALUES ($1, $2, $3, $4, $5)";
        self.execute(sql, values![seq, closing.period, closing.posted_in, &inputs]).map(drop)
    }

    /// What was posted in the period.
    pub fn postings(&mut self, period: Period) -> Result<Vec<Posted>> {
        let sql = "SELECT debit, credit, amount, memo, line, seq, number, posted_in, for_period FROM postings
                   WHERE tenant = $1 AND posted_in = $2 ORDER BY seq, number";
        self.rows(sql, values![period], posted_of_row)
    }

    pub fn posting_count(&mut self) -> Result<u64> {
        self.number("SELECT count(*) FROM postings WHERE tenant = $1", &[])
    }

    /// Some of the postings that come after the one with that leaf and number, or else the first.
    pub fn postings_after(&mut self, last: Option<(u64, u64)>) -> Result<Vec<Posted>> {
        let limit = POSTINGS_AT_ONCE as u64;
        let Some((leaf, number)) = last else {
            let sql = "SELECT debit, credit, amount, memo, line, seq, number, posted_in, for_period FROM postings
                       WHERE tenant = $1 ORDER BY seq, number LIMIT $2";
            return self.rows(sql, values![limit], posted_of_row);
        };
        let sql = "SELECT debit, credit, amount, memo, line, seq, number, posted_in, for_period FROM postings
                   WHERE tenant = $1 AND (seq, number) > ($2, $3) ORDER BY seq, number LIMIT $4";
        self.rows(sql, values![leaf, number, limit], posted_of_row)
    }
}

fn posted_of_row(row: &Row) -> Result<Posted> {
    let posting = Posting::from_stored(StoredPosting {
        debit: row.text(0)?,
        credit: row.text(1)?,
        amount: row.text(2)?,
        memo: row.text(3)?,
        line: row.text(4)?,
    });
    let posting =
        posting.ok_or_else(|| Error::corrupt("a posting has no valid accounts or amount"))?;
    Ok(Posted {
        leaf: row.count(5)?,
        number: row.count(6)?,
        posted_in: row.period(7)?,
        for_period: row.period(8)?,
        posting,
    })
}

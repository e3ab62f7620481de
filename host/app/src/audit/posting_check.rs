//! Compares the ledger with the postings that it should have, a few thousand at a time.

use chargebook_base::error::{Error, Result};
use chargebook_format::ledger::Posted;

use crate::context::WholeTenant;

/// The ledger is only added to, so it can be read in many transactions.
pub(super) struct PostingCheck<'a> {
    tenant: &'a WholeTenant<'a>,
    /// How many of the postings that are to be checked have not been.
    left: u64,
    read: std::vec::IntoIter<Posted>,
    /// The leaf and the number of the last posting that was taken.
    last: Option<(u64, u64)>,
}

impl<'a> PostingCheck<'a> {
    /// For the ledger's first `count` postings.
    pub fn new(tenant: &'a WholeTenant<'a>, count: u64) -> Self {
        Self { tenant, left: count, read: Vec::new().into_iter(), last: None }
    }

    /// Fails unless these are the ledger's next postings.
    pub fn expect(&mut self, postings: impl Iterator<Item = Posted>) -> Result<()> {
        for expected in postings {
            if self.take_next()?.as_ref() != Some(&expected) {
                return Err(mismatch(&expected));
            }
        }
        Ok(())
    }

    pub fn expect_no_more(mut self) -> Result<()> {
        self.take_next()?.map_or(Ok(()), |stray| Err(mismatch(&stray)))
    }

    fn take_next(&mut self) -> Result<Option<Posted>> {
        if self.left == 0 {
            return Ok(None);
        }
        if self.read.as_slice().is_empty() {
            self.read = self.tenant.read(|db| db.postings_after(self.last))?.into_iter();
        }
        let next =
            self.read.next().ok_or_else(|| Error::corrupt("the ledger has lost postings"))?;
        self.left -= 1;
        self.last = Some((next.leaf, next.number));
        Ok(Some(next))
    }
}

fn mismatch(Posted { leaf, number, .. }: &Posted) -> Error {
    Error::corrupt(format_args!(
        "posting {leaf}-{number} of the ledger is not what its period's lines give"
    ))
}

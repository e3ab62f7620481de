//! The tenant's log. Whatever changes its rules, facts or ledger appends a leaf here.

use chargebook_engine::codec::Document;
use chargebook_engine::log::{Event, Leaf};

use super::db::{Db, values};
use crate::error::{Error, Result};

/// Who is making a change, and why.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub actor: &'a str,
    pub reason: &'a str,
}

impl Db<'_> {
    /// Makes the tenant if it is new. Call it before the first write.
    pub fn enrol(&mut self) -> Result<()> {
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(|error| {
            Error::new(format!("the system gave no random bytes: {error}"), "try again")
        })?;
        let id = format!("{:032x}", u128::from_le_bytes(id));
        self.execute(
            "INSERT INTO tenants (tenant, log_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            values![id.as_str()],
        )
        .map(drop)
    }

    /// How many leaves it has, which is also the index of the next.
    pub fn log_size(&mut self) -> Result<u64> {
        let sql = "SELECT seq + 1 FROM log WHERE tenant = $1 ORDER BY seq DESC LIMIT 1";
        Ok(self.row(sql, values![], |row| row.count(0))?.unwrap_or(0))
    }

    /// Returns the new leaf's index.
    pub fn append(&mut self, author: Author<'_>, event: Event) -> Result<u64> {
        let (index, time) = (self.log_size()?, jiff::Timestamp::now().as_microsecond());
        let leaf = Leaf {
            index,
            time,
            actor: author.actor.to_owned(),
            reason: author.reason.to_owned(),
            event,
        };
        let sql = "INSERT INTO log (tenant, seq, kind, leaf) VALUES ($1, $2, $3, $4)";
        self.execute(sql, values![index, leaf.event.name(), &leaf.encode()[..]]).map(|_| index)
    }
}

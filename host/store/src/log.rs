//! The tenant's log. Whatever changes its rules, facts or ledger appends a leaf here.

use chargebook_base::clock::now;
use chargebook_base::error::{Error, Result};
use chargebook_base::random::random;
use chargebook_format::calendar::Instant;
use chargebook_format::codec::Document;
use chargebook_format::log::{Checkpoint, Event, Leaf};

use crate::db::Db;
use crate::value::values;

/// A size that no log reaches, for reading a tenant as it stands.
pub const NOW: u64 = u64::MAX;

/// Who is making a change, and why.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub actor: &'a str,
    pub reason: &'a str,
}

impl Db<'_> {
    /// Makes the tenant if it is new. Call it before the first write.
    pub fn enrol(&mut self) -> Result<()> {
        let id = format!("{:032x}", u128::from_le_bytes(random()?));
        self.execute(
            "INSERT INTO tenants (tenant, log_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            values![id.as_str()],
        )
        .map(drop)
    }

    /// How many leaves the log has, which is also the index of the next.
    pub fn log_size(&mut self) -> Result<u64> {
        let sql = "SELECT seq + 1 FROM log WHERE tenant = $1 ORDER BY seq DESC LIMIT 1";
        self.number(sql, values![])
    }

    pub fn log_id(&mut self) -> Result<String> {
        let id =
            self.row("SELECT log_id FROM tenants WHERE tenant = $1", values![], |row| row.text(0))?;
        id.ok_or_else(|| Error::corrupt("the tenant is missing"))
    }

    /// The first `size` leaves, encoded.
    pub fn leaves(&mut self, size: u64) -> Result<Vec<Vec<u8>>> {
        self.rows(
            "SELECT leaf FROM log WHERE tenant = $1 AND seq < $2 ORDER BY seq",
            values![size],
            |row| row.bytes(0),
        )
    }

    /// Up to `limit` leaves, from the index `first` on.
    pub fn leaves_from(&mut self, first: u64, limit: u64) -> Result<Vec<Leaf>> {
        let sql = "SELECT leaf FROM log WHERE tenant = $1 AND seq >= $2 ORDER BY seq LIMIT $3";
        self.rows(sql, values![first, limit], |row| Ok(Leaf::read(&row.bytes(0)?)?))
    }

    /// Every tenant of the store, whichever this transaction is for.
    pub fn all_tenants(&mut self) -> Result<Vec<String>> {
        self.rows(
            "SELECT tenant FROM tenants WHERE $1 IS NOT NULL ORDER BY tenant",
            values![],
            |row| row.text(0),
        )
    }

    /// The leaves of one kind among the first `size`.
    pub fn leaves_of(&mut self, kind: &str, size: u64) -> Result<Vec<Leaf>> {
        let sql = "SELECT leaf FROM log WHERE tenant = $1 AND kind = $2 AND seq < $3 ORDER BY seq";
        self.rows(sql, values![kind, size], |row| Ok(Leaf::read(&row.bytes(0)?)?))
    }

    pub fn leaf(&mut self, seq: u64) -> Result<Leaf> {
        let leaf =
            self.row("SELECT leaf FROM log WHERE tenant = $1 AND seq = $2", values![seq], |row| {
                row.bytes(0)
            })?;
        Ok(Leaf::read(&leaf.unwrap_or_default())?)
    }

    /// The checkpoints, the oldest first.
    pub fn checkpoints(&mut self) -> Result<Vec<Checkpoint>> {
        self.rows(
            "SELECT note FROM checkpoints WHERE tenant = $1 ORDER BY size",
            values![],
            |row| row.text(0)?.parse().map_err(Error::corrupt),
        )
    }

    pub fn latest_checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        Ok(self.checkpoints()?.pop())
    }

    pub fn add_checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let sql = "INSERT INTO checkpoints (tenant, size, note) VALUES ($1, $2, $3)";
        self.execute(sql, values![checkpoint.size, checkpoint.to_string().as_str()]).map(drop)
    }

    /// Returns the new leaf's index.
    pub fn append(&mut self, author: Author<'_>, event: Event) -> Result<u64> {
        let index = self.log_size()?;
        let time = Instant::from_micros(now());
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

//! The tenant's log. Whatever changes its rules, facts or ledger appends a leaf here.

use chargebook_base::clock::now;
use chargebook_base::error::{Error, Result};
use chargebook_base::random::random;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::Instant;
use chargebook_format::codec::Document;
use chargebook_format::log::{
    Change, Checkpoint, Event, Header, Identity, Leaf, Scope, SealedLeaf,
};

use crate::db::Db;
use crate::value::{Row, values};

/// A size that no log reaches, for reading a tenant as it stands.
pub const NOW: u64 = u64::MAX;

/// Who is making a change, and why.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub actor: &'a str,
    pub identity: &'a Identity,
    pub reason: &'a str,
}

/// A query whose first two columns are what `whole_leaf` reads.
macro_rules! select_leaves {
    ($more_columns:literal, $rest:literal) => {
        concat!(
            "SELECT log.leaf, coalesce(blobs.packed, log.leaf)",
            $more_columns,
            " FROM log LEFT JOIN blobs ON blobs.tenant = log.tenant AND blobs.hash = log.body ",
            $rest
        )
    };
}
pub(crate) use select_leaves;

pub(crate) fn whole_leaf(row: &Row) -> Result<Leaf> {
    let bytes = row.bytes(0)?;
    if !Header::is_in(&bytes) {
        return Ok(Leaf::read(&bytes)?);
    }
    let header = Header::read(&bytes)?;
    Ok(header.open(&Blob { hash: header.body, packed: row.bytes(1)? }.unpack()?)?)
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

    /// The first `size` leaves, as the Merkle tree has them.
    pub fn leaves(&mut self, size: u64) -> Result<Vec<Vec<u8>>> {
        self.rows(
            "SELECT leaf FROM log WHERE tenant = $1 AND seq < $2 ORDER BY seq",
            values![size],
            |row| row.bytes(0),
        )
    }

    /// Up to `limit` leaves, from the index `first` on.
    pub fn leaves_from(&mut self, first: u64, limit: u64) -> Result<Vec<Leaf>> {
        let sql = select_leaves!("", "WHERE log.tenant = $1 AND seq >= $2 ORDER BY seq LIMIT $3");
        self.rows(sql, values![first, limit], whole_leaf)
    }

    /// Every tenant of the store, whichever this transaction is for.
    pub fn all_tenants(&mut self) -> Result<Vec<String>> {
        self.rows(
            "SELECT tenant FROM tenants WHERE $1 IS NOT NULL ORDER BY tenant",
            values![],
            |row| row.text(0),
        )
    }

    /// Every tenant that has a signing key or a label key, whichever this transaction is for.
    pub fn tenants_with_keys(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT tenant FROM tenants WHERE $1 IS NOT NULL
                   AND (EXISTS (SELECT 1 FROM log WHERE log.tenant = tenants.tenant AND kind = 'key')
                       OR tenant IN (SELECT tenant FROM label_keys)) ORDER BY tenant";
        self.rows(sql, values![], |row| row.text(0))
    }

    /// The leaves of one kind among the first `size`.
    pub fn leaves_of(&mut self, kind: &str, size: u64) -> Result<Vec<Leaf>> {
        let sql =
            select_leaves!("", "WHERE log.tenant = $1 AND log.kind = $2 AND seq < $3 ORDER BY seq");
        self.rows(sql, values![kind, size], whole_leaf)
    }

    pub fn leaf(&mut self, seq: u64) -> Result<Leaf> {
        let sql = select_leaves!("", "WHERE log.tenant = $1 AND seq = $2");
        let leaf = self.row(sql, values![seq], whole_leaf)?;
        leaf.ok_or_else(|| Error::corrupt(format_args!("leaf {seq} of the log is missing")))
    }

    /// `None` for a leaf of the first release, which has no header.
    pub fn header(&mut self, seq: u64) -> Result<Option<Header>> {
        let sql = "SELECT leaf FROM log WHERE tenant = $1 AND seq = $2 AND body IS NOT NULL";
        self.row(sql, values![seq], |row| Ok(Header::read(&row.bytes(0)?)?))
    }

    /// How many leaves the first release wrote.
    pub fn plain_size(&mut self) -> Result<u64> {
        self.number("SELECT count(*) FROM log WHERE tenant = $1 AND body IS NULL", values![])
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
        let sql = "SELECT note FROM checkpoints WHERE tenant = $1 ORDER BY size DESC LIMIT 1";
        self.row(sql, values![], |row| row.text(0)?.parse().map_err(Error::corrupt))
    }

    pub fn add_checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let sql = "INSERT INTO checkpoints (tenant, size, note) VALUES ($1, $2, $3)";
        self.execute(sql, values![checkpoint.size, checkpoint.to_string().as_str()]).map(drop)
    }

    /// Each stamped checkpoint with its RFC 3161 token, the oldest first.
    pub fn stamps(&mut self) -> Result<Vec<(Checkpoint, Vec<u8>)>> {
        let sql = "SELECT note, token FROM stamps JOIN checkpoints USING (tenant, size) WHERE tenant = $1 ORDER BY size";
        self.rows(sql, values![], |row| {
            Ok((row.text(0)?.parse().map_err(Error::corrupt)?, row.bytes(1)?))
        })
    }

    /// The token of the checkpoint of that size, if it is stamped.
    pub fn stamp(&mut self, size: u64) -> Result<Option<Vec<u8>>> {
        self.row("SELECT token FROM stamps WHERE tenant = $1 AND size = $2", values![size], |row| {
            row.bytes(0)
        })
    }

    /// The latest checkpoint, unless it has a stamp.
    pub fn unstamped_checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        match self.latest_checkpoint()? {
            Some(latest) if self.stamp(latest.size)?.is_none() => Ok(Some(latest)),
            _ => Ok(None),
        }
    }

    pub fn add_stamp(&mut self, size: u64, token: &[u8]) -> Result<()> {
        self.execute(
            "INSERT INTO stamps (tenant, size, token) VALUES ($1, $2, $3)",
            values![size, token],
        )
        .map(drop)
    }

    /// For an event that changes no fact. Returns the new leaf's index.
    pub fn append(&mut self, author: Author<'_>, event: Event) -> Result<u64> {
        self.append_with_parts(author, event, Vec::new())
    }

    /// `parts` are what the event changes in each month. Returns the new leaf's index.
    pub fn append_with_parts(
        &mut self,
        author: Author<'_>,
        event: Event,
        parts: Vec<(Scope, Change)>,
    ) -> Result<u64> {
        self.append_at(Instant::from_micros(now()), author, event, parts)
    }

    /// Like `append_with_parts`, for an event that happened earlier, though after the last leaf.
    pub fn append_at(
        &mut self,
        time: Instant,
        author: Author<'_>,
        event: Event,
        parts: Vec<(Scope, Change)>,
    ) -> Result<u64> {
        let leaf = Leaf {
            index: self.log_size()?,
            time,
            actor: author.actor.to_owned(),
            reason: author.reason.to_owned(),
            event,
            identity: author.identity.clone(),
            salt: Hash(random()?),
        };
        let SealedLeaf { header, documents } = leaf.seal(parts);
        self.put_inputs(
            documents.iter().map(|bytes| Ok(Blob::pack(bytes)?)).collect::<Result<_>>()?,
        )?;
        let sql = "INSERT INTO log (tenant, seq, kind, leaf, body) VALUES ($1, $2, $3, $4, $5)";
        self.execute(
            sql,
            values![leaf.index, leaf.event.name(), &header.encode()[..], &header.body],
        )?;
        Ok(leaf.index)
    }
}

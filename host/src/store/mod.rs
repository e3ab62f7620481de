//! All the SQL. There is no row for a record or an evaluation: those are in blobs.

mod blobs;
mod db;
mod drafts;
mod ids;
mod ledger;
mod log;
mod rules;
mod segments;
mod sources;
mod upkeep;

pub use self::blobs::Keep;
pub use self::db::{Db, Store};
pub use self::drafts::StoredRun;
pub use self::ids::{IdEntry, id_hash};
pub use self::ledger::{Closings, StoredClosing};
pub use self::log::{Author, NOW};
pub use self::segments::{Segment, SegmentKind};
pub use self::sources::Source;

//! All the SQL. There is no row for a record or an evaluation: those are in blobs.

mod alerts;
mod blobs;
mod connect;
mod db;
mod disputes;
mod drafts;
mod folding;
mod id_page;
mod ids;
mod insert;
mod jobs;
mod ledger;
mod log;
mod proposals;
mod queue;
mod requests;
mod rules;
mod segments;
mod sessions;
mod sources;
mod tokens;
mod upkeep;
mod value;

pub use self::blobs::Keep;
pub use self::connect::Location;
pub use self::db::{Db, Store};
pub use self::drafts::StoredRun;
pub use self::id_page::{IdEntry, id_hash, whole_id_hash};
pub use self::ledger::{Closings, StoredClosing};
pub use self::log::{Author, NOW};
pub use self::queue::{DAY_TASK, JOB_TASK, Queued};
pub use self::requests::Once;
pub use self::rules::Version;
pub use self::segments::{Segment, SegmentKind};
pub use self::sources::Source;

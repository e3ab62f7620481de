//! Usage records, from files or from a test case.

mod batch;
pub mod inline;
mod read;
mod record;
mod schema;
mod source;
pub(crate) mod spool;

pub use self::batch::Batch;
pub use self::read::{group_key, read};
pub use self::source::UsageFile;

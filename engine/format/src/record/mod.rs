//! What a run leaves on record: its calls, its movements and its blockers.

mod blocker;
mod corrections;
mod run;

pub use self::blocker::{Acceptance, Blocker, BlockerKind};
pub use self::corrections::RunWithTree;
pub use self::run::{Call, CallId, Run, Sharing, SourceTotal};

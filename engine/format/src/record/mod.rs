//! What a run leaves on record: its calls, its movements and its blockers.

mod blocker;
mod corrections;
mod head;
mod run;

pub use self::blocker::{Acceptance, AcceptanceIndex, Blocker, BlockerKind};
pub use self::corrections::RunWithTree;
pub use self::head::RunHead;
pub use self::run::{Call, CallId, Run, Sharing, SourceTotal};

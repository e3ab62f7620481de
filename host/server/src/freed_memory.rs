//! Hands freed memory back to the system after long work.
//!
//! The allocator keeps what each thread has freed for that thread. Eight large reads in turn, on
//! eight threads, would so hold the memory of eight.

use std::sync::Arc;
use std::time::Duration;

use chargebook_app::runtime::Runtime;
use chargebook_sandbox::memory;

/// Shorter work cannot have used much.
pub(crate) const LONG_WORK: Duration = Duration::from_millis(100);

/// For this thread, and for the runtime's if no other work is using them.
pub(crate) fn release(runtime: &Arc<Runtime>) {
    // The service holds the runtime too.
    if Arc::strong_count(runtime) <= 2 {
        runtime.sandbox.work(|| rayon::broadcast(|_| memory::release()));
    }
    memory::release();
}

//! The `chargebook` command.

#![deny(clippy::arithmetic_side_effects)]

mod authoring;
mod cli;
mod client;
mod samples;

use chargebook_sandbox::memory::{self, Metered};
use mimalloc::MiMalloc;

/// The system's allocator hands each day's buffers back to the kernel, and faults them in again.
#[global_allocator]
static ALLOCATOR: Metered<MiMalloc> = Metered(MiMalloc);

#[expect(unsafe_code, reason = "the allocator's crate does not declare this function")]
fn release_freed_memory() {
    // SAFETY: this is the signature in mimalloc.h, and any thread may call it at any time.
    unsafe extern "C" {
        safe fn mi_collect(force: bool);
    }
    mi_collect(true);
}

fn main() -> std::process::ExitCode {
    memory::set_release(release_freed_memory);
    cli::main()
}

//! The `chargebook` command.

#![deny(clippy::arithmetic_side_effects)]

mod app;
mod authoring;
mod book;
mod cli;
mod collect;
mod error;
mod export;
mod files;
mod import;
mod keys;
mod modules;
mod samples;
#[cfg(test)]
mod simulation;
mod store;

/// The system's allocator hands each day's buffers back to the kernel, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}

//! The `chargebook` command.

#![deny(clippy::arithmetic_side_effects)]

mod app;
mod auth;
mod authoring;
mod book;
mod cli;
mod collect;
mod error;
mod export;
mod files;
mod http;
mod import;
mod jobs;
mod keys;
mod modules;
mod net;
mod print;
mod samples;
mod service;
#[cfg(test)]
mod simulation;
mod store;
mod web;

/// The system's allocator hands each day's buffers back to the kernel, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}

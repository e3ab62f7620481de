//! The `chargebook` command.

#![deny(clippy::arithmetic_side_effects)]

mod app;
mod authoring;
mod book;
mod cli;
mod error;
mod files;
mod import;
mod modules;

mod samples;
mod store;

fn main() -> std::process::ExitCode {
    cli::main()
}

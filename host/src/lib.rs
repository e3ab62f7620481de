//! All of the `chargebook` command. It has no stable API: it is a library for the fuzzers' sake.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]
#![cfg_attr(fuzzing, allow(dead_code, unused_imports))]

mod app;
mod auth;
mod authoring;
mod book;
mod cli;
mod collect;
mod error;
mod export;
mod files;
pub mod fuzzing;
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

// A fuzzer is slower for all code that is linked in, and can reach none of this.
#[cfg(not(fuzzing))]
pub use self::cli::main;

//! The service: the `/v1` API, the console and the jobs. The API and the console are siblings, and
//! both let a request in through `admit`.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

mod admit;
mod api;
pub mod auth;
mod body;
mod console;
mod deadline;
mod downloads;
mod freed_memory;
mod gate;
mod gauges;
mod jobs;
mod metrics;
mod monitor;
mod priority;
pub mod process;
mod readiness;
mod refusal;
mod reply;
mod serve;
pub mod service;
pub mod settings;
mod start_warnings;
mod tenant_memory;

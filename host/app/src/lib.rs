//! The use cases. The command line, the remote client, the API and the console only translate: each
//! builds an operation's request, and shows its reply.
//!
//! A module uses only those above it in this list.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

pub mod master_key;

pub mod access;
pub mod keys;
pub mod reason;
pub mod runtime;
mod usage_log;

pub mod context;

pub mod operation;

pub mod stored;

pub mod facts;

pub mod billing;

pub mod advice;
pub mod audit;
pub mod insight;
pub mod rules;

pub mod admin;
pub mod market;
pub mod ranges;

pub mod notices;

//! Users' workflows against the real binary. All the data here is made up.

#![cfg(test)]

mod authoring;
mod book_file;
mod bundles;
mod cases;
mod closing;
mod determinism;
mod facts;
mod library;
mod properties;
mod reports;
mod sandbox;
mod signing;
mod starting;
mod support;

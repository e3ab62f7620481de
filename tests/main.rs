//! Users' workflows against the real binary. All the data here is made up.

#![cfg(test)]

mod book_file;
mod cases;
mod determinism;
mod facts;
mod properties;
mod reports;
mod sandbox;
mod starting;
mod support;

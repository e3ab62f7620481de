//! Files as people save them give the same facts as clean ones, or a refusal that says why. All the
//! data here is made up. The cases that need settings in `book.toml` are with the book's tests.

#![cfg(test)]

mod costs;
mod damaged;
mod notation;
mod sheets;
mod support;
mod usage;

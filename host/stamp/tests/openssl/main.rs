//! Stamps against a real authority: the `openssl` command, which must be installed.

#![cfg(test)]

mod authority;
mod certificate_files;
mod chains;
mod damage;
mod reading;

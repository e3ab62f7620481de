//! Users' workflows against the real binary. All the data here is made up.

#![cfg(test)]

mod book_file;
mod cases;
mod cloud_bill;
mod determinism;
mod efficiency;
mod exports;
mod facts;
mod prometheus;
mod properties;
mod reports;
mod sandbox;
mod saved_files;
mod slurm;
mod starting;
mod support;

//! Users' workflows against the real binary. All the data here is made up.

#![cfg(test)]

mod authoring;
mod book_file;
mod browser;
mod bundles;
mod cases;
mod closing;
mod cloud_bill;
mod console;
mod controls;
#[cfg(target_os = "linux")]
mod crashes;
mod determinism;
mod efficiency;
mod exports;
mod facts;
mod golden;
mod guides;
mod id_index;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod litellm;
mod master_key;
mod month_end;
mod notices;
mod pins;
mod planning;
mod prometheus;
mod properties;
mod query;
mod reports;
mod retention;
mod reused_days;
mod sandbox;
mod saved_files;
mod service;
mod signing;
mod slurm;
mod small_posts;
mod starting;
mod steering;
mod support;
mod tenants;
mod year;

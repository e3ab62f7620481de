//! Running the service: tenants, tokens, jobs, alerts, and what is kept where.

pub mod alerts;
pub mod archive;
pub mod bucket;
mod exported_rows;
pub mod gc;
pub mod jobs;
pub mod key_ring;
pub mod tenant_file;
pub mod tenant_keys;
pub mod tenants;
pub mod tokens;
pub mod usable_keys;

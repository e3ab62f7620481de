//! Taking facts in, and withdrawing them.

pub mod check;
pub mod cloud_bill;
pub mod collect;
pub mod ingest;
pub mod intake;
pub mod labels;
pub mod litellm;
pub(crate) mod load;
mod lookup;
pub mod near_miss;
pub mod sent_files;
pub mod sheets;
pub mod slurm;
mod small_posts;
pub mod supplier_invoice;
mod unread;
pub mod upload;
mod upload_overlap;
pub(crate) mod vanished;
pub mod void;

//! Rules that have been checked and joined to their modules. Only a [`Program`] can be run.

mod checked;
mod compiler;
mod credits;
mod customers;
mod filter;
mod list_price;
mod pool;
mod setup;
mod step;

pub use self::checked::{OwnerRule, Program};
pub use self::compiler::{Blobs, Compiler};
pub use self::filter::Filter;
pub(crate) use self::filter::{FilterResults, OWNER_FIELDS};
pub use self::pool::{Pool, PriceList};
pub(crate) use self::setup::PolicyError;
pub use self::step::Step;

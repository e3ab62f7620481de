//! Write a pricing or allocation policy for Chargebook.
//!
//! A policy is a struct, which holds the step's `params`, and one method that reads like the
//! pricing rule. Every verdict it gives becomes part of the audit trail.
//!
//! ```
//! use chargebook_sdk::prelude::*;
//!
//! /// Charges extra for jobs that jump the queue.
//! #[derive(Deserialize, JsonSchema)]
//! struct Priority {
//!     /// The part of the price to add: 0.25 adds a quarter.
//!     surcharge: Share,
//! }
//!
//! impl Policy for Priority {
//!     const RULES: &[Rule] = &[Rule::new("priority").of_money()];
//!     const REASONS: &[&str] = &["urgent queue", "ordinary queue"];
//!     const READS: &[Field] = &[Field::Label("queue"), Field::AmountSoFar];
//! }
//!
//! impl Price for Priority {
//!     fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
//!         let (charged, extra) = (slice.amount_so_far(), self.surcharge.get());
//!         match slice.label("queue") {
//!             Some("urgent") => rules.apply("priority", "urgent queue", charged, extra),
//!             _ => rules.skip("priority", "ordinary queue"),
//!         }
//!     }
//! }
//!
//! export!(Price for Priority);
//! ```
//!
//! | Stage | Trait | Sees | Gives |
//! |---|---|---|---|
//! | price | [`Price`] | one [`Slice`] of usage, within one clock hour | charges and credits |
//! | adjust | [`Adjust`] | [`Bucket`]s of usage, for a day or the period | charges and credits |
//! | allocate | [`Allocate`] | [`Target`]s and their [`Driver`]s | weights |
//!
//! The [`testing`] module runs a policy under `cargo test`, with no WebAssembly and no book.
//!
//! What is documented here stays compatible. Hidden items serve the engine and [`export!`], and may
//! change in any release.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod abi;
mod adjust;
mod allocate;
mod answers;
#[cfg(any(test, target_arch = "wasm32"))]
mod arena;
mod context;
mod date;
mod decimal;
mod error;
#[doc(hidden)]
pub mod guest;
mod name;
mod number;
mod policy;
mod price;
mod request;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

#[doc(inline)]
pub use abi::Grain;
pub use adjust::{Adjust, Bucket, Hour, Member, Usage};
pub use allocate::{Allocate, Allocation, Target};
pub use answers::{Answers, Input, Rules};
pub use context::{Capacity, Context, Driver, Table};
pub use date::{Date, LocalHour, Weekday};
pub use decimal::{Decimal, ParseDecimalError};
pub use error::{Error, Result};
pub use name::{CostCenter, Name, TargetName};
pub use number::{NonNegative, Share};
pub use policy::{Field, Policy, Rule, Setup};
pub use price::{Boundary, Price, Slice};
pub use request::Class;

/// Everything that a policy file needs.
pub mod prelude {
    pub use crate::{
        Adjust, Allocate, Allocation, Answers, Boundary, Bucket, Capacity, Class, Context,
        CostCenter, Date, Decimal, Driver, Error, Field, Grain, Hour, LocalHour, Member, Name,
        NonNegative, Policy, Price, Result, Rule, Rules, Setup, Share, Slice, Table, Target,
        TargetName, Usage, Weekday, export,
    };
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;
}

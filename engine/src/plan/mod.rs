//! A program applied to one period: all that is known before any policy is called, down to a day's
//! usage cut into slices.

mod drivers;
mod kinds;
mod moves;
mod owners;
mod parts;
mod passes;
mod period;
mod preamble;
mod quantities;
mod scope;
mod slices;
mod window;

pub(crate) use self::drivers::DriverValues;
pub(crate) use self::kinds::{BucketKey, BucketUnits};
pub use self::kinds::{Kinds, UsageKind};
pub(crate) use self::passes::Passes;
pub use self::period::Plan;
pub use self::quantities::gpu_fraction;
pub(crate) use self::slices::{Slice, Slices};

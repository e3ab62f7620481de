//! RFC 3161 time stamps: asking an authority for one, and checking one with no network or clock.
//!
//! A stamp proves that data existed at a time only after three checks: [`Stamp::read`] for the
//! signature, [`Stamp::is_of`] for the data, and [`Stamp::check_issued_by`] for the signer.
//! Revocation is not checked.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects, clippy::indexing_slicing)]

mod authorities;
mod certificate;
mod fault;
mod hash;
mod p384_sha512;
mod request;
mod response;
mod signature;
mod stamp;
mod syntax;
mod token;

pub use authorities::{Authorities, MAX_AUTHORITIES_BYTES};
pub use fault::Fault;
pub use request::request;
pub use stamp::{MAX_STAMP_BYTES, Stamp};

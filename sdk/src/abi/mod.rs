//! Version 1 of the policy ABI, shared with the engine. `docs/abi.md` is its specification.
//!
//! A message is a header, the columns' data, and a directory that names and locates each column.
//!
//! The results of `mul_div`, `spread`, `fold` and `Writer` are hashed into closed months, and so
//! never change. `tests/pins.rs` holds their vectors.

mod manifest;
mod reader;
mod writer;

pub use crate::decimal::{mul_div, spread};
pub use crate::name::fold;
pub use manifest::{Build, Grain, Manifest, RuleSpec, Stage, Subject};
pub use reader::{Column, Decimals, Malformed, Message};
pub use writer::Writer;

pub const VERSION: u32 = 1;
pub const MAGIC: [u8; 4] = *b"CBAB";
/// The custom section that holds the manifest.
pub const MANIFEST_SECTION: &str = "chargebook.manifest";

const HEADER_BYTES: usize = 16;
const ENTRY_BYTES: usize = 20;

/// A decimal that was not reported.
pub const NO_DECIMAL: i128 = i128::MIN;

/// What a rule said about an input. Zero means that it said nothing.
pub const APPLIED: u8 = 1;
pub const SKIPPED: u8 = 2;
pub const UNRATED: u8 = 3;

/// The unit of a rule whose quantity is the usage's own.
pub const UNIT_USAGE: &str = "usage";
/// The unit of a rule whose quantity is an amount of money.
pub const UNIT_MONEY: &str = "money";

/// An index into the message's strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text(pub u32);

impl Text {
    /// A text that was not reported.
    pub const NONE: Self = Self(u32::MAX);
}

/// A type that a column can hold, little-endian.
pub trait Cell: Copy {
    const TYPE: u32;
    const BYTES: usize;
    fn read(data: &[u8], row: usize) -> Option<Self>;
    fn bytes(self) -> impl AsRef<[u8]>;
}

macro_rules! cell {
    ($($type:ty = $code:literal),*) => {$(
        impl Cell for $type {
            const TYPE: u32 = $code;
            const BYTES: usize = size_of::<$type>();
            #[inline]
            fn read(data: &[u8], row: usize) -> Option<Self> {
                data.as_chunks().0.get(row).copied().map(Self::from_le_bytes)
            }
            #[inline]
            fn bytes(self) -> impl AsRef<[u8]> {
                self.to_le_bytes()
            }
        }
    )*};
}
cell!(u8 = 1, i32 = 2, i64 = 3, i128 = 4);

impl Cell for Text {
    const TYPE: u32 = 5;
    const BYTES: usize = 4;
    #[inline]
    fn read(data: &[u8], row: usize) -> Option<Self> {
        i32::read(data, row).map(|index| Self(index as u32))
    }
    #[inline]
    fn bytes(self) -> impl AsRef<[u8]> {
        self.0.to_le_bytes()
    }
}

fn width(cell_type: u32) -> Option<usize> {
    [1, 4, 8, 16, 4].get(cell_type.checked_sub(1)? as usize).copied()
}

//! The standard policies, prebuilt so that installing needs no WebAssembly toolchain, and so that
//! their hashes are the same everywhere. `scripts/build-policies` rebuilds them.

use std::sync::OnceLock;

use chargebook_engine::sandbox::{Admitted, Refusal};

macro_rules! standard {
    ($($name:literal)*) => {
        const MODULES: &[(&str, &[u8])] = &[$(($name, include_bytes!(concat!("../../modules/", $name, ".wasm")))),*];
    };
}

standard! {
    "rate-card" "spot-discount" "time-of-use" "energy" "burst" "formula"
    "commit-discount" "tiers" "subscription"
    "headcount-split" "activity-based" "fixed-split" "reciprocal"
}

pub fn names() -> impl Iterator<Item = &'static str> {
    MODULES.iter().map(|(name, _)| *name)
}

pub fn module(name: &str) -> Option<&'static [u8]> {
    MODULES.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}

pub fn includes(bytes: &[u8]) -> bool {
    MODULES.iter().any(|(_, own)| *own == bytes)
}

/// Admits any module. A standard one is checked once in a process, and not for each book.
pub fn admit(bytes: &[u8]) -> Result<Admitted, Refusal> {
    static ADMITTED: [OnceLock<Result<Admitted, Refusal>>; MODULES.len()] =
        [const { OnceLock::new() }; MODULES.len()];
    match MODULES.iter().position(|(_, own)| *own == bytes) {
        Some(at) => ADMITTED[at].get_or_init(|| Admitted::new(bytes)).clone(),
        None => Admitted::new(bytes),
    }
}

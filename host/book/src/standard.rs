//! The standard policies, prebuilt so that installing needs no WebAssembly toolchain, and so that
//! their hashes are the same everywhere. `scripts/build-policies` rebuilds them.

macro_rules! standard {
    ($($name:literal)*) => {
        const MODULES: &[(&str, &[u8])] = &[$(($name, include_bytes!(concat!("../modules/", $name, ".wasm")))),*];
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

#[cfg(test)]
mod tests {
    use chargebook_sandbox::Admitted;

    #[test]
    fn each_passes_admission_in_full() {
        for (name, bytes) in super::MODULES {
            assert_eq!(Admitted::new(bytes).unwrap().manifest().name, *name);
        }
    }
}

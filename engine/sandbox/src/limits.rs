//! Every limit on a policy. `docs/sandbox.md` gives the reasons.

const MIB: usize = 1 << 20;

pub const MODULE_BYTES: usize = 8 * MIB;
pub const MANIFEST_BYTES: usize = MIB / 4;
pub const FUNCTIONS: usize = 20_000;
pub const FUNCTION_BYTES: usize = MIB / 2;
pub const FUNCTION_LOCALS: usize = 10_000;
pub const GLOBALS: usize = 2_000;
pub const TABLE_ELEMENTS: usize = 20_000;

pub const RULES: usize = 256;
/// A verdict gives its reason in one byte.
pub const REASONS: usize = 256;
pub const READS: usize = 512;

pub const MEMORY_BYTES: usize = 512 * MIB;
pub const STACK_BYTES: usize = MIB;
pub const REQUEST_BYTES: usize = 128 * MIB;

/// A larger request gets more fuel.
pub const fn fuel(request_bytes: usize) -> u64 {
    1_000_000_000 + 2_000 * request_bytes as u64
}

/// Room for eight charges on every verdict, and a mebibyte.
pub const fn response_bytes(verdicts: usize) -> usize {
    let most = MIB.saturating_add(verdicts.saturating_mul(432));
    if most < 128 * MIB { most } else { 128 * MIB }
}

/// Fuel and stack use differ between wasmtime releases and processors, so a replay multiplies
/// those limits by this.
pub const REPLAY_HEADROOM: usize = 8;

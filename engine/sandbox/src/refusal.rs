//! Why a module is not admitted.

/// Why a module may not run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    pub cause: String,
    pub remedy: &'static str,
}

const REBUILD: &str = "build it with `chargebook policy build`, or follow docs/abi.md";

pub(super) fn refusal(cause: impl Into<String>) -> Refusal {
    Refusal { cause: cause.into(), remedy: REBUILD }
}

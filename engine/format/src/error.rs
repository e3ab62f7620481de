//! Why the engine stopped. A policy's fault is not among these: it is recorded, as a blocker.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.iter().map(RuleFault::to_string).collect::<Vec<_>>().join("; "))]
    Rules(Vec<RuleFault>),
    /// The inputs are well formed, and cannot be computed.
    #[error("{cause}")]
    Refused { cause: String, remedy: String },
    /// Stored bytes are not what they claim to be.
    #[error("{0}")]
    Corrupt(String),
    /// A later release wrote this. Nothing shows that it is damaged.
    #[error("it holds {0}, which a newer release of Chargebook wrote")]
    Unsupported(String),
    /// The machine or the store failed, so trying again may work.
    #[error(transparent)]
    Host(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn refused(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), remedy: remedy.into() }
    }

    pub fn overflow(what: impl std::fmt::Display) -> Self {
        Self::refused(
            format!("overflow: {what} is beyond 10^15"),
            "look for a price, quantity or cost in the wrong unit",
        )
    }
}

/// A mistake in the rules.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {cause}", path.join("."))]
pub struct RuleFault {
    /// The keys and indexes that lead to the mistake in `book.toml`.
    pub path: Vec<String>,
    pub cause: String,
    pub remedy: String,
}

impl RuleFault {
    pub fn new(path: &[&str], cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        Self { path, cause: cause.into(), remedy: remedy.into() }
    }
}

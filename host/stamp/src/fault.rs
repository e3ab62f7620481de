//! Why a time stamp or a file of certificates was refused.

/// A refusal. It displays as its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    /// Words that follow "the time stamp", or the file's name if the file of certificates is at fault.
    pub cause: String,
}

impl Fault {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into() }
    }

    /// The decoder's own error names tags and offsets, which tell a reader nothing.
    pub(crate) fn malformed(_: der::Error) -> Self {
        Self::new("is damaged, or is not an RFC 3161 response or token in DER")
    }
}

/// Text from a stamp, with nothing in it that could steer a terminal or break a line.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

//! What a policy returns when it cannot go on.

use std::fmt;

/// The result of a policy's methods.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in the parameters, which refuses the book, or in a call, which fails the step.
///
/// Usage that merely cannot be priced is not an error: answer it with [`Rules::unrated`].
///
/// [`Rules::unrated`]: crate::Rules::unrated
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Cause>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Cause {
    message: String,
    path: String,
}

impl Error {
    /// An error that says what is wrong and how to mend it.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Cause { message: message.into(), path: String::new() }))
    }

    /// Points at a parameter, such as `rates[2].price`, so that the message shows its line.
    #[must_use]
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.0.path = path.into();
        self
    }

    pub(crate) fn parts(&self) -> (&str, &str) {
        (&self.0.message, &self.0.path)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            (message, "") => f.write_str(message),
            (message, path) => write!(f, "{path}: {message}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<crate::ParseDecimalError> for Error {
    fn from(cause: crate::ParseDecimalError) -> Self {
        Self::new(cause.to_string())
    }
}

/// Stops a policy that broke the SDK's contract, showing the caller's source line.
#[cold]
#[track_caller]
#[expect(clippy::panic, reason = "in the sandbox a panic is a recorded failure with a source line")]
pub(crate) fn misuse(message: fmt::Arguments<'_>) -> ! {
    panic!("{message}")
}

//! Why a command was refused or failed: where, what is wrong, and how to mend it.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::Path;

use chargebook_format::{Error as FormatError, RuleFault};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::code::{Code, Kind};

pub const MAKE_ROOM: &str = "free some disk space, and try again";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Problem {
    pub file: Option<Box<str>>,
    pub line: Option<u64>,
    pub field: Option<String>,
    pub cause: String,
    pub remedy: String,
    /// The line as it was typed.
    pub quote: Option<Box<str>>,
    #[serde(default)]
    pub code: Code,
}

impl Problem {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into(), ..Self::default() }
    }

    pub fn in_file(self, file: impl Into<String>) -> Self {
        Self { file: Some(file.into().into()), ..self }
    }

    pub fn on_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn of_field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }
}

/// `usage.csv:3: gpu_fraction: cause`.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        if let Some(field) = &self.field {
            write!(f, "{field}: ")?;
        }
        f.write_str(&self.cause)
    }
}

impl Kind {
    pub fn because(self, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        Error::new(cause, remedy).of_kind(self)
    }
}

impl Code {
    /// `remedy` is worded for the command line. The API and the console have their own hints by
    /// code.
    pub fn because(self, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        Error::new(cause, remedy).with_code(self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    pub problems: Vec<Problem>,
    /// What the refusal means as a whole, when there may be many problems.
    pub outcome: Option<String>,
    /// What was found to be wrong with stored bytes, without saying where they were stored.
    damage: Option<Box<str>>,
}

impl Error {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Problem::new(cause, remedy).into()
    }

    pub fn of_kind(self, kind: Kind) -> Self {
        self.with_code(kind.code())
    }

    pub fn with_code(mut self, code: Code) -> Self {
        for problem in &mut self.problems {
            problem.code = code;
        }
        Self { kind: code.kind(), ..self }
    }

    pub fn code(&self) -> Code {
        self.problems.first().map_or(self.kind.code(), |first| first.code)
    }

    #[must_use]
    pub fn with_outcome(self, outcome: impl Into<String>) -> Self {
        Self { outcome: Some(outcome.into()), ..self }
    }

    /// For `map_err`, where `doing` is a verb such as "read".
    pub fn io(doing: &str, path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let doing = doing.to_owned();
        let path = path.display().to_string();
        move |error| {
            let remedy = match error.kind() {
                ErrorKind::NotFound => "check the path",
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => MAKE_ROOM,
                ErrorKind::FileTooLarge => "check that it is the right file, or make it smaller",
                _ => "check the path and its permissions",
            };
            let problem =
                Problem::new(format!("cannot {doing} it: {error}"), remedy).in_file(&path);
            // A limit of our own is the sender's to mend, and one of the system is not.
            let is_over_limit =
                error.kind() == ErrorKind::FileTooLarge && error.raw_os_error().is_none();
            Self::from(problem).of_kind(if is_over_limit { Kind::TooLarge } else { Kind::Fault })
        }
    }

    pub fn corrupt(cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        let error = Code::StoreDamaged
            .because(format!("the store is damaged: {cause}"), "restore it from a backup");
        Self { damage: Some(cause.into()), ..error }
    }

    /// Rewords an error about damaged bytes, where they were read from a bundle and not the store.
    pub fn blaming_bundle(self, file: &str) -> Self {
        self.blaming("bundle", file)
    }

    /// Like `blaming_bundle`, for any `thing` that someone was handed.
    #[must_use]
    pub fn blaming(self, thing: &str, file: &str) -> Self {
        let Some(damage) = &self.damage else { return self };
        let remedy =
            "do not rely on it: ask for a fresh copy, and if that fails too, ask the tenant why";
        Problem::new(format!("the {thing} does not verify: {damage}"), remedy).in_file(file).into()
    }

    /// The error as a tenant may see it. A fault of the host is logged, and the tenant learns no
    /// more of it than that the store is damaged, if it is.
    pub fn for_tenant(self) -> Self {
        if !matches!(self.kind, Kind::Unavailable | Kind::Fault) {
            return self;
        }
        tracing::error!(error = %self, "the host failed");
        match self.kind {
            _ if self.code() == Code::StoreDamaged => self,
            Kind::Unavailable => {
                self.kind.because("the service cannot reach what it needs", "try again shortly")
            }
            _ => {
                self.kind.because("the service failed", "ask its operator, whose log has the cause")
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("; "))
    }
}

impl std::error::Error for Error {}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}

impl From<Vec<Problem>> for Error {
    fn from(problems: Vec<Problem>) -> Self {
        Self { kind: Kind::Invalid, problems, outcome: None, damage: None }
    }
}

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::Rules(faults) => {
                let problem = |fault: RuleFault| {
                    Problem::new(fault.cause, fault.remedy).of_field(fault.path.join("."))
                };
                faults.into_iter().map(problem).collect::<Vec<_>>().into()
            }
            FormatError::Refused { cause, remedy } => Self::new(cause, remedy),
            FormatError::Corrupt(cause) => Self::corrupt(cause),
            newer @ FormatError::Unsupported(_) => {
                Self::new(newer.to_string(), "upgrade Chargebook to read it")
            }
            FormatError::Host(error) => match error.downcast::<Self>() {
                Ok(own) => *own,
                Err(error) => Kind::Fault
                    .because(error.to_string(), "check the machine's free memory, and try again"),
            },
        }
    }
}

impl From<Error> for FormatError {
    fn from(error: Error) -> Self {
        Self::Host(Box::new(error))
    }
}

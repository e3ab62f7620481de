//! Why a command was refused or failed: where, what is wrong, and how to mend it.

use std::fmt;
use std::path::Path;

const DAMAGED: &str = "the store is damaged: ";
pub const MAKE_ROOM: &str = "free some disk space, and try again";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
pub struct Problem {
    pub file: Option<Box<str>>,
    pub line: Option<u64>,
    pub field: Option<String>,
    pub cause: String,
    pub remedy: String,
    /// The line as it was typed.
    pub quote: Option<Box<str>>,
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
        self.field.iter().try_for_each(|field| write!(f, "{field}: "))?;
        f.write_str(&self.cause)
    }
}

/// Whose fault it is, and whether trying again could help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The request cannot be read at all.
    Malformed,
    Unauthenticated,
    Forbidden,
    Missing,
    /// It does not fit the state that the tenant is in.
    Conflict,
    TooLarge,
    /// What was sent, or what it leads to, is wrong.
    Invalid,
    TooMany,
    /// It was cancelled, or ran out of time.
    Stopped,
    /// The database cannot be reached, or has failed.
    Unavailable,
    /// Something is wrong with the machine or the store. The cause may name the host's paths.
    Fault,
}

impl Kind {
    pub fn because(self, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        Error::new(cause, remedy).of_kind(self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    pub problems: Vec<Problem>,
    /// What the refusal means as a whole, when there may be many problems.
    pub outcome: Option<String>,
}

impl Error {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Problem::new(cause, remedy).into()
    }

    pub fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// For `map_err`, where `doing` is a verb such as "read".
    pub fn io(doing: &str, path: &Path) -> impl Fn(std::io::Error) -> Self + use<> {
        let (doing, path) = (doing.to_owned(), path.display().to_string());
        move |error| {
            let remedy = match error.kind() {
                std::io::ErrorKind::NotFound => "check the path",
                std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => MAKE_ROOM,
                std::io::ErrorKind::FileTooLarge => {
                    "check that it is the right file, or make it smaller"
                }
                _ => "check the path and its permissions",
            };
            let problem =
                Problem::new(format!("cannot {doing} it: {error}"), remedy).in_file(&path);
            Self::from(problem).of_kind(Kind::Fault)
        }
    }

    pub fn corrupt(cause: impl fmt::Display) -> Self {
        Kind::Fault.because(format!("{DAMAGED}{cause}"), "restore it from a backup")
    }

    /// The same error, unless it is the host's. That one is logged, and its tenant learns no more
    /// than that the store is damaged, if it is.
    pub fn for_tenant(self) -> Self {
        if !matches!(self.kind, Kind::Unavailable | Kind::Fault) {
            return self;
        }
        tracing::error!(error = %self, "the host failed");
        match self.kind {
            _ if self.problems.iter().all(|problem| problem.cause.starts_with(DAMAGED)) => self,
            Kind::Unavailable => {
                self.kind.because("the service cannot reach what it needs", "try again shortly")
            }
            _ => {
                self.kind.because("the service failed", "ask its operator, whose log has the cause")
            }
        }
    }

    /// The same error, where what was being read is a bundle and not the store.
    pub fn blaming_bundle(mut self, file: &str) -> Self {
        for problem in &mut self.problems {
            if let Some(cause) = problem.cause.strip_prefix(DAMAGED) {
                let remedy = "do not rely on it: ask for a fresh copy, and if that fails too, ask the tenant why";
                *problem = Problem::new(format!("the bundle does not verify: {cause}"), remedy)
                    .in_file(file);
            }
        }
        self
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
        Self { kind: Kind::Invalid, problems, outcome: None }
    }
}

impl From<chargebook_engine::Error> for Error {
    fn from(error: chargebook_engine::Error) -> Self {
        use chargebook_engine::Error::{Corrupt, Host, Refused, Rules, Unsupported};
        match error {
            Rules(faults) => {
                let problem = |fault: chargebook_engine::RuleFault| {
                    Problem::new(fault.cause, fault.remedy).of_field(fault.path.join("."))
                };
                faults.into_iter().map(problem).collect::<Vec<_>>().into()
            }
            Refused { cause, remedy } => Self::new(cause, remedy),
            Corrupt(cause) => Self::corrupt(cause),
            newer @ Unsupported(_) => Self::new(newer.to_string(), "upgrade Chargebook to read it"),
            Host(error) => match error.downcast::<Self>() {
                Ok(own) => *own,
                Err(error) => Kind::Fault
                    .because(error.to_string(), "check the machine's free memory, and try again"),
            },
        }
    }
}

impl From<Error> for chargebook_engine::Error {
    fn from(error: Error) -> Self {
        Self::Host(Box::new(error))
    }
}

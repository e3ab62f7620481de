//! What a module says of itself, as JSON in a custom section.

use serde::{Deserialize, Serialize};

/// How much one call of an adjust policy sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grain {
    /// One local day, with a bucket for each hour.
    Hour,
    /// The period, with buckets summed over its hours.
    Period,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub abi: u32,
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub about: String,
    pub stage: Stage,
    /// For the adjust stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grain: Option<Grain>,
    /// Whether it gives usage its first price.
    #[serde(default)]
    pub base: bool,
    #[serde(default)]
    pub needs_for: bool,
    pub reads: Vec<String>,
    pub rules: Vec<RuleSpec>,
    pub reasons: Vec<String>,
    /// A JSON Schema.
    #[serde(default)]
    pub params: serde_json::Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<Build>,
}

/// What an auditor needs to match a module to reviewed source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    pub source: String,
    pub compiler: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Price,
    Adjust,
    Allocate,
}

impl Stage {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Price => "price",
            Self::Adjust => "adjust",
            Self::Allocate => "allocate",
        }
    }

    /// What a rule is evaluated on unless it says otherwise.
    pub const fn subject(self) -> Subject {
        match self {
            Self::Price => Subject::Slice,
            Self::Adjust => Subject::Bucket,
            Self::Allocate => Subject::Target,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleSpec {
    pub name: String,
    pub on: Subject,
    pub unit: String,
}

/// The kind of input that a rule is evaluated on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Slice,
    Bucket,
    Hour,
    Member,
    Call,
    Target,
}

impl Subject {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Slice => "slice",
            Self::Bucket => "bucket",
            Self::Hour => "hour",
            Self::Member => "member",
            Self::Call => "call",
            Self::Target => "target",
        }
    }
}

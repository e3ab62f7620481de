//! Why something is being done, as the log will have it.

use std::ops::Deref;
use std::str::FromStr;

use chargebook_base::error::Problem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why, for the log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("minLength" = 1, "maxLength" = 4096))]
pub struct Reason(String);

impl Reason {
    /// A reason that the program gives itself.
    pub fn fixed(text: &'static str) -> Self {
        Self(text.to_owned())
    }
}

impl FromStr for Reason {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "" => Err("it is empty; say why, for the log"),
            text if text.len() > 4096 => Err("it is longer than 4,096 bytes"),
            text => Ok(Self(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Deref for Reason {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The text of a reason that may not have been given.
pub fn text_of(reason: &Option<Reason>) -> &str {
    reason.as_deref().unwrap_or_default()
}

/// `doing` is what takes the reason, as in "withdrawing".
pub fn required<'a>(reason: &'a Option<Reason>, doing: &str) -> Result<&'a str, Problem> {
    let missing = || Problem::new(format!("{doing} takes a reason"), "say why, for the log");
    reason.as_deref().ok_or_else(|| missing().of_field("reason"))
}

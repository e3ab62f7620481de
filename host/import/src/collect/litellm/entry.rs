//! The fields of a spend log that are read, and one row's text for each.

use std::collections::BTreeMap;

use chargebook_base::error::Problem;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    RequestId,
    StartTime,
    Model,
    ModelGroup,
    Provider,
    PromptTokens,
    CompletionTokens,
    TotalTokens,
    Team,
    KeyAlias,
    User,
    EndUser,
    Status,
    Metadata,
}

/// Each field's name in the table and the API, and its heading in the dashboard's export.
const NAMES: [(Field, Option<&str>, Option<&str>); 14] = [
    (Field::RequestId, Some("request_id"), Some("Request ID")),
    (Field::StartTime, Some("startTime"), Some("Start Time")),
    (Field::Model, Some("model"), Some("Model")),
    (Field::ModelGroup, Some("model_group"), Some("Model Group")),
    (Field::Provider, Some("custom_llm_provider"), Some("Provider")),
    (Field::PromptTokens, Some("prompt_tokens"), Some("Prompt Tokens")),
    (Field::CompletionTokens, Some("completion_tokens"), Some("Completion Tokens")),
    (Field::TotalTokens, Some("total_tokens"), Some("Total Tokens")),
    (Field::Team, Some("team_id"), Some("Team")),
    (Field::KeyAlias, None, Some("Key Alias")),
    (Field::User, Some("user"), Some("User")),
    (Field::EndUser, Some("end_user"), Some("End User")),
    (Field::Status, Some("status"), Some("Status")),
    (Field::Metadata, Some("metadata"), None),
];

/// The fields for which every log has a column.
pub const REQUIRED: [Field; 5] = [
    Field::RequestId,
    Field::StartTime,
    Field::Model,
    Field::PromptTokens,
    Field::CompletionTokens,
];

impl Field {
    pub fn named(heading: &str) -> Option<Self> {
        let is_heading =
            |name: Option<&str>| name.is_some_and(|name| name.eq_ignore_ascii_case(heading));
        let found =
            NAMES.iter().find(|(_, own, exported)| is_heading(*own) || is_heading(*exported));
        found.map(|(field, ..)| *field)
    }

    pub fn name(self) -> &'static str {
        let found = NAMES.iter().find(|(field, ..)| *field == self);
        found.and_then(|(_, own, exported)| own.or(*exported)).unwrap_or_default()
    }

    pub fn problem(self, cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
        Problem::new(cause, remedy).of_field(self.name())
    }
}

/// One request, as the log has it.
#[derive(Default)]
pub struct Entry(BTreeMap<Field, String>);

impl Entry {
    pub fn set(&mut self, field: Field, text: &str) {
        self.0.insert(field, text.trim().to_owned());
    }

    /// Empty if the row has no such field.
    pub fn get(&self, field: Field) -> &str {
        self.0.get(&field).map_or("", String::as_str)
    }
}

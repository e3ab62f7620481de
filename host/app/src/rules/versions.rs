//! The versions of the rules that have been in force.

use std::collections::BTreeMap;

use chargebook_base::error::{Kind, Result};
use chargebook_format::blob::Hash;
use chargebook_format::rules::Rules;
use chargebook_report::LogRow;
use chargebook_store::{NOW, StoredRules};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diff::unified_diff;
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Listing, Operation, UseCase};
use crate::stored::log::log_row;
use crate::stored::rules::book_text;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleVersion {
    /// The leaf of the log that put it in force. Its index is the version's number.
    pub leaf: LogRow,
    /// The text of `book.toml`.
    pub book: String,
    /// A unified diff of `book.toml` from the version before.
    #[serde(default)]
    pub diff: String,
    /// The hash of each policy's module.
    pub modules: BTreeMap<String, Hash>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetRules {}

impl Operation for GetRules {
    const ENDPOINT: Endpoint = Endpoint {
        id: "rules_in_force",
        route: "GET /rules",
        access: Access::REVIEW,
        body: Body::None,
        summary: "The rules in force",
    };
}

impl UseCase for GetRules {
    type Reply = RuleVersion;

    fn perform(self, viewer: &Viewer<'_>) -> Result<RuleVersion> {
        rule_version(viewer.whole_tenant()?, None)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetRuleVersion {
    pub id: u64,
}

impl Operation for GetRuleVersion {
    const ENDPOINT: Endpoint = Endpoint {
        id: "version",
        route: "GET /rules/versions/{id}",
        access: Access::REVIEW,
        body: Body::None,
        summary: "One version of the rules",
    };
}

impl UseCase for GetRuleVersion {
    type Reply = RuleVersion;

    fn perform(self, viewer: &Viewer<'_>) -> Result<RuleVersion> {
        rule_version(viewer.whole_tenant()?, Some(self.id))
    }
}

pub struct RuleVersions;

impl Listing for RuleVersions {
    const ENDPOINT: Endpoint = Endpoint {
        id: "list_versions",
        route: "GET /rules/versions",
        access: Access::REVIEW,
        body: Body::None,
        summary: "The versions, the newest first",
    };
    type Item = LogRow;

    fn fetch(viewer: &Viewer<'_>, before: u64, limit: u64) -> Result<Vec<LogRow>> {
        viewer.whole_tenant()?.read(|db| {
            let mut rows = Vec::new();
            for version in db.versions(before, limit)? {
                let leaf = db.leaf(version.seq)?;
                rows.push(log_row(db, &leaf)?);
            }
            Ok(rows)
        })
    }

    fn cursor_after(item: &LogRow) -> u64 {
        item.index
    }
}

/// The version with that number, or else the version in force.
fn rule_version(tenant: &WholeTenant<'_>, number: Option<u64>) -> Result<RuleVersion> {
    tenant.read(|db| {
        let found = db.versions(number.map_or(NOW, |number| number.saturating_add(1)), 1)?.pop();
        let version = found.filter(|version| number.is_none_or(|number| number == version.seq));
        let missing = || Kind::Missing.because("there are no such rules", "list the versions");
        let StoredRules { seq, rules, book } = version.ok_or_else(missing)?;
        let leaf = db.leaf(seq)?;
        let steps = db.document::<Rules>(rules)?.steps;
        let before =
            db.versions(seq, 1)?.pop().map(|before| book_text(db, before.book)).transpose()?;
        let book = book_text(db, book)?;
        Ok(RuleVersion {
            leaf: log_row(db, &leaf)?,
            diff: unified_diff(&before.unwrap_or_default(), &book),
            book,
            modules: steps.into_iter().map(|step| (step.policy, step.module)).collect(),
        })
    })
}

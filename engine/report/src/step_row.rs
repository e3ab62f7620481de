//! A step as an explanation shows it, with no more than its reader may see.

use std::collections::BTreeMap;

use chargebook_engine::program::Step;
use chargebook_format::blob::Hash;
use serde::Serialize;

use crate::subtree::Subtree;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct StepRow {
    pub name: String,
    pub stage: &'static str,
    pub policy: String,
    /// What the module calls itself.
    pub module_name: String,
    pub version: String,
    pub module: Hash,
    pub params: serde_json::Value,
    /// Its `for`, `match`, `from`, `until`, `share` and `window`, where it has them.
    pub settings: BTreeMap<String, String>,
}

impl StepRow {
    /// Parameters and filters can hold other teams' names, rates and weights, and `for` a parent's name.
    pub(crate) fn seen_within(step: &Step, within: &Subtree<'_>) -> Self {
        let mut row = Self::new(step);
        if !within.is_whole() {
            row.params = serde_json::Value::Null;
            row.settings.retain(|key, _| !key.starts_with("match."));
        }
        if !within.holds_step(step) {
            row.settings.remove("for");
        }
        row
    }

    fn new(step: &Step) -> Self {
        let spec = &step.spec;
        let conditions = spec
            .conditions
            .iter()
            .map(|test| (format!("match.{}", test.field), Some(test.globs.join(" or "))));
        let settings = [
            ("for", spec.scope.clone()),
            ("from", spec.term.from.map(|from| from.to_string())),
            ("until", spec.term.until.map(|until| until.to_string())),
            ("share", spec.share.map(|share| share.to_string())),
            ("window", spec.window.map(|window| window.name().to_owned())),
        ];
        let settings =
            settings.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(conditions);
        Self {
            name: spec.name.clone(),
            stage: step.stage.name(),
            policy: spec.policy.clone(),
            module_name: step.policy.manifest().name.clone(),
            version: step.policy.manifest().version.clone(),
            module: spec.module,
            params: serde_json::from_str(&spec.params).unwrap_or_default(),
            settings: settings.filter_map(|(key, value)| Some((key, value?))).collect(),
        }
    }
}

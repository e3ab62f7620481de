//! The `match` of a step or an owner rule, ready to test.

use chargebook_sdk::abi::fold;

use crate::RuleFault;
use crate::facts::{TextField, value_of};
use crate::rules::{Condition, Glob};
use crate::words::suggest;

/// The fields that a step can match on, besides labels.
const STEP_FIELDS: [TextField; 3] = [TextField::Cluster, TextField::Sku, TextField::Class];
/// The fields that an owner rule falls back on, when a record has no label of that name.
pub(crate) const OWNER_FIELDS: [TextField; 5] =
    [TextField::Cluster, TextField::Sku, TextField::Class, TextField::Workload, TextField::Node];

#[derive(Clone, Debug)]
struct Test {
    label: Option<String>,
    field: Option<TextField>,
    globs: Vec<Glob>,
}

#[derive(Clone, Debug)]
pub(crate) struct Filter {
    tests: Vec<Test>,
    /// Equal for equal conditions, and empty for none.
    pub key: String,
}

impl Filter {
    pub fn of_step(conditions: &[Condition], path: &[&str]) -> Result<Self, RuleFault> {
        Self::new(conditions, path, |name| match name.strip_prefix("label.") {
            Some(label) => Some((Some(label), None)),
            None => Some((
                None,
                Some(TextField::named(name).filter(|field| STEP_FIELDS.contains(field))?),
            )),
        })
    }

    pub fn of_owner(conditions: &[Condition], path: &[&str]) -> Result<Self, RuleFault> {
        Self::new(conditions, path, |name| match name.strip_prefix("label.") {
            Some(label) => Some((Some(label), None)),
            None => Some((
                Some(name),
                TextField::named(name).filter(|field| OWNER_FIELDS.contains(field)),
            )),
        })
    }

    fn new(
        conditions: &[Condition],
        path: &[&str],
        meaning: impl Fn(&str) -> Option<(Option<&str>, Option<TextField>)>,
    ) -> Result<Self, RuleFault> {
        let mut filter = Self { tests: Vec::new(), key: String::new() };
        for condition in conditions {
            let name = fold(&condition.field);
            let path = [path, &["match", &condition.field]].concat();
            let (label, field) = meaning(&name).ok_or_else(|| {
                let otherwise =
                    format!("match on cluster, sku or class, or on a label as \"label.{name}\"");
                let remedy = suggest(&name, STEP_FIELDS.map(TextField::name), &otherwise);
                RuleFault::new(&path, format!("a step cannot match on `{name}`"), remedy)
            })?;
            let any_case = matches!(field, Some(TextField::Sku | TextField::Class));
            let mut globs = Vec::new();
            for pattern in &condition.globs {
                let glob = Glob::new(&if any_case { fold(pattern) } else { pattern.into() })
                    .map_err(|cause| {
                        RuleFault::new(
                            &path,
                            format!("the glob {cause}"),
                            "a glob may use `*`, `?` and `[a-z]`",
                        )
                    })?;
                if label.is_none()
                    && field == Some(TextField::Class)
                    && !glob.matches("spot")
                    && !glob.matches("on-demand")
                {
                    return Err(RuleFault::new(
                        &path,
                        format!("`{pattern}` is no class"),
                        "use on-demand or spot",
                    ));
                }
                globs.push(glob);
            }
            filter.key += &format!("{name}\0{}\0\0", condition.globs.join("\0"));
            filter.tests.push(Test { label: label.map(str::to_owned), field, globs });
        }
        Ok(filter)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().filter_map(|test| test.label.as_deref())
    }

    pub fn fields(&self) -> impl Iterator<Item = TextField> {
        self.tests.iter().filter_map(|test| test.field)
    }

    pub fn matches<'a>(&self, labels: &'a str, field: impl Fn(TextField) -> &'a str) -> bool {
        self.tests.iter().all(|test| {
            let label = test
                .label
                .as_ref()
                .map(|name| value_of(labels, name))
                .filter(|value| !value.is_empty());
            let value = label.or_else(|| test.field.map(&field)).unwrap_or("");
            test.globs.iter().any(|glob| glob.matches(value))
        })
    }
}

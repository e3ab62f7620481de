//! The `match` of a step or an owner rule, ready to test.

use chargebook_format::RuleFault;
use chargebook_format::facts::{TextField, value_of};
use chargebook_format::rules::{Condition, Glob};
use chargebook_format::words::suggest;
use chargebook_sdk::abi::fold;

/// The fields that a step can match on, besides labels.
const STEP_FIELDS: [TextField; 3] = [TextField::Cluster, TextField::Sku, TextField::Class];
/// The fields that an owner rule falls back on, when a record has no label of that name.
pub const OWNER_FIELDS: [TextField; 5] =
    [TextField::Cluster, TextField::Sku, TextField::Class, TextField::Workload, TextField::Node];

/// What a condition looks at: the label if the record has it, and else the field.
#[derive(Clone, Debug)]
struct Tested {
    label: Option<String>,
    field: Option<TextField>,
}

#[derive(Clone, Debug)]
struct Test {
    on: Tested,
    globs: Vec<Glob>,
}

#[derive(Clone, Debug)]
pub struct Filter {
    tests: Vec<Test>,
    /// Equal for equal conditions, and empty for none.
    pub key: String,
}

/// Which of a program's filters some usage passes: a `1` or a `0` for each filter, in their order.
#[derive(Clone, Copy)]
pub(crate) struct FilterResults<'a>(pub &'a str);

impl FilterResults<'_> {
    pub fn encode(results: impl Iterator<Item = bool>) -> String {
        results.map(|passes| if passes { '1' } else { '0' }).collect()
    }

    /// All usage passes where there is no filter.
    #[inline]
    pub fn pass(self, filter: Option<usize>) -> bool {
        filter.is_none_or(|filter| self.0.as_bytes().get(filter) == Some(&b'1'))
    }

    /// The places of the filters that are passed.
    pub fn passed(self) -> Vec<usize> {
        self.0.match_indices('1').map(|(filter, _)| filter).collect()
    }
}

impl Filter {
    pub(super) fn of_step(conditions: &[Condition], path: &[&str]) -> Result<Self, RuleFault> {
        Self::new(conditions, path, |name| {
            let field = TextField::named(name).filter(|field| STEP_FIELDS.contains(field))?;
            Some(Tested { label: None, field: Some(field) })
        })
    }

    pub(super) fn of_owner(conditions: &[Condition], path: &[&str]) -> Result<Self, RuleFault> {
        Self::new(conditions, path, |name| {
            let field = TextField::named(name).filter(|field| OWNER_FIELDS.contains(field));
            Some(Tested { label: Some(name.to_owned()), field })
        })
    }

    /// `meaning` tells what a name stands for, unless the name starts with `label.`.
    fn new(
        conditions: &[Condition],
        path: &[&str],
        meaning: impl Fn(&str) -> Option<Tested>,
    ) -> Result<Self, RuleFault> {
        let mut filter = Self { tests: Vec::new(), key: String::new() };
        for condition in conditions {
            let name = fold(&condition.field);
            let path = [path, &["match", &condition.field]].concat();
            let tested = match name.strip_prefix("label.") {
                Some(label) => Some(Tested { label: Some(label.to_owned()), field: None }),
                None => meaning(&name),
            };
            let on = tested.ok_or_else(|| {
                let otherwise =
                    format!("match on cluster, sku or class, or on a label as \"label.{name}\"");
                let remedy = suggest(&name, STEP_FIELDS.map(TextField::name), &otherwise);
                RuleFault::new(&path, format!("a step cannot match on `{name}`"), remedy)
            })?;
            let any_case = matches!(on.field, Some(TextField::Sku | TextField::Class));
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
                if on.label.is_none()
                    && on.field == Some(TextField::Class)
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
            filter.tests.push(Test { on, globs });
        }
        Ok(filter)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().filter_map(|test| test.on.label.as_deref())
    }

    pub fn fields(&self) -> impl Iterator<Item = TextField> {
        self.tests.iter().filter_map(|test| test.on.field)
    }

    pub fn matches<'a>(&self, labels: &'a str, field: impl Fn(TextField) -> &'a str) -> bool {
        self.tests.iter().all(|test| {
            let label = test
                .on
                .label
                .as_ref()
                .map(|name| value_of(labels, name))
                .filter(|value| !value.is_empty());
            let value = label.or_else(|| test.on.field.map(&field)).unwrap_or("");
            test.globs.iter().any(|glob| glob.matches(value))
        })
    }
}

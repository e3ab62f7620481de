//! What a query groups by, and what it keeps.

use std::fmt;
use std::str::FromStr;

use chargebook_format::rules::Glob;
use chargebook_format::words::{excerpt, nearest};
use chargebook_sdk::abi::fold;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CostKey {
    Period,
    Day,
    CostCenter,
    Step,
    Rule,
    Pool,
    /// The usage's class, `committed`, `unused`, `correction`, or else the step.
    Category,
    Sku,
    Class,
    Cluster,
    Workload,
    Label(String),
    /// The usage's unit. Only a comparison groups by it.
    Unit,
}

impl CostKey {
    /// All that users may name, but for labels.
    pub const NAMED: [(&str, Self); 11] = [
        ("period", Self::Period),
        ("day", Self::Day),
        ("cost_center", Self::CostCenter),
        ("step", Self::Step),
        ("rule", Self::Rule),
        ("pool", Self::Pool),
        ("category", Self::Category),
        ("sku", Self::Sku),
        ("class", Self::Class),
        ("cluster", Self::Cluster),
        ("workload", Self::Workload),
    ];

    /// Whether the same usage can be in several rows that differ by this key.
    pub fn is_of_charge(&self) -> bool {
        matches!(self, Self::Step | Self::Rule | Self::Pool | Self::Category)
    }
}

impl fmt::Display for CostKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(name) => write!(f, "label.{name}"),
            _ => f.write_str(
                Self::NAMED.iter().find(|(_, key)| key == self).map_or("unit", |it| it.0),
            ),
        }
    }
}

impl FromStr for CostKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = fold(text.trim());
        if let Some(label) = name.strip_prefix("label.").filter(|label| !label.is_empty()) {
            return Ok(Self::Label(label.to_owned()));
        }
        let name = name.replace('-', "_");
        if let Some((_, key)) = Self::NAMED.into_iter().find(|(known, _)| *known == name) {
            return Ok(key);
        }
        let names = Self::NAMED.map(|(name, _)| name);
        let meant = match name.as_str() {
            "team" => Some("cost_center"),
            "month" => Some("period"),
            _ => nearest(&name, names),
        };
        let typed = excerpt(text.trim(), 60);
        Err(match meant {
            Some(meant) => format!("there is no key `{typed}`; did you mean `{meant}`?"),
            None => format!(
                "there is no key `{typed}`; for a label write `label.{typed}`, and the others are {}",
                names.join(", ")
            ),
        })
    }
}

/// `KEY=GLOB` or `KEY!=GLOB`, in any letter case. An empty glob matches null.
#[derive(Clone, Debug)]
pub struct CostFilter {
    pub key: CostKey,
    pub is_negated: bool,
    glob: Glob,
}

impl FromStr for CostFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = excerpt(text, 80);
        let (key, pattern) = text.split_once('=').ok_or_else(|| {
            format!("`{typed}` is not KEY=GLOB, as in 'cost_center=vision' or 'sku!=T4*'")
        })?;
        let negated = key.strip_suffix('!');
        let glob = Glob::new(&fold(pattern.trim()))
            .map_err(|cause| format!("the glob of `{typed}` {cause}"))?;
        Ok(Self { key: negated.unwrap_or(key).parse()?, is_negated: negated.is_some(), glob })
    }
}

impl CostFilter {
    /// The text of a filter that keeps just this value.
    pub fn exactly(key: &CostKey, value: Option<&str>) -> String {
        let mut text = format!("{key}=");
        for character in value.unwrap_or_default().chars() {
            match character {
                '*' | '?' | '[' | '{' => text.extend(['[', character, ']']),
                _ => text.push(character),
            }
        }
        text
    }
}

#[derive(Clone, Debug, Default)]
pub struct CostQuery {
    pub by: Vec<CostKey>,
    /// Of the filters on one key, one `=` must match and no `!=` may.
    pub filters: Vec<CostFilter>,
}

impl CostQuery {
    /// `names` are the value, and for a cost center also those above it.
    pub(super) fn keeps<'a>(
        &self,
        key: &CostKey,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> bool {
        let matches =
            |filter: &CostFilter| names.clone().any(|name| filter.glob.matches(&fold(name)));
        let own = |is_negated| {
            self.filters.iter().filter(move |it| it.key == *key && it.is_negated == is_negated)
        };
        (own(false).next().is_none() || own(false).any(matches)) && !own(true).any(matches)
    }

    /// Whether it tells days or charges apart, which a month's summary does not.
    pub fn needs_cells(&self) -> bool {
        self.uses(|key| key.is_of_charge() || *key == CostKey::Day)
    }

    /// Whether it groups or filters by a key for which `test` holds.
    pub(super) fn uses(&self, test: impl Fn(&CostKey) -> bool) -> bool {
        self.by.iter().chain(self.filters.iter().map(|filter| &filter.key)).any(test)
    }
}

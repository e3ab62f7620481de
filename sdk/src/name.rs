//! Names, which match without regard to case.

use std::borrow::{Borrow, Cow};
use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use crate::{Error, Result};

/// The form in which names are compared and sent: each character in lower case.
pub fn fold(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return Cow::Borrowed(name);
    }
    // Lower case has two sigmas, and upper case only one.
    let one_sigma = |letter| if letter == 'ς' { 'σ' } else { letter };
    Cow::Owned(name.chars().flat_map(char::to_lowercase).map(one_sigma).collect())
}

/// The name of a SKU, pool, driver or cost center. It is held in lower case, and equals any
/// spelling of itself.
///
/// ```
/// use chargebook_sdk::Name;
///
/// assert!(Name::new("h100") == *"H100");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    /// That name, in any letter case.
    pub fn new(name: &str) -> Self {
        Self(fold(name.trim()).into_owned())
    }

    /// The name in lower case.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `*`, which in parameters means any SKU.
    pub fn is_any(&self) -> bool {
        self.0 == "*"
    }

    /// Whether this is `other` or `*`.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.is_any()
    }
}

impl PartialEq<str> for Name {
    fn eq(&self, other: &str) -> bool {
        self.0.eq_ignore_ascii_case(other) || (!other.is_ascii() && self.0 == fold(other))
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for Name {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match Self::new(text) {
            name if name.0.is_empty() => Err(Error::new("is empty; give a name")),
            name => Ok(name),
        }
    }
}

/// What the parameters being read refer to, and the aliases that the engine resolved for them.
#[derive(Default)]
pub(crate) struct References {
    pub aliases: Vec<(Name, Name)>,
    pub named: Vec<Name>,
}

thread_local! {
    // Serde gives a field's parser no way to carry state.
    static REFERENCES: RefCell<References> = RefCell::default();
}

/// Runs `read`, and returns every cost center and target that it came across.
pub(crate) fn resolving<T>(aliases: Vec<(Name, Name)>, read: impl FnOnce() -> T) -> (T, Vec<Name>) {
    REFERENCES.set(References { aliases, named: Vec::new() });
    let value = read();
    (value, REFERENCES.take().named)
}

fn refer(name: Name) -> Name {
    REFERENCES.with_borrow_mut(|references| {
        references.named.push(name.clone());
        let alias = references.aliases.iter().find(|(alias, _)| *alias == name);
        alias.map_or(name, |(_, meant)| meant.clone())
    })
}

/// A parameter that names a cost center. The book is refused if it has none of that name, and an
/// alias is replaced by the name it stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CostCenter(Name);

impl FromStr for CostCenter {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let name: Name = text.parse()?;
        if name.0.starts_with("pool:") {
            return Err(Error::new("is a pool; name a cost center"));
        }
        Ok(Self(refer(name)))
    }
}

/// A parameter that names a cost center or `pool:NAME`, checked like a [`CostCenter`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetName(Name);

impl FromStr for TargetName {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(refer(text.parse()?)))
    }
}

macro_rules! is_a_name {
    ($($type:ty),*) => {$(
        impl Deref for $type {
            type Target = Name;
            fn deref(&self) -> &Name {
                &self.0
            }
        }

        impl Borrow<Name> for $type {
            fn borrow(&self) -> &Name {
                &self.0
            }
        }
    )*};
}
is_a_name!(CostCenter, TargetName);

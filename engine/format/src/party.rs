//! Who stands on one side of a line, a manual entry or a share.

use std::fmt;

use crate::codec::{Canonical, get_text, put_text};

const POOL_PREFIX: &str = "pool:";

/// Users type a party, and the encoding holds it, as text: a cost center's name, or `pool:NAME`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Party<Name = String> {
    CostCenter(Name),
    Pool(Name),
    /// What a manual entry between two cost centers has in place of a pool. Its text is empty.
    #[default]
    Clearing,
}

impl<'a> Party<&'a str> {
    /// Any text names some party, and printing that party gives the text back.
    #[inline]
    pub fn parse(text: &'a str) -> Self {
        match text.strip_prefix(POOL_PREFIX) {
            Some(pool) => Self::Pool(pool),
            None if text.is_empty() => Self::Clearing,
            None => Self::CostCenter(text),
        }
    }

    /// From a field that holds a pool's bare name, or nothing, as a line's `pool` does.
    #[inline]
    pub fn of_pool_field(name: &'a str) -> Self {
        if name.is_empty() { Self::Clearing } else { Self::Pool(name) }
    }

    #[inline]
    pub fn cost_center(self) -> Option<&'a str> {
        match self {
            Self::CostCenter(name) => Some(name),
            Self::Pool(_) | Self::Clearing => None,
        }
    }

    #[inline]
    pub fn pool(self) -> Option<&'a str> {
        match self {
            Self::Pool(name) => Some(name),
            Self::CostCenter(_) | Self::Clearing => None,
        }
    }

    pub fn into_owned(self) -> Party {
        match self {
            Self::CostCenter(name) => Party::CostCenter(name.to_owned()),
            Self::Pool(name) => Party::Pool(name.to_owned()),
            Self::Clearing => Party::Clearing,
        }
    }
}

impl Party {
    pub fn as_deref(&self) -> Party<&str> {
        match self {
            Self::CostCenter(name) => Party::CostCenter(name),
            Self::Pool(name) => Party::Pool(name),
            Self::Clearing => Party::Clearing,
        }
    }
}

impl<Name> Party<Name> {
    #[inline]
    pub fn is_pool(&self) -> bool {
        matches!(self, Self::Pool(_))
    }
}

impl<Name: fmt::Display> fmt::Display for Party<Name> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CostCenter(name) => write!(f, "{name}"),
            Self::Pool(name) => write!(f, "{POOL_PREFIX}{name}"),
            Self::Clearing => Ok(()),
        }
    }
}

impl Canonical for Party {
    fn put(&self, out: &mut Vec<u8>) {
        put_text(&self.to_string(), out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        get_text(input).map(|text| Party::parse(text).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_party_is_printed_and_encoded_as_the_text_that_names_it() {
        for (text, party) in [
            ("vision", Party::CostCenter("vision")),
            ("pool:gpu", Party::Pool("gpu")),
            ("pool:", Party::Pool("")),
            ("", Party::Clearing),
        ] {
            assert_eq!(Party::parse(text), party);
            assert_eq!(party.to_string(), text);
            let mut bytes = Vec::new();
            put_text(text, &mut bytes);
            assert_eq!(Party::get(&mut &bytes[..]), Some(party.into_owned()));
        }
    }
}

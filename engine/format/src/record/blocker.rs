//! What stops a close, and the acceptances that let one pass.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;

use crate::blob::Hash;
use crate::{canonical, named_enum};

named_enum! {
    pub enum BlockerKind {
        PolicyFailed = "policy_failed",
        Unrated = "unrated",
        NoRate = "no_rate",
        Unapproved = "unapproved",
        Vanished = "vanished",
        OutdatedPolicy = "outdated_policy",
        LateData = "late_data",
        Unassigned = "unassigned",
        Unallocated = "unallocated",
        NoCost = "no_cost",
        UsageGap = "usage_gap",
        Overlap = "overlap",
        OverCapacity = "over_capacity",
    }
}

impl BlockerKind {
    /// Whether a close may accept a blocker of this kind, with a reason.
    pub fn is_acceptable(self) -> bool {
        !matches!(self, Self::PolicyFailed | Self::Unrated | Self::NoRate | Self::Unapproved)
    }
}

canonical! {
    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    pub struct Blocker {
        pub kind: BlockerKind,
        pub message: String,
        pub remedy: String,
        /// What it is about: a cluster, pool, source, period or name.
        #[serde(default)]
        pub subject: String [since V2],
        /// How much is at stake: hours, a quantity, an amount or a count, by its kind.
        #[serde(default, with = "as_text")]
        #[schemars(with = "String")]
        pub size: Decimal [since V2],
        /// The hash of the facts behind the blocker, if they lie outside the run. A review id covers it.
        #[serde(skip)]
        pub evidence: Option<Hash> [since V2],
    }

    pub struct Acceptance {
        pub kind: BlockerKind,
        pub reason: String,
        /// The subject and the size that were accepted. The first layout recorded neither: such an
        /// acceptance stands for the blockers of its kind in its own close.
        pub extent: Option<(String, Decimal)> [since V2],
    }
}

mod as_text {
    use chargebook_sdk::Decimal;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(size: &Decimal, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(size)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Decimal, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Blocker {
    /// A blocker that may be accepted also needs [`Blocker::about`].
    pub fn new(kind: BlockerKind, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            remedy: remedy.into(),
            subject: String::new(),
            size: Decimal::ZERO,
            evidence: None,
        }
    }

    /// An acceptance covers the blocker again only with this subject, and a size that is no larger.
    #[must_use]
    pub fn about(self, subject: impl Into<String>, size: Decimal) -> Self {
        Self { subject: subject.into(), size: size.abs(), ..self }
    }
}

impl Acceptance {
    pub fn of(blocker: &Blocker, reason: &str) -> Self {
        let extent = Some((blocker.subject.clone(), blocker.size));
        Self { kind: blocker.kind, reason: reason.to_owned(), extent }
    }

    pub fn covers(&self, blocker: &Blocker) -> bool {
        let is_within = |(subject, size): &(String, Decimal)| {
            *subject == blocker.subject && blocker.size <= *size
        };
        self.kind == blocker.kind
            && self.kind.is_acceptable()
            && self.extent.as_ref().is_none_or(is_within)
    }
}

/// Finds the acceptances that cover a blocker, where there may be as many of both as a file has rows.
pub struct AcceptanceIndex<'a> {
    all: &'a [Acceptance],
    /// By kind and subject, the places in `all`.
    places: BTreeMap<(BlockerKind, Option<&'a str>), Vec<usize>>,
}

impl<'a> AcceptanceIndex<'a> {
    pub fn of(all: &'a [Acceptance]) -> Self {
        let mut places: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (place, accepted) in all.iter().enumerate() {
            let subject = accepted.extent.as_ref().map(|(subject, _)| subject.as_str());
            places.entry((accepted.kind, subject)).or_default().push(place);
        }
        Self { all, places }
    }

    /// In the order in which they were given.
    pub fn covering(&self, blocker: &Blocker) -> Vec<&'a Acceptance> {
        let of_subject = |subject| self.places.get(&(blocker.kind, subject));
        let lists = [Some(blocker.subject.as_str()), None].into_iter().filter_map(of_subject);
        let mut places = Vec::from_iter(lists.flatten().copied());
        places.sort_unstable();
        let found = places.into_iter().map(|place| &self.all[place]);
        found.filter(|accepted| accepted.covers(blocker)).collect()
    }

    pub fn covers(&self, blocker: &Blocker) -> bool {
        !self.covering(blocker).is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocker(kind: BlockerKind, subject: &str, size: i32) -> Blocker {
        Blocker::new(kind, "", "").about(subject, size.into())
    }

    #[test]
    fn an_acceptance_covers_no_other_kind_no_other_subject_and_no_larger_size() {
        let accepted = Acceptance::of(&blocker(BlockerKind::UsageGap, "east", 7), "");
        assert!(accepted.covers(&blocker(BlockerKind::UsageGap, "east", 7)));
        assert!(accepted.covers(&blocker(BlockerKind::UsageGap, "east", 6)));
        assert!(!accepted.covers(&blocker(BlockerKind::UsageGap, "east", 8)));
        assert!(!accepted.covers(&blocker(BlockerKind::UsageGap, "west", 1)));
        assert!(!accepted.covers(&blocker(BlockerKind::OverCapacity, "east", 7)));
    }
}

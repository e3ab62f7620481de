//! What a line is for, which its step and its rule spell out.

use std::borrow::Cow;

/// The step under which manual entries are shown. No step of a book may have this name.
pub const ENTRY_STEP: &str = "entry";

/// The step under which draws on credits are shown.
pub const DRAW_STEP: &str = "credit";
const SHARE_RULE: &str = "share";
const CREDIT_RULE: &str = "credit";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind<'a> {
    /// What a rule of a price or adjust step charged.
    Charge { rule: &'a str },
    /// A target's share of what an allocate step shares.
    Share,
    /// What an allocate step takes back from a unit's bill, to share it again.
    Credit,
    /// What a bill draws on the credit with this name.
    Draw { credit: &'a str },
    /// One side of a manual entry. A period's entries are numbered from 1.
    Entry { number: usize, side: EntrySide },
    /// A team's part of what other teams' manual entries left in the pool with this key.
    SharedEntries { pool: &'a str },
    /// The part of a dispute's credit that a restatement takes back.
    TakenBack { dispute: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntrySide {
    Debit,
    Credit,
}

impl<'a> LineKind<'a> {
    /// A policy may name a rule of its own `share` or `credit`, as `commit-discount` does. Where that
    /// matters, check that the step of a `Share` or a `Credit` allocates.
    pub fn parse(step: &str, rule: &'a str) -> Self {
        match rule {
            _ if step == ENTRY_STEP => Self::parse_entry(rule).unwrap_or(Self::Charge { rule }),
            SHARE_RULE => Self::Share,
            CREDIT_RULE => Self::Credit,
            _ => Self::Charge { rule },
        }
    }

    fn parse_entry(rule: &'a str) -> Option<Self> {
        let entry = |number: &str, side| Some(Self::Entry { number: number.parse().ok()?, side });
        match rule.split_once('-')? {
            ("shared", pool) => Some(Self::SharedEntries { pool }),
            ("dispute", rest) => {
                Some(Self::TakenBack { dispute: rest.strip_suffix("-taken-back")?.parse().ok()? })
            }
            (number, "debit") => entry(number, EntrySide::Debit),
            (number, "credit") => entry(number, EntrySide::Credit),
            _ => None,
        }
    }

    /// The `rule` of a line of this kind.
    pub fn rule(self) -> Cow<'a, str> {
        match self {
            Self::Charge { rule } | Self::Draw { credit: rule } => rule.into(),
            Self::Share => SHARE_RULE.into(),
            Self::Credit => CREDIT_RULE.into(),
            Self::Entry { number, side: EntrySide::Debit } => format!("{number}-debit").into(),
            Self::Entry { number, side: EntrySide::Credit } => format!("{number}-credit").into(),
            Self::SharedEntries { pool } => format!("shared-{pool}").into(),
            Self::TakenBack { dispute } => format!("dispute-{dispute}-taken-back").into(),
        }
    }

    /// Whether the line comes of a manual entry, and so has the step [`ENTRY_STEP`].
    pub fn is_manual(self) -> bool {
        matches!(self, Self::Entry { .. } | Self::SharedEntries { .. } | Self::TakenBack { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_read_back_from_the_names_that_it_gives_a_line() {
        for (step, rule, kind) in [
            ("gpu", "rate", LineKind::Charge { rule: "rate" }),
            ("gpu", "1-debit", LineKind::Charge { rule: "1-debit" }),
            ("idle", "share", LineKind::Share),
            ("unit", "credit", LineKind::Credit),
            ("entry", "1-debit", LineKind::Entry { number: 1, side: EntrySide::Debit }),
            ("entry", "12-credit", LineKind::Entry { number: 12, side: EntrySide::Credit }),
            ("entry", "shared-gpu-credit", LineKind::SharedEntries { pool: "gpu-credit" }),
            ("entry", "dispute-7-taken-back", LineKind::TakenBack { dispute: 7 }),
        ] {
            assert_eq!(LineKind::parse(step, rule), kind);
            assert_eq!(kind.rule(), rule);
            assert_eq!(kind.is_manual(), step == ENTRY_STEP);
        }
    }
}

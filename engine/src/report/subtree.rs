//! The cost centers that a report is narrowed to, by the tree at the period's end.

use chargebook_sdk::LocalHour;

use crate::calendar::Period;
use crate::rules::Tree;
use crate::words::suggest;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Subtree<'a> {
    pub tree: &'a Tree,
    pub end: LocalHour,
    /// `None` for the whole book.
    pub top: Option<u32>,
}

impl<'a> Subtree<'a> {
    pub fn new(tree: &'a Tree, period: Period, only: Option<&str>) -> Result<Self> {
        let unknown = |name| {
            let known = tree.all().map(|center| tree.name(center));
            Error::refused(
                format!("the rules of {period} have no cost center `{name}`"),
                suggest(name, known, "see the whole statement for the names"),
            )
        };
        let top = only.map(|name| tree.find(name).ok_or_else(|| unknown(name))).transpose()?;
        Ok(Self { tree, end: LocalHour::from_hours(period.hours().end.hours() - 1), top })
    }

    /// A cost center that the book has dropped is `None`, and is in no subtree but the whole.
    pub fn holds(&self, center: Option<u32>) -> bool {
        self.top.is_none_or(|top| {
            center.is_some_and(|center| self.tree.is_under(center, top, self.end))
        })
    }
}

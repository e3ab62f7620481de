//! What a person who is limited to some cost centers may see.
//!
//! Whatever is outside them is answered exactly as if it did not exist.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::Subtree;
use chargebook_engine::rules::Rules;
use chargebook_engine::words::{excerpt, list};

use super::App;
use super::rules::tree_of;
use crate::error::{Kind, Result};

impl App<'_> {
    /// The cost center to narrow a report to: the one that was asked for, or else the person's own.
    pub(super) fn team<'n>(
        &'n self,
        rules: &Rules,
        period: Period,
        asked: Option<&'n str>,
    ) -> Result<Option<&'n str>> {
        let Some(tops) = self.within else { return Ok(asked) };
        let tree = tree_of(rules)?;
        let subtree = Subtree::under(&tree, period, Some(tops));
        let own = tops.iter().map(String::as_str).find(|top| subtree.holds_name(top));
        match asked.or(own).filter(|name| subtree.holds_name(name)) {
            Some(name) => Ok(Some(name)),
            None => Err(Kind::Missing.because(
                format!(
                    "{period} has no cost center `{}` that you may see",
                    excerpt(asked.unwrap_or(&tops.join(", ")), 100)
                ),
                format!("you may see {}, and all below", list(tops)),
            )),
        }
    }
}

//! What a person who is limited to some cost centers may see.
//!
//! Whatever is outside them is answered exactly as if it did not exist.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::Purview;
use chargebook_engine::rules::Rules;
use chargebook_engine::run::Run;
use chargebook_engine::words::{excerpt, list};

use super::statement::find;
use super::{App, View};
use crate::error::{Kind, Result};
use crate::store::NOW;

impl App<'_> {
    /// Those of the period's stored run.
    pub(super) fn rules_of(&self, period: Period, view: View) -> Result<Rules> {
        self.read(|db| {
            let closings = db.closings(NOW)?;
            let stored = find(db, &closings, period, view)?.0;
            let rules = db.document::<Run>(stored.run)?.rules;
            db.document(rules)
        })
    }

    /// `None` for a person who sees the whole tenant.
    pub(super) fn purview(&self, period: Period, view: View) -> Result<Option<Purview>> {
        self.within
            .map(|tops| Ok(Purview::new(&self.rules_of(period, view)?, period, tops)))
            .transpose()
    }

    /// The cost center to narrow a report to: the one that was asked for, or else the person's own.
    pub fn team(&self, period: Period, view: View, asked: Option<&str>) -> Result<Option<String>> {
        let (Some(subtree), Some(tops)) = (self.purview(period, view)?, self.within) else {
            return Ok(asked.map(str::to_owned));
        };
        let own = tops.iter().map(String::as_str).find(|top| subtree.holds(top));
        match asked.or(own).filter(|name| subtree.holds(name)) {
            Some(name) => Ok(Some(name.to_owned())),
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

//! `policy upgrade`: moves a tenant to this release's standard modules.

use std::collections::BTreeMap;

use chargebook_engine::blob::Hash;
use serde::Serialize;

use super::App;
use super::rules::check_fixed;
use crate::book::Book;
use crate::error::Result;

#[derive(Clone, Debug, Serialize)]
pub struct Upgrade {
    pub policy: String,
    pub from: Hash,
    pub to: Hash,
}

impl App<'_> {
    /// The book must be valid under the new modules, or nothing changes.
    pub fn upgrade_policies(&self, book: &Book) -> Result<Vec<Upgrade>> {
        let program = self.runtime.program(book, &BTreeMap::new())?;
        let used: BTreeMap<&String, Hash> =
            program.rules.steps.iter().map(|step| (&step.policy, step.module)).collect();
        self.write(|db| {
            db.enrol()?;
            check_fixed(db, book)?;
            let pins = db.pins()?;
            // A policy that the book no longer names gets whichever module is new when it next does.
            db.unpin_all()?;
            self.store_rules(db, &program, book.text(), "policy upgrade")?;
            let upgrade = |(policy, from)| {
                Some(Upgrade { to: *used.get(&policy).filter(|to| **to != from)?, policy, from })
            };
            Ok(pins.into_iter().filter_map(upgrade).collect())
        })
    }
}

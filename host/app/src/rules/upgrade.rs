//! `policy upgrade`: moves a tenant to this release's standard modules.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_book::Book;
use chargebook_format::blob::Hash;
use serde::Serialize;

use crate::context::WholeTenant;
use crate::stored::rules::{check_fixed, store_rules};

#[derive(Clone, Debug, Serialize)]
pub struct Upgrade {
    pub policy: String,
    pub from: Hash,
    pub to: Hash,
}

/// The book must be valid under the new modules, or nothing changes.
pub fn upgrade_policies(tenant: &WholeTenant<'_>, book: &Book) -> Result<Vec<Upgrade>> {
    let program = tenant.runtime().program(book, &BTreeMap::new())?;
    let used: BTreeMap<&String, Hash> =
        program.rules.steps.iter().map(|step| (&step.policy, step.module)).collect();
    tenant.write(|db| {
        db.enrol()?;
        check_fixed(db, book)?;
        let pins = db.pins()?;
        // A policy that the book no longer names gets whichever module is new when it next does.
        db.unpin_all()?;
        store_rules(tenant, db, &program, book, None, "policy upgrade")?;
        let upgrade = |(policy, from)| {
            Some(Upgrade { to: *used.get(&policy).filter(|to| **to != from)?, policy, from })
        };
        Ok(pins.into_iter().filter_map(upgrade).collect())
    })
}

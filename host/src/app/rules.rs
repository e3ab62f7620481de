//! The rules that are stored: their versions, and the modules that they pin.

use std::collections::BTreeMap;

use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::log::{Event, RulesChange};
use chargebook_engine::program::Program;
use chargebook_engine::report::LogRow;
use chargebook_engine::rules::{Rules, Tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{App, Load};
use crate::book::Book;
use crate::error::{Error, Kind, Result};
use crate::modules::standard;
use crate::store::{Author, Db, Keep, NOW, Version};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleVersion {
    /// The leaf of the log that put it in force. Its index is the version's number.
    pub leaf: LogRow,
    /// The text of `book.toml`.
    pub book: String,
    /// The hash of each policy's module.
    pub modules: BTreeMap<String, Hash>,
}

/// The ledger is in one currency and one calendar, from its first close on.
pub(super) fn check_fixed(db: &mut Db<'_>, book: &Book) -> Result<()> {
    let Some(latest) = db.latest_rules()? else { return Ok(()) };
    let (fixed, new): (Rules, _) = (db.document(latest)?, &book.rules);
    let settings = [
        ("currency", fixed.currency != new.currency, &fixed.currency.code),
        ("timezone", fixed.timezone != new.timezone, &fixed.timezone),
    ];
    match settings.into_iter().find(|(_, differs, _)| *differs) {
        Some((key, _, value)) if db.closings(NOW)?.first_open().is_some() => Err(book.mistake(
            key,
            format!("it was fixed as {value} at the first close"),
            "change it back, or start a new tenant",
        )),
        _ => Ok(()),
    }
}

pub(super) fn in_force(db: &mut Db<'_>) -> Result<Version> {
    db.latest_version()?.ok_or_else(|| {
        Kind::Conflict
            .because("this tenant has no rules yet", "propose some, and have them approved")
    })
}

pub(super) fn tree_of(rules: &Rules) -> Result<Tree> {
    Ok(Tree::new(&rules.cost_centers).map_err(chargebook_engine::Error::Rules)?)
}

pub(super) fn text(db: &mut Db<'_>, book: Hash) -> Result<String> {
    String::from_utf8(db.blob(book)?.unpack()?).map_err(Error::corrupt)
}

impl App<'_> {
    /// The modules that the tenant has pinned, for the standard policies that the book names.
    pub fn pinned(&self, book: &Book) -> Result<BTreeMap<String, Vec<u8>>> {
        self.read(|db| {
            check_fixed(db, book)?;
            let used = db
                .pins()?
                .into_iter()
                .filter(|(name, _)| book.rules.steps.iter().any(|step| step.policy == *name));
            used.map(|(name, module)| Ok((name, db.blob(module)?.unpack()?))).collect()
        })
    }

    pub(super) fn program(&self, book: &Book) -> Result<Program> {
        self.runtime.program(book, &self.pinned(book)?)
    }

    pub(super) fn program_of(&self, load: Load<'_>) -> Result<Program> {
        match load {
            Load::Book(book, _) => self.program(book),
            Load::Stored => Ok(self.active_program()?.0),
        }
    }

    /// The rules in force, and the size of the log at that moment.
    pub(super) fn active_program(&self) -> Result<(Program, u64)> {
        let (version, log_size) = self.read(|db| Ok((in_force(db)?, db.log_size()?)))?;
        Ok((self.stored_program(version.rules)?, log_size))
    }

    pub(super) fn stored_program(&self, rules: Hash) -> Result<Program> {
        Ok(Program::load(rules, &self.blobs(), self.runtime)?)
    }

    /// The book in force, for its settings. It has no modules or files.
    pub fn active_book(&self) -> Result<Book> {
        Book::of_text(&self.read(|db| in_force(db).and_then(|version| text(db, version.book)))?)
    }

    /// Up to `limit` of those before a leaf, the newest first.
    pub fn rule_versions(&self, before: u64, limit: u64) -> Result<Vec<LogRow>> {
        self.read(|db| {
            let versions = db.versions(before, limit)?;
            versions
                .into_iter()
                .map(|version| db.leaf(version.seq).and_then(|leaf| super::ledger::row(db, &leaf)))
                .collect()
        })
    }

    /// With no number, the one in force.
    pub fn rule_version(&self, number: Option<u64>) -> Result<RuleVersion> {
        self.read(|db| {
            let found =
                db.versions(number.map_or(NOW, |number| number.saturating_add(1)), 1)?.pop();
            let version = found.filter(|version| number.is_none_or(|number| number == version.seq));
            let missing = || Kind::Missing.because("there are no such rules", "list the versions");
            let Version { seq, rules, book } = version.ok_or_else(missing)?;
            let (leaf, steps) = (db.leaf(seq)?, db.document::<Rules>(rules)?.steps);
            Ok(RuleVersion {
                leaf: super::ledger::row(db, &leaf)?,
                book: text(db, book)?,
                modules: steps.into_iter().map(|step| (step.policy, step.module)).collect(),
            })
        })
    }

    /// Stores the rules and their modules, so that a run under them can be explained and replayed.
    pub(super) fn keep_rules(db: &mut Db<'_>, program: &Program) -> Result<()> {
        let modules: BTreeMap<_, _> =
            program.steps.iter().map(|step| (step.spec.module, step.policy.module())).collect();
        for module in modules.values() {
            if !db.has_input(module.hash())? {
                db.put_blob(&Blob::pack(module.bytes())?, Keep::Input)?;
            }
        }
        db.put_document(&program.rules, Keep::Input).map(drop)
    }

    /// Puts them in force, unless they are already.
    pub(super) fn store_rules(
        &self,
        db: &mut Db<'_>,
        program: &Program,
        text: &str,
        reason: &str,
    ) -> Result<()> {
        let (pinned, steps) = (db.pins()?, program.rules.steps.iter());
        let unpinned = steps.filter(|step| {
            standard::module(&step.policy).is_some() && !pinned.contains_key(&step.policy)
        });
        let pins: BTreeMap<_, _> = unpinned.map(|step| (&step.policy, step.module)).collect();
        pins.into_iter().try_for_each(|(policy, module)| db.pin(policy, module))?;
        let (rules, book) = (program.hash, Hash::of(text.as_bytes()));
        if db.latest_version()?.is_some_and(|latest| (latest.rules, latest.book) == (rules, book)) {
            return Ok(());
        }
        Self::keep_rules(db, program)?;
        db.put_blob(&Blob::pack(text.as_bytes())?, Keep::Input)?;
        let author = Author { actor: self.actor, reason };
        let seq = db.append(author, Event::Rules(RulesChange { rules, book }))?;
        db.add_version(Version { seq, rules, book })
    }
}

//! The account codes of what has been posted. Once fixed, they change only by a logged recoding.

use std::collections::BTreeMap;

use chargebook_engine::EngineVersion;
use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::codec::Document;
use chargebook_engine::ledger::{Account, AccountCodes, Movements};
use chargebook_engine::log::{Event, Recoding};
use chargebook_engine::rules::{Parents, Rules, Tree};
use chargebook_engine::run::Run;
use schemars::JsonSchema;
use serde::Serialize;

use super::rules::{in_force, text, tree_of};
use super::{App, Load};
use crate::book::Book;
use crate::book::accounts::Accounts;
use crate::error::{Kind, Result};
use crate::store::{Db, Keep, NOW, StoredClosing};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Recoded {
    pub period: Period,
    /// The period whose journal has the reversing entries, unless no code has changed.
    pub posted_in: Option<Period>,
}

/// One set of codes that a close or restatement has had.
pub(super) struct Coding {
    /// The leaf that gave them.
    pub leaf: u64,
    pub posted_in: Period,
    pub codes: Hash,
}

/// By the leaf of each close or restatement that has codes, all that it has had, the first first.
pub(super) fn codings(db: &mut Db<'_>) -> Result<BTreeMap<u64, Vec<Coding>>> {
    let mut all: BTreeMap<u64, Vec<Coding>> = BTreeMap::new();
    for StoredClosing { leaf, closing, .. } in db.closings(NOW)?.0 {
        if let Some(codes) = closing.codes {
            let coding = Coding { leaf: leaf.index, posted_in: closing.posted_in, codes };
            all.insert(leaf.index, vec![coding]);
        }
    }
    for leaf in db.leaves_of("codes", NOW)? {
        let Event::Codes(Recoding { posted_in, codes }) = leaf.event else { continue };
        for (closing, codes) in codes {
            all.entry(closing).or_default().push(Coding { leaf: leaf.index, posted_in, codes });
        }
    }
    Ok(all)
}

/// What a close or restatement posted, with what is needed to place it in the tree.
pub(super) struct PostedMovements {
    pub movements: Movements,
    pub run: Run,
    pub tree: Tree,
}

impl PostedMovements {
    pub fn read(db: &mut Db<'_>, stored: &StoredClosing) -> Result<Self> {
        let run: Run = db.document(stored.closing.run)?;
        let tree = tree_of(&db.document::<Rules>(run.rules)?)?;
        Ok(Self { movements: db.document(stored.closing.posted)?, run, tree })
    }

    fn codes(&self, code: impl Fn(&Account, &Parents) -> Option<String>) -> AccountCodes {
        AccountCodes::of(&self.movements, self.run.period(), &self.tree, code)
    }
}

/// The codes for movements that are about to be posted, if the book has any. A correction takes
/// those of the period that it corrects, where that has them.
pub(super) fn fix_on_posting(
    db: &mut Db<'_>,
    run: &Run,
    movements: &Movements,
) -> Result<Option<Hash>> {
    let version = in_force(db)?;
    let accounts = Book::of_text(&text(db, version.book)?)?.accounts;
    let (closings, codings) = (db.closings(NOW)?, codings(db)?);
    let earlier = closings.of(run.period()).filter_map(|it| codings.get(&it.leaf.index)?.last());
    let earlier: Vec<AccountCodes> =
        earlier.map(|coding| db.document(coding.codes)).collect::<Result<_>>()?;
    if accounts.is_absent() && earlier.is_empty() {
        return Ok(None);
    }
    let tree = tree_of(&db.document::<Rules>(run.rules)?)?;
    let codes = AccountCodes::of(movements, run.period(), &tree, |account, parents| {
        let fixed = earlier.iter().find_map(|codes| codes.get(account, parents));
        fixed.map(str::to_owned).or_else(|| accounts.code(account, parents))
    });
    db.put_document(&codes, Keep::Input).map(Some)
}

impl App<'_> {
    /// Gives codes to all that is posted in the period and has none, so that no later export differs.
    pub(super) fn fix_on_export(&self, period: Period, accounts: &Accounts) -> Result<()> {
        let uncoded = |db: &mut Db<'_>| -> Result<Vec<StoredClosing>> {
            let (mut closings, codings) = (db.closings(NOW)?.0, codings(db)?);
            closings.retain(|it| {
                it.closing.posted_in == period && !codings.contains_key(&it.leaf.index)
            });
            Ok(closings)
        };
        if self.read(uncoded)?.is_empty() {
            return Ok(());
        }
        self.store.write(self.tenant, |db| {
            let mut codes = BTreeMap::new();
            for stored in uncoded(db)? {
                let posted = PostedMovements::read(db, &stored)?;
                // Version 1 was exported by today's tree at the month's end, and may be in an ERP so.
                let fixed = posted.codes(|account, parents| match posted.run.engine {
                    EngineVersion::V1 => {
                        accounts.code(account, &accounts.parents(account, period.last_hour()))
                    }
                    _ => accounts.code(account, parents),
                });
                codes.insert(stored.leaf.index, db.put_document(&fixed, Keep::Input)?);
            }
            if !codes.is_empty() {
                let event = Event::Codes(Recoding { posted_in: period, codes });
                db.append(self.because("fixed at their first export"), event)?;
            }
            Ok(())
        })
    }

    /// Gives a closed period and its corrections today's codes. The journal of the first open period
    /// then reverses each entry whose codes have changed, and makes it again.
    pub fn recode(&self, load: Load<'_>, period: Period, reason: &str) -> Result<Recoded> {
        let active = matches!(load, Load::Stored).then(|| self.active_book()).transpose()?;
        let accounts = match load {
            Load::Book(book, _) => Some(&book.accounts),
            Load::Stored => active.as_ref().map(|book| &book.accounts),
        };
        self.write(|db| {
            let (closings, codings) = (db.closings(NOW)?, codings(db)?);
            let open = closings.first_open().filter(|_| closings.of(period).next().is_some());
            let posted_in = open.ok_or_else(|| {
                Kind::Conflict.because(
                    format!("{period} is not closed, so its account codes are not fixed"),
                    "export its journal, which has today's codes",
                )
            })?;
            let mut codes = BTreeMap::new();
            for stored in closings.of(period) {
                let Some(latest) = codings.get(&stored.leaf.index).and_then(|all| all.last())
                else {
                    continue;
                };
                let posted = PostedMovements::read(db, stored)?;
                let new = posted.codes(|account, parents| accounts?.code(account, parents));
                if new.hash() != latest.codes {
                    codes.insert(stored.leaf.index, db.put_document(&new, Keep::Input)?);
                }
            }
            if codes.is_empty() {
                return Ok(Recoded { period, posted_in: None });
            }
            db.append(self.because(reason), Event::Codes(Recoding { posted_in, codes }))?;
            Ok(Recoded { period, posted_in: Some(posted_in) })
        })
    }
}

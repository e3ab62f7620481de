//! The account codes of what has been posted. Once fixed, they change only by a logged recoding.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_book::Book;
use chargebook_book::accounts::Accounts;
use chargebook_format::EngineVersion;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::ledger::{Account, AccountCodes, Movements};
use chargebook_format::log::{Event, Recoding};
use chargebook_format::record::Run;
use chargebook_format::rules::{Parents, Rules, Tree};
use chargebook_store::{Closings, Db, Keep, NOW, StoredClosing};

use super::rules::{book_text, in_force, tree_of};
use crate::context::WholeTenant;

/// One set of codes that a close or restatement has had.
pub(crate) struct Coding {
    /// The leaf that gave them.
    pub leaf: u64,
    pub posted_in: Period,
    pub codes: Hash,
}

/// The sets of codes that each close or restatement has had, the oldest first, by its leaf.
pub(crate) fn codings(db: &mut Db<'_>) -> Result<BTreeMap<u64, Vec<Coding>>> {
    let mut all: BTreeMap<u64, Vec<Coding>> = BTreeMap::new();
    for StoredClosing { leaf, closing, .. } in db.closings(NOW)?.all {
        if let Some(codes) = closing.codes {
            let coding = Coding { leaf: leaf.index, posted_in: closing.posted_in, codes };
            all.insert(leaf.index, vec![coding]);
        }
    }
    for leaf in db.leaves_of("codes", NOW)? {
        let Event::Codes(Recoding { posted_in, codes, .. }) = leaf.event else { continue };
        for (closing, codes) in codes {
            all.entry(closing).or_default().push(Coding { leaf: leaf.index, posted_in, codes });
        }
    }
    Ok(all)
}

/// What a close or restatement posted, with what is needed to place it in the tree.
pub(crate) struct PostedMovements {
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

    pub fn codes(&self, code: impl Fn(&Account, &Parents) -> Option<String>) -> AccountCodes {
        AccountCodes::of(&self.movements, self.run.period(), &self.tree, code)
    }
}

/// The codes for movements that are about to be posted, if the book has any. A correction takes
/// those of the period that it corrects, where that has them.
pub(crate) fn fix_on_posting(
    db: &mut Db<'_>,
    run: &Run,
    movements: &Movements,
) -> Result<Option<Hash>> {
    let version = in_force(db)?;
    let accounts = Book::of_text(&book_text(db, version.book)?)?.accounts;
    let closings = db.closings(NOW)?;
    let codings = codings(db)?;
    let earlier = closings.of(run.period()).filter_map(|it| codings.get(&it.leaf.index)?.last());
    let earlier: Vec<AccountCodes> =
        earlier.map(|coding| db.document(coding.codes)).collect::<Result<_>>()?;
    let tree = tree_of(&db.document::<Rules>(run.rules)?)?;
    let earlier = Vec::from_iter(&earlier);
    let codes =
        AccountCodes::on_posting(movements, run.period(), &tree, &earlier, accounts.chart());
    codes.map(|codes| db.put_document(&codes, Keep::Input)).transpose()
}

/// The event that gives these closings those codes, by their leaves.
pub(crate) fn recoding(
    closings: &Closings,
    posted_in: Period,
    codes: BTreeMap<u64, Hash>,
) -> Event {
    let recoded = closings.all.iter().filter(|stored| codes.contains_key(&stored.leaf.index));
    let periods: BTreeSet<Period> =
        recoded.flat_map(|it| [it.closing.period, it.closing.posted_in]).collect();
    Event::Codes(Recoding { posted_in, codes, periods: periods.into_iter().collect() })
}

/// Gives codes to all that is posted in the period and has none, so that no later export differs.
pub(crate) fn fix_on_export(
    tenant: &WholeTenant<'_>,
    period: Period,
    accounts: &Accounts,
) -> Result<()> {
    let uncoded = |db: &mut Db<'_>| -> Result<Vec<StoredClosing>> {
        let mut closings = db.closings(NOW)?.all;
        let codings = codings(db)?;
        closings
            .retain(|it| it.closing.posted_in == period && !codings.contains_key(&it.leaf.index));
        Ok(closings)
    };
    if tenant.read(uncoded)?.is_empty() {
        return Ok(());
    }
    tenant.write_unclaimed(|db| {
        let mut codes = BTreeMap::new();
        for stored in uncoded(db)? {
            let posted = PostedMovements::read(db, &stored)?;
            // Version 1 was exported under today's tree at the month's end, and an ERP may have
            // those codes.
            let fixed = posted.codes(|account, parents| match posted.run.engine {
                EngineVersion::V1 => {
                    accounts.code(account, &accounts.parents(account, period.last_hour()))
                }
                _ => accounts.code(account, parents),
            });
            codes.insert(stored.leaf.index, db.put_document(&fixed, Keep::Input)?);
        }
        if !codes.is_empty() {
            let event = recoding(&db.closings(NOW)?, period, codes);
            db.append(tenant.because("fixed at their first export"), event)?;
        }
        Ok(())
    })
}

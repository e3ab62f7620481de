//! A period's postings as entries for a general ledger. Each has two sides, so it balances alone.

use std::collections::BTreeMap;
use std::fmt::Display;

use chargebook_format::calendar::Period;
use chargebook_format::facts::{Cost, CostAccount, Entry};
use chargebook_format::ledger::{Account, AccountCodes, Movements, TracedPosting};
use chargebook_format::money::{Currency, Money};
use chargebook_format::rules::{Rules, Tree};
use chargebook_format::{Error, Result};
use chargebook_sdk::Date;

use crate::Showback;
use crate::descriptions::PostingDescriptions;
use crate::line_row::entry_reason;
use crate::statement::pool_names;

pub struct Entries {
    pub tenant: String,
    pub period: Period,
    /// The period's last day, on which every entry is dated.
    pub date: Date,
    pub currency: Currency,
    pub entries: Vec<JournalEntry>,
    /// How many postings are left out, because their cost center is in showback.
    pub shown_only: usize,
    /// The same entries, summed by account.
    pub summary: Vec<SummaryEntry>,
    tree: Tree,
    /// By its key, each pool as the book spells it.
    pools: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct JournalEntry {
    /// Once it is posted, this never changes and no other entry has it.
    pub id: String,
    pub posted: bool,
    pub debit: CodedAccount,
    pub credit: CodedAccount,
    pub amount: Money,
    pub description: String,
    pub line: Option<String>,
    pub corrects: Option<Period>,
}

/// The entries of one close, restatement, recoding or draft, as one entry.
#[derive(Clone)]
pub struct SummaryEntry {
    /// Once it is posted, this never changes and no other entry has it.
    pub id: String,
    pub posted: bool,
    pub description: String,
    pub corrects: Option<Period>,
    /// Each account's debits less its credits, unless that is zero. Together they are zero.
    pub accounts: BTreeMap<CodedAccount, Money>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodedAccount {
    /// Its name is as the period's statement has it, and not in lower case.
    pub account: Account,
    pub code: Option<String>,
}

/// What one close or restatement posted, or what a draft would.
pub struct Batch<'a> {
    /// `None` for a draft.
    pub leaf: Option<u64>,
    /// The period that the movements are for.
    pub period: Period,
    pub movements: &'a Movements,
    /// That of their run's rules.
    pub tree: &'a Tree,
    pub showback: &'a Showback,
    /// The manual entries of a close or a draft.
    pub manual: &'a [Entry],
    /// The costs of a close or a draft.
    pub costs: &'a [Cost],
    /// The reason of a restatement.
    pub reason: &'a str,
}

impl Entries {
    /// A journal with no entries yet. The rules give it its names.
    pub fn new(rules: &Rules, period: Period) -> Result<Self> {
        let pools = pool_names(rules).into_iter();
        Ok(Self {
            tenant: rules.tenant.clone(),
            period,
            date: Date::from_days(period.next().first_day().days() - 1),
            currency: rules.currency.clone(),
            entries: Vec::new(),
            shown_only: 0,
            summary: Vec::new(),
            tree: Tree::new(&rules.cost_centers).map_err(Error::Rules)?,
            pools: pools.map(|(key, name)| (key.into_owned(), name.to_owned())).collect(),
        })
    }

    pub fn add(&mut self, batch: &Batch<'_>, codes: &AccountCodes) {
        let first = self.entries.len();
        for entry in self.coded(batch, codes) {
            match entry {
                Some(entry) => self.entries.push(entry),
                None => self.shown_only += 1,
            }
        }
        let description = match batch.leaf {
            _ if batch.period != self.period => {
                format!("correction of {} ({})", batch.period, batch.reason)
            }
            Some(_) => format!("close of {}", batch.period),
            None => format!("draft of {}", batch.period),
        };
        self.summarize(first, self.id(batch.leaf, "summary"), description);
    }

    /// Adds the summary of the entries from the `first` on, unless they leave every account as it was.
    fn summarize(&mut self, first: usize, id: String, description: String) {
        let entries = &self.entries[first..];
        let mut accounts: BTreeMap<CodedAccount, Money> = BTreeMap::new();
        for entry in entries {
            accounts.entry(entry.debit.clone()).or_default().add(entry.amount);
            accounts.entry(entry.credit.clone()).or_default().add(entry.amount.negated());
        }
        accounts.retain(|_, net| *net != Money::ZERO);
        if let Some(JournalEntry { posted, corrects, .. }) = entries.first()
            && !accounts.is_empty()
        {
            let (posted, corrects) = (*posted, *corrects);
            self.summary.push(SummaryEntry { id, posted, description, corrects, accounts });
        }
    }

    /// `leaf` is `None` for a draft.
    fn id(&self, leaf: Option<u64>, end: impl Display) -> String {
        let Self { tenant, period, .. } = self;
        match leaf {
            Some(leaf) => format!("{tenant}-{period}-{leaf}-{end}"),
            None => format!("DRAFT-{tenant}-{period}-{end}"),
        }
    }

    /// For each of the batch's entries whose codes differ: one that reverses it under the `old`
    /// codes, and one that makes it again under the `new`. `leaf` is that of the recoding.
    pub fn add_recoding(
        &mut self,
        batch: &Batch<'_>,
        leaf: u64,
        old: &AccountCodes,
        new: &AccountCodes,
    ) {
        let prefix = format!("{}-{}-", self.tenant, self.period);
        let first = self.entries.len();
        let pairs = self.coded(batch, old).into_iter().zip(self.coded(batch, new));
        for (old, new) in pairs.filter_map(|(old, new)| old.zip(new)) {
            if (&old.debit, &old.credit) == (&new.debit, &new.credit) {
                continue;
            }
            let posting = old.id.strip_prefix(&prefix).unwrap_or(&old.id).to_owned();
            let recoded = |entry: JournalEntry, side: &str, words: &str| JournalEntry {
                id: format!("{prefix}{leaf}-{posting}-{side}"),
                description: format!("{words} of posting {posting}: {}", entry.description),
                ..entry
            };
            let reversal = JournalEntry { debit: old.credit, credit: old.debit, ..old };
            self.entries.push(recoded(reversal, "old", "reversal, for new codes,"));
            self.entries.push(recoded(new, "new", "new codes"));
        }
        let id = self.id(Some(leaf), format_args!("{}-summary", batch.leaf.unwrap_or_default()));
        self.summarize(first, id, format!("new codes for {}", batch.period));
    }

    /// An entry for each posting, or `None` for one that is in showback.
    fn coded(&self, batch: &Batch<'_>, codes: &AccountCodes) -> Vec<Option<JournalEntry>> {
        let corrects = Some(batch.period).filter(|corrected| *corrected != self.period);
        let descriptions = PostingDescriptions::new(batch.costs);
        let postings = batch.movements.traced_postings(batch.period).zip(1u64..);
        let entries = postings.map(|(TracedPosting { posting, line, parents: part }, number)| {
            let is_shown = |account: &Account| match account {
                Account::CostCenter(name) => batch.showback.holds_part(name, part),
                _ => false,
            };
            if is_shown(&posting.debit) || is_shown(&posting.credit) {
                return None;
            }
            let sides = posting.sides(part, batch.tree, batch.period.last_hour());
            let [debit, credit] = sides.map(|(account, parents)| CodedAccount {
                account: self.spelt(account),
                code: match account {
                    Account::Cost(CostAccount::Own(code)) => Some(code.clone()),
                    _ => codes.get(account, &parents).map(str::to_owned),
                },
            });
            let memo = &posting.memo;
            let reason = line.and_then(|line| entry_reason(line.kind(), batch.manual));
            Some(JournalEntry {
                id: self.id(batch.leaf, number),
                posted: batch.leaf.is_some(),
                debit,
                credit,
                amount: posting.amount,
                description: match (corrects, reason, descriptions.of(&posting)) {
                    (Some(corrects), ..) if batch.reason.is_empty() => {
                        format!("correction of {corrects}: {memo}")
                    }
                    (Some(corrects), ..) => {
                        format!("correction of {corrects}: {memo} ({})", batch.reason)
                    }
                    (None, Some(reason), _) => format!("manual entry: {reason}"),
                    (None, None, Some(described)) => format!("{memo}: {described}"),
                    (None, None, None) => memo.clone(),
                },
                line: posting.line.clone(),
                corrects,
            })
        });
        entries.collect()
    }

    fn spelt(&self, account: &Account) -> Account {
        match account {
            Account::CostCenter(key) => Account::CostCenter(
                self.tree.find(key).map_or(&**key, |center| self.tree.name(center)).to_owned(),
            ),
            Account::Pool(key) => Account::Pool(self.pools.get(key).unwrap_or(key).clone()),
            other => other.clone(),
        }
    }
}

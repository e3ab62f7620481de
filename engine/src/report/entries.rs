//! A period's postings as entries for a general ledger. Each has two sides, so it balances alone.

use chargebook_sdk::Date;

use super::statement::{entry_reason, pool_names};
use crate::calendar::Period;
use crate::facts::Entry;
use crate::ledger::{Account, Movements, Posted, Posting};
use crate::money::{Currency, Money};
use crate::program::ENTRY_STEP;
use crate::rules::{Rules, Tree};
use crate::{Error, Result};

pub struct Entries {
    pub tenant: String,
    pub period: Period,
    /// The period's last day, on which every entry is dated.
    pub date: Date,
    pub currency: Currency,
    pub entries: Vec<JournalEntry>,
}

pub struct JournalEntry {
    /// Once it is posted, this never changes and no other entry has it.
    pub id: String,
    pub posted: bool,
    /// Its names are as the period's statement has them, and not in lower case.
    pub debit: Account,
    pub credit: Account,
    pub amount: Money,
    pub description: String,
    pub line: Option<String>,
    pub corrects: Option<Period>,
}

impl Entries {
    /// `draft` has what a close would add to the `posted`. `manual` are the period's own entries.
    pub fn new(
        rules: &Rules,
        period: Period,
        posted: &[Posted],
        draft: Option<&Movements>,
        manual: &[Entry],
    ) -> Result<Self> {
        let (tenant, tree) = (&rules.tenant, Tree::new(&rules.cost_centers).map_err(Error::Rules)?);
        let pools = pool_names(rules);
        let spelt = |account: &Account| match account {
            Account::CostCenter(key) => Account::CostCenter(
                tree.find(key).map_or(&**key, |center| tree.name(center)).to_owned(),
            ),
            Account::Pool(key) => {
                Account::Pool(pools.get(&**key).copied().unwrap_or(key).to_owned())
            }
            other => other.clone(),
        };
        let entry = |id, posted, posting: &Posting, corrects: Option<Period>| {
            let memo = &posting.memo;
            let rule = memo.strip_prefix(ENTRY_STEP).and_then(|rest| rest.strip_prefix(' '));
            let description = match (corrects, rule.and_then(|rule| entry_reason(rule, manual))) {
                (Some(corrects), _) => format!("correction of {corrects}: {memo}"),
                (None, Some(reason)) => format!("manual entry: {reason}"),
                (None, None) => memo.clone(),
            };
            JournalEntry {
                id,
                posted,
                debit: spelt(&posting.debit),
                credit: spelt(&posting.credit),
                amount: posting.amount,
                description,
                line: posting.line.clone(),
                corrects,
            }
        };
        let posted = posted.iter().map(|Posted { leaf, number, for_period, posting, .. }| {
            let corrects = Some(*for_period).filter(|for_period| *for_period != period);
            entry(format!("{tenant}-{period}-{leaf}-{number}"), true, posting, corrects)
        });
        let drafted = draft.map(|movements| movements.postings(period)).unwrap_or_default();
        let drafted = drafted.iter().zip(1u64..).map(|(posting, number)| {
            entry(format!("DRAFT-{tenant}-{period}-{number}"), false, posting, None)
        });
        Ok(Self {
            tenant: tenant.clone(),
            period,
            date: Date::from_days(period.next().first_day().days() - 1),
            currency: rules.currency.clone(),
            entries: posted.chain(drafted).collect(),
        })
    }
}

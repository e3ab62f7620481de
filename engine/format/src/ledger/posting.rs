//! Accounts, and the postings that move money between them.

use std::collections::BTreeMap;
use std::fmt;

use chargebook_sdk::abi::fold;

use crate::calendar::Period;
use crate::cost_account::CostAccount;
use crate::money::Money;
use crate::party::Party;

/// Names are in lower case. A cost row's own code is as it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account {
    CostCenter(String),
    Pool(String),
    /// The other side of a cost.
    Cost(CostAccount),
    /// Both sides of a manual entry between cost centers pass through it, so it stays at zero.
    EntryClearing,
    /// What the customer with this key has been invoiced.
    Receivable(String),
    /// The other side of the lines on invoices. The cost centers keep their charges.
    Recharges,
    Markup,
    /// The tax on invoices.
    Tax,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CostCenter(name) => write!(f, "cost-center:{name}"),
            Self::Pool(name) => write!(f, "pool:{name}"),
            Self::Cost(CostAccount::Costs) => f.write_str("clearing:costs"),
            Self::Cost(CostAccount::Depreciation) => f.write_str("asset:depreciation"),
            Self::Cost(CostAccount::Disposals) => f.write_str("asset:disposals"),
            Self::Cost(CostAccount::Accruals) => f.write_str("liability:accruals"),
            Self::Cost(CostAccount::Payables) => f.write_str("liability:payables"),
            Self::Cost(CostAccount::Own(code)) => write!(f, "account:{code}"),
            Self::EntryClearing => f.write_str("clearing:entries"),
            Self::Receivable(customer) => write!(f, "receivable:{customer}"),
            Self::Recharges => f.write_str("income:recharges"),
            Self::Markup => f.write_str("income:markup"),
            Self::Tax => f.write_str("liability:tax"),
        }
    }
}

impl Account {
    pub fn of(party: Party<&str>) -> Self {
        match party {
            Party::CostCenter(name) => Self::CostCenter(fold(name).into_owned()),
            Party::Pool(name) => Self::Pool(fold(name).into_owned()),
            Party::Clearing => Self::EntryClearing,
        }
    }

    fn named(name: &str) -> Option<Self> {
        match name.split_once(':')? {
            ("cost-center", name) => Some(Self::CostCenter(name.to_owned())),
            ("pool", name) => Some(Self::Pool(name.to_owned())),
            ("clearing", "costs") => Some(Self::Cost(CostAccount::Costs)),
            ("asset", "depreciation") => Some(Self::Cost(CostAccount::Depreciation)),
            ("asset", "disposals") => Some(Self::Cost(CostAccount::Disposals)),
            ("liability", "accruals") => Some(Self::Cost(CostAccount::Accruals)),
            ("liability", "payables") => Some(Self::Cost(CostAccount::Payables)),
            ("account", code) => Some(Self::Cost(CostAccount::Own(code.to_owned()))),
            ("clearing", "entries") => Some(Self::EntryClearing),
            ("receivable", customer) => Some(Self::Receivable(customer.to_owned())),
            ("income", "recharges") => Some(Self::Recharges),
            ("income", "markup") => Some(Self::Markup),
            ("liability", "tax") => Some(Self::Tax),
            _ => None,
        }
    }
}

/// Moves a positive amount between two different accounts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Posting {
    pub debit: Account,
    pub credit: Account,
    pub amount: Money,
    pub memo: String,
    /// The id of the line that it posts, if it posts one.
    pub line: Option<String>,
}

/// A posting as the store holds it.
pub struct StoredPosting {
    pub debit: String,
    pub credit: String,
    /// In minor units.
    pub amount: String,
    pub memo: String,
    /// Empty if it posts no line.
    pub line: String,
}

impl Posting {
    /// A negative amount swaps the sides. An amount of zero, or one account twice, posts nothing.
    pub(super) fn new(
        debit: Account,
        credit: Account,
        amount: Money,
        memo: String,
        line: Option<String>,
    ) -> Option<Self> {
        if amount == Money::ZERO || debit == credit {
            None
        } else if amount < Money::ZERO {
            Some(Self { debit: credit, credit: debit, amount: amount.negated(), memo, line })
        } else {
            Some(Self { debit, credit, amount, memo, line })
        }
    }

    /// If it posts a cost: the pool's key, and the account on the other side.
    pub fn cost(&self) -> Option<(&str, &CostAccount)> {
        match (&self.debit, &self.credit) {
            (Account::Pool(pool), Account::Cost(account))
            | (Account::Cost(account), Account::Pool(pool)) => Some((pool, account)),
            _ => None,
        }
    }

    /// `None` unless it has two different accounts and a positive amount.
    pub fn from_stored(stored: StoredPosting) -> Option<Self> {
        let StoredPosting { debit, credit, amount, memo, line } = stored;
        let amount =
            Money::of_minor(amount.parse().ok()?).filter(|amount| *amount > Money::ZERO)?;
        let line = Some(line).filter(|line| !line.is_empty());
        Self::new(Account::named(&debit)?, Account::named(&credit)?, amount, memo, line)
    }
}

/// A posting in the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Posted {
    /// The leaf of the close or restatement, and the posting's place among those that it made.
    pub leaf: u64,
    pub number: u64,
    pub posted_in: Period,
    pub for_period: Period,
    pub posting: Posting,
}

impl Posted {
    /// Numbers the postings of one close or restatement.
    pub fn all(
        leaf: u64,
        posted_in: Period,
        for_period: Period,
        postings: impl Iterator<Item = Posting>,
    ) -> impl Iterator<Item = Self> {
        let posted = move |(posting, number)| Self { leaf, number, posted_in, for_period, posting };
        postings.zip(1..).map(posted)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Balance {
    pub debits: Money,
    pub credits: Money,
}

impl Balance {
    /// Debits less credits.
    pub fn net(self) -> Money {
        self.debits.minus(self.credits)
    }
}

/// Each account's balance.
#[derive(Clone, Debug, Default)]
pub struct Balances(pub BTreeMap<Account, Balance>);

impl Balances {
    pub fn add(&mut self, posting: &Posting) {
        self.0.entry(posting.debit.clone()).or_default().debits.add(posting.amount);
        self.0.entry(posting.credit.clone()).or_default().credits.add(posting.amount);
    }
}

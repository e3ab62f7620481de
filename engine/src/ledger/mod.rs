//! Double entry. Every movement of money becomes a [`Posting`], which balances by construction.

mod codes;
mod corrections;
mod credits;

use std::collections::BTreeMap;
use std::fmt;

use chargebook_sdk::abi::fold;
use chargebook_sdk::{Decimal, LocalHour};

pub use self::codes::AccountCodes;
pub use self::corrections::Version;
pub use self::credits::{CreditLimit, Netting, paid_for};
use crate::blob::Hash;
use crate::calendar::Period;
use crate::canonical;
use crate::codec::{Canonical, put_text};
use crate::money::{Money, shown};
use crate::rules::{Parents, Tree};

canonical! {
    #[derive(Default)]
    pub struct Line {
        /// As the book spells it, like `step` and `pool`.
        pub cost_center: String,
        pub step: String,
        pub rule: String,
        /// Empty for a manual entry between two cost centers.
        pub pool: String,
        /// In lower case, or empty.
        pub sku: String,
        pub dimensions: BTreeMap<String, String>,
        pub unit: String,
        pub quantity: Decimal,
        pub amount: Money,
        /// How much of it fell under which parents. With none, it lies wholly where its cost center
        /// was at the end of the period that it is for.
        pub parts: BTreeMap<Parents, Part> [since V2],
    }

    #[derive(Copy, Default)]
    pub struct Part {
        pub quantity: Decimal,
        pub amount: Money,
    }

    /// From one pool to another, by their keys.
    pub struct Transfer {
        pub step: String,
        pub from: String,
        pub to: String,
        pub amount: Money,
    }

    /// All that a run posts.
    #[derive(Default)]
    pub struct Movements as "chargebook/movements" {
        /// By the pool's key.
        pub costs: BTreeMap<String, Money>,
        pub transfers: Vec<Transfer>,
        pub lines: Vec<Line>,
    }
}

/// The same for the same period, cost center, step, rule, SKU and dimensions, in every run.
/// `dimensions` come in the order of their names.
pub(crate) fn line_id<'a>(
    period: Period,
    [center, step, rule, sku]: [&str; 4],
    dimensions: impl Iterator<Item = (&'a str, &'a str)>,
) -> String {
    let mut out = Vec::with_capacity(128);
    out.extend(b"chargebook/line/1\n");
    period.put(&mut out);
    [&fold(center), &fold(step), rule, sku].iter().for_each(|text| put_text(text, &mut out));
    dimensions.flat_map(|(name, value)| [name, value]).for_each(|text| put_text(text, &mut out));
    Hash::of(&out).short()
}

impl Part {
    pub(crate) fn add(&mut self, other: Self) {
        self.quantity = shown(self.quantity.scaled() + other.quantity.scaled());
        self.amount.add(other.amount);
    }
}

impl Line {
    /// Its parts, or if it has none, the whole of it under the parents that it had in that hour.
    pub fn parts_at(&self, tree: &Tree, hour: LocalHour) -> BTreeMap<Parents, Part> {
        if !self.parts.is_empty() {
            return self.parts.clone();
        }
        let parents = tree.find(&self.cost_center).map(|center| tree.parents(center, hour));
        let whole = Part { quantity: self.quantity, amount: self.amount };
        BTreeMap::from([(parents.unwrap_or_default(), whole)])
    }

    pub fn id(&self, period: Period) -> String {
        let dimensions =
            self.dimensions.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        line_id(period, [&self.cost_center, &self.step, &self.rule, &self.sku], dimensions)
    }

    /// What it is for, in a few words.
    fn memo(&self) -> String {
        let dimensions = self.dimensions.iter().map(|(name, value)| format!("{name}={value}"));
        let words = [&self.step, &self.rule, &self.sku].into_iter().cloned().chain(dimensions);
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

/// Names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account {
    CostCenter(String),
    Pool(String),
    /// The other side of every cost.
    CostClearing,
    /// Both sides of a manual entry between cost centers pass through it, so it stays at zero.
    EntryClearing,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CostCenter(name) => write!(f, "cost-center:{name}"),
            Self::Pool(name) => write!(f, "pool:{name}"),
            Self::CostClearing => f.write_str("clearing:costs"),
            Self::EntryClearing => f.write_str("clearing:entries"),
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

impl Account {
    fn named(name: &str) -> Option<Self> {
        match name.split_once(':')? {
            ("cost-center", name) => Some(Self::CostCenter(name.to_owned())),
            ("pool", name) => Some(Self::Pool(name.to_owned())),
            ("clearing", "costs") => Some(Self::CostClearing),
            ("clearing", "entries") => Some(Self::EntryClearing),
            _ => None,
        }
    }
}

impl Posting {
    /// From its stored form, in which the amount is in minor units.
    pub fn stored([debit, credit, amount, memo, line]: [String; 5]) -> Option<Self> {
        let amount =
            Money::of_minor(amount.parse().ok()?).filter(|amount| *amount > Money::ZERO)?;
        Self::new(
            Account::named(&debit)?,
            Account::named(&credit)?,
            amount,
            memo,
            Some(line).filter(|line| !line.is_empty()),
        )
    }

    /// A negative amount swaps the sides, and nothing is posted for none.
    fn new(
        debit: Account,
        credit: Account,
        amount: Money,
        memo: String,
        line: Option<String>,
    ) -> Option<Self> {
        let (debit, credit, amount) = if amount < Money::ZERO {
            (credit, debit, amount.negated())
        } else {
            (debit, credit, amount)
        };
        (amount != Money::ZERO && debit != credit).then_some(Self {
            debit,
            credit,
            amount,
            memo,
            line,
        })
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
    pub fn all(
        leaf: u64,
        posted_in: Period,
        for_period: Period,
        movements: &Movements,
    ) -> Vec<Self> {
        let postings = movements.postings(for_period).into_iter().zip(1..);
        postings
            .map(|(posting, number)| Self { leaf, number, posted_in, for_period, posting })
            .collect()
    }
}

/// `cost + transferred = charged + residual`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PoolTotal {
    pub cost: Money,
    pub transferred: Money,
    pub charged: Money,
    pub residual: Money,
}

impl Movements {
    /// `period` is the one that they are for, which a correction is not posted in.
    pub(crate) fn postings(&self, period: Period) -> Vec<Posting> {
        self.postings_with_parents(period).map(|(posting, _)| posting).collect()
    }

    /// A line has a posting for each of its parts, which comes with that part's parents.
    pub(crate) fn postings_with_parents(
        &self,
        period: Period,
    ) -> impl Iterator<Item = (Posting, Option<&Parents>)> {
        let pool = |name: &str| {
            if name.is_empty() {
                Account::EntryClearing
            } else {
                Account::Pool(fold(name).into_owned())
            }
        };
        let costs = self.costs.iter().map(move |(name, cost)| {
            Posting::new(pool(name), Account::CostClearing, *cost, "cost".to_owned(), None)
        });
        let transfers = self.transfers.iter().map(move |transfer| {
            Posting::new(
                pool(&transfer.to),
                pool(&transfer.from),
                transfer.amount,
                format!("{} transfer", transfer.step),
                None,
            )
        });
        let lines = self.lines.iter().flat_map(move |line| {
            let whole = line.parts.is_empty().then_some((line.amount, None));
            let parts = line.parts.iter().map(|(parents, part)| (part.amount, Some(parents)));
            whole.into_iter().chain(parts).filter_map(move |(amount, parents)| {
                let center = Account::CostCenter(fold(&line.cost_center).into_owned());
                let memo = match parents.filter(|_| line.parts.len() > 1) {
                    Some(parents) if parents.is_empty() => {
                        format!("{}, with no parent", line.memo())
                    }
                    Some(parents) => format!("{}, under {}", line.memo(), parents.join(" in ")),
                    None => line.memo(),
                };
                let id = Some(line.id(period));
                Some((Posting::new(center, pool(&line.pool), amount, memo, id)?, parents))
            })
        });
        costs.chain(transfers).flatten().map(|posting| (posting, None)).chain(lines)
    }

    /// By key. The residual is the movement on the pool's account.
    pub(crate) fn pools(&self) -> BTreeMap<String, PoolTotal> {
        let mut pools: BTreeMap<String, PoolTotal> = BTreeMap::new();
        self.costs
            .iter()
            .for_each(|(pool, cost)| pools.entry(pool.clone()).or_default().cost.add(*cost));
        for transfer in &self.transfers {
            pools.entry(transfer.to.clone()).or_default().transferred.add(transfer.amount);
            pools
                .entry(transfer.from.clone())
                .or_default()
                .transferred
                .add(transfer.amount.negated());
        }
        for line in self.lines.iter().filter(|line| !line.pool.is_empty()) {
            pools.entry(fold(&line.pool).into_owned()).or_default().charged.add(line.amount);
        }
        pools
            .values_mut()
            .for_each(|pool| pool.residual = pool.cost.plus(pool.transferred).minus(pool.charged));
        pools
    }
}

/// Each account's debits and credits.
pub(crate) fn balances<'a>(
    postings: impl IntoIterator<Item = &'a Posting>,
) -> BTreeMap<&'a Account, (Money, Money)> {
    let mut balances: BTreeMap<&Account, (Money, Money)> = BTreeMap::new();
    for posting in postings {
        balances.entry(&posting.debit).or_default().0.add(posting.amount);
        balances.entry(&posting.credit).or_default().1.add(posting.amount);
    }
    balances
}

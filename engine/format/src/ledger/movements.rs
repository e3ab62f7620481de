//! All the money that a run moves, and the postings that follow from it.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;

use super::invoice::Invoice;
use super::line::Line;
use super::lines::{Lines, put_in_pieces};
use super::posting::{Account, Posting};
use crate::calendar::Period;
use crate::codec::{Canonical, Layout};
use crate::cost_account::{CostAccount, CostCredits};
use crate::money::Money;
use crate::party::Party;
use crate::rules::Parents;
use crate::{canonical, canonical_field};

canonical! {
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
        pub lines: Lines,
        /// What a close or restatement issued. A run has none, so no number is in its digest.
        pub invoices: Vec<Invoice> [since V2],
        pub cost_credits: CostCredits [since V2],
    }
}

/// `cost + transferred = charged + residual`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolTotal {
    pub cost: Money,
    pub transferred: Money,
    pub charged: Money,
    pub residual: Money,
}

/// A posting, with what it posts.
pub struct TracedPosting<'a> {
    pub posting: Posting,
    /// `None` for a cost, a transfer or an invoice.
    pub line: Option<&'a Line>,
    /// The parents of the line's part, if the line has parts.
    pub parents: Option<&'a Parents>,
}

impl Movements {
    /// `period` is the period that the movements are for. A correction is posted in a later one.
    pub fn postings(&self, period: Period) -> impl Iterator<Item = Posting> {
        self.traced_postings(period).map(|traced| traced.posting)
    }

    /// Gives `consume` the bytes that `put_in` writes, a piece at a time.
    pub(crate) fn put_in_pieces(&self, layout: Layout, mut consume: impl FnMut(&[u8])) {
        let Self { costs, transfers, lines, invoices, cost_credits } = self;
        let out = &mut Vec::new();
        costs.put_in(layout, out);
        transfers.put_in(layout, out);
        consume(out);
        put_in_pieces(lines.iter(), layout, &mut consume);
        out.clear();
        canonical_field!(put invoices, layout, out, V2);
        canonical_field!(put cost_credits, layout, out, V2);
        consume(out);
    }

    /// The postings of the costs, then of the transfers, then of the lines, then of the invoices.
    pub fn traced_postings(&self, period: Period) -> impl Iterator<Item = TracedPosting<'_>> {
        let costs = self.costs_by_account().into_iter().filter_map(|((pool, account), cost)| {
            let memo = match account {
                CostAccount::Depreciation => "depreciation",
                CostAccount::Disposals => "disposal",
                CostAccount::Accruals => "accrual",
                _ => "cost",
            };
            Posting::new(pool_account(&pool), Account::Cost(account), cost, memo.to_owned(), None)
        });
        let transfers = self.transfers.iter().filter_map(|Transfer { step, from, to, amount }| {
            let memo = format!("{step} transfer");
            Posting::new(pool_account(to), pool_account(from), *amount, memo, None)
        });
        let of_no_line = |posting| TracedPosting { posting, line: None, parents: None };
        let lines = self.lines.iter().flat_map(move |line| line_postings(line, period));
        let invoices = self.invoices.iter().flat_map(Invoice::postings).map(of_no_line);
        costs.chain(transfers).map(of_no_line).chain(lines).chain(invoices)
    }

    /// The `cost_credits`, with the rest of each pool's cost under [`CostAccount::Costs`].
    fn costs_by_account(&self) -> CostCredits {
        let mut all = self.cost_credits.clone();
        let others = self.cost_credits.iter().map(|((pool, _), part)| (pool, part.negated()));
        for (pool, amount) in self.costs.iter().map(|(pool, cost)| (pool, *cost)).chain(others) {
            all.entry((pool.clone(), CostAccount::Costs)).or_default().add(amount);
        }
        all
    }

    /// By key. The residual is the movement on the pool's account.
    pub fn pools(&self) -> BTreeMap<String, PoolTotal> {
        let mut pools: BTreeMap<String, PoolTotal> = BTreeMap::new();
        for (pool, cost) in &self.costs {
            pools.entry(pool.clone()).or_default().cost.add(*cost);
        }
        for Transfer { from, to, amount, .. } in &self.transfers {
            pools.entry(to.clone()).or_default().transferred.add(*amount);
            pools.entry(from.clone()).or_default().transferred.add(amount.negated());
        }
        for lines in self.lines.chunk_by(|one, next| one.pool == next.pool) {
            if let Party::Pool(pool) = lines[0].counterparty() {
                let charged = lines.iter().map(|line| line.amount).sum();
                pools.entry(fold(pool).into_owned()).or_default().charged.add(charged);
            }
        }
        for pool in pools.values_mut() {
            pool.residual = pool.cost.plus(pool.transferred).minus(pool.charged);
        }
        pools
    }
}

fn pool_account(pool: &str) -> Account {
    Account::of(Party::of_pool_field(pool))
}

/// A posting for each of the line's parts, or one for the whole of a line that has none.
fn line_postings(line: &Line, period: Period) -> impl Iterator<Item = TracedPosting<'_>> {
    let whole = line.parts.is_empty().then_some((line.amount, None));
    let parts = line.parts.iter().map(|(parents, part)| (part.amount, Some(parents)));
    whole.into_iter().chain(parts).filter_map(move |(amount, parents)| {
        let memo = match parents.filter(|_| line.parts.len() > 1) {
            Some(parents) if parents.is_empty() => format!("{}, with no parent", line.memo()),
            Some(parents) => format!("{}, under {}", line.memo(), parents.join(" in ")),
            None => line.memo(),
        };
        let debit = Account::of(Party::CostCenter(&line.cost_center));
        let credit = Account::of(line.counterparty());
        let posting = Posting::new(debit, credit, amount, memo, Some(line.id(period)))?;
        Some(TracedPosting { posting, line: Some(line), parents })
    })
}

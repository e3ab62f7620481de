//! A period's statement: its pools, its lines, and each cost center's bill rolled up the tree.

use std::io::{self, BufWriter, Write};

use crate::Figure;
use std::borrow::Cow;
use std::collections::BTreeMap;

use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::codec::{Canonical, Document};
use chargebook_format::ledger::{Lines, Movements, PoolTotal};
use chargebook_format::money::Currency;
use chargebook_format::record::{Acceptance, AcceptanceIndex, Blocker, BlockerKind, Run};
use chargebook_format::rules::{Rules, Tree};
use chargebook_format::scaled::Amount;
use chargebook_format::{Error, Result};
use chargebook_sandbox::memory;
use chargebook_sdk::abi::fold;
use serde::Serialize;

use crate::line_row::{LineRow, Restatement};
use crate::roll_up::RollUp;
use crate::statement_lines::{LineBatch, StatementLines};
use crate::subtree::Subtree;
use crate::{CostCenterRow, Showback};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Draft,
    Closed,
    /// A closed period, recomputed by its latest restatement.
    Corrected,
    /// The corrections of one restatement, alone.
    Restated,
}

/// What restating an earlier period posted into this one.
#[derive(Clone, Debug)]
pub struct Correction {
    pub corrects: Period,
    pub movements: Movements,
    pub spellings: BTreeMap<String, String>,
    /// `None` until it is posted.
    pub restatement: Option<Restatement>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Statement {
    pub tenant: String,
    pub period: Period,
    pub currency: String,
    pub status: Status,
    pub total: Figure,
    /// Parents before their children.
    pub cost_centers: Vec<CostCenterRow>,
    #[schemars(with = "Vec<LineRow>")]
    pub lines: StatementLines,
    pub pools: Vec<PoolRow>,
    /// What the corrections of each earlier period moved in all pools together.
    #[serde(skip)]
    pub pool_corrections: Vec<PoolRow>,
    /// The sum of the pools and their corrections. What it has charged is the statement's total.
    #[serde(skip)]
    pub corrected_pools: PoolRow,
    /// What the pools' costs were for, in the order of the pools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub costs: Vec<PoolDescription>,
    #[serde(skip)]
    pub is_narrowed: bool,
    /// Whether its reader may not see the blockers and the counts, which are the whole tenant's.
    #[serde(skip)]
    pub is_limited: bool,
    pub blockers: Vec<Blocker>,
    pub accepted: Vec<AcceptedRow>,
    /// The period in which a restatement posted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub posted_in: Option<Period>,
    pub records: u64,
    pub evaluations: u64,
    pub digest: Hash,
    /// Covers the digest, the corrections and the blockers. With neither of those, it is the digest.
    pub review: Hash,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PoolRow {
    pub name: String,
    pub cost: Figure,
    pub transferred: Figure,
    pub charged: Figure,
    pub residual: Figure,
}

impl PoolRow {
    /// Its cost, with what other pools and units passed on to it, and less what it passed on.
    pub fn to_recover(&self) -> Figure {
        [self.cost, self.transferred].into_iter().map(Figure::amount).sum::<Amount>().into()
    }
}

/// What a pool's costs were for. It has no amounts, since a team must not learn a pool's totals.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PoolDescription {
    /// In lower case.
    pub pool: String,
    /// The descriptions of its largest costs. A narrowed statement has only those that are public.
    pub description: String,
    /// The same of its public costs, for a bill that is handed to a team.
    #[serde(skip)]
    pub public: Option<String>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AcceptedRow {
    pub kind: BlockerKind,
    pub message: String,
    pub reason: String,
}

impl AcceptedRow {
    pub(crate) fn of(blocker: &Blocker, accepted: &AcceptanceIndex<'_>) -> Option<Self> {
        let reason = accepted.covering(blocker).first()?.reason.clone();
        Some(Self { kind: blocker.kind, message: blocker.message.clone(), reason })
    }
}

/// By its key, each pool as the first of its steps spells it.
pub(super) fn pool_names(rules: &Rules) -> BTreeMap<Cow<'_, str>, &str> {
    rules.steps.iter().rev().map(|step| (fold(&step.pool), step.pool.as_str())).collect()
}

impl Status {
    pub fn words(self) -> &'static str {
        match self {
            Self::Draft => "draft",
            Self::Closed => "closed",
            Self::Corrected => "closed, as corrected",
            Self::Restated => "restated",
        }
    }
}

impl PoolRow {
    pub(crate) fn new(name: &str, total: PoolTotal, currency: &Currency) -> Self {
        Self {
            name: name.to_owned(),
            cost: Figure::money(total.cost, currency),
            transferred: Figure::money(total.transferred, currency),
            charged: Figure::money(total.charged, currency),
            residual: Figure::money(total.residual, currency),
        }
    }
}

/// Transfers between the pools cancel out.
fn sum_of_pools<'a>(pools: impl IntoIterator<Item = &'a PoolTotal>) -> PoolTotal {
    let mut sum = PoolTotal::default();
    for pool in pools {
        sum.cost.add(pool.cost);
        sum.charged.add(pool.charged);
        sum.residual.add(pool.residual);
    }
    sum
}

/// A review id that also covers these items, if there are any.
fn review<T: Canonical>(so_far: Hash, items: &[T]) -> Hash {
    if items.is_empty() {
        return so_far;
    }
    let mut out = b"chargebook/review\n".to_vec();
    so_far.put(&mut out);
    for item in items {
        item.put(&mut out);
    }
    Hash::of(&out)
}

/// Adds lines for that period to the `roll_up`, and returns what of them falls inside the `subtree`.
fn roll_up_lines<'a>(
    roll_up: &mut RollUp<'a>,
    subtree: &Subtree<'_>,
    lines: &'a Lines,
    period: Period,
) -> Result<Lines> {
    let last_hour = period.last_hour();
    let mut narrowed = Vec::new();
    for own in lines.chunk_by(|one, next| one.cost_center == next.cost_center) {
        let center = subtree.tree.find(&own[0].cost_center);
        for line in own {
            memory::check()?;
            let inside = roll_up.add(line, center, last_hour).filter(|_| !subtree.is_whole());
            narrowed.extend(inside.map(|part| line.cut_to(part)));
        }
    }
    Ok(if subtree.is_whole() { lines.clone() } else { narrowed.into() })
}

impl Statement {
    /// A generic caller would compile the serializer in its own crate, which is less optimised, and
    /// where a long statement takes several times as long.
    #[inline(never)]
    pub fn write_pretty_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 18, out);
        serde_json::to_writer_pretty(&mut out, self)?;
        out.flush()
    }

    /// With the blockers that come from other periods too, and those that are accepted set apart.
    #[must_use]
    pub fn with_blockers(mut self, others: &[Blocker], accepted: &[Acceptance]) -> Self {
        self.blockers.extend_from_slice(others);
        self.blockers.sort_by_key(|blocker| blocker.kind);
        self.review = review(self.review, &self.blockers);
        let accepted = &AcceptanceIndex::of(accepted);
        self.accepted =
            self.blockers.iter().filter_map(|blocker| AcceptedRow::of(blocker, accepted)).collect();
        self.blockers.retain(|blocker| !accepted.covers(blocker));
        self
    }

    /// With `only`, it holds that cost center and all below it, and nothing about any other.
    pub fn new(
        rules: &Rules,
        run: &Run,
        status: Status,
        corrections: &[Correction],
        only: Option<&str>,
    ) -> Result<Self> {
        let period = run.period();
        let currency = &rules.currency;
        let tree = Tree::new(&rules.cost_centers).map_err(Error::Rules)?;
        let subtree = Subtree::new(&tree, period, only)?;
        let none = Movements::default();
        let own = if status == Status::Restated { &none } else { &run.movements };

        let mut roll_up = RollUp::new(&subtree, run.engine.splits_lines_at_moves());
        let digest = run.digest();
        // Invoices are salted and dated, and are no part of what is reviewed here.
        let reviewed =
            |late: &Correction| Movements { invoices: Vec::new(), ..late.movements.clone() }.hash();
        let corrected: Vec<(Period, Hash)> =
            corrections.iter().map(|late| (late.corrects, reviewed(late))).collect();
        let mut batches = Vec::new();
        for late in [None].into_iter().chain(corrections.iter().map(Some)) {
            let all = &late.map_or(own, |late| &late.movements).lines;
            let lines_period = late.map_or(period, |late| late.corrects);
            let restatement = late.and_then(|late| late.restatement.as_ref());
            batches.push(LineBatch {
                lines: roll_up_lines(&mut roll_up, &subtree, all, lines_period)?,
                period: lines_period,
                is_correction: late.is_some(),
                restatement: restatement.map(|it| it.seen_from(&subtree)),
                spellings: late.map_or(&run.spellings, |late| &late.spellings).clone(),
            });
        }
        let lines = StatementLines::new(batches, &tree, currency);

        let whole = only.is_none() && status != Status::Restated;
        let mut pools = if whole { own.pools() } else { BTreeMap::new() };
        let names = pool_names(rules);
        if whole {
            for key in names.keys() {
                pools.entry(key.to_string()).or_default();
            }
        }
        let mut corrected_pools: BTreeMap<Period, Vec<PoolTotal>> = BTreeMap::new();
        for late in corrections.iter().filter(|_| whole) {
            let totals = late.movements.pools().into_values();
            corrected_pools.entry(late.corrects).or_default().extend(totals);
        }
        let correction_row = |(period, pools): (&Period, &Vec<PoolTotal>)| {
            PoolRow::new(&format!("Corrections of {period}"), sum_of_pools(pools), currency)
        };
        let with_corrections = pools.values().chain(corrected_pools.values().flatten());
        let row = |(key, total): (&String, &PoolTotal)| {
            PoolRow::new(names.get(key.as_str()).unwrap_or(&key.as_str()), *total, currency)
        };
        Ok(Self {
            tenant: rules.tenant.clone(),
            period,
            currency: currency.code.clone(),
            status,
            total: lines.totals().total,
            cost_centers: roll_up.rows(currency, &Showback::new(rules, period)?),
            lines,
            pools: pools.iter().map(row).collect(),
            pool_corrections: corrected_pools.iter().map(correction_row).collect(),
            corrected_pools: PoolRow::new("Total", sum_of_pools(with_corrections), currency),
            costs: Vec::new(),
            is_narrowed: only.is_some(),
            is_limited: false,
            blockers: run.blockers.clone(),
            accepted: Vec::new(),
            posted_in: None,
            records: run.records(),
            evaluations: run.evaluations(),
            digest,
            review: review(digest, &corrected),
        })
    }
}

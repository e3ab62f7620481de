//! The statement of a range: the sum of its months' statements, for each cost center and pool.

use std::collections::BTreeMap;

use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::ledger::PoolTotal;
use chargebook_format::money::{Currency, Money};
use chargebook_format::record::Blocker;
use chargebook_format::rules::{Rules, Tree};
use chargebook_format::{Error, Result};
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::Serialize;

use crate::range_teams::RangeTeams;
use crate::{Coverage, Figure, LineRow, PoolRow, Statement, Status};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RangeStatement {
    pub tenant: String,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub currency: String,
    /// Whether each month has its own lines alone, as its latest restatement has them.
    pub corrected: bool,
    pub total: Figure,
    /// The months that are counted, in order. Each `by_month` has an amount for each of them.
    pub statements: Vec<MonthTotal>,
    /// Parents before their children.
    pub cost_centers: Vec<RangeCostCenter>,
    /// What the total has beyond the `rolled_up` of the cost centers with no parent.
    pub moves: Vec<RangeMove>,
    pub lines: Vec<InMonth<LineRow>>,
    pub pools: Vec<PoolRow>,
    /// What the corrections of each earlier period moved in all pools together.
    #[serde(skip)]
    pub pool_corrections: Vec<PoolRow>,
    /// The sum of the pools and their corrections. What it has charged is the total.
    #[serde(skip)]
    pub corrected_pools: PoolRow,
    /// The part of the total that is corrections, which `pools` leaves out.
    pub corrections: Figure,
    pub blockers: Vec<InMonth<Blocker>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MonthTotal {
    pub period: Period,
    pub status: Status,
    pub total: Figure,
    pub digest: Hash,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}InMonth")]
pub struct InMonth<T> {
    pub period: Period,
    #[serde(flatten)]
    pub item: T,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RangeCostCenter {
    pub name: String,
    /// In the last month that lists it.
    pub parent: Option<String>,
    #[serde(skip)]
    pub depth: usize,
    /// Its own lines.
    pub amount: Figure,
    pub amount_by_month: Vec<Figure>,
    /// Its own lines, the `rolled_up` of those directly below it, and its `moves`.
    pub rolled_up: Figure,
    pub rolled_up_by_month: Vec<Figure>,
    pub moves: Vec<RangeMove>,
    /// The months in which its own lines are only shown.
    pub showback_in: Vec<Period>,
}

/// What a team owes from its time under a parent, if it is listed elsewhere; or, negative, what
/// one that is listed there owes from its time elsewhere.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RangeMove {
    pub cost_center: String,
    pub amount: Figure,
    pub by_month: Vec<Figure>,
    /// Whether the team is listed there, so that the amount is taken out.
    pub is_below: bool,
}

/// A cost center's or a move's amount in each month.
type ByMonth = Vec<Figure>;

/// The months' rows of cost centers, added up. The keys are places among the teams.
struct Sums {
    amounts: Vec<ByMonth>,
    rolled_up: Vec<ByMonth>,
    showback_in: Vec<Vec<Period>>,
    /// By the parent, or `None` for the top level, and then by the team that moved.
    moves: BTreeMap<Option<usize>, BTreeMap<usize, ByMonth>>,
}

impl Sums {
    fn new(statements: &[Statement], teams: &RangeTeams, zero: Figure) -> Self {
        let zeros = vec![zero; statements.len()];
        let mut amounts = vec![zeros.clone(); teams.teams.len()];
        let mut rolled_up = amounts.clone();
        let mut showback_in = vec![Vec::new(); teams.teams.len()];
        let mut moves: BTreeMap<_, BTreeMap<usize, ByMonth>> = BTreeMap::new();
        for (month, (statement, rows)) in statements.iter().zip(&teams.rows).enumerate() {
            let mut transfer = |team: usize, amount: Figure, from, to| {
                for (parent, amount) in [(from, zero.minus(amount)), (to, amount)] {
                    let of_parent = moves.entry(parent).or_default();
                    let sum = &mut of_parent.entry(team).or_insert_with(|| zeros.clone())[month];
                    *sum = sum.plus(amount);
                }
            };
            let centers = statement.cost_centers.iter().zip(rows);
            let places: BTreeMap<&String, usize> =
                centers.clone().map(|(center, row)| (&center.name, row.team)).collect();
            for (center, row) in centers {
                amounts[row.team][month] = amounts[row.team][month].plus(center.amount);
                rolled_up[row.team][month] = rolled_up[row.team][month].plus(center.rolled_up);
                showback_in[row.team].extend(center.showback.then_some(statement.period));
                let listed_under = teams.teams[row.team].parent;
                if listed_under != row.parent {
                    transfer(row.team, center.rolled_up, listed_under, row.parent);
                }
                // A team's moves add up to nothing, with those of the top level, which has no row.
                for moved in &center.moves {
                    if let Some(team) = places.get(&moved.cost_center) {
                        transfer(*team, moved.amount, None, Some(row.team));
                    }
                }
            }
        }
        Self { amounts, rolled_up, showback_in, moves }
    }

    fn moves_of(&self, parent: Option<usize>, teams: &RangeTeams, zero: Figure) -> Vec<RangeMove> {
        let moves = self.moves.get(&parent).into_iter().flatten();
        let moves = moves.filter(|(_, by_month)| by_month.iter().any(|amount| !amount.is_zero()));
        let row = |(team, by_month): (&usize, &ByMonth)| RangeMove {
            cost_center: teams.teams[*team].name.clone(),
            amount: sum(by_month, zero),
            by_month: by_month.clone(),
            is_below: teams.teams[*team].parent == parent,
        };
        moves.map(row).collect()
    }
}

fn sum(amounts: &[Figure], zero: Figure) -> Figure {
    amounts.iter().copied().fold(zero, Figure::plus)
}

fn add_pool(sum: &mut PoolRow, more: &PoolRow) {
    sum.cost = sum.cost.plus(more.cost);
    sum.transferred = sum.transferred.plus(more.transferred);
    sum.charged = sum.charged.plus(more.charged);
    sum.residual = sum.residual.plus(more.residual);
}

fn empty_pool(name: &str, currency: &Currency) -> PoolRow {
    PoolRow::new(name, PoolTotal::default(), currency)
}

/// The sum of the rows of each name, which is spelt as its last row has it.
fn pool_sums<'a>(
    rows: impl DoubleEndedIterator<Item = &'a PoolRow>,
    currency: &Currency,
) -> Vec<PoolRow> {
    let mut sums = BTreeMap::new();
    for row in rows.rev() {
        add_pool(
            sums.entry(fold(&row.name)).or_insert_with(|| empty_pool(&row.name, currency)),
            row,
        );
    }
    sums.into_values().collect()
}

impl RangeStatement {
    /// `statements` are those of the counted months, in order, and `rules` are the last one's.
    pub fn new(
        coverage: Coverage,
        rules: &Rules,
        statements: Vec<Statement>,
        corrected: bool,
    ) -> Result<Self> {
        let currency = &rules.currency;
        let zero = Figure::money(Money::ZERO, currency);
        let tree = Tree::new(&rules.cost_centers).map_err(Error::Rules)?;
        let names = Vec::from_iter(statements.iter().map(|statement| {
            statement.cost_centers.iter().map(|it| (it.name.as_str(), it.depth)).collect()
        }));
        let teams = RangeTeams::new(&names, &tree);
        let sums = Sums::new(&statements, &teams, zero);
        let cost_center = |&place: &usize| {
            let team = &teams.teams[place];
            RangeCostCenter {
                name: team.name.clone(),
                parent: team.parent.map(|parent| teams.teams[parent].name.clone()),
                depth: team.depth,
                amount: sum(&sums.amounts[place], zero),
                amount_by_month: sums.amounts[place].clone(),
                rolled_up: sum(&sums.rolled_up[place], zero),
                rolled_up_by_month: sums.rolled_up[place].clone(),
                moves: sums.moves_of(Some(place), &teams, zero),
                showback_in: sums.showback_in[place].clone(),
            }
        };
        let pools = pool_sums(statements.iter().flat_map(|month| &month.pools), currency);
        let pool_corrections =
            pool_sums(statements.iter().flat_map(|month| &month.pool_corrections), currency);
        let mut corrected_pools = empty_pool("Total", currency);
        for month in &statements {
            add_pool(&mut corrected_pools, &month.corrected_pools);
        }
        let mut range = Self {
            tenant: rules.tenant.clone(),
            coverage,
            currency: currency.code.clone(),
            corrected,
            total: zero,
            statements: Vec::new(),
            cost_centers: teams.order.iter().map(cost_center).collect(),
            moves: sums.moves_of(None, &teams, zero),
            lines: Vec::new(),
            pools,
            pool_corrections,
            corrected_pools,
            corrections: zero,
            blockers: Vec::new(),
        };
        for Statement { period, status, total, digest, lines, blockers, .. } in statements {
            range.corrections =
                lines.totals().corrections.into_iter().fold(range.corrections, Figure::plus);
            range.total = range.total.plus(total);
            range.statements.push(MonthTotal { period, status, total, digest });
            range.lines.extend(lines.iter().map(|item| InMonth { period, item }));
            range.blockers.extend(blockers.into_iter().map(|item| InMonth { period, item }));
        }
        Ok(range)
    }
}

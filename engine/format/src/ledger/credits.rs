//! Credits for disputed lines. Usage that is later amended away must not be refunded twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_sdk::abi::fold;

use super::line::{Line, LineItem};
use super::line_kind::{ENTRY_STEP, LineKind};
use super::parts::Part;
use crate::money::Money;
use crate::rules::Tree;
use crate::scaled::Proportions;

impl Line {
    /// Whether both are one team's lines on the same usage: one SKU and set of dimensions, in one
    /// pool. A line with no SKU, such as a share or a fee, stands alone.
    pub fn is_on_usage_of(&self, other: &Self, tree: &Tree) -> bool {
        self.sku == other.sku
            && self.dimensions == other.dimensions
            && (!self.sku.is_empty()
                || (self.rule == other.rule && is_same_name(&self.step, &other.step)))
            && self.is_in_pool_of(other, tree)
    }

    /// Whether both are one team's lines in one pool.
    pub fn is_in_pool_of(&self, other: &Self, tree: &Tree) -> bool {
        let is_same_team = || {
            is_same_name(&self.cost_center, &other.cost_center)
                || tree
                    .find(&self.cost_center)
                    .is_some_and(|center| Some(center) == tree.find(&other.cost_center))
        };
        is_same_name(&self.pool, &other.pool) && is_same_team()
    }
}

fn is_same_name(name: &str, other: &str) -> bool {
    name == other || fold(name) == fold(other)
}

/// What `lines` charge the team for the usage of the `disputed` line, net.
pub fn paid_for<'a>(
    disputed: &Line,
    lines: impl IntoIterator<Item = &'a Line>,
    tree: &Tree,
) -> Money {
    let same = lines.into_iter().filter(|line| line.is_on_usage_of(disputed, tree));
    same.map(|line| line.amount).sum()
}

/// What a team pays for the usage of a disputed line.
pub struct Paid {
    /// When the line was credited.
    pub then: Money,
    pub now: Money,
}

/// Sets credits, one after another, against the fall in what their usage costs.
#[derive(Default)]
pub struct Netting<'a> {
    earlier: Vec<(&'a Line, Money)>,
}

impl<'a> Netting<'a> {
    /// How much of a `credit` the team has since had in another way, by paying less for the usage.
    pub fn net(&mut self, line: &'a Line, credit: Money, paid: Paid, tree: &Tree) -> Money {
        let same = self.earlier.iter().filter(|(other, _)| other.is_on_usage_of(line, tree));
        let fall = paid.then.minus(paid.now).minus(same.map(|(_, netted)| *netted).sum());
        let netted = fall.min(credit).max(Money::ZERO);
        self.count(line, netted);
        netted
    }

    /// Counts a part of the fall that a credit on the line has been reduced by already.
    pub fn count(&mut self, line: &'a Line, netted: Money) {
        self.earlier.push((line, netted));
    }
}

/// What may still be credited for a line.
pub struct CreditLimit<'a> {
    pub line: &'a Line,
    /// All the lines of its period, as last computed.
    pub lines: &'a [Line],
    pub tree: &'a Tree,
    /// For a price line, what the team paid for just the usage that the line charged.
    pub paid_for_own_usage: Option<Money>,
    /// The credits that stand on that period's lines.
    pub credits: &'a [(&'a Line, Money)],
}

impl CreditLimit<'_> {
    /// No more than the line, if that is a charge; than the team paid for its usage, net; or than
    /// the team paid to its pool. Earlier credits count against each.
    pub fn left(&self) -> Money {
        let Self { line, lines, tree, .. } = *self;
        let credited = |concerns: &dyn Fn(&Line) -> bool| -> Money {
            self.credits
                .iter()
                .filter(|(other, _)| concerns(other))
                .map(|(_, amount)| *amount)
                .sum()
        };
        let on_line = credited(&|other| {
            other.is_on_usage_of(line, tree)
                && other.rule == line.rule
                && is_same_name(&other.step, &line.step)
        });
        let mut limits = Vec::new();
        if line.amount >= Money::ZERO || line.kind().is_manual() {
            limits.push(line.amount.minus(on_line));
        }
        limits.extend(self.paid_for_own_usage.map(|paid| paid.minus(on_line)));
        if !line.sku.is_empty() {
            let on_usage = credited(&|other| other.is_on_usage_of(line, tree));
            limits.push(paid_for(line, lines, tree).minus(on_usage));
        }
        if !line.kind().is_manual() {
            let in_pool =
                |other: &Line| !other.kind().is_manual() && other.is_in_pool_of(line, tree);
            let paid: Money =
                lines.iter().filter(|line| in_pool(line)).map(|line| line.amount).sum();
            limits.push(paid.minus(credited(&in_pool)));
        }
        limits.into_iter().min().unwrap_or_default().max(Money::ZERO)
    }
}

impl Line {
    /// A line of a manual entry that takes `amount` of this line's credit back, where the credit went.
    pub fn taken_back(&self, dispute: u64, amount: Money) -> Self {
        let proportions: Proportions = self.parts.values().map(|part| part.amount).collect();
        let parts = amount.spread(&proportions).map(|amount| Part { amount, ..Part::default() });
        Self {
            cost_center: self.cost_center.clone(),
            item: Arc::new(LineItem {
                step: ENTRY_STEP.to_owned(),
                rule: LineKind::TakenBack { dispute }.rule().into_owned(),
                pool: self.pool.clone(),
                ..LineItem::default()
            }),
            amount,
            parts: BTreeMap::from_iter(self.parts.keys().cloned().zip(parts)).into(),
            ..Self::default()
        }
    }
}

//! A run's lines, regrouped as a cloud bill has them: usage at a list price and a net one, spot
//! apart, and commitments bought and then used. Each cost center is billed the sum of its lines.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::run::RecordedRun;
use chargebook_format::Result;
use chargebook_format::calendar::Period;
use chargebook_format::ledger::Dimensions;
use chargebook_format::money::{Currency, Money};
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sdk::Decimal;

use crate::subtree::Subtree;
use crate::{Figure, Statement};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChargeKind {
    OnDemand,
    Spot,
    /// A cost center's part of a commitment: what it used, and for the holder what nobody did.
    Purchase,
    Covered,
    Unused,
    Fee,
    /// What a policy charged or credited with no quantity to put it on.
    Remainder,
    Share,
    Entry,
    /// What a team's move takes out of a narrowed export, or leaves in it.
    Moved,
    /// What a bill draws on a credit, whose name is the rule.
    Draw,
    /// An invoice's markup and its tax. The customer's key stands in place of a cost center.
    Markup,
    Tax,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commitment {
    pub step: String,
    /// Whether it is of money, and not of a quantity.
    pub is_spend: bool,
    pub unit: String,
}

/// What a charge is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub cost_center: String,
    pub pool: String,
    pub kind: ChargeKind,
    pub step: String,
    /// Empty where several rules make the charge. For a manual entry, its reason.
    pub rule: String,
    pub sku: String,
    pub dimensions: Dimensions,
    pub unit: String,
    pub commitment: Option<Commitment>,
}

impl Subject {
    /// For a charge that comes from no step.
    pub(super) fn plain(kind: ChargeKind, cost_center: String, pool: String) -> Self {
        Self {
            cost_center,
            pool,
            kind,
            step: String::new(),
            rule: String::new(),
            sku: String::new(),
            dimensions: Dimensions::default(),
            unit: String::new(),
            commitment: None,
        }
    }
}

/// Before discounts and surcharges, and after all of them but a commitment's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Priced {
    pub list: Decimal,
    pub contracted: Decimal,
}

#[derive(Clone, Debug)]
pub struct ChargeRow {
    pub subject: Subject,
    pub corrects: Option<Period>,
    /// For a correction, the leaf of its restatement.
    pub restated_by: Option<u64>,
    pub invoice: Option<InvoiceShare>,
    pub quantity: Option<Decimal>,
    /// Each, times the quantity, is the cost of that name. A correction has none.
    pub prices: Option<Priced>,
    pub costs: Priced,
    pub billed: Money,
    pub effective: Money,
    /// How much of its commitment it bought, used or left, in the commitment's unit.
    pub committed: Option<Decimal>,
    /// The ids of the lines that it comes from.
    pub lines: BTreeSet<String>,
}

/// A charge's place on an invoice or a credit note.
#[derive(Clone, Debug)]
pub struct InvoiceShare {
    /// Empty in a draft.
    pub number: String,
    pub currency: String,
    /// In that currency. `None` where a narrowed export has only part of a cost center's charges.
    pub amount: Option<Figure>,
}

pub struct Charges {
    pub rows: Vec<ChargeRow>,
    /// The pools that charge for GPU time.
    pub gpu_pools: BTreeSet<String>,
    /// The reasons that the reader may see, by the leaves of their restatements.
    pub reasons: BTreeMap<u64, String>,
    /// The descriptions of costs that the reader may see, by the keys of their pools.
    pub descriptions: BTreeMap<String, String>,
}

/// The shortest price that gives the amount to a millionth, since sums of slices are not exact.
fn unit_price(amount: Amount, quantity: Decimal) -> Option<(Decimal, Decimal)> {
    let exact = Figure::ratio(amount, Quantity::from(quantity))?.amount().shown();
    if exact.is_negative() {
        return None;
    }
    let with_cost = |price: Decimal| Some((price, price.checked_mul(quantity)?));
    let mut short = [4, 8].into_iter().filter_map(|places| with_cost(exact.round(places)));
    short
        .find(|(_, cost)| Amount::from(*cost).minus(amount).shown().round(6).is_zero())
        .or(with_cost(exact))
}

impl ChargeRow {
    pub(super) fn flat(
        subject: Subject,
        amount: Money,
        exact: Amount,
        lines: BTreeSet<String>,
    ) -> Self {
        Self {
            subject,
            corrects: None,
            restated_by: None,
            invoice: None,
            quantity: None,
            prices: None,
            costs: Priced { list: exact.shown(), contracted: exact.shown() },
            billed: amount,
            effective: amount,
            committed: None,
            lines,
        }
    }

    /// With unit prices, if the amounts and the quantity give any.
    pub(super) fn priced(self, quantity: Quantity, list: Amount, contracted: Amount) -> Self {
        let quantity = quantity.shown();
        match [list, contracted].map(|amount| unit_price(amount, quantity)) {
            [Some(list), Some(contracted)] if quantity.is_positive() => Self {
                quantity: Some(quantity),
                prices: Some(Priced { list: list.0, contracted: contracted.0 }),
                costs: Priced { list: list.1, contracted: contracted.1 },
                ..self
            },
            _ => self,
        }
    }

    /// Adds `other`, or with a `sign` of -1 takes it away.
    fn add(&mut self, other: &Self, sign: i32) {
        let sum = |own: Decimal, more: Decimal| {
            Quantity::from(more).saturating_times(sign).plus(own.into()).shown()
        };
        let signed = |money: Money| if sign < 0 { money.negated() } else { money };
        self.quantity = other.quantity.map(|more| sum(self.quantity.unwrap_or_default(), more));
        self.costs.list = sum(self.costs.list, other.costs.list);
        self.costs.contracted = sum(self.costs.contracted, other.costs.contracted);
        self.billed.add(signed(other.billed));
        self.effective.add(signed(other.effective));
        self.lines.extend(other.lines.iter().cloned());
    }
}

impl Charges {
    /// Adds what the restatement with that `leaf` changed in the charges of an earlier period.
    pub fn correct(&mut self, period: Period, leaf: u64, before: &Self, after: &Self) {
        let mut changes: BTreeMap<&Subject, ChargeRow> = BTreeMap::new();
        for (charges, sign) in [(before, -1), (after, 1)] {
            for row in &charges.rows {
                let blank = || ChargeRow {
                    corrects: Some(period),
                    restated_by: Some(leaf),
                    ..ChargeRow::flat(
                        row.subject.clone(),
                        Money::ZERO,
                        Amount::ZERO,
                        BTreeSet::new(),
                    )
                };
                changes.entry(&row.subject).or_insert_with(blank).add(row, sign);
            }
            self.gpu_pools.extend(charges.gpu_pools.iter().cloned());
        }
        let moved = |row: &ChargeRow| row.billed != Money::ZERO || row.effective != Money::ZERO;
        self.rows.extend(changes.into_values().filter(moved));
    }

    /// Adds a row for each of the statement's corrections, where the runs that they compare are not at hand.
    pub fn add_corrections(&mut self, statement: &Statement, currency: &Currency) {
        for line in statement.lines.corrections() {
            let subject = Subject {
                cost_center: line.cost_center.clone(),
                pool: line.pool.clone().unwrap_or_default(),
                kind: if line.is_draw { ChargeKind::Draw } else { ChargeKind::Remainder },
                step: line.step.clone(),
                rule: line.rule.clone(),
                sku: line.sku.clone().unwrap_or_default(),
                dimensions: line.dimensions.clone(),
                unit: String::new(),
                commitment: None,
            };
            let (exact, lines) = (currency.exact(line.money), BTreeSet::from([line.id.clone()]));
            let row = ChargeRow::flat(subject, line.money, exact, lines);
            let (corrects, restated_by) = (line.corrects, line.restated_by());
            self.rows.push(ChargeRow { corrects, restated_by, ..row });
        }
    }

    /// Takes the reasons and descriptions of the `statement`, which has only those that its reader may see.
    pub fn describe(&mut self, statement: &Statement) {
        let restatements = statement.lines.restatements().into_keys();
        self.reasons = restatements.filter_map(|it| Some((it.leaf, it.reason.clone()?))).collect();
        let pools = statement.costs.iter();
        self.descriptions = pools.map(|it| (it.pool.clone(), it.description.clone())).collect();
    }

    /// Names each cost center as the period's statement does, and keeps those under `only`.
    pub fn narrow(&mut self, recorded: &RecordedRun, only: Option<&str>) -> Result<()> {
        let tree = &recorded.program.tree;
        let subtree = Subtree::new(tree, recorded.run.period(), only)?;
        self.rows.retain_mut(|row| {
            let center = tree.find(&row.subject.cost_center);
            if let Some(center) = center {
                tree.name(center).clone_into(&mut row.subject.cost_center);
            }
            subtree.holds(center)
        });
        Ok(())
    }

    /// Rows are of whole months. Where a team moved into or out of a narrowed `statement`, this adds
    /// a row for the difference, so that each team's rows add up to its lines there.
    pub fn tie_to(&mut self, statement: &Statement, currency: &Currency) {
        let mut missing: BTreeMap<_, Money> = BTreeMap::new();
        for line in statement.lines.iter() {
            let pool = line.pool.clone().unwrap_or_default();
            let key = (line.cost_center.clone(), line.corrects, line.restated_by(), pool);
            missing.entry(key).or_default().add(line.money);
        }
        for ChargeRow { subject, corrects, restated_by, billed, .. } in &self.rows {
            let key = (subject.cost_center.clone(), *corrects, *restated_by, subject.pool.clone());
            missing.entry(key).or_default().add(billed.negated());
        }
        missing.retain(|_, amount| *amount != Money::ZERO);
        for ((cost_center, corrects, restated_by, pool), amount) in missing {
            let subject = Subject::plain(ChargeKind::Moved, cost_center, pool);
            let row = ChargeRow::flat(subject, amount, currency.exact(amount), BTreeSet::new());
            self.rows.push(ChargeRow { corrects, restated_by, ..row });
        }
    }
}

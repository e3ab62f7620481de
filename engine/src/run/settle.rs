//! The settle stage: after allocation, each bill draws on the credits of its cost center and of those above it.

use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_format::Result;
use chargebook_format::facts::{Credit, Draws, in_draw_order};
use chargebook_format::ledger::{DRAW_STEP, Line, LineItem, Part};
use chargebook_format::money::Money;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::rules::{Parents, Tree};
use chargebook_format::scaled::Weight;

use super::books::Books;

/// By cost center and then by the parents that it had, what is still owed.
type Owed = BTreeMap<u32, BTreeMap<Parents, Money>>;

/// How much of one cost center's bill a credit may pay.
#[derive(Clone, Copy)]
struct Claim {
    center: u32,
    amount: Money,
}

/// What is still to be paid, as credits are drawn on.
#[derive(Default)]
struct Debts {
    owed: Owed,
    /// By the holder of a credit, the cost centers that may still owe for time under it, in the
    /// order of their keys. A debt only falls, so one that is paid is not looked at again.
    debtors: BTreeMap<u32, Vec<u32>>,
}

impl Debts {
    /// What each cost center owes for its time under the `holder`, in the order of their keys.
    fn claims(&mut self, tree: &Tree, holder: u32) -> Vec<Claim> {
        let debtors = self.debtors.remove(&holder).unwrap_or_else(|| {
            let mut centers = tree.ever_under(holder);
            centers.sort_by_key(|center| tree.key(*center));
            centers
        });
        let claim = |center: u32| {
            let whole: Money = self.owed.get(&center)?.values().copied().sum();
            let covered: Money = self.covered(tree, center, holder).map(|(_, part)| part).sum();
            Some(Claim { center, amount: covered.min(whole) }).filter(|it| it.amount > Money::ZERO)
        };
        let claims: Vec<Claim> = debtors.into_iter().filter_map(claim).collect();
        self.debtors.insert(holder, claims.iter().map(|claim| claim.center).collect());
        claims
    }

    /// What a cost center owes under each list of parents that a credit of the `holder` covers.
    fn covered(
        &self,
        tree: &Tree,
        center: u32,
        holder: u32,
    ) -> impl Iterator<Item = (&Parents, Money)> {
        let parts = self.owed.get(&center).into_iter().flatten();
        parts.map(|(parents, amount)| (parents, *amount)).filter(move |(parents, _)| {
            center == holder || parents.iter().any(|name| tree.find(name) == Some(holder))
        })
    }

    fn add(&mut self, center: u32, parts: BTreeMap<Parents, Part>) {
        for (parents, part) in parts {
            self.owed.entry(center).or_default().entry(parents).or_default().add(part.amount);
        }
    }
}

impl Books<'_> {
    /// Returns what was drawn on each credit.
    pub(super) fn draw_on_credits(&mut self) -> Result<Draws> {
        let plan = self.plan;
        let mut draws = Draws::new();
        // Adding up the debts takes a pass over all lines.
        if plan.facts.credits.is_empty() {
            return Ok(draws);
        }
        plan.program.check_credits(&plan.facts.credits)?;
        let mut debts = Debts::default();
        for (center, line) in &self.lines {
            debts.add(*center, line.parts_at(&plan.program.tree, plan.last_hour()));
        }
        for credit in in_draw_order(&plan.facts.credits) {
            let drawn = self.draw_on(credit, &mut debts)?;
            draws.extend((drawn != Money::ZERO).then(|| (credit.key(), drawn)));
        }
        Ok(draws)
    }

    fn draw_on(&mut self, credit: &Credit, debts: &mut Debts) -> Result<Money> {
        let plan = self.plan;
        let (tree, currency) = (&plan.program.tree, &plan.program.rules.currency);
        let drawn_before = plan.facts.drawn.get(&credit.key()).copied().unwrap_or_default();
        let balance = currency.rounded(credit.amount).minus(drawn_before);
        if balance <= Money::ZERO {
            return Ok(Money::ZERO);
        }
        let Some(holder) = tree.find(&credit.cost_center) else {
            let message = format!(
                "the credit `{}` is for `{}`, which the rules do not declare",
                credit.name, credit.cost_center
            );
            let remedy = "declare it, or make it an alias; a closed period then takes --reprice";
            let blocker = Blocker::new(BlockerKind::Unassigned, message, remedy);
            self.blockers
                .push(blocker.about(format!("credit {}", credit.key()), currency.decimal(balance)));
            return Ok(Money::ZERO);
        };
        let claims = debts.claims(tree, holder);
        let drawn = balance.min(claims.iter().map(|claim| claim.amount).sum());
        let weights: Vec<Weight> =
            claims.iter().map(|claim| currency.exact(claim.amount).as_weight()).collect();
        let shares = drawn.apportion(&weights).unwrap_or_default();
        for (claim, share) in
            claims.into_iter().zip(shares).filter(|(_, share)| *share != Money::ZERO)
        {
            let line = Line {
                cost_center: tree.name(claim.center).to_owned(),
                item: Arc::new(LineItem {
                    step: DRAW_STEP.to_owned(),
                    rule: credit.name.clone(),
                    pool: plan.program.pool_name(&credit.pool).to_owned(),
                    unit: currency.code.clone(),
                    is_draw: true,
                    ..LineItem::default()
                }),
                quantity: currency.decimal(claim.amount),
                amount: share.negated(),
                ..Line::default()
            };
            let owing =
                debts.covered(tree, claim.center, holder).filter(|(_, part)| *part > Money::ZERO);
            let weights: BTreeMap<Parents, Money> =
                owing.map(|(parents, part)| (parents.clone(), part)).collect();
            let line = plan.split_by_weights(claim.center, line, weights);
            debts.add(claim.center, line.parts_at(tree, plan.last_hour()));
            self.charge_apart(claim.center, line);
        }
        super::lines::check_line_count(self.lines.len()).map(|()| drawn)
    }
}

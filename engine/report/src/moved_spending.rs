//! What a team that moves has spent, and will spend, under each of its parents.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_format::calendar::Day;
use chargebook_format::money::Money;
use chargebook_format::rules::Parents;
use chargebook_format::scaled::Amount;

use crate::outlook::Outlook;
use crate::projection::Spending;
use crate::statement::Correction;

/// A team's bill, by the parents that it had at the time.
type BillParts = BTreeMap<Parents, Money>;

impl Outlook<'_> {
    /// By parent, what to add to the sum of its teams at the period's end, so that it has what fell
    /// under it at the time. `own` has each team's own spending, with its corrections.
    pub(crate) fn moved_spending(
        &self,
        own: &BTreeMap<u32, Spending>,
        corrections: &[Correction],
    ) -> BTreeMap<u32, Spending> {
        let (tree, end) = (self.subtree.tree, self.subtree.end);
        let mut moved: BTreeMap<u32, Spending> = BTreeMap::new();
        if !self.run.engine.splits_lines_at_moves() {
            return moved;
        }
        let mut count_under = |center: u32, parents: &Parents, spending: Spending| {
            if *parents == tree.parents(center, end) {
                return;
            }
            for parent_then in parents.iter().filter_map(|name| tree.find(name)) {
                moved.entry(parent_then).or_default().add(spending);
            }
            for parent_now in tree.lineage(center, end).skip(1) {
                moved.entry(parent_now).or_default().add(spending.negated());
            }
        };

        let mut uncorrected = own.clone();
        for late in corrections {
            for line in late.movements.lines.iter() {
                let Some(center) = tree.find(&line.cost_center) else { continue };
                for (parents, part) in line.parts_at(tree, late.corrects.last_hour()) {
                    let spending = Spending { spent: part.amount, projected: part.amount };
                    uncorrected.entry(center).or_default().add(spending.negated());
                    count_under(center, &parents, spending);
                }
            }
        }
        let days = self.run.calendar.days();
        for (center, parts) in self.bills_in_parts() {
            let spending = uncorrected.get(&center).copied().unwrap_or_default();
            for (parents, spending) in self.by_parents(&days, center, parts, spending) {
                count_under(center, &parents, spending);
            }
        }
        moved
    }

    /// The bills of the teams that have a line in parts.
    fn bills_in_parts(&self) -> BTreeMap<u32, BillParts> {
        let tree = self.subtree.tree;
        let lines = self.run.movements.lines.iter();
        let in_parts = lines.clone().filter(|line| !line.parts.is_empty());
        let centers = in_parts.filter_map(|line| tree.find(&line.cost_center));
        let mut bills = BTreeMap::from_iter(centers.map(|center| (center, BillParts::new())));
        for line in lines {
            if let Some(bill) = bills.get_mut(&self.center_of(line)) {
                for (parents, part) in line.parts_at(tree, self.subtree.end) {
                    bill.entry(parents).or_default().add(part.amount);
                }
            }
        }
        bills
    }

    /// The month's hours, cut wherever the team's parents change.
    fn stays(&self, center: u32) -> Vec<(Parents, Range<usize>)> {
        let mut stays: Vec<(Parents, Range<usize>)> = Vec::new();
        for (place, hour) in self.run.calendar.hours.iter().enumerate() {
            let parents = self.subtree.tree.parents(center, hour.local);
            match stays.last_mut() {
                Some((last, hours)) if *last == parents => hours.end = place + 1,
                _ => stays.push((parents, place..place + 1)),
            }
        }
        stays
    }

    /// Charges that are still to come fall on the hours that are left. The rest of what the
    /// projection changes, such as a share that shrinks, falls on all of the month's hours.
    fn by_parents(
        &self,
        days: &[Day],
        center: u32,
        mut parts: BillParts,
        whole: Spending,
    ) -> Vec<(Parents, Spending)> {
        let month_hours = self.run.calendar.hours.len();
        if self.elapsed >= month_hours {
            let in_full = |amount| Spending { spent: amount, projected: amount };
            return parts.into_iter().map(|(parents, part)| (parents, in_full(part))).collect();
        }
        let to_charge = self.still_to_charge(days, center);
        let change = whole.projected.minus(parts.values().copied().sum());
        let other_change = self.rules.currency.exact(change).minus(to_charge);
        let part_of = |amount: Amount, hours: usize, of_hours: usize| {
            amount.prorated(hours, of_hours).unwrap_or_default()
        };
        let mut spent_left = whole.spent;
        let mut all = Vec::new();
        for (parents, hours) in self.stays(center) {
            let hours_left = hours.end.saturating_sub(hours.start.max(self.elapsed));
            let more = part_of(to_charge, hours_left, month_hours - self.elapsed)
                .saturating_plus(part_of(other_change, hours.len(), month_hours));
            let projected = parts.remove(&parents).unwrap_or_default().plus(self.money(more));
            let spent = if hours.end < self.elapsed {
                projected.min(spent_left.max(Money::ZERO))
            } else {
                spent_left
            };
            spent_left = spent_left.minus(spent);
            all.push((parents, Spending { spent, projected }));
        }
        all
    }
}

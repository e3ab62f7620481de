//! The month's bills draw on grants and prepayments.

use std::collections::BTreeMap;

use super::month::Month;
use super::number::Number;
use super::rounding::{Doubts, apportion, spread};
use super::weights::Weights;
use super::{Books, LineKey, Parts};
use crate::world::{Credit, Name};

/// The credits' names, in the order in which they are drawn on.
pub fn in_turn(credits: &BTreeMap<Name, Credit>) -> Vec<Name> {
    let mut names: Vec<Name> = credits.keys().copied().collect();
    names.sort_by_key(|name| (credits[name].priority, credits[name].until.unwrap_or(usize::MAX)));
    names
}

impl Books {
    pub(super) fn draw_on_credits(&mut self, month: &Month<'_>) {
        for name in in_turn(&month.facts.credits) {
            let credit = month.facts.credits[name];
            let balance = credit.cents - month.drawn.get(name).unwrap_or(&0);
            let mut owed = BTreeMap::<Name, Parts>::new();
            for (key, parents, cents) in self.lines.each_part() {
                *owed.entry(key.team).or_default().entry(parents.clone()).or_default() += cents;
            }
            let mut claims = BTreeMap::<Name, i64>::new();
            for (team, parts) in &mut owed {
                let all: i64 = parts.values().sum();
                parts.retain(|parents, _| {
                    *team == credit.holder || parents.contains(&credit.holder)
                });
                claims.insert(team, all.min(parts.values().sum()));
                parts.retain(|_, cents| *cents > 0);
            }
            claims.retain(|_, cents| *cents > 0);
            let draw = balance.min(claims.values().sum());
            if draw <= 0 {
                continue;
            }
            let weights: Weights =
                claims.into_iter().map(|(team, cents)| (team, Number::whole(cents))).collect();
            for (team, cents) in apportion(draw, &weights, &mut Doubts::default()) {
                let pool = credit.pool;
                let key = LineKey { team, step: "credit", rule: name, pool, ..LineKey::default() };
                self.post(key, spread(-cents, &owed[team]));
            }
            self.drawn.insert(name, draw);
            self.effects.insert("draw on a credit");
            let ran_out = draw == balance && balance < credit.cents;
            self.effects.extend(ran_out.then_some("credit used up over months"));
        }
    }
}

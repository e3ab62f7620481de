//! One seed's history: what a controller might do next, and what the model says must come of it.

mod billing;
mod disputes;
mod editing;
mod first_release;
mod game;
mod sending;

use chargebook_app::admin::gc::Gc;
use chargebook_app::audit::keys::RotateKey;
use chargebook_app::audit::verify::Verify;
use chargebook_format::EngineVersion;

use super::checks;
use super::world::{Feature, MONTHS};

pub use self::game::{Game, Table};

/// How many common moves a seed makes. A few histories are long.
const COMMON_MOVES: [usize; 10] = [5, 5, 5, 5, 5, 5, 5, 5, 5, 15];

/// How many moves a seed makes for a feature, among the common ones.
fn moves_for(feature: Feature) -> usize {
    match feature {
        Feature::ClockChange | Feature::Moves | Feature::Dimensions | Feature::Owners => 0,
        Feature::Capacity | Feature::Currency | Feature::Invoices | Feature::SmallPosts => 1,
        Feature::Disputes | Feature::Assets | Feature::Credits | Feature::FirstRelease => 2,
        Feature::Losses => 3,
    }
}

impl Game<'_> {
    pub fn play(&mut self) {
        let first = self.first;
        let key = self.app.perform(RotateKey { reason: None, lost: false }).unwrap().key;
        self.trust.keys = vec![key.parse().unwrap()];
        self.fill_files();
        self.send(&[first, first + 1, first + 2]);
        if self.version == EngineVersion::V1 {
            self.begin_on_first_release();
        }
        let common = self.dice.pick(&COMMON_MOVES);
        let mut turns = vec![None; common];
        for feature in self.features.all() {
            turns.extend(vec![Some(*feature); moves_for(*feature) * common / COMMON_MOVES[0]]);
        }
        self.dice.shuffle(&mut turns);
        for turn in turns {
            match turn {
                Some(feature) => self.move_for(feature),
                None => self.common_move(),
            }
        }
        if self.posted.is_empty() {
            self.close(first);
        }
        // Restating one month can make the next of its window late.
        for month in self.closed() {
            if self.first_late() == Some(month) {
                self.restate(month);
            }
        }
        self.audit();
    }

    /// A month that is closed, or the first that is open.
    fn any_month(&mut self) -> usize {
        self.first + self.dice.below((self.open() + 1).min(MONTHS) - self.first)
    }

    fn common_move(&mut self) {
        let open = self.open();
        let any = self.any_month();
        // A run costs the most, so the moves lean to those that have something new to compute.
        match self.dice.below(20) {
            0..=2 => self.send(&[any]),
            3 | 4 => self.amend(any),
            5 | 6 => self.void_any(),
            7 => self.change_sheet(any),
            8 => self.change_tables(),
            9 | 10 => self.change_rules(any),
            11 if open < MONTHS => self.enter(open),
            12 if open < MONTHS => {
                let month = open + usize::from(open + 1 < MONTHS && self.dice.one_in(3));
                self.run(month);
            }
            13..=15 if open < MONTHS => self.close(open),
            16..=18 if open == self.first => self.close(open),
            17 | 18 if self.first_late().is_none() => self.send(&[any.min(open - 1)]),
            11..=18 => self.restate(self.first_late().unwrap_or(any.min(open - 1))),
            _ if self.dice.one_in(3) => {
                self.attempt(|app| app.perform(RotateKey { reason: None, lost: false })).unwrap();
            }
            _ => _ = self.attempt(|app| app.perform(Gc {})).unwrap(),
        }
    }

    fn move_for(&mut self, feature: Feature) {
        let any = self.any_month();
        match feature {
            Feature::ClockChange | Feature::Moves | Feature::Dimensions | Feature::Owners => {}
            Feature::Capacity => self.change_capacity(any),
            Feature::Losses => self.lose_facts(any),
            Feature::Disputes => self.dispute(any),
            Feature::Assets => self.change_assets(any),
            Feature::Currency => self.change_rates(any),
            Feature::Credits => self.change_credits(any),
            Feature::Invoices => self.correct_invoices(any),
            Feature::FirstRelease => self.revisit_first_release(),
            Feature::SmallPosts => self.send_small_posts(any),
        }
    }

    /// Closes the month if it is open, and then changes what its customers owe or who they are.
    fn correct_invoices(&mut self, month: usize) {
        if !self.posted.contains_key(&month) {
            self.close(month);
        }
        if !self.posted.contains_key(&month) {
            return;
        }
        if self.dice.one_in(3) {
            self.change_rules(month);
            return self.reprice(month);
        }
        if self.dice.one_in(2) {
            self.send(&[month]);
        } else {
            self.change_sheet(month);
        }
        self.restate(month);
    }

    /// History is only added to, so whatever a move spoiled is still there at the end.
    fn audit(&mut self) {
        checks::ledger(&self.app, self.posted.values());
        for posted in self.posted.values() {
            checks::unchanged(&self.app, posted);
            checks::corrected(&self.app, posted);
        }
        // Each goes through whole runs again, which takes as long as the history did.
        if self.posted.is_empty() || self.dice.one_in(2) {
            self.app.perform(Verify::default()).unwrap();
            self.note("verify");
        } else {
            let month = self.first + self.dice.below(self.posted.len());
            checks::bundle_replays(&self.app, self.runtime, &self.posted[&month], &self.trust);
            self.note("replay");
        }
    }
}

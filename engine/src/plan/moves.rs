//! Cost centers that get other parents during a period.

use std::ops::Range;

use chargebook_format::EngineVersion;
use chargebook_format::calendar::Calendar;
use chargebook_format::rules::Tree;
use chargebook_sdk::LocalHour;
use foldhash::HashMap;

/// By cost center, the places in the calendar of the hours at which it or an ancestor moves.
#[derive(Default)]
pub struct Moves(HashMap<u32, Vec<u16>>);

impl Moves {
    pub fn of(engine: EngineVersion, tree: &Tree, calendar: &Calendar) -> Self {
        let hours = calendar.period.hours();
        let mut moves = Self::default();
        if !engine.splits_lines_at_moves() || !tree.changes().any(|hour| hours.contains(&hour)) {
            return moves;
        }
        let place = |stretch: &Range<LocalHour>| {
            calendar.hours.iter().position(|hour| hour.local >= stretch.start).map(|at| at as u16)
        };
        for center in tree.all() {
            let stretches = tree.stretches(center, hours.clone());
            if let [_, later @ ..] = &stretches[..]
                && !later.is_empty()
            {
                moves.0.insert(center, later.iter().filter_map(place).collect());
            }
        }
        moves
    }

    #[inline]
    pub fn has(&self, center: u32) -> bool {
        !self.0.is_empty() && self.0.contains_key(&center)
    }

    /// The hour of the cost center's latest move up to that hour, or 0 if it has made none.
    #[inline]
    pub fn latest(&self, center: u32, hour: u32) -> u16 {
        if self.0.is_empty() {
            return 0;
        }
        let moves = self.0.get(&center).into_iter().flatten().copied();
        moves.take_while(|moved_at| u32::from(*moved_at) <= hour).last().unwrap_or(0)
    }
}

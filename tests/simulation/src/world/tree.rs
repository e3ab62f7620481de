//! The cost centers' moves, and the rules that give usage an owner.

use std::ops::Range;

use super::{Dice, Focus, Name, TEAMS, hours};

/// The nearest first.
pub type Parents = Vec<Name>;

#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub team: Name,
    pub from: i64,
    pub parent: Option<Name>,
}

/// `a` and `b` start under `lab`, and `c` at the top.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    /// In the order of time.
    pub moves: Vec<Move>,
}

impl Tree {
    /// A team goes only under those after it in `TEAMS`, so there is never a circle.
    pub fn with_moves(dice: &mut Dice, focus: Focus) -> Self {
        let mut times = Vec::new();
        for _ in 0..dice.within(1..6) {
            let focus = dice.pick(&[focus, focus, focus.next()]);
            let midnight = hours(focus.month).start + 24 * dice.within(0..28);
            times.push(if dice.one_in(3) { midnight } else { focus.busy_hour(dice) });
        }
        times.sort_unstable();
        times.dedup();
        let mut tree = Self::default();
        for from in times {
            let place = dice.pick(&[0, 0, 1, 1, 2]);
            let team = TEAMS[place];
            let above = TEAMS[place + 1..].iter().copied().map(Some).chain([None]);
            let others: Vec<_> = above.filter(|it| *it != tree.parent(team, from)).collect();
            tree.moves.push(Move { team, from, parent: dice.pick(&others) });
        }
        tree
    }

    pub fn first_parent(team: Name) -> Option<Name> {
        ["a", "b"].contains(&team).then_some("lab")
    }

    fn parent(&self, team: Name, hour: i64) -> Option<Name> {
        let last = self.moves.iter().rfind(|it| it.team == team && it.from <= hour);
        last.map_or(Self::first_parent(team), |it| it.parent)
    }

    pub fn parents(&self, team: Name, hour: i64) -> Parents {
        std::iter::successors(self.parent(team, hour), |above| self.parent(above, hour)).collect()
    }

    pub fn is_under(&self, team: Name, unit: Name, hour: i64) -> bool {
        team == unit || self.parent(team, hour).is_some_and(|it| self.is_under(it, unit, hour))
    }

    pub fn is_ever_under(&self, team: Name, unit: Name) -> bool {
        let mut times = self.moves.iter().map(|it| it.from).chain([i64::MIN]);
        times.any(|hour| self.is_under(team, unit, hour))
    }
}

pub const NAMESPACES: [Name; 5] = ["ml-prod", "ml-dev", "web-1", "web-22", ""];

/// Globs, each with the namespaces that it matches.
const GLOBS: [(Name, &[Name]); 5] = [
    ("ml-*", &["ml-prod", "ml-dev"]),
    ("*-prod", &["ml-prod"]),
    ("web-?", &["web-1"]),
    ("[!m]*", &["web-1", "web-22"]),
    ("*", &["ml-prod", "ml-dev", "web-1", "web-22"]),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub glob: Name,
    /// Those that the glob matches.
    pub namespaces: &'static [Name],
    pub cluster: Option<Name>,
    pub term: Option<Range<i64>>,
    pub team: Name,
}

impl Owner {
    pub fn some(dice: &mut Dice, focus: Focus) -> Vec<Self> {
        let count = dice.within(2..6);
        let owner = |_| {
            let (glob, namespaces) = dice.pick(&GLOBS);
            Self {
                glob,
                namespaces,
                cluster: dice.maybe(4, |_| "east"),
                term: dice.maybe(3, |dice| focus.term(dice)),
                team: dice.pick(&TEAMS),
            }
        };
        (0..count).map(owner).collect()
    }
}

//! What a seed's tenant has besides its steps.

use super::Dice;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    ClockChange,
    Moves,
    Dimensions,
    Owners,
    Capacity,
    /// Usage files that lose rows or roll, and sheets that lose months.
    Losses,
    Disputes,
    Assets,
    Currency,
    Credits,
    Invoices,
    /// The books begin on engine version 1, with the first release's modules.
    FirstRelease,
    SmallPosts,
}

const ALL: [Feature; 13] = [
    Feature::ClockChange,
    Feature::Moves,
    Feature::Dimensions,
    Feature::Owners,
    Feature::Capacity,
    Feature::Losses,
    Feature::Disputes,
    Feature::Assets,
    Feature::Currency,
    Feature::Credits,
    Feature::Invoices,
    Feature::FirstRelease,
    Feature::SmallPosts,
];

const SINCE_THE_FIRST_RELEASE: [Feature; 5] =
    [Feature::Disputes, Feature::Assets, Feature::Currency, Feature::Credits, Feature::Invoices];

#[derive(Clone, Debug)]
pub struct Features(Vec<Feature>);

impl Features {
    /// Two come by turns, so that any run of seeds has each about as often, and others by chance.
    pub fn new(seed: u64, dice: &mut Dice) -> Self {
        let round = seed as usize / ALL.len();
        let turns = [0, 1 + round % (ALL.len() - 1)].map(|gap| (seed as usize + gap) % ALL.len());
        let rarity = dice.pick(&[3, 8, 8, 16, 16, 16]);
        let drawn = (0..ALL.len()).filter(|at| turns.contains(at) || dice.one_in(rarity));
        Self(drawn.map(|at| ALL[at]).collect())
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    pub fn all(&self) -> &[Feature] {
        &self.0
    }

    /// Those that a tenant could use before its upgrade.
    pub fn of_first_release(&self) -> Self {
        Self(self.0.iter().copied().filter(|it| !SINCE_THE_FIRST_RELEASE.contains(it)).collect())
    }
}

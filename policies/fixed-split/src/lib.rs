//! The `fixed-split` policy.

use std::collections::BTreeMap;

use chargebook_sdk::prelude::*;

const LISTED: &str = "the weight that the step gives it";
const UNLISTED: &str = "the step gives it no weight";

/// Shares a pool in fixed proportions.
#[derive(Deserialize, JsonSchema)]
pub struct FixedSplit {
    /// Each cost center or `pool:NAME`, and its weight. The weights count relative to their sum.
    #[schemars(with = "BTreeMap<TargetName, NonNegative>")]
    weights: BTreeMap<Key, NonNegative>,
    #[serde(skip)]
    by_target: BTreeMap<Name, Decimal>,
}

/// Keeps the spelling, so that an alias's weight does not replace that of its cost center.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Key {
    target: TargetName,
    spelling: String,
}

impl TryFrom<String> for Key {
    type Error = Error;
    fn try_from(spelling: String) -> Result<Self> {
        Ok(Self { target: spelling.parse()?, spelling })
    }
}

impl Policy for FixedSplit {
    const RULES: &[Rule] = &[Rule::new("weight").of("weight")];
    const REASONS: &[&str] = &[LISTED, UNLISTED];

    fn setup(&mut self, _: &mut Setup) -> Result<()> {
        if self.weights.is_empty() {
            return Err(Error::new("there are no weights; give a cost center one").at("weights"));
        }
        for (key, weight) in &self.weights {
            let sum = self.by_target.entry(Name::clone(&key.target)).or_default();
            *sum = sum.checked_add(weight.get()).ok_or_else(|| {
                Error::new("with its aliases it weighs more than 10^15; scale the weights down")
                    .at(format!("weights.{}", key.spelling))
            })?;
        }
        Ok(())
    }
}

impl Allocate for FixedSplit {
    fn allocate(&self, allocation: &Allocation, answers: &mut Answers) -> Result<()> {
        for target in allocation.targets() {
            let mut rules = answers.on(target);
            match self.by_target.get(target.name()) {
                Some(weight) if weight.is_positive() => rules.weigh("weight", LISTED, *weight)?,
                _ => rules.skip("weight", UNLISTED)?,
            }
        }
        Ok(())
    }
}

export!(Allocate for FixedSplit);

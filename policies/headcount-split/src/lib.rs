//! The `headcount-split` policy.

use std::collections::BTreeSet;

use chargebook_sdk::prelude::*;

const COUNTED: &str = "weighed by its value of the driver";
const EXCLUDED: &str = "excluded by the step";
const NO_VALUE: &str = "it has no positive value of the driver";

/// Shares a pool in proportion to headcount, or to any other one driver.
#[derive(Deserialize, JsonSchema)]
pub struct HeadcountSplit {
    /// The driver to share by. The default is `headcount`.
    #[serde(default = "headcount")]
    driver: Name,
    /// Cost centers and pools that get no share.
    #[serde(default)]
    exclude: BTreeSet<TargetName>,
}

fn headcount() -> Name {
    Name::new("headcount")
}

impl Policy for HeadcountSplit {
    const RULES: &[Rule] = &[];
    const REASONS: &[&str] = &[COUNTED, EXCLUDED, NO_VALUE];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        let driver = self.driver.as_str();
        setup.read_driver(driver);
        setup.named_rule(driver, driver);
        Ok(())
    }
}

impl Allocate for HeadcountSplit {
    fn allocate(&self, allocation: &Allocation, answers: &mut Answers) -> Result<()> {
        let rule = self.driver.as_str();
        let driver = allocation.driver(rule);
        for target in allocation.targets() {
            let mut rules = answers.on(target);
            match driver.get(target.name()) {
                _ if self.exclude.contains(target.name()) => rules.skip(rule, EXCLUDED)?,
                Some(value) if value.is_positive() => rules.weigh(rule, COUNTED, value)?,
                _ => rules.skip(rule, NO_VALUE)?,
            }
        }
        Ok(())
    }
}

export!(Allocate for HeadcountSplit);

//! The `activity-based` policy.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::prelude::*;

const COUNTED: &str = "weighed by its part of the driver's total";
const EXCLUDED: &str = "excluded by the step";
const NO_VALUE: &str = "it has no positive value of the driver";
const EMPTY: &str = "no target has a positive value of the driver";

/// Shares a pool by a blend of drivers, such as GPU-hours and support tickets.
#[derive(Deserialize, JsonSchema)]
pub struct ActivityBased {
    /// Each driver, and its share of the pool. The shares count relative to their sum.
    drivers: BTreeMap<Name, NonNegative>,
    /// Cost centers and pools that get no share.
    #[serde(default)]
    exclude: BTreeSet<TargetName>,
}

impl Policy for ActivityBased {
    const RULES: &[Rule] = &[];
    const REASONS: &[&str] = &[COUNTED, EXCLUDED, NO_VALUE, EMPTY];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        self.drivers.retain(|_, share| share.get().is_positive());
        if self.drivers.is_empty() {
            return Err(Error::new("give at least one driver a share above 0").at("drivers"));
        }
        for driver in self.drivers.keys().map(Name::as_str) {
            setup.read_driver(driver);
            setup.named_rule(driver, driver);
        }
        Ok(())
    }
}

impl Allocate for ActivityBased {
    fn allocate(&self, allocation: &Allocation, answers: &mut Answers) -> Result<()> {
        let counts = |(target, value): &(&Name, Decimal)| {
            value.is_positive() && !self.exclude.contains(*target)
        };
        let total = |name: &Name| {
            allocation.driver(name.as_str()).iter().filter(counts).map(|row| row.1).sum()
        };
        let blend: Vec<Part> = self
            .drivers
            .iter()
            .map(|(name, share)| Part { share: share.get(), total: total(name) })
            .collect();
        let whole_rates = whole_rates(&blend);
        let shares: Decimal = blend.iter().map(|part| part.share).sum();
        for (index, (rule, part)) in self.drivers.keys().map(Name::as_str).zip(&blend).enumerate() {
            let driver = allocation.driver(rule);
            for target in allocation.targets() {
                let mut rules = answers.on(target);
                let value = driver.get(target.name()).unwrap_or_default();
                if self.exclude.contains(target.name()) {
                    rules.skip(rule, EXCLUDED)?;
                } else if part.total.is_zero() {
                    rules.unrated(rule, EMPTY)?;
                } else if !value.is_positive() {
                    rules.skip(rule, NO_VALUE)?;
                } else if let Some(rates) = &whole_rates {
                    rules.apply(rule, COUNTED, value, rates[index])?;
                } else {
                    // Weights that sum to 10^12 keep 24 digits. Scaling down for a tiny total
                    // keeps the rate in range.
                    let smallest =
                        blend.iter().map(|part| part.total).fold(Decimal::ONE, Decimal::min);
                    let all = Decimal::from(1_000_000) * Decimal::from(1_000_000) * smallest;
                    let weight = all.mul_div(part.share, shares).mul_div(value, part.total);
                    rules.apply_amount(rule, COUNTED, value, weight)?;
                }
            }
        }
        Ok(())
    }
}

struct Part {
    share: Decimal,
    total: Decimal,
}

/// The smallest whole numbers in the proportion of each share / total, if the weights that they
/// give are in range. With these nothing is rounded, so equal remainders stay equal.
fn whole_rates(blend: &[Part]) -> Option<Vec<Decimal>> {
    if blend.iter().any(|part| part.total.is_zero()) {
        return None;
    }
    let lowest_terms = |part: &Part| {
        let common = gcd(part.share.scaled(), part.total.scaled());
        (part.share.scaled() / common, part.total.scaled() / common)
    };
    let fractions: Vec<(i128, i128)> = blend.iter().map(lowest_terms).collect();
    let above = fractions.iter().fold(0, |common, (above, _)| gcd(common, *above));
    let below = fractions.iter().try_fold(1i128, |multiple, (_, below)| {
        multiple.checked_mul(below / gcd(multiple, *below))
    })?;
    let mut weights = Decimal::ZERO;
    let rate = |((share, total), part): (&(i128, i128), &Part)| {
        let whole = (share / above).checked_mul(below.checked_div(*total)?)?;
        let rate = Decimal::from_scaled(whole.checked_mul(Decimal::ONE.scaled())?)?;
        weights = weights.checked_add(rate.checked_mul(part.total)?)?;
        Some(rate)
    };
    fractions.iter().zip(blend).map(rate).collect()
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

export!(Allocate for ActivityBased);

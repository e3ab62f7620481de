//! The `subscription` policy.

use chargebook_sdk::prelude::*;

const FEE: &str = "the fee, for the days that the step is in force";
const SHORT: &str = "the charges fell short of the minimum";
const MET: &str = "the charges met the minimum";
const NOT_YET: &str = "the minimum is settled in the window's last month";

/// Charges a cost center a monthly fee, tops its charges up to a minimum, or both.
///
/// Both are prorated by the days that the step is in force.
#[derive(Deserialize, JsonSchema)]
pub struct Subscription {
    /// The amount to charge each month, whatever was used.
    fee: Option<NonNegative>,
    /// The least that the cost center and all below it pay to this pool in a month, the fee
    /// included. If the step has a `window`, it is the least for the whole window.
    minimum: Option<NonNegative>,
}

impl Policy for Subscription {
    const RULES: &[Rule] = &[];
    const REASONS: &[&str] = &[FEE, SHORT, MET, NOT_YET];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        if self.fee.is_none() && self.minimum.is_none() {
            return Err(Error::new(
                "there is nothing to charge; give a `fee`, a `minimum` or both",
            ));
        }
        if self.fee.is_some() {
            setup.rule(Rule::new("fee").of_money().once());
        }
        if self.minimum.is_some() {
            setup.rule(Rule::new("minimum").of_money().once());
            setup.read(Field::Earlier);
        }
        Ok(())
    }
}

impl Adjust for Subscription {
    const GRAIN: Grain = Grain::Period;
    const NEEDS_FOR: bool = true;

    fn adjust(&self, usage: &Usage, answers: &mut Answers) -> Result<()> {
        let mut rules = answers.on(usage);
        let fee = usage.prorate(self.fee.unwrap_or_default().get());
        if let Some(monthly) = self.fee {
            rules.apply_amount("fee", FEE, monthly.get(), fee)?;
        }
        let Some(minimum) = self.minimum else { return Ok(()) };
        if !usage.settles() {
            return rules.skip("minimum", NOT_YET);
        }
        let earlier: Decimal = usage.members().iter().map(|member| member.earlier()).sum();
        let shortfall = usage.prorate_window(minimum.get()) - (earlier + usage.total() + fee);
        if shortfall.for_comparison().is_positive() {
            rules.apply("minimum", SHORT, shortfall, Decimal::ONE)
        } else {
            rules.skip("minimum", MET)
        }
    }
}

export!(Adjust for Subscription);

//! The `tiers` policy.

use std::collections::BTreeMap;

use chargebook_sdk::prelude::*;

const CREDITED: &str = "repriced, so its list price is credited";
const GRADUATED: &str = "its part of each tier entered, at that tier's price";
const VOLUME: &str = "at the price of the tier reached";
const FEE: &str = "its part of the tiers' fees, by quantity";
const NO_FEE: &str = "it has no usage in a tier with a fee";
const SPOT: &str = "spot is never repriced";
const OTHER_SKU: &str = "the tiers are not for this SKU";
const NOTHING: &str = "there is nothing to reprice";
const NO_LIST_PRICE: &str =
    "it has charges and no list price; name the steps that the tiers replace, in `replaces`";
const MIXED_UNITS: &str =
    "the usage is in several units, which cannot be added; narrow the step with `sku` or `match`";
const BEYOND: &str = "usage is beyond the `up_to` of the last tier";

const MAX_TIERS: usize = 32;

/// Reprices a month's on-demand usage by how much of it there was.
///
/// It replaces the list price. Other steps' surcharges and refunds stand.
///
/// With `for`, that cost center and all below it climb the tiers together.
#[derive(Deserialize, JsonSchema)]
pub struct Tiers {
    /// The SKU to reprice, or `*` for the sum of all.
    sku: Name,
    /// `graduated` charges each part of the usage at its own tier's price. `volume` charges all of
    /// it at the price of the tier reached.
    mode: Mode,
    /// The tiers, lowest first.
    tiers: Vec<Tier>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Graduated,
    Volume,
}

#[derive(Deserialize, JsonSchema)]
struct Tier {
    /// The quantity at which it ends, inclusive and counted from zero. Leave it out of the last
    /// tier, or usage beyond it is unrated.
    up_to: Option<NonNegative>,
    /// The price of one unit.
    price: NonNegative,
    /// A flat amount: for entering the tier if graduated, for ending in it if by volume.
    fee: Option<NonNegative>,
}

impl Tier {
    fn edge(&self) -> Option<Decimal> {
        self.up_to.map(|up_to| up_to.get().for_comparison())
    }
}

impl Policy for Tiers {
    const RULES: &[Rule] = &[Rule::new("credit"), Rule::new("tier")];
    const REASONS: &[&str] = &[
        CREDITED,
        GRADUATED,
        VOLUME,
        FEE,
        NO_FEE,
        SPOT,
        OTHER_SKU,
        NOTHING,
        NO_LIST_PRICE,
        MIXED_UNITS,
        BEYOND,
    ];
    const READS: &[Field] = &[Field::ListPrice, Field::BucketUnit];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        if !(1..=MAX_TIERS).contains(&self.tiers.len()) {
            return Err(Error::new(format!("give from 1 to {MAX_TIERS} tiers")).at("tiers"));
        }
        let mut below = Decimal::ZERO;
        for (index, tier) in self.tiers.iter().enumerate() {
            match tier.edge() {
                Some(edge) if edge > below => below = edge,
                Some(edge) => {
                    let cause = format!(
                        "{edge} is not above {below}; list the tiers lowest first, and count each \
                         `up_to` from zero"
                    );
                    return Err(Error::new(cause).at(format!("tiers[{index}].up_to")));
                }
                None if index + 1 < self.tiers.len() => {
                    let cause = "only the last tier can be endless; give this one an `up_to`";
                    return Err(Error::new(cause).at(format!("tiers[{index}]")));
                }
                None => {}
            }
        }
        if self.has_fees() {
            setup.rule(Rule::new("fee").of_money().on_each_member());
        }
        Ok(())
    }
}

impl Tiers {
    fn has_fees(&self) -> bool {
        self.tiers.iter().any(|tier| tier.fee.is_some())
    }

    /// Why a bucket is left alone, if it is.
    fn exemption(&self, bucket: &Bucket) -> Option<&'static str> {
        match bucket.class() {
            _ if !self.sku.covers(bucket.sku()) => Some(OTHER_SKU),
            Class::Spot => Some(SPOT),
            _ => bucket.quantity().is_zero().then_some(NOTHING),
        }
    }

    /// The tiers that are paid, and how much of `total` each prices. `None` beyond the last.
    fn bands(&self, total: Decimal) -> Option<Vec<(&Tier, Decimal)>> {
        let mut bands = Vec::new();
        let mut priced = Decimal::ZERO;
        for tier in &self.tiers {
            match (tier.edge().filter(|edge| total.for_comparison() > *edge), &self.mode) {
                (Some(edge), Mode::Graduated) => {
                    bands.push((tier, edge - priced));
                    priced = edge;
                }
                (Some(_), Mode::Volume) => {}
                (None, _) => {
                    bands.extend(total.is_positive().then_some((tier, total - priced)));
                    return Some(bands);
                }
            }
        }
        None
    }

    fn reprice(
        &self,
        buckets: &[&Bucket],
        bands: &[(&Tier, Decimal)],
        answers: &mut Answers,
    ) -> Result<()> {
        let reason = match self.mode {
            Mode::Graduated => GRADUATED,
            Mode::Volume => VOLUME,
        };
        for bucket in buckets {
            let mut rules = answers.on(*bucket);
            let list_price = bucket.list_price().unwrap_or_default();
            rules.apply_amount("credit", CREDITED, bucket.quantity(), -list_price)?;
            rules.take(bucket.quantity())?;
        }
        // Sharing each band by what is left makes the parts add up to the bands and to the buckets.
        let mut left: Vec<Decimal> = buckets.iter().map(|bucket| bucket.quantity()).collect();
        for (tier, quantity) in bands {
            let parts = quantity.spread(&left);
            // The parts are rounded, so the amount goes by the buckets' own quantities.
            let weight = |(bucket, part): (&&Bucket, &Decimal)| {
                if part.is_zero() { Decimal::ZERO } else { bucket.quantity() }
            };
            let weights: Vec<Decimal> = buckets.iter().zip(&parts).map(weight).collect();
            let amounts = (*quantity * tier.price.get()).spread(&weights);
            for (row, bucket) in buckets.iter().enumerate() {
                left[row] -= parts[row];
                answers.on(*bucket).apply_amount("tier", reason, parts[row], amounts[row])?;
            }
        }
        Ok(())
    }
}

/// Fees go on members and not on buckets, so that rounding a line for each SKU cannot change them.
fn share_fees(
    fees: Decimal,
    buckets: &[&Bucket],
    usage: &Usage,
    answers: &mut Answers,
) -> Result<()> {
    let mut used: BTreeMap<&Name, Decimal> = BTreeMap::new();
    for bucket in buckets {
        *used.entry(bucket.cost_center()).or_default() += bucket.quantity();
    }
    let members = usage.members();
    let weights: Vec<Decimal> =
        members.iter().map(|member| used.get(member.name()).copied().unwrap_or_default()).collect();
    for (member, part) in members.iter().zip(fees.spread(&weights)) {
        if part.is_zero() {
            answers.on(member).skip("fee", NO_FEE)?;
        } else {
            answers.on(member).apply("fee", FEE, part, Decimal::ONE)?;
        }
    }
    Ok(())
}

fn leave_unrated(
    buckets: &[&Bucket],
    reason: &'static str,
    usage: &Usage,
    answers: &mut Answers,
) -> Result<()> {
    for bucket in buckets {
        answers.on(*bucket).unrated("tier", reason)?;
        answers.on(*bucket).skip("credit", reason)?;
    }
    usage.members().iter().try_for_each(|member| answers.on(member).skip_rest(reason))
}

impl Adjust for Tiers {
    const GRAIN: Grain = Grain::Period;

    fn adjust(&self, usage: &Usage, answers: &mut Answers) -> Result<()> {
        let mut buckets = Vec::new();
        for bucket in usage.buckets() {
            match self.exemption(bucket) {
                Some(reason) => answers.on(bucket).skip_rest(reason)?,
                None if bucket.list_price().is_none() => {
                    answers.on(bucket).unrated("credit", NO_LIST_PRICE)?;
                    answers.on(bucket).skip("tier", NO_LIST_PRICE)?;
                }
                None => buckets.push(bucket),
            }
        }
        if buckets.windows(2).any(|pair| !pair[0].unit().eq_ignore_ascii_case(pair[1].unit())) {
            return leave_unrated(&buckets, MIXED_UNITS, usage, answers);
        }
        let Some(bands) = self.bands(buckets.iter().map(|bucket| bucket.quantity()).sum()) else {
            return leave_unrated(&buckets, BEYOND, usage, answers);
        };
        self.reprice(&buckets, &bands, answers)?;
        if self.has_fees() {
            // Zero is an edge too: what rounding leaves of a bucket enters no tier.
            let entered = bands.iter().filter(|band| band.1.for_comparison().is_positive());
            let fees = entered.filter_map(|(tier, _)| tier.fee).map(NonNegative::get).sum();
            share_fees(fees, &buckets, usage, answers)?;
        }
        Ok(())
    }
}

export!(Adjust for Tiers);

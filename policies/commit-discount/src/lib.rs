//! The `commit-discount` policy.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chargebook_sdk::prelude::*;

const CREDITED: &str = "covered, so its list price is credited";
const COVERED: &str = "covered, at the committed price";
const SPOT: &str = "spot is never covered";
const OTHER_SKU: &str = "the commitment is not for this SKU";
const NOTHING: &str = "there is nothing to cover";
const USED_UP: &str = "the hour's commitment was used up";
const NO_LIST_PRICE: &str =
    "it has charges and no list price; name the steps that the commitment replaces, in `replaces`";
const OTHER_UNIT: &str =
    "it is not in GPU-hours; leave it out with `match`, or commit to a `spend`";
const UNUSED: &str = "committed and not used in this hour";
const ALL_USED: &str = "the hour's commitment was used in full";

/// Covers on-demand usage with a commitment, hour by hour, and charges its holder for the rest.
///
/// It replaces the list price. Other steps' surcharges and refunds stand.
///
/// Give either `sku`, `gpus` and `price`; or `spend` with `discount` or `prices`.
#[derive(Deserialize, JsonSchema)]
pub struct CommitDiscount {
    /// The committed SKU, or `*` for any.
    sku: Option<Name>,
    /// How many GPUs are committed.
    gpus: Option<NonNegative>,
    /// The committed price of a GPU-hour.
    price: Option<NonNegative>,
    /// The amount committed for each hour.
    spend: Option<NonNegative>,
    /// With `spend`: the part taken off the list price of covered usage.
    discount: Option<Share>,
    /// With `spend`: the committed price of each SKU that is covered.
    prices: Option<BTreeMap<Name, NonNegative>>,
}

enum Terms<'a> {
    Gpus { sku: &'a Name, gpus: Decimal, price: Decimal },
    Discount { spend: Decimal, discount: Decimal },
    Prices { spend: Decimal, prices: &'a BTreeMap<Name, NonNegative> },
}

/// A bucket that can be covered, and its committed price.
type Eligible<'a> = (&'a Bucket<'a>, Decimal);

impl CommitDiscount {
    fn terms(&self) -> Result<Terms<'_>> {
        let spend = self.spend.map(NonNegative::get);
        match (&self.sku, self.gpus, self.price, spend, self.discount, &self.prices) {
            (Some(sku), Some(gpus), Some(price), None, None, None) => {
                Ok(Terms::Gpus { sku, gpus: gpus.get(), price: price.get() })
            }
            (None, None, None, Some(spend), Some(discount), None) => {
                Ok(Terms::Discount { spend, discount: discount.get() })
            }
            (None, None, None, Some(spend), None, Some(prices)) => {
                Ok(Terms::Prices { spend, prices })
            }
            _ => Err(Error::new(
                "give either `sku`, `gpus` and `price`, or `spend` with one of `discount` and `prices`",
            )),
        }
    }
}

impl Terms<'_> {
    /// A bucket's committed price, or why it has none.
    fn price(&self, bucket: &Bucket) -> Result<Decimal, &'static str> {
        let list_price = bucket.list_price();
        let price = match self {
            _ if bucket.class() == Class::Spot => Err(SPOT),
            _ if bucket.quantity().is_zero() => Err(NOTHING),
            Self::Gpus { sku, .. } if !sku.covers(bucket.sku()) => Err(OTHER_SKU),
            Self::Gpus { sku, .. } if sku.is_any() && !is_gpu_time(bucket) => Err(OTHER_SKU),
            Self::Gpus { .. } if !is_gpu_time(bucket) && !bucket.unit().is_empty() => {
                Err(OTHER_UNIT)
            }
            Self::Gpus { price, .. } => Ok(*price),
            Self::Discount { discount, .. } => match list_price {
                None => Err(NO_LIST_PRICE),
                Some(listed) if !listed.is_positive() => Err(NOTHING),
                Some(listed) => Ok(listed.mul_div(Decimal::ONE - *discount, bucket.quantity())),
            },
            Self::Prices { prices, .. } => {
                let price = prices.get(bucket.sku()).or_else(|| prices.get("*"));
                price.map(|price| price.get()).ok_or(OTHER_SKU)
            }
        }?;
        list_price.map(|_| price).ok_or(NO_LIST_PRICE)
    }
}

impl Policy for CommitDiscount {
    const RULES: &[Rule] = &[Rule::new("credit"), Rule::new("committed")];
    const REASONS: &[&str] = &[
        CREDITED,
        COVERED,
        SPOT,
        OTHER_SKU,
        NOTHING,
        NO_LIST_PRICE,
        OTHER_UNIT,
        USED_UP,
        UNUSED,
        ALL_USED,
    ];
    const READS: &[Field] = &[Field::ListPrice, Field::BucketUnit];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        let unused = Rule::new("unused").on_each_hour();
        match self.terms()? {
            Terms::Gpus { sku, .. } => {
                setup.rule(unused.of("GPU-hours"));
                setup.sku(sku);
            }
            _ => setup.rule(unused.of_money()),
        }
        Ok(())
    }
}

impl Adjust for CommitDiscount {
    const GRAIN: Grain = Grain::Hour;
    const NEEDS_FOR: bool = true;

    fn adjust(&self, usage: &Usage, answers: &mut Answers) -> Result<()> {
        let terms = self.terms()?;
        let mut eligible = Vec::new();
        for hour in usage.hours() {
            eligible.clear();
            for bucket in usage.buckets_in(hour) {
                match terms.price(bucket) {
                    Ok(price) => eligible.push((bucket, price)),
                    Err(reason @ (NO_LIST_PRICE | OTHER_UNIT)) => {
                        answers.on(bucket).unrated("credit", reason)?;
                        answers.on(bucket).skip("committed", reason)?;
                    }
                    Err(reason) => answers.on(bucket).skip_rest(reason)?,
                }
            }
            let (left, price, mut rules) = match terms {
                Terms::Gpus { sku, gpus, price } => {
                    let left =
                        cover(&eligible, gpus * hour.length(), quantity(&eligible), answers)?;
                    let rules = answers.on(hour);
                    (left, price, if sku.is_any() { rules } else { rules.for_sku(sku)? })
                }
                Terms::Discount { spend, .. } | Terms::Prices { spend, .. } => {
                    let left =
                        cover_by_saving(&terms, &mut eligible, spend * hour.length(), answers)?;
                    (left, Decimal::ONE, answers.on(hour))
                }
            };
            if left.for_comparison().is_positive() {
                rules.apply("unused", UNUSED, left, price)?;
            } else {
                rules.skip("unused", ALL_USED)?;
            }
        }
        Ok(())
    }
}

/// Records that state their own quantity may spell its unit in other ways, such as `gpu_hours`.
fn is_gpu_time(bucket: &Bucket) -> bool {
    bucket.unit().get(..3).is_some_and(|start| start.eq_ignore_ascii_case("gpu"))
}

/// Every eligible bucket has one.
fn list_price(bucket: &Bucket) -> Decimal {
    bucket.list_price().unwrap_or_default()
}

fn quantity(buckets: &[Eligible]) -> Decimal {
    buckets.iter().map(|(bucket, _)| bucket.quantity()).sum()
}

fn cost(buckets: &[Eligible]) -> Decimal {
    buckets.iter().map(|(bucket, price)| bucket.quantity() * *price).sum()
}

/// Spends `left` on whole SKUs, the best saving first, and returns what remains.
fn cover_by_saving(
    terms: &Terms,
    eligible: &mut [Eligible],
    mut left: Decimal,
    answers: &mut Answers,
) -> Result<Decimal> {
    eligible.sort_by_key(|(bucket, _)| bucket.sku());
    let mut skus: Vec<_> = eligible.chunk_by(|a, b| a.0.sku() == b.0.sku()).collect();
    skus.sort_by_cached_key(|buckets| {
        let charged: Decimal = buckets.iter().map(|(bucket, _)| list_price(bucket)).sum();
        let saving = (charged - cost(buckets)).checked_div(charged.max(Decimal::ZERO));
        (Reverse(saving.map(Decimal::for_comparison)), rank_by_price(terms, buckets))
    });
    for buckets in skus {
        left = cover(buckets, left, cost(buckets), answers)?;
    }
    Ok(left)
}

fn rank_by_price(terms: &Terms, buckets: &[Eligible]) -> Decimal {
    match (terms, buckets) {
        (Terms::Prices { .. }, [(_, price), ..]) => *price,
        _ => (cost(buckets) / quantity(buckets)).for_comparison(),
    }
}

/// Covers the same part of each bucket, where all of them would use `needed` of the `left`
/// commitment, and returns what remains.
fn cover(
    buckets: &[Eligible],
    left: Decimal,
    needed: Decimal,
    answers: &mut Answers,
) -> Result<Decimal> {
    let mut parts: Vec<Decimal> = buckets.iter().map(|(bucket, _)| bucket.quantity()).collect();
    if !left.for_comparison().is_positive() {
        parts.fill(Decimal::ZERO);
    } else if needed.for_comparison() > left.for_comparison() {
        parts = quantity(buckets).mul_div(left, needed).spread(&parts);
    }
    for ((bucket, price), part) in buckets.iter().zip(parts) {
        let mut rules = answers.on(*bucket);
        let part = part.min(bucket.quantity());
        if part.is_zero() {
            rules.skip_rest(USED_UP)?;
            continue;
        }
        let charged = list_price(bucket).mul_div(part, bucket.quantity());
        rules.apply_amount("credit", CREDITED, part, -charged)?;
        rules.apply("committed", COVERED, part, *price)?;
        rules.take(part)?;
    }
    Ok((left - needed).max(Decimal::ZERO))
}

export!(Adjust for CommitDiscount);

//! The `rate-card` policy.

use std::cell::Cell;
use std::cmp::Reverse;

use chargebook_sdk::prelude::*;

const OWN: &str = "the cost center's own rate";
const INHERITED: &str = "the rate of a cost center above it";
const NAMED: &str = "the rate for this SKU";
const ANY: &str = "the rate for any SKU";
const NO_RATE: &str = "no rate is in force for this SKU";
const NO_UTILIZATION: &str = "the basis is `used` and the record has no utilization";

/// Charges a price for each GPU-hour, or for each unit of other usage.
#[derive(Deserialize, JsonSchema)]
pub struct RateCard {
    /// Of the rates in force, one for the cost center or its nearest ancestor beats a general
    /// one, then a named SKU beats `*`, then the latest `from` wins.
    rates: Vec<Rate>,
    /// `reserved` (the default) charges for all that was held. `used` multiplies by utilization.
    #[serde(default)]
    basis: Basis,
    /// Whether any rate is for a cost center, and whether any has a date.
    #[serde(skip)]
    varies: (bool, bool),
    /// The SKU and hour of the last general rate that was looked up. Slices come in runs of one SKU.
    #[serde(skip)]
    asked: Cell<(usize, Option<LocalHour>)>,
    #[serde(skip)]
    found: Cell<Found>,
}

/// A price and the reason for it, if there is one.
type Found = Option<(Decimal, &'static str)>;

#[derive(Deserialize, JsonSchema)]
struct Rate {
    /// A SKU, or `*` for any.
    sku: Name,
    /// The price of one unit.
    price: NonNegative,
    /// The local date or hour from which it holds.
    from: Option<LocalHour>,
    /// Limits it to this cost center and all below it.
    cost_center: Option<CostCenter>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Basis {
    #[default]
    Reserved,
    Used,
}

impl Rate {
    fn key(&self) -> (Option<&str>, &str) {
        (self.cost_center.as_ref().map(|name| name.as_str()), self.sku.as_str())
    }
}

impl Policy for RateCard {
    const RULES: &[Rule] = &[Rule::new("rate")];
    const REASONS: &[&str] = &[OWN, INHERITED, NAMED, ANY, NO_RATE, NO_UTILIZATION];
    const READS: &[Field] = &[Field::Sku, Field::Quantity];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        if self.rates.is_empty() {
            return Err(Error::new("there are no rates; add one").at("rates"));
        }
        let mut rates: Vec<(usize, Rate)> = self.rates.drain(..).enumerate().collect();
        rates.sort_by(|(_, a), (_, b)| (a.key(), Reverse(a.from)).cmp(&(b.key(), Reverse(b.from))));
        for [(first, a), (second, b)] in rates.array_windows() {
            if a.key() == b.key() && a.from == b.from && a.price != b.price {
                let cause = format!(
                    "rates[{first}] gives the same SKU, cost center and date another price; \
                     remove one, or give the newer a `from`"
                );
                return Err(Error::new(cause).at(format!("rates[{second}]")));
            }
        }
        self.rates = rates.into_iter().map(|(_, rate)| rate).collect();
        self.varies = (
            self.rates.iter().any(|rate| rate.cost_center.is_some()),
            self.rates.iter().any(|rate| rate.from.is_some()),
        );
        let fields = [
            (self.varies.0, Field::Lineage),
            (self.varies.1, Field::Time),
            (self.basis == Basis::Used, Field::Utilization),
        ];
        fields.into_iter().filter(|(needed, _)| *needed).for_each(|(_, field)| setup.read(field));
        Ok(())
    }
}

impl RateCard {
    /// The latest rate in force with exactly this cost center and SKU.
    fn latest(&self, key: (Option<&str>, &str), now: Option<LocalHour>) -> Option<&Rate> {
        let at = self
            .rates
            .partition_point(|rate| (rate.key(), Reverse(rate.from)) < (key, Reverse(now)));
        self.rates.get(at).filter(|rate| rate.key() == key)
    }

    fn rate(&self, slice: &Slice) -> Found {
        let sku = slice.sku().as_str();
        let now = self.varies.1.then(|| slice.time());
        let best =
            |owner| self.latest((owner, sku), now).or_else(|| self.latest((owner, "*"), now));
        if self.varies.0 {
            for (height, owner) in slice.lineage().enumerate() {
                if let Some(rate) = best(Some(owner)) {
                    return Some((rate.price.get(), if height == 0 { OWN } else { INHERITED }));
                }
            }
        }
        // A name stays where it is throughout a call, and its address is quicker to compare.
        let question = (sku.as_ptr().addr(), now);
        if self.asked.replace(question) != question {
            let reason = |rate: &Rate| if rate.sku.is_any() { ANY } else { NAMED };
            self.found.set(best(None).map(|rate| (rate.price.get(), reason(rate))));
        }
        self.found.get()
    }
}

impl Price for RateCard {
    const BASE: bool = true;

    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
        let Some((price, reason)) = self.rate(slice) else {
            return rules.unrated("rate", NO_RATE);
        };
        let quantity = match self.basis {
            Basis::Reserved => slice.quantity(),
            Basis::Used => match slice.utilization() {
                Some(used) => slice.quantity() * used,
                None => return rules.unrated("rate", NO_UTILIZATION),
            },
        };
        rules.apply("rate", reason, quantity, price)
    }
}

export!(Price for RateCard);

//! Draws rules at random. All of them make a valid book.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_format::EngineVersion;

use super::{
    Adjust, Allocate, BOOK_CURRENCY, Commitment, Customer, Dice, Feature, Features, Focus, Formula,
    Milli, Name, Owner, Policy, Price, Rate, Rules, SERVICE_POOLS, SKUS, Step, TEAMS, Tier, Tree,
    WEEKDAYS, Window, hours, hours_of, name,
};

/// Draws the steps of one policy, around the month that is being played.
type Draw = fn(&mut Dice, Focus) -> Vec<Step>;

const PRICE: [Draw; 5] = [spot_discount, time_of_use, energy, burst, formula];
const ADJUST: [Draw; 5] = [commit_discount, tiers, subscription, allowance, auction];
const ALLOCATE: [Draw; 4] = [headcount_split, activity_based, fixed_split, reciprocal];

/// The policies that one seed's books use besides the rate card. Each module adds to the time of
/// every command, so many seeds with a few each find more than a few with all.
pub struct Menu(Vec<Draw>);

impl Menu {
    /// One of each stage comes by turns, so that five seeds in a row have every policy.
    pub fn new(seed: u64, dice: &mut Dice) -> Self {
        let stages = [&PRICE[..], &ADJUST, &ALLOCATE];
        // The shift keeps two stages of one length from always pairing the same policies.
        let shifts = [0, seed as usize / 5, seed as usize / 20];
        let by_turn =
            |(stage, shift): (&&[Draw], usize)| stage[(seed as usize + shift) % stage.len()];
        let mut draws: Vec<Draw> = stages.iter().zip(shifts).map(by_turn).collect();
        let more = if dice.one_in(20) { 10 } else { dice.pick(&[0, 0, 1, 2]) };
        for _ in 0..more {
            let stage = dice.pick(&stages);
            draws.push(dice.pick(stage));
        }
        Self(draws)
    }

    /// `version` is the newest engine version, so far. Version 1 has no allowance and no auction.
    fn steps(&self, dice: &mut Dice, focus: Focus, version: EngineVersion) -> Vec<Step> {
        let mut steps = Vec::new();
        for draw in &self.0 {
            if !dice.one_in(10) {
                steps.extend(draw(dice, focus));
            }
        }
        if version == EngineVersion::V1 {
            steps.retain(|step| !["allowance", "auction"].contains(&step.policy.name()));
        }
        dice.shuffle(&mut steps);
        steps.insert(0, rate_card(dice, focus));
        for (step, number) in steps.iter_mut().zip(1..) {
            step.name = name(&format!("{}-{number}", step.policy.name()));
        }
        // A new name for the same charges, as when a book is tidied.
        if dice.one_in(4) {
            steps[0].name = "list";
        }
        steps
    }

    pub fn rules(
        &self,
        dice: &mut Dice,
        focus: Focus,
        features: &Features,
        version: EngineVersion,
    ) -> Rules {
        let has = |feature| features.has(feature);
        let steps = self.steps(dice, focus, version);
        let tree =
            if has(Feature::Moves) { Tree::with_moves(dice, focus) } else { Tree::default() };
        let mut pools: Vec<Name> = steps.iter().map(|step| step.pool).collect();
        pools.extend(has(Feature::Credits).then_some("credits"));
        pools.sort_unstable();
        pools.dedup();
        let currencies: &[Name] =
            if has(Feature::Currency) { &["EUR", "GBP", "JPY"] } else { &[BOOK_CURRENCY] };
        Rules {
            owners: if has(Feature::Owners) { Owner::some(dice, focus) } else { Vec::new() },
            has_dimension: has(Feature::Dimensions) && !dice.one_in(8),
            averages_rates: has(Feature::Currency) && dice.one_in(2),
            invoice_prefix: has(Feature::Invoices).then(|| dice.pick(&["GPU-", "GPU-", "X"])),
            customers: if has(Feature::Invoices) {
                Customer::some(dice, &tree, &pools, currencies)
            } else {
                Vec::new()
            },
            has_first_modules: false,
            steps,
            tree,
        }
    }
}

fn step(policy: Policy, pool: Name) -> Step {
    let (name, unit, term, skus, share, window_months) = Default::default();
    Step { name, policy, pool, unit, term, skus, share, window_months }
}

/// Up to three decimals, and often fewer.
fn number(dice: &mut Dice, range: Range<Milli>) -> Milli {
    let exact = dice.within(range.clone());
    let grain = dice.pick(&[1, 10, 250]);
    Some(exact / grain * grain).filter(|round| range.contains(round)).unwrap_or(exact)
}

fn numbers(dice: &mut Dice, names: &[Name], range: Range<Milli>) -> BTreeMap<Name, Milli> {
    dice.some(names).into_iter().map(|name| (name, number(dice, range.clone()))).collect()
}

/// Sometimes with a `for`, a term or a `match`.
fn narrowed(dice: &mut Dice, focus: Focus, policy: Policy, pool: Name) -> Step {
    Step {
        unit: dice.maybe(5, |dice| dice.pick(&["lab", "lab", "c"])),
        term: dice.maybe(5, |dice| focus.term(dice)),
        skus: dice.maybe(6, |dice| dice.some(&SKUS)),
        ..step(policy, pool)
    }
}

fn priced(dice: &mut Dice, focus: Focus, price: Price, pools: &[Name]) -> Vec<Step> {
    let pool = dice.pick(pools);
    vec![narrowed(dice, focus, Policy::Price(price), pool)]
}

fn rate_card(dice: &mut Dice, focus: Focus) -> Step {
    let mut keys = vec![("*", None, None), (dice.pick(&["*", "h100", "h100"]), None, None)];
    for _ in 0..dice.below(5) {
        keys.push((
            dice.pick(&["*", "h100", "a100"]),
            dice.maybe(2, |dice| dice.pick(&TEAMS)),
            dice.maybe(2, |dice| focus.busy_hour(dice)),
        ));
    }
    keys.sort_unstable();
    keys.dedup();
    dice.shuffle(&mut keys);
    let rate = |(sku, team, from)| Rate { sku, team, from, price: number(dice, 1000..4000) };
    let rates = keys.into_iter().map(rate).collect();
    step(Policy::Price(Price::RateCard { rates, by_use: dice.one_in(5) }), "gpu")
}

fn spot_discount(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let by_sku = dice.maybe(2, |dice| numbers(dice, &["*", "h100", "t4"], 0..1001));
    let discount = number(dice, 0..1001);
    let by_sku = by_sku.unwrap_or_default();
    priced(dice, focus, Price::SpotDiscount { discount, by_sku }, &["gpu"])
}

fn time_of_use(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let count = dice.within(1..4);
    let window = |_| {
        let from = dice.within(0..24);
        Window {
            days: dice.maybe(2, |dice| dice.some(&WEEKDAYS)),
            from,
            until: (from + dice.within(0..23)) % 24 + 1,
            multiplier: number(dice, 250..2001),
        }
    };
    let windows = (0..count).map(window).collect();
    let holiday = dice.maybe(4, |dice| focus.busy_hour(dice).div_euclid(24));
    priced(dice, focus, Price::TimeOfUse { windows, holiday }, &["gpu"])
}

fn energy(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let energy = Price::Energy {
        price: number(dice, 50..400),
        gpu_overhead: dice.maybe(2, |dice| number(dice, 1000..2000)),
        server_overhead: dice.maybe(2, |dice| number(dice, 1000..2000)),
        carbon: dice.maybe(2, |dice| (number(dice, 100..900), number(dice, 0..200_000))),
        skip_missing: !dice.one_in(8),
    };
    priced(dice, focus, energy, &["power", "power", "gpu"])
}

fn burst(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let burst = Price::Burst { price: number(dice, 5..100), skip_missing: !dice.one_in(8) };
    priced(dice, focus, burst, &["gpu"])
}

fn formula(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let rules = [
        Formula::Urgent { surcharge: number(dice, 1..1000) },
        Formula::Rebate { part: number(dice, 1..500) },
        Formula::Tokens { price: number(dice, 1..1000), halved_above: 500 * dice.within(0..100) },
        Formula::Tariff { from_hour: dice.within(0..8) },
        Formula::Waste { below: 50 * dice.within(4..20) },
    ];
    let rules = dice.some(&rules);
    priced(dice, focus, Price::Formula(rules), &["gpu", "gpu", "gpu", "power"])
}

/// One or two, which then stack.
fn commit_discount(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let count = dice.within(1..3);
    let commitment = |_| {
        let spend = number(dice, 500..8000);
        let commitment = match dice.below(3) {
            0 => Commitment::Gpus {
                sku: dice.pick(&["h100", "h100", "*"]),
                gpus: 500 * dice.within(1..7),
                price: number(dice, 500..2000),
            },
            1 => Commitment::Discount { spend, discount: number(dice, 50..800) },
            _ => {
                Commitment::Prices { spend, prices: numbers(dice, &["*", "h100", "t4"], 250..1500) }
            }
        };
        Step {
            unit: Some(dice.pick(&["lab", "lab", "lab", "a", "c"])),
            term: Some(focus.term(dice)).filter(|_| !dice.one_in(4)),
            skus: dice.maybe(8, |dice| dice.some(&SKUS)),
            ..step(Policy::Adjust(Adjust::Commit(commitment)), "gpu")
        }
    };
    (0..count).map(commitment).collect()
}

fn auction(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let auction = Adjust::Auction {
        sku: dice.pick(&["h100", "h100", "*"]),
        gpus: 500 * dice.within(1..12),
        reserve: 500 * dice.within(0..4),
    };
    let unit = Some(dice.pick(&["lab", "lab", "lab", "c"]));
    vec![Step { unit, ..narrowed(dice, focus, Policy::Adjust(auction), "gpu") }]
}

fn allowance(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let sku = dice.pick(&["h100", "*"]);
    let allowance = Adjust::Allowance { sku, quantity: number(dice, 0..12_000) };
    let unit = dice.maybe(2, |_| "lab");
    vec![Step { unit, ..narrowed(dice, focus, Policy::Adjust(allowance), "gpu") }]
}

fn tiers(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let count = dice.within(2..5);
    let mut edge = 0;
    let tier = |place| {
        edge += dice.within(1..9);
        Tier {
            up_to: Some(edge).filter(|_| place < count),
            price: number(dice, 0..3000),
            fee: dice.maybe(2, |dice| number(dice, 1..20_000)),
        }
    };
    let tiers = (1..=count).map(tier).collect();
    let tiers = Adjust::Tiers { sku: dice.pick(&["h100", "*"]), graduated: dice.one_in(2), tiers };
    let unit = dice.maybe(2, |_| "lab");
    vec![Step { unit, ..narrowed(dice, focus, Policy::Adjust(tiers), "gpu") }]
}

fn subscription(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    let window_months = dice.maybe(2, |dice| dice.pick(&[3, 3, 12]));
    let minimum = Some(number(dice, 1000..200_000) * window_months.unwrap_or(1) as i64)
        .filter(|_| window_months.is_some() || !dice.one_in(4));
    let fee = Some(number(dice, 1000..60_000)).filter(|_| minimum.is_none() || dice.one_in(2));
    // A year is settled within the months that are played only if the term ends there.
    let term = dice.maybe(if window_months == Some(12) { 1 } else { 2 }, |dice| {
        let from = hours(dice.below(focus.month + 1)).start + 24 * dice.pick(&[0, 0, 1, 10]);
        from..from + 24 * dice.within(10..80)
    });
    vec![Step {
        unit: Some(dice.pick(&["lab", "lab", "b", "c"])),
        term,
        window_months,
        ..step(Policy::Adjust(Adjust::Subscription { fee, minimum }), "gpu")
    }]
}

/// One or two steps, each a plain allocation, a true-up or a re-split. `policy` is told whether
/// the pool is `gpu`, which the others may pass cost to.
fn allocations(
    dice: &mut Dice,
    focus: Focus,
    policy: fn(&mut Dice, bool) -> Allocate,
) -> Vec<Step> {
    let count = dice.within(1..3);
    let months = |dice: &mut Dice| {
        let first = dice.below(focus.month + 2);
        hours_of(first..first.max(focus.month) + 1 + dice.below(2))
    };
    let allocation = |_| {
        let pool = dice.pick(&["gpu", "gpu", "staff", "staff", "power"]);
        let plain = step(Policy::Allocate(policy(dice, pool == "gpu")), pool);
        let share = dice.maybe(2, |dice| number(dice, 1..1001));
        match dice.below(8) {
            0 | 1 if pool != "power" => {
                Step { window_months: Some(3), term: dice.maybe(2, months), share, ..plain }
            }
            2 | 3 => Step { unit: Some(dice.pick(&["lab", "lab", "c"])), share, ..plain },
            4 => Step { term: Some(months(dice)), share, ..plain },
            _ => Step { share, ..plain },
        }
    };
    (0..count).map(allocation).collect()
}

fn exclusions(dice: &mut Dice, is_gpu: bool) -> Vec<Name> {
    let team = dice.maybe(4, |dice| dice.pick(&TEAMS));
    team.into_iter().chain(is_gpu.then_some("pool:gpu")).collect()
}

fn headcount_split(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    allocations(dice, focus, |dice, is_gpu| Allocate::HeadcountSplit {
        driver: dice.maybe(2, |dice| dice.pick(&["gpu_hours", "energy_kwh", "tasks", "charges"])),
        exclude: exclusions(dice, is_gpu),
    })
}

fn activity_based(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    allocations(dice, focus, |dice, is_gpu| {
        let names = ["gpu_hours", "headcount", dice.pick(&["energy_kwh", "tasks", "charges"])];
        let mut drivers = numbers(dice, &names, 1..1000);
        drivers.entry("tasks").or_insert(0);
        Allocate::ActivityBased { drivers, exclude: exclusions(dice, is_gpu) }
    })
}

fn fixed_split(dice: &mut Dice, focus: Focus) -> Vec<Step> {
    allocations(dice, focus, |dice, is_gpu| {
        let mut weights = numbers(dice, &TEAMS, 250..1001);
        if !is_gpu && dice.one_in(2) {
            weights.insert("pool:gpu", number(dice, 250..1001));
        }
        Allocate::FixedSplit { weights }
    })
}

fn reciprocal(dice: &mut Dice, _: Focus) -> Vec<Step> {
    let pools = &SERVICE_POOLS[..dice.pick(&[2, 3, 3])];
    let policy = Policy::Allocate(Allocate::Reciprocal { pools: pools.to_vec() });
    pools.iter().map(|pool| step(policy.clone(), pool)).collect()
}

//! Says the rules as `book.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use super::time::{clock, date};
use super::{
    Adjust, Allocate, BOOK_CURRENCY, Commitment, Customer, Formula, Milli, Name, Owner, Policy,
    Price, Rules, Step, TEAMS, Tree, Zone,
};

const INPUTS: &str = "
[inputs]
usage = ['usage/*.csv']
costs = 'costs.csv'
drivers = 'drivers.csv'
capacity = 'capacity*.csv'
assets = 'assets*.csv'
exchange_rates = 'rates*.csv'
credits = 'credits*.csv'
tables = { tariff = 'tariff.csv', bids = 'bids.csv' }
";

const ADDRESS: &str = "{ street = '1 Made-up St', city = 'Austin', country = 'US' }";

/// A key, and its value in TOML unless it is left out.
type Pair = (&'static str, Option<String>);

fn decimal(number: Milli) -> String {
    format!("{}.{:03}", number / 1000, number % 1000)
}

fn number(number: impl Into<Option<Milli>>) -> Option<String> {
    number.into().map(decimal)
}

fn text(text: impl std::fmt::Display) -> Option<String> {
    Some(format!("\"{text}\""))
}

fn hour(hour: i64) -> Option<String> {
    text(clock(hour * 60))
}

fn list(items: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    let items: Vec<String> = items.into_iter().flatten().collect();
    (!items.is_empty()).then(|| format!("[{}]", items.join(", ")))
}

fn names(names: &[Name]) -> Option<String> {
    list(names.iter().map(text))
}

fn assignments(pairs: impl IntoIterator<Item = Pair>) -> Vec<String> {
    pairs.into_iter().filter_map(|(key, value)| Some(format!("'{key}' = {}", value?))).collect()
}

fn table(pairs: impl IntoIterator<Item = Pair>) -> Option<String> {
    let assignments = assignments(pairs);
    (!assignments.is_empty()).then(|| format!("{{ {} }}", assignments.join(", ")))
}

fn numbers(numbers: &BTreeMap<Name, Milli>) -> Option<String> {
    table(numbers.iter().map(|(name, value)| (*name, number(*value))))
}

fn section(heading: &str, pairs: impl IntoIterator<Item = Pair>) -> String {
    format!("\n{heading}\n{}\n", assignments(pairs).join("\n"))
}

impl Rules {
    pub fn write(&self, tenant: &str, zone: Zone, folder: &Path) {
        let head = [
            ("tenant", text(tenant)),
            ("currency", text(BOOK_CURRENCY)),
            ("timezone", text(zone.name)),
            ("dimensions", names(&["project"]).filter(|_| self.has_dimension)),
            ("exchange", text("average").filter(|_| self.averages_rates)),
        ];
        let mut book = section("", head) + INPUTS;
        book.extend(TEAMS.map(|team| cost_center(team, &self.tree)));
        book.extend(self.invoice_prefix.map(seller));
        book.extend(self.customers.iter().map(customer));
        book.extend(self.owners.iter().map(owner));
        book.extend(self.steps.iter().map(step));
        std::fs::write(folder.join("book.toml"), book).unwrap();
    }
}

fn cost_center(team: Name, tree: &Tree) -> String {
    let moves = tree.moves.iter().filter(|it| it.team == team);
    let moves =
        moves.map(|it| table([("from", hour(it.from)), ("parent", it.parent.and_then(text))]));
    let pairs = [("parent", Tree::first_parent(team).and_then(text)), ("moves", list(moves))];
    section(&format!("[cost_centers.{team}]"), pairs)
}

fn seller(prefix: Name) -> String {
    let pairs = [
        ("name", text("Made-up Inc.")),
        ("address", Some(ADDRESS.to_owned())),
        ("tax_id", text("US123456789")),
        ("invoice_prefix", text(prefix)),
    ];
    section("[seller]", pairs)
}

fn customer(Customer { key, teams, pricing }: &Customer) -> String {
    let pairs = [
        ("name", text(key)),
        ("address", Some(ADDRESS.to_owned())),
        ("cost_centers", names(teams)),
        ("currency", text(pricing.currency)),
        ("markup", number(pricing.markup)),
        ("at_cost", names(&pricing.at_cost)),
        ("tax", table([("rate", number(pricing.tax))])),
    ];
    section(&format!("[customers.{key}]"), pairs)
}

fn owner(owner: &Owner) -> String {
    let conditions = [("namespace", text(owner.glob)), ("cluster", owner.cluster.and_then(text))];
    let pairs = [
        ("match", table(conditions)),
        ("from", owner.term.as_ref().and_then(|term| hour(term.start))),
        ("until", owner.term.as_ref().and_then(|term| hour(term.end))),
        ("cost_center", text(owner.team)),
    ];
    section("[[owner]]", pairs)
}

fn step(step: &Step) -> String {
    let params = match &step.policy {
        Policy::Price(policy) => price(policy),
        Policy::Adjust(policy) => adjust(policy),
        Policy::Allocate(policy) => allocate(policy),
    };
    let window = |months| text(if months == 3 { "quarter" } else { "year" });
    let pairs = [
        ("name", text(step.name)),
        ("policy", text(step.policy.name())),
        ("pool", text(step.pool)),
        ("for", step.unit.and_then(text)),
        ("from", step.term.as_ref().and_then(|term| hour(term.start))),
        ("until", step.term.as_ref().and_then(|term| hour(term.end))),
        ("match", table([("sku", step.skus.as_deref().and_then(names))])),
        ("share", number(step.share)),
        ("window", step.window_months.and_then(window)),
        ("params", table(params)),
    ];
    section("[[step]]", pairs)
}

fn price(policy: &Price) -> Vec<Pair> {
    let missing = |skip: &bool| ("missing", text("skip").filter(|_| *skip));
    match policy {
        Price::RateCard { rates, by_use } => {
            let rates = rates.iter().map(|rate| {
                table([
                    ("sku", text(rate.sku)),
                    ("price", number(rate.price)),
                    ("from", rate.from.and_then(hour)),
                    ("cost_center", rate.team.and_then(text)),
                ])
            });
            vec![("rates", list(rates)), ("basis", text("used").filter(|_| *by_use))]
        }
        Price::SpotDiscount { discount, by_sku } => {
            vec![("discount", number(*discount)), ("by_sku", numbers(by_sku))]
        }
        Price::TimeOfUse { windows, holiday } => {
            let windows = windows.iter().map(|window| {
                table([
                    ("days", window.days.as_deref().and_then(names)),
                    ("from", Some(window.from.to_string())),
                    ("until", Some(window.until.to_string())),
                    ("multiplier", number(window.multiplier)),
                ])
            });
            let holidays = holiday.map(|day| text(date(day)));
            vec![("windows", list(windows)), ("holidays", list(holidays))]
        }
        Price::Energy { price, gpu_overhead, server_overhead, carbon, skip_missing } => {
            let overhead = [("gpu", number(*gpu_overhead)), ("server", number(*server_overhead))];
            vec![
                ("price", number(*price)),
                ("overhead", table(overhead)),
                ("kg_per_kwh", number(carbon.map(|(kg, _)| kg))),
                ("carbon_price", number(carbon.map(|(_, price)| price))),
                missing(skip_missing),
            ]
        }
        Price::Burst { price, skip_missing } => {
            vec![("price", number(*price)), missing(skip_missing)]
        }
        Price::Formula(rules) => vec![("rules", list(rules.iter().copied().map(formula)))],
    }
}

fn formula(rule: Formula) -> Option<String> {
    let (when, quantity, rate) = match rule {
        Formula::Urgent { surcharge } => {
            ("default(label.queue, '') == 'URGENT'".into(), "amount_so_far", decimal(surcharge))
        }
        Formula::Rebate { part } => (
            "class == 'spot' or cost_center == 'c' and not starts_with(sku, 'h')".into(),
            "amount_so_far",
            format!("-{}", decimal(part)),
        ),
        Formula::Tokens { price, halved_above } => (
            "has(measure.tokens)".into(),
            "portion.tokens / 1_000",
            format!("{} / if(measure.tokens > {halved_above}, 2, 1)", decimal(price)),
        ),
        Formula::Tariff { from_hour } => (
            format!("hour >= {from_hour} and not weekday in ['sat', 'wed']"),
            "quantity",
            "lookup('tariff', 'price', sku = sku)".into(),
        ),
        Formula::Waste { below } => (
            format!("utilization < {}", decimal(below)),
            "hours * ceil(gpu_count * gpu_fraction)",
            "max(1 - utilization * 2, 0.1)".into(),
        ),
    };
    table([
        ("name", text(rule.name())),
        ("when", text(when)),
        ("quantity", text(quantity)),
        ("rate", text(rate)),
    ])
}

fn adjust(policy: &Adjust) -> Vec<Pair> {
    match policy {
        Adjust::Commit(Commitment::Gpus { sku, gpus, price }) => {
            vec![("sku", text(sku)), ("gpus", number(*gpus)), ("price", number(*price))]
        }
        Adjust::Commit(Commitment::Discount { spend, discount }) => {
            vec![("spend", number(*spend)), ("discount", number(*discount))]
        }
        Adjust::Commit(Commitment::Prices { spend, prices }) => {
            vec![("spend", number(*spend)), ("prices", numbers(prices))]
        }
        Adjust::Allowance { sku, quantity } => {
            vec![("sku", text(sku)), ("quantity", number(*quantity))]
        }
        Adjust::Tiers { sku, graduated, tiers } => {
            let tiers = tiers.iter().map(|tier| {
                table([
                    ("up_to", tier.up_to.map(|edge| edge.to_string())),
                    ("price", number(tier.price)),
                    ("fee", number(tier.fee)),
                ])
            });
            let mode = if *graduated { "graduated" } else { "volume" };
            vec![("sku", text(sku)), ("mode", text(mode)), ("tiers", list(tiers))]
        }
        Adjust::Subscription { fee, minimum } => {
            vec![("fee", number(*fee)), ("minimum", number(*minimum))]
        }
        Adjust::Auction { sku, gpus, reserve } => {
            vec![("sku", text(sku)), ("gpus", number(*gpus)), ("reserve", number(*reserve))]
        }
    }
}

fn allocate(policy: &Allocate) -> Vec<Pair> {
    match policy {
        Allocate::HeadcountSplit { driver, exclude } => {
            vec![("driver", driver.and_then(text)), ("exclude", names(exclude))]
        }
        Allocate::ActivityBased { drivers, exclude } => {
            vec![("drivers", numbers(drivers)), ("exclude", names(exclude))]
        }
        Allocate::FixedSplit { weights } => vec![("weights", numbers(weights))],
        Allocate::Reciprocal { pools } => vec![("pools", names(pools))],
    }
}

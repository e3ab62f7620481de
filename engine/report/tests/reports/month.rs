//! A made-up month: `vision` and `speech` are under `research`, and `search` stands alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use chargebook_engine::run::Overview;
use chargebook_format::EngineVersion;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Calendar, Period};
use chargebook_format::facts::Carry;
use chargebook_format::ledger::{Line, LineItem, Movements};
use chargebook_format::money::{Currency, Money};
use chargebook_format::record::{Run, Sharing};
use chargebook_format::rules::{CostCenter, Rules, Step, Term, Tree};
use chargebook_format::scaled::{Amount, Quantity, Weight};
use chargebook_report::{Correction, Outlook, Statement, Status};
use chargebook_sdk::Decimal;

pub struct Month {
    pub rules: Rules,
    pub run: Run,
    tree: Tree,
    overview: Overview,
}

pub fn dollars(dollars: i32) -> Money {
    Money::of_minor(i128::from(dollars) * 100).unwrap()
}

pub fn line(team: &str, step: &str, amount: i32) -> Line {
    Line {
        cost_center: team.to_owned(),
        item: Arc::new(LineItem {
            step: step.to_owned(),
            rule: step.to_owned(),
            pool: "gpu".to_owned(),
            ..LineItem::default()
        }),
        amount: dollars(amount),
        ..Line::default()
    }
}

/// What restating March posted for one team.
pub fn correction(team: &str, amount: i32) -> Correction {
    Correction {
        corrects: "2026-03".parse().unwrap(),
        movements: Movements {
            lines: vec![line(team, "rate", amount)].into(),
            ..Movements::default()
        },
        spellings: BTreeMap::new(),
        restatement: None,
    }
}

fn cost_center(name: &str, parent: Option<&str>) -> CostCenter {
    CostCenter {
        name: name.to_owned(),
        aliases: Vec::new(),
        parent: parent.map(str::to_owned),
        moves: Vec::new(),
        until: None,
        showback: None,
    }
}

fn step(name: &str) -> Step {
    Step {
        name: name.to_owned(),
        policy: name.to_owned(),
        module: Hash::default(),
        pool: "gpu".to_owned(),
        term: Term::default(),
        conditions: Vec::new(),
        scope: None,
        share: None,
        window: None,
        params: "{}".to_owned(),
        replaces: Vec::new(),
    }
}

impl Month {
    /// The pool `gpu` has that cost, a price step `rate` and an allocate step `idle`.
    pub fn new(period: &str, cost: i32) -> Self {
        let period: Period = period.parse().unwrap();
        let rules = Rules {
            fiscal_offset: 0,
            invoicing: None,
            exchange: Default::default(),
            tenant: "acme".to_owned(),
            currency: Currency { code: "USD".to_owned(), digits: 2 },
            timezone: "UTC".to_owned(),
            dimensions: Vec::new(),
            skus: Vec::new(),
            cost_centers: vec![
                cost_center("research", None),
                cost_center("search", None),
                cost_center("speech", Some("research")),
                cost_center("vision", Some("research")),
            ],
            owners: Vec::new(),
            steps: vec![step("rate"), step("idle")],
            showback: false,
        };
        let costs = [("gpu".to_owned(), dollars(cost))].into();
        let idle =
            Sharing { step: 1, available: Money::ZERO, amount: Money::ZERO, weight: Weight::ZERO };
        let run = Run {
            engine: EngineVersion::NEWEST,
            rules: Hash::default(),
            calendar: Calendar::new(period, "UTC").unwrap(),
            facts: Hash::default(),
            usage: Vec::new(),
            setups: Vec::new(),
            calls: Vec::new(),
            movements: Movements { costs, ..Movements::default() },
            sharings: vec![idle],
            carry: Carry {
                period,
                drawn: BTreeMap::new(),
                pools: BTreeMap::new(),
                drivers: BTreeMap::new(),
            },
            blockers: Vec::new(),
            origins: Vec::new(),
            sources: BTreeMap::new(),
            spellings: BTreeMap::new(),
        };
        let tree = Tree::new(&rules.cost_centers).unwrap();
        Self { rules, run, tree, overview: Overview::default() }
    }

    /// The team used that many H100-hours at that rate, on each of the month's first `days`.
    pub fn with_usage(mut self, team: &str, days: usize, hours: i32, rate: i32) -> Self {
        let quantity = Decimal::from(hours * days as i32);
        let mut charged = Line { quantity, ..line(team, "rate", hours * days as i32 * rate) };
        let item = Arc::make_mut(&mut charged.item);
        item.sku = "h100".to_owned();
        item.unit = "GPU-hours".to_owned();
        self.run.movements.lines.push(charged);
        let daily = Amount::from(Decimal::from(hours * rate));
        let totals = self.overview.teams.entry(team.to_owned()).or_default();
        totals.spend = vec![daily; days];
        totals.quantities.insert("h100".to_owned(), Quantity::from(quantity));
        let pool = self.overview.pools.entry("gpu".to_owned()).or_default();
        pool.resize(pool.len().max(days), Amount::ZERO);
        for day in &mut pool[..days] {
            day.add(daily);
        }
        self.overview.elapsed = self.overview.elapsed.max(days * 24);
        self
    }

    pub fn with_idle_share(mut self, team: &str, amount: i32) -> Self {
        self.run.movements.lines.push(line(team, "idle", amount));
        self
    }

    pub fn statement(&self, corrections: &[Correction], only: Option<&str>) -> Statement {
        Statement::new(&self.rules, &self.run, Status::Draft, corrections, only).unwrap()
    }

    pub fn draft_outlook(&self) -> Outlook<'_> {
        let status = Status::Draft;
        Outlook::new(&self.rules, &self.tree, &self.run, &self.overview, status, None).unwrap()
    }
}

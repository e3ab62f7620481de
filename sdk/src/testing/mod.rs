//! Runs a policy natively, under `cargo test`.
//!
//! A [`Test`] sends the same bytes as the engine, with only the columns that the policy declares.
//! So a field that is missing from [`Policy::READS`](crate::Policy::READS) panics here, as it would
//! fail in the sandbox. Numbers and times are written as text, and text that cannot be read
//! panics. Slicing, rounding to the currency and the sandbox's limits are the engine's, and are not
//! imitated.
//!
//! [`Test::price`], [`Test::adjust`] and [`Test::allocate`] each have an example.

mod params;
mod report;
mod slices;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::marker::PhantomData;
use std::str::FromStr;

pub use report::{Charge, Outcome, Report, Verdict};
pub use serde_json::json;
pub use slices::TestSlice;
pub use usage::{TestBucket, TestUsage};

use crate::abi::{Manifest, Message, RuleSpec, Subject, Writer};
use crate::error::misuse;
use crate::guest::{Exported, manifest, respond};
use crate::{Adjust, Allocate, Decimal, Error, Name, Price, Result};
use report::Inputs;

/// The number that `text` spells, to compare with an amount. Panics if it is none.
#[track_caller]
pub fn decimal(text: &str) -> Decimal {
    parsed(text)
}

#[track_caller]
fn parsed<T: FromStr<Err: Display>>(text: &str) -> T {
    match text.parse() {
        Ok(value) => value,
        Err(cause) => misuse(format_args!("`{text}` {cause}")),
    }
}

/// The names in `vision, research`, as a lineage column holds them.
fn lineage(names: &str) -> Vec<String> {
    names.split(',').map(|name| Name::new(name).to_string()).collect()
}

/// A policy that `export!` names, set up with its parameters and the facts that it may read.
pub struct Test<P> {
    params: String,
    /// With the rules and reads that the setup added.
    manifest: Manifest,
    skus: Vec<Name>,
    named_targets: Vec<String>,
    /// The header, and then the rows.
    tables: BTreeMap<Name, Vec<Vec<String>>>,
    drivers: BTreeMap<Name, BTreeMap<Name, Decimal>>,
    costs: BTreeMap<Name, Decimal>,
    capacity: BTreeMap<(Name, String), Decimal>,
    policy: PhantomData<fn() -> P>,
}

impl<P> std::fmt::Debug for Test<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Test({}, {})", self.manifest.name, self.params)
    }
}

impl<P: Exported> Test<P> {
    /// Sets the policy up with JSON text or a [`json!`] value, in which decimals and dates are
    /// strings. The error is the one that would refuse a book, and shows as `path: message`.
    pub fn new(params: impl Display) -> Result<Self> {
        let mut test = Self {
            params: params.to_string(),
            manifest: manifest::<P>(),
            skus: Vec::new(),
            named_targets: Vec::new(),
            tables: BTreeMap::new(),
            drivers: BTreeMap::new(),
            costs: BTreeMap::new(),
            capacity: BTreeMap::new(),
            policy: PhantomData,
        };
        params::check(&test.params, &test.manifest.params)?;
        let response = respond::<P>(&test.request("setup").finish());
        let setup = accepted(&response)?;
        let rules = setup.texts("setup.rule_names").zip(setup.texts("setup.rule_units"));
        for ((name, unit), on) in rules.zip(setup.texts("setup.rule_subjects")) {
            let on = serde_json::from_value(on.into()).unwrap_or(test.manifest.stage.subject());
            test.manifest.rules.push(RuleSpec { name: name.to_owned(), on, unit: unit.to_owned() });
        }
        test.manifest.reads.extend(setup.texts("setup.reads").map(str::to_owned));
        let mut seen = BTreeSet::new();
        test.manifest.reads.retain(|read| seen.insert(read.clone()));
        test.skus = setup.texts("setup.skus").map(Name::new).collect();
        test.named_targets = setup.texts("setup.targets").map(str::to_owned).collect();
        Ok(test)
    }

    /// Gives the book a table.
    #[must_use]
    pub fn table<const N: usize>(
        mut self,
        name: &str,
        header: [&str; N],
        rows: &[[&str; N]],
    ) -> Self {
        let header = header.map(Name::new);
        let mut order: [usize; N] = std::array::from_fn(|column| column);
        order.sort_by_key(|column| &header[*column]);
        let mut rows: Vec<Vec<String>> =
            rows.iter().map(|row| order.map(|column| row[column].into()).into()).collect();
        rows.sort();
        rows.insert(0, order.map(|column| header[column].to_string()).into());
        self.tables.insert(Name::new(name), rows);
        self
    }

    /// Gives a driver its value for each of some cost centers and `pool:NAME`s.
    #[must_use]
    #[track_caller]
    pub fn driver(mut self, name: &str, values: &[(&str, &str)]) -> Self {
        let driver = self.drivers.entry(Name::new(name)).or_default();
        for (target, value) in values {
            driver.insert(Name::new(target), decimal(value));
        }
        self
    }

    /// Gives a pool its cost for the period.
    #[must_use]
    #[track_caller]
    pub fn cost(mut self, pool: &str, amount: &str) -> Self {
        self.costs.insert(Name::new(pool), decimal(amount));
        self
    }

    /// Declares the period's GPU-hours of a SKU.
    #[must_use]
    #[track_caller]
    pub fn capacity(mut self, sku: &str, cluster: Option<&str>, gpu_hours: &str) -> Self {
        let key = (Name::new(sku), cluster.unwrap_or_default().to_owned());
        self.capacity.insert(key, decimal(gpu_hours));
        self
    }

    /// Prices those slices in one call.
    ///
    /// ```
    /// use chargebook_sdk::prelude::*;
    /// use chargebook_sdk::testing::{Outcome, Test, TestSlice, decimal, json};
    ///
    /// #[derive(Deserialize, JsonSchema)]
    /// struct PerTask {
    ///     price: NonNegative,
    /// }
    ///
    /// impl Policy for PerTask {
    ///     const RULES: &[Rule] = &[Rule::new("task").of("tasks")];
    ///     const REASONS: &[&str] = &["counted", "not counted"];
    ///     const READS: &[Field] = &[Field::Tasks];
    /// }
    ///
    /// impl Price for PerTask {
    ///     fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
    ///         match slice.tasks() {
    ///             Some(tasks) => rules.apply("task", "counted", tasks, self.price.get()),
    ///             None => rules.unrated("task", "not counted"),
    ///         }
    ///     }
    /// }
    ///
    /// export!(Price for PerTask);
    ///
    /// let test = Test::<PerTask>::new(json!({ "price": "0.25" }))?;
    /// let report = test.price([TestSlice::new().with(Field::Tasks, "10"), TestSlice::new()])?;
    /// assert_eq!(report.total(), decimal("2.50"));
    /// assert_eq!(report.verdict("task", 1).outcome, Outcome::Unrated);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn price(&self, slices: impl IntoIterator<Item = TestSlice>) -> Result<Report>
    where
        P: Price,
    {
        let slices: Vec<TestSlice> = slices.into_iter().collect();
        let mut out = self.preamble()?;
        let inputs = slices::write(&slices, &self.manifest.reads, &mut out);
        self.call(out, &inputs)
    }

    /// Adjusts that usage in one call.
    ///
    /// ```
    /// use chargebook_sdk::prelude::*;
    /// use chargebook_sdk::testing::{Test, TestBucket, TestUsage, decimal};
    ///
    /// #[derive(Deserialize, JsonSchema)]
    /// struct Cap {
    ///     most: NonNegative,
    /// }
    ///
    /// impl Policy for Cap {
    ///     const RULES: &[Rule] = &[Rule::new("cap").of_money().once()];
    ///     const REASONS: &[&str] = &["what is over the cap"];
    /// }
    ///
    /// impl Adjust for Cap {
    ///     const GRAIN: Grain = Grain::Period;
    ///
    ///     fn adjust(&self, usage: &Usage, answers: &mut Answers) -> Result<()> {
    ///         let excess = (usage.total() - self.most.get()).max(Decimal::ZERO);
    ///         answers.on(usage).apply("cap", "what is over the cap", excess, -Decimal::ONE)
    ///     }
    /// }
    ///
    /// export!(Adjust for Cap);
    ///
    /// let usage = TestUsage::new("research")
    ///     .bucket(TestBucket::new("vision", "H100", "40").charged("80"))
    ///     .bucket(TestBucket::new("speech", "H100", "25").charged("50"));
    /// let report = Test::<Cap>::new(r#"{ "most": "100" }"#)?.adjust(usage)?;
    /// assert_eq!(report.total_for("research"), decimal("-30"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn adjust(&self, usage: TestUsage) -> Result<Report>
    where
        P: Adjust,
    {
        let mut out = self.preamble()?;
        let inputs = usage.write(P::GRAIN, |name| self.reads(name), &mut out);
        self.call(out, &inputs)
    }

    /// Weighs the targets of `pool`: those open cost centers, and the pools that the policy's
    /// drivers and parameters name. A cost center's ancestors may follow it, as in
    /// `"vision, research"`. A driver's values for any other cost center are left out.
    ///
    /// ```
    /// use chargebook_sdk::prelude::*;
    /// use chargebook_sdk::testing::{Test, decimal};
    ///
    /// #[derive(Deserialize, JsonSchema)]
    /// struct Seats {}
    ///
    /// impl Policy for Seats {
    ///     const RULES: &[Rule] = &[Rule::new("seats").of("seats")];
    ///     const REASONS: &[&str] = &["its seats, and at least one"];
    ///     const READS: &[Field] = &[Field::Driver("seats")];
    /// }
    ///
    /// impl Allocate for Seats {
    ///     fn allocate(&self, allocation: &Allocation, answers: &mut Answers) -> Result<()> {
    ///         for target in allocation.targets() {
    ///             let seats = allocation.driver("seats").get(target.name()).unwrap_or_default();
    ///             let weight = seats.max(Decimal::ONE);
    ///             answers.on(target).weigh("seats", "its seats, and at least one", weight)?;
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// export!(Allocate for Seats);
    ///
    /// let test = Test::<Seats>::new("{}")?.driver("seats", &[("vision", "7")]);
    /// let report = test.allocate("platform", &["vision", "ads"])?;
    /// assert_eq!(report.total_for("vision"), decimal("7"));
    /// assert_eq!(report.total_for("ads"), decimal("1"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn allocate(&self, pool: &str, cost_centers: &[&str]) -> Result<Report>
    where
        P: Allocate,
    {
        let mut lineages: Vec<Vec<String>> = cost_centers.iter().copied().map(lineage).collect();
        let read = self.drivers.iter().filter(|(name, _)| self.reads(&format!("driver.{name}")));
        let in_drivers = read.flat_map(|(_, values)| values.keys()).map(Name::to_string);
        let named: BTreeSet<String> = in_drivers.chain(self.named_targets.clone()).collect();
        let pools = named.into_iter().filter(|name| name.starts_with("pool:"));
        lineages.extend(pools.map(|pool| vec![pool]));
        let mut targets: Vec<(usize, Vec<String>)> = lineages.into_iter().enumerate().collect();
        targets.sort_by(|a, b| a.1[0].cmp(&b.1[0]));
        targets.dedup_by(|a, b| a.1[0] == b.1[0]);

        let is_target = |name: &Name| targets.iter().any(|(_, names)| names[0] == name.as_str());
        let mut out = self.context(is_target)?;
        out.column("target.count", [targets.len() as i32]);
        out.texts("call.pool", [Name::new(pool).as_str()]);
        out.texts("target.name", targets.iter().map(|(_, names)| &names[0]));
        out.texts("target.lineage", targets.iter().map(|(_, names)| names.join("\n")));
        let mut inputs = Inputs::default();
        for (given, names) in &targets {
            inputs.add(Subject::Target, *given, Name::new(&names[0]));
        }
        self.call(out, &inputs)
    }

    fn reads(&self, column: &str) -> bool {
        self.manifest.reads.iter().any(|read| read == column)
    }

    fn request(&self, kind: &str) -> Writer {
        let mut out = Writer::default();
        out.texts("call.kind", [kind]);
        out.bytes("call.params", self.params.as_bytes());
        out
    }

    fn preamble(&self) -> Result<Writer> {
        self.context(|_| true)
    }

    /// A request's first columns, with the drivers' values for the names that are `visible`.
    fn context(&self, visible: impl Fn(&Name) -> bool) -> Result<Writer> {
        let mut out = self.request("evaluate");
        for read in &self.manifest.reads {
            if let Some(name) = read.strip_prefix("table.") {
                let table = self.tables.get(name).and_then(|table| table.split_first());
                let (header, rows) = table.ok_or_else(|| {
                    Error::new(format!("the policy reads the table `{name}`; add it to the test"))
                })?;
                out.texts(&format!("{read}.header"), header);
                out.texts(&format!("{read}.cells"), rows.iter().flatten());
            } else if let Some(name) = read.strip_prefix("driver.") {
                let rows =
                    || self.drivers.get(name).into_iter().flatten().filter(|row| visible(row.0));
                out.texts(&format!("{read}.target"), rows().map(|row| row.0.as_str()));
                out.column(&format!("{read}.value"), rows().map(|row| row.1.scaled()));
            }
        }
        if self.reads("costs") {
            out.texts("cost.pool", self.costs.keys().map(Name::as_str));
            out.column("cost.amount", self.costs.values().map(|cost| cost.scaled()));
        }
        if self.reads("capacity") {
            out.texts("capacity.sku", self.capacity.keys().map(|key| key.0.as_str()));
            out.texts("capacity.cluster", self.capacity.keys().map(|key| &key.1));
            out.column("capacity.gpu_hours", self.capacity.values().map(|hours| hours.scaled()));
        }
        Ok(out)
    }

    fn call(&self, request: Writer, inputs: &Inputs) -> Result<Report> {
        let response = respond::<P>(&request.finish());
        Report::read(&accepted(&response)?, &self.manifest, &self.skus, inputs)
    }
}

/// The response, unless it is an error.
fn accepted(response: &[u8]) -> Result<Message<'_>> {
    let message = Message::parse(response).map_err(|cause| Error::new(cause.0))?;
    let refusal = message.texts("error.message").zip(message.texts("error.path")).next();
    match refusal {
        Some((cause, path)) => Err(Error::new(cause).at(path)),
        None => Ok(message),
    }
}

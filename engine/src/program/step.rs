//! One step, checked against its module's manifest and set up with its parameters.

use chargebook_sdk::abi::{Message, RuleSpec, Stage, Subject, Writer, fold};
use chargebook_sdk::{Decimal, Grain, LocalHour};

use super::read::{Read, What};
use crate::calendar::Period;
use crate::rules::{self, Term, Tree, Window, name_fault};
use crate::sandbox::{Fault, Policy, limits, manifest};
use crate::stage::response::refusal;
use crate::words::{excerpt, suggest};
use crate::{EngineVersion, Result, RuleFault};

/// The step under which manual entries are shown.
pub(crate) const ENTRY_STEP: &str = "entry";
const MAX_SETUP_NAMES: usize = 200_000;

pub struct Step {
    /// Its place in the book.
    pub index: usize,
    pub spec: rules::Step,
    pub policy: Policy,
    pub stage: Stage,
    /// The manifest's rules, then those that the parameters add.
    pub rules: Vec<RuleSpec>,
    /// What the module did wrong when it was set up. Such a step fails in every run.
    pub broken: Option<Fault>,
    /// When it is in force. An adjust step ends when its `for` closes.
    pub(crate) term: Term,
    pub(crate) pool: usize,
    pub(crate) filter: Option<usize>,
    pub(crate) scope: Option<u32>,
    /// In order, all that may be in the scope at some time.
    pub(crate) members: Vec<u32>,
    pub(crate) base: bool,
    /// Its place among its pool's lists, if it needs a list price.
    pub(crate) price_list: Option<usize>,
    pub(crate) reads: Vec<Read>,
    pub(crate) skus: Vec<String>,
    /// The pools that its parameters name as targets.
    pub(crate) pool_targets: Vec<String>,
    aliases: Vec<(String, String)>,
    pub(crate) setup_response: Vec<u8>,
}

impl Step {
    pub(super) fn new(
        index: usize,
        spec: &rules::Step,
        policy: Policy,
        tree: &Tree,
    ) -> Result<Self, RuleFault> {
        let at = index.to_string();
        let scope = spec
            .scope
            .as_ref()
            .map(|name| tree.declared(name, &["step", &at, "for"]))
            .transpose()?;
        let manifest = policy.manifest();
        let closes =
            scope.filter(|_| manifest.stage == Stage::Adjust).and_then(|top| tree.until(top));
        let step = Self {
            index,
            spec: spec.clone(),
            stage: manifest.stage,
            rules: manifest.rules.clone(),
            broken: None,
            term: Term { until: spec.term.until.into_iter().chain(closes).min(), ..spec.term },
            pool: 0,
            filter: None,
            scope,
            members: scope.map(|top| tree.ever_under(top)).unwrap_or_default(),
            base: manifest.base,
            price_list: None,
            reads: Vec::new(),
            skus: Vec::new(),
            pool_targets: Vec::new(),
            aliases: Vec::new(),
            setup_response: Vec::new(),
            policy,
        };
        step.check().map(|()| step)
    }

    pub(super) fn fault(
        &self,
        key: &str,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> RuleFault {
        RuleFault::new(&["step", &self.index.to_string(), key], cause, remedy)
    }

    fn check(&self) -> Result<(), RuleFault> {
        let (spec, stage) = (&self.spec, self.stage.name());
        for (key, name) in [("name", &spec.name), ("pool", &spec.pool)] {
            if let Some(cause) = name_fault(name) {
                return Err(self.fault(key, format!("the {key} {cause}"), "choose another name"));
            }
        }
        if fold(&spec.name) == ENTRY_STEP {
            return Err(self.fault(
                "name",
                "`entry` is kept for manual entries",
                "choose another name",
            ));
        }
        if self.policy.manifest().needs_for && self.scope.is_none() {
            let cause = format!("`{}` needs to know whose it is", spec.policy);
            return Err(self.fault("policy", cause, "add for = \"COST_CENTER\" to the step"));
        }
        if spec.term.from.zip(spec.term.until).is_some_and(|(from, until)| until <= from) {
            return Err(self.fault(
                "until",
                "it is not after `from`",
                "`until` is exclusive: make it later",
            ));
        }
        if let Some(share) = spec.share {
            if self.stage != Stage::Allocate {
                let cause =
                    format!("only an allocate step has a share, and this is a {stage} step");
                return Err(self.fault("share", cause, "remove it"));
            }
            if share.is_negative() || share > Decimal::ONE {
                return Err(self.fault(
                    "share",
                    format!("{share} is not from 0 to 1"),
                    "write half as 0.5",
                ));
            }
        }
        let mid_month = |hour: &LocalHour| hour.hour() != 0 || hour.date().parts().2 != 1;
        for (key, bound) in [("from", spec.term.from), ("until", spec.term.until)] {
            if self.stage == Stage::Allocate && bound.as_ref().is_some_and(mid_month) {
                return Err(self.fault(
                    key,
                    "an allocate step shares out whole months",
                    "use the first of a month",
                ));
            }
        }
        Ok(())
    }

    /// A request's first columns.
    pub(crate) fn request(&self, kind: &str) -> Writer {
        let mut out = Writer::default();
        out.texts("call.kind", [kind]);
        out.bytes("call.params", self.spec.params.as_bytes());
        if !self.aliases.is_empty() {
            out.texts("alias.name", self.aliases.iter().map(|alias| &alias.0));
            out.texts("alias.cost_center", self.aliases.iter().map(|alias| &alias.1));
        }
        out
    }

    /// Has the module check its parameters, and takes in what it asks for.
    pub(super) fn set_up(&mut self, tree: &Tree, pools: &[&str]) -> Result<Result<(), RuleFault>> {
        // Aliases are only known from the first answer, and can change the second.
        for _ in 0..2 {
            let request = self.request("setup").finish();
            let reply = self.policy.call(&request, limits::response_bytes(request.len()))?;
            let known_aliases = self.aliases.len();
            match reply.and_then(|reply| self.take_setup(reply.bytes, tree, pools)) {
                Ok(Ok(())) if self.aliases.len() == known_aliases => break,
                Ok(Ok(())) => {}
                Ok(Err(fault)) => return Ok(Err(fault)),
                Err(fault) => {
                    self.broken = Some(fault);
                    return Ok(Ok(()));
                }
            }
        }
        if self.spec.window.is_some()
            && self.stage != Stage::Allocate
            && !self.reads("member.earlier")
        {
            let cause = format!("`{}` does not look at earlier periods", self.spec.policy);
            return Ok(Err(self.fault("window", cause, "remove it")));
        }
        Ok(Ok(()))
    }

    fn take_setup(
        &mut self,
        bytes: Vec<u8>,
        tree: &Tree,
        pools: &[&str],
    ) -> Result<Result<(), RuleFault>, Fault> {
        let invalid =
            |cause: String| Fault(format!("gave an invalid response to its setup: it {cause}"));
        let message =
            Message::parse(&bytes).map_err(|cause| invalid(format!("is no message: {cause}")))?;
        if let Some((cause, path)) = refusal(&message) {
            let remedy = format!("see `chargebook policy show {}`", self.spec.policy);
            let mut fault = self.fault("params", cause, remedy);
            fault.path.extend(
                path.split(['.', '[', ']']).filter(|key| !key.is_empty()).map(str::to_owned),
            );
            return Ok(Err(fault));
        }
        if let Some(name) = message.names().find(|name| !SETUP_COLUMNS.contains(name)) {
            return Err(invalid(format!("has the unknown column `{}`", excerpt(name, 60))));
        }
        let names = |column| -> Result<Vec<&str>, Fault> {
            let names: Vec<&str> = message.texts(column).take(MAX_SETUP_NAMES + 1).collect();
            if names.len() > MAX_SETUP_NAMES {
                return Err(invalid(format!("has more than 200,000 names in `{column}`")));
            }
            names.iter().try_for_each(|name| manifest::check_name(name)).map_err(invalid)?;
            Ok(names)
        };
        let manifest = self.policy.manifest();
        let (units, subjects) = (names("setup.rule_units")?, names("setup.rule_subjects")?);
        let mut rules = manifest.rules.clone();
        for (row, name) in names("setup.rule_names")?.into_iter().enumerate() {
            let on = subjects
                .get(row)
                .and_then(|on| serde_json::from_value::<Subject>((*on).into()).ok());
            let (on, unit) =
                on.zip(units.get(row)).ok_or_else(|| invalid("has an incomplete rule".into()))?;
            rules.push(RuleSpec { name: name.to_owned(), on, unit: (*unit).to_owned() });
        }
        manifest::check_rules(self.stage, &rules).map_err(invalid)?;
        if rules.is_empty() {
            return Err(invalid("has no rule".into()));
        }
        let reads = manifest.reads.iter().map(String::as_str).chain(names("setup.reads")?);
        self.reads = manifest::parse_reads(self.stage, reads).map_err(invalid)?;
        let base = message.column::<u8>("setup.base").and_then(|base| base.get(0)) == Some(1);
        self.base = self.stage == Stage::Price && (manifest.base || base);
        self.rules = rules;
        self.skus = names("setup.skus")?.into_iter().map(|sku| fold(sku).into_owned()).collect();
        let resolved = self.resolve(names("setup.targets")?, tree, pools);
        self.setup_response = bytes;
        Ok(resolved)
    }

    fn resolve(
        &mut self,
        mut targets: Vec<&str>,
        tree: &Tree,
        pools: &[&str],
    ) -> Result<(), RuleFault> {
        targets.sort_unstable();
        targets.dedup();
        (self.aliases, self.pool_targets) = (Vec::new(), Vec::new());
        let at = self.index.to_string();
        for target in targets {
            // No key has this name. The reader of the book looks for it among the values.
            let path = ["step", &at, "params", target];
            let key = fold(target);
            if let Some(pool) = key.strip_prefix("pool:") {
                if !pools.contains(&pool) {
                    let remedy =
                        suggest(pool, pools.iter().copied(), "add a step that recovers it");
                    return Err(RuleFault::new(
                        &path,
                        format!("no step has the pool `{pool}`"),
                        remedy,
                    ));
                }
                self.pool_targets.push(key.into_owned());
                continue;
            }
            let center = tree.find(target).map_or_else(|| tree.declared(target, &path), Ok)?;
            if tree.key(center) != key {
                self.aliases.push((key.into_owned(), tree.key(center).to_owned()));
            }
        }
        Ok(())
    }

    pub(crate) fn reads(&self, name: &str) -> bool {
        self.reads.iter().any(|read| read.name == name)
    }

    pub fn drivers(&self) -> impl Iterator<Item = &str> {
        self.reads.iter().filter_map(|read| match &read.what {
            What::Driver(name) => Some(name.as_str()),
            _ => None,
        })
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.reads.iter().filter_map(|read| match &read.what {
            What::Table(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Whether it reads facts that no `for` narrows: costs, capacity or tables.
    pub fn reads_beyond_its_scope(&self) -> bool {
        self.reads
            .iter()
            .any(|read| matches!(read.what, What::Table(_) | What::Costs | What::Capacity))
    }

    /// Whether an allocate step runs in the period. A true-up waits for its last month.
    pub(crate) fn allocates_in(&self, period: Period, engine: EngineVersion) -> bool {
        let hours = period.hours();
        let window = period.window(self.spec.window.map_or(1, Window::months));
        let is_own_last_month = engine.settles_true_ups_early() && !self.term.holds(hours.end);
        self.term.holds(hours.start) && (window.end == period.next() || is_own_last_month)
    }

    /// Whether one day is all that it needs to see.
    pub(crate) fn is_daily(&self) -> bool {
        self.stage == Stage::Price || self.policy.manifest().grain == Some(Grain::Hour)
    }

    /// Whether its `match` holds, given a kind's verdict on every filter.
    #[inline]
    pub(crate) fn matches(&self, filters: &str) -> bool {
        self.filter.is_none_or(|filter| filters.as_bytes().get(filter) == Some(&b'1'))
    }

    /// Whether it is in force in that hour, and that cost center is in its scope.
    #[inline]
    pub(crate) fn covers(&self, tree: &Tree, center: u32, hour: LocalHour) -> bool {
        self.term.holds(hour) && self.scope.is_none_or(|top| tree.is_under(center, top, hour))
    }
}

const SETUP_COLUMNS: [&str; 9] = [
    "setup.reads",
    "setup.rule_names",
    "setup.rule_units",
    "setup.rule_subjects",
    "setup.skus",
    "setup.targets",
    "setup.base",
    "text.ends",
    "text.bytes",
];

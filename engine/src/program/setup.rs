//! A step's setup call, in which its module checks the parameters and says what it needs.

use chargebook_format::party::Party;
use chargebook_format::rules::Tree;
use chargebook_format::words::{excerpt, suggest};
use chargebook_format::{Result, RuleFault};
use chargebook_sandbox::{Fault, limits, manifest};
use chargebook_sdk::abi::{Message, RuleSpec, Stage, Subject, fold};

use super::step::{Alias, Step};

const MAX_SETUP_NAMES: usize = 200_000;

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

/// What a policy says in place of an answer.
pub(crate) struct PolicyError {
    pub message: String,
    /// The parameter at fault, as in `prices.H100`. It may be empty.
    pub path: String,
}

impl PolicyError {
    pub fn in_response(response: &Message<'_>) -> Option<Self> {
        let message = response.texts("error.message").next()?;
        let path = response.texts("error.path").next().unwrap_or_default();
        Some(Self { message: excerpt(message, 1000), path: excerpt(path, 1000) })
    }
}

impl Step {
    /// Has the module check its parameters, and takes in what it asks for.
    pub(super) fn set_up(&mut self, tree: &Tree, pools: &[&str]) -> Result<Result<(), RuleFault>> {
        // Aliases are only known from the first answer, and can change the second answer.
        for _ in 0..2 {
            let request = self.request("setup").finish();
            let reply = self.policy.call(&request, limits::response_bytes(request.len()))?;
            let known_aliases = self.aliases.len();
            match reply.and_then(|reply| self.read_setup_response(reply.bytes, tree, pools)) {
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

    fn read_setup_response(
        &mut self,
        bytes: Vec<u8>,
        tree: &Tree,
        pools: &[&str],
    ) -> Result<Result<(), RuleFault>, Fault> {
        let invalid =
            |cause: String| Fault(format!("gave an invalid response to its setup: it {cause}"));
        let message =
            Message::parse(&bytes).map_err(|cause| invalid(format!("is no message: {cause}")))?;
        if let Some(PolicyError { message: cause, path }) = PolicyError::in_response(&message) {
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
            for name in &names {
                manifest::check_name(name).map_err(invalid)?;
            }
            Ok(names)
        };
        let manifest = self.policy.manifest();
        let units = names("setup.rule_units")?;
        let subjects = names("setup.rule_subjects")?;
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
        let resolved = self.resolve_targets(names("setup.targets")?, tree, pools);
        self.setup_response = bytes;
        Ok(resolved)
    }

    fn resolve_targets(
        &mut self,
        mut targets: Vec<&str>,
        tree: &Tree,
        pools: &[&str],
    ) -> Result<(), RuleFault> {
        targets.sort_unstable();
        targets.dedup();
        self.aliases.clear();
        self.pool_targets.clear();
        let at = self.index.to_string();
        for target in targets {
            // No key has this name. The reader of the book looks for it among the values.
            let path = ["step", &at, "params", target];
            let key = fold(target);
            if let Party::Pool(pool) = Party::parse(&key) {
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
                let cost_center = tree.key(center).to_owned();
                self.aliases.push(Alias { name: key.into_owned(), cost_center });
            }
        }
        Ok(())
    }
}

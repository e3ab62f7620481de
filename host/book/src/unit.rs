//! A unit's own steps, which re-split its bill. Its authors may replace these and nothing else.

use std::collections::BTreeMap;

use chargebook_base::error::{Error, Kind, Result};
use chargebook_engine::program::{Program, Step as ProgramStep};
use chargebook_format::blob::Hash;
use chargebook_format::rules::{Rules, Step};
use chargebook_sandbox::{Policy, Sandbox};
use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::{Stage, fold};
use toml_edit::{DocumentMut, Item};

use crate::document::{Document, Node};
use crate::{Book, FILE_NAME};

pub struct Unit<'a> {
    active: &'a Program,
    /// The unit's own cost center, in the active tree.
    top: u32,
}

fn parse(steps: &str) -> Result<Document> {
    Document::parse(FILE_NAME, steps.trim_start_matches('\u{feff}'))
}

impl<'a> Unit<'a> {
    pub fn new(active: &'a Program, name: &str) -> Result<Self> {
        let gone = || {
            Kind::Forbidden
                .because(format!("the rules have no cost center `{name}`"), "ask an admin")
        };
        Ok(Self { active, top: active.tree.find(name).ok_or_else(gone)? })
    }

    /// Whether a cost center is inside the unit at all times. Otherwise a step could reach a team
    /// after that team has moved out.
    fn holds(&self, name: &str) -> bool {
        let tree = &self.active.tree;
        let cost_centers = &self.active.rules.cost_centers;
        let moves = cost_centers.iter().flat_map(|center| &center.moves).map(|change| change.from);
        let mut times = moves.chain([LocalHour::from_hours(0)]);
        tree.find(name).is_some_and(|center| times.all(|at| tree.is_under(center, self.top, at)))
    }

    /// A step that passes the unit's bill on to a pool changes what others owe, so it is the tenant's.
    fn owns(&self, step: &ProgramStep) -> bool {
        step.stage == Stage::Allocate
            && step.pool_targets.is_empty()
            && step.spec.scope.as_deref().is_some_and(|scope| self.holds(scope))
    }

    fn refusal(&self) -> Error {
        let name = self.active.tree.name(self.top);
        Kind::Forbidden.because(
            format!("an author of `{name}` may only re-split its own bill"),
            format!("send only [[step]] tables, each with an allocate policy, a pool that the book has, and `for` = \"{name}\" or a cost center below it, and no pool as a target; give a module a name that no other unit's has"),
        )
    }

    /// The active book, with `steps` in the place of the unit's own.
    pub fn splice(&self, active: &Book, steps: &str) -> Result<String> {
        let sent = parse(steps)?;
        let is_own = |step: &Node| {
            step.get("for").and_then(|name| name.text().ok()).is_some_and(|name| self.holds(&name))
        };
        if !sent
            .root
            .children()
            .iter()
            .all(|node| node.key == "step" && node.items().iter().all(is_own))
        {
            return Err(self.refusal());
        }
        let tables = |text: &str| -> Result<_> {
            let mut document: DocumentMut = text.parse().map_err(Error::corrupt)?;
            let steps = document.remove("step").and_then(|steps| steps.into_array_of_tables().ok());
            Ok((document, steps.unwrap_or_default()))
        };
        let (mut book, mut kept) = tables(active.text())?;
        let (mut own, added) = tables(&sent.text)?;
        let mut steps = self.active.steps.iter();
        kept.retain(|_| steps.next().is_none_or(|step| !self.owns(step)));
        book.insert("step", Item::ArrayOfTables(kept));
        own.insert("step", Item::ArrayOfTables(added));
        Ok(format!("{}\n\n{}", book.to_string().trim_end(), own.to_string().trim_start()))
    }

    /// Checks the `steps` that were sent, which are the last of `rules`, as if the book had no
    /// other steps and no cost center outside the unit. So another team's name is refused just as
    /// one that nobody has, and no module learns what another team's alias stands for.
    pub fn rehearse(
        &self,
        steps: &str,
        mut rules: Rules,
        policies: &BTreeMap<Hash, Policy>,
        sandbox: &Sandbox,
    ) -> Result<()> {
        let sent = parse(steps)?;
        let tree = &self.active.tree;
        let count = sent.root.items_of("step").len();
        rules.steps.drain(..rules.steps.len().saturating_sub(count));
        rules.owners.clear();
        let members = tree.ever_under(self.top);
        rules.cost_centers.retain_mut(|center| {
            center.parent = None;
            center.moves.clear();
            tree.find(&center.name).is_some_and(|found| members.binary_search(&found).is_ok())
        });
        Program::new(rules, policies, sandbox).map(drop).map_err(|error| sent.locate_all(error))
    }

    /// Whether `proposed` differs from the active rules in the unit's own steps alone.
    pub fn check(&self, proposed: &Program) -> Result<()> {
        let others = |program: &Program| {
            let steps = program.steps.iter().filter(|step| !self.owns(step));
            Rules { steps: steps.map(|step| step.spec.clone()).collect(), ..program.rules.clone() }
        };
        let is_known = |step: &Step| self.active.pool_keys().any(|key| key == fold(&step.pool));
        // A module could pass on what it read, in the amounts of the proposal's effect.

        let mut new_steps =
            proposed.steps.iter().filter(|step| !self.active.rules.steps.contains(&step.spec));
        if new_steps.any(|step| step.reads_beyond_its_scope()) {
            let cause = "a unit's own step may not read costs, capacity or tables, which are the whole tenant's";
            return Err(Kind::Forbidden
                .because(cause, "weigh by drivers, or ask an author of the whole tenant"));
        }
        let fits =
            others(proposed) == others(self.active) && proposed.rules.steps.iter().all(is_known);
        if fits { Ok(()) } else { Err(self.refusal()) }
    }
}

//! Gives each step its module, and its parameters in the shape that the module asks for.

use std::collections::BTreeMap;
use std::path::Path;

use chargebook_base::files::read_at_most;
use chargebook_engine::program::Compiler;
use chargebook_format::blob::Hash;
use chargebook_format::rules::Step;
use chargebook_format::words::suggest;
use chargebook_sandbox::{Admitted, limits};
use chargebook_sdk::abi::Stage;

use crate::document::{Checked, Mistake, Node, Value};
use crate::{params, rules, standard};

/// Where a step's module is looked for, beside the standard ones.
pub struct ModuleSources<'a> {
    /// The tenant's modules for standard policies.
    pub pinned: &'a BTreeMap<String, Vec<u8>>,
    /// The modules of a book that has no folder.
    pub sent: Option<&'a BTreeMap<String, Vec<u8>>>,
    pub folder: &'a Path,
}

/// Fills in the steps, each from its node, and returns their modules.
pub fn resolve(
    steps: &mut [Step],
    nodes: &[Node],
    sources: &ModuleSources<'_>,
    compiler: &dyn Compiler,
) -> Result<BTreeMap<Hash, Admitted>, Vec<Mistake>> {
    let mut modules: BTreeMap<String, Admitted> = BTreeMap::new();
    let mut fill_in = |step: &mut Step, node: &Node| -> Checked<()> {
        if !modules.contains_key(&step.policy) {
            let module = sources.admit(node.required("policy", "")?, compiler)?;
            modules.insert(step.policy.clone(), module);
        }
        let module = &modules[&step.policy];
        step.module = module.hash();
        let params = lift_replaces(node.get("params"), module, step)?;
        step.params = params::to_json(params.as_ref(), &module.manifest().params)?;
        Ok(())
    };
    let mut mistakes = Vec::new();
    for (step, node) in steps.iter_mut().zip(nodes) {
        mistakes.extend(fill_in(step, node).err());
    }
    if !mistakes.is_empty() {
        return Err(mistakes);
    }
    Ok(modules.into_values().map(|module| (module.hash(), module)).collect())
}

impl ModuleSources<'_> {
    /// `policy` is a step's key of that name.
    fn admit(&self, policy: &Node, compiler: &dyn Compiler) -> Checked<Admitted> {
        let name = policy.text()?;
        let pinned = self.pinned.get(&name).map(Vec::as_slice);
        let sent = self.sent.and_then(|sent| sent.get(&name)).map(Vec::as_slice);
        let admitted = match pinned.or(standard::module(&name)).or(sent) {
            Some(bytes) => compiler.admit(bytes),
            None => compiler.admit(&self.read_file(policy, &name)?),
        };
        admitted.map_err(|refusal| {
            policy.mistake(format!("`{name}` is refused: {refusal}"), refusal.remedy)
        })
    }

    fn read_file(&self, policy: &Node, name: &str) -> Checked<Vec<u8>> {
        if !name.ends_with(".wasm") {
            let otherwise =
                "name one that `chargebook policy list` shows, or the path of a .wasm file";
            let remedy = suggest(name, standard::names(), otherwise);
            return Err(policy.mistake(format!("there is no standard policy `{name}`"), remedy));
        }
        if self.sent.is_some() {
            return Err(policy.mistake(
                format!("no module has been sent as `{name}`"),
                "send it first, as `chargebook push` does",
            ));
        }
        read_at_most(&self.folder.join(name), limits::MODULE_BYTES).map_err(|error| {
            policy.mistake(
                format!("cannot read `{name}`: {error}"),
                "give its path from the book's folder; `chargebook policy build` makes one",
            )
        })
    }
}

/// `replaces` may be written among an adjust policy's parameters too. Returns the other
/// parameters.
fn lift_replaces(
    params: Option<&Node>,
    module: &Admitted,
    step: &mut Step,
) -> Checked<Option<Node>> {
    let manifest = module.manifest();
    let is_the_engines = manifest.stage == Stage::Adjust
        && manifest.params["properties"]["replaces"].is_null()
        && (standard::module(&step.policy).is_some()
            || manifest.reads.iter().any(|read| read == "bucket.list_price"));
    let Some(replaces) =
        params.and_then(|params| params.get("replaces")).filter(|_| is_the_engines)
    else {
        return Ok(params.cloned());
    };
    if !step.replaces.is_empty() {
        return Err(replaces.mistake("the step has `replaces` twice", "remove this one"));
    }
    step.replaces = rules::replaces(replaces)?;
    let mut others = params.cloned();
    if let Some(Node { value: Value::Table(entries), .. }) = &mut others {
        entries.retain(|entry| entry.key != "replaces");
    }
    Ok(others)
}

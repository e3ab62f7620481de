//! From stored rules and modules to a program.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use chargebook_format::blob::{Hash, MAX_BLOB_BYTES};
use chargebook_format::codec::Document;
use chargebook_format::rules::Rules;
use chargebook_format::{Error, Result};
use chargebook_sandbox::{Admitted, Policy, Refusal, Sandbox, limits};

use super::checked::Program;

/// Gives a blob's plain bytes, which may be no more than the limit.
pub type Blobs<'a> = dyn Fn(Hash, usize) -> Result<Vec<u8>> + Sync + 'a;

/// Makes modules ready to run, in its sandbox.
pub trait Compiler: Sync {
    fn sandbox(&self) -> &Sandbox;
    fn compile(&self, modules: &BTreeMap<Hash, Admitted>) -> Result<BTreeMap<Hash, Policy>>;

    /// A module that it has compiled before may need no second admission.
    fn admit(&self, bytes: &[u8]) -> Result<Admitted, Refusal> {
        Admitted::new(bytes)
    }
}

/// Compiles in this process, with no limits. It is for tests and benchmarks, on their own modules.
impl Compiler for Sandbox {
    fn sandbox(&self) -> &Sandbox {
        self
    }

    fn compile(&self, modules: &BTreeMap<Hash, Admitted>) -> Result<BTreeMap<Hash, Policy>> {
        modules.iter().map(|(hash, module)| Ok((*hash, self.compile_here(module)?))).collect()
    }
}

impl Program {
    /// Stored rules, with the modules that they pin.
    pub fn load(rules: Hash, blobs: &Blobs<'_>, compiler: &dyn Compiler) -> Result<Self> {
        let rules = Rules::decode(&blobs(rules, MAX_BLOB_BYTES)?)?;
        let mut modules = BTreeMap::new();
        for step in &rules.steps {
            if let Entry::Vacant(slot) = modules.entry(step.module) {
                let admitted = compiler.admit(&blobs(step.module, limits::MODULE_BYTES)?);
                slot.insert(admitted.map_err(|refusal| {
                    Error::Corrupt(format!(
                        "the module of step `{}` is refused: {refusal}",
                        step.name
                    ))
                })?);
            }
        }
        Self::new(rules, &compiler.compile(&modules)?, compiler.sandbox())
    }
}

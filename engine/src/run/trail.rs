//! A recorded run with its rules and facts: all that is needed to go through it again.

use std::collections::BTreeMap;

use super::{Answers, Archive, Job, Place, Plan, Run, Witness};
use crate::blob::{Hash, MAX_BLOB_BYTES};
use crate::codec::Document;
use crate::facts::Facts;
use crate::ledger::Version;
use crate::program::Program;
use crate::rules::Rules;
use crate::sandbox::{Admitted, Policy, Refusal, Sandbox, limits};
use crate::{Error, Result};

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

pub struct Trail {
    pub run: Run,
    pub program: Program,
    pub facts: Facts,
}

impl Program {
    /// Stored rules, with the modules that they pin.
    pub fn load(rules: Hash, blobs: &Blobs<'_>, compiler: &dyn Compiler) -> Result<Self> {
        let (rules, mut modules) =
            (Rules::decode(&blobs(rules, MAX_BLOB_BYTES)?)?, BTreeMap::new());
        for step in &rules.steps {
            if let std::collections::btree_map::Entry::Vacant(slot) = modules.entry(step.module) {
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

impl Trail {
    pub fn open(run: Hash, blobs: &Blobs<'_>, compiler: &dyn Compiler) -> Result<Self> {
        let run = Run::read(&blobs(run, MAX_BLOB_BYTES)?)?;
        let facts = Facts::decode(&blobs(run.facts, MAX_BLOB_BYTES)?)?;
        Ok(Self { program: Program::load(run.rules, blobs, compiler)?, facts, run })
    }

    pub fn version(&self) -> Version<'_> {
        Version { run: &self.run, tree: &self.program.tree }
    }

    pub fn plan(&self) -> Result<Plan<'_>> {
        let Run { engine, calendar, spellings, .. } = &self.run;
        Plan::new(*engine, &self.program, calendar, &self.facts, spellings)
    }

    /// Computes the run again: from its recorded `responses` if given, else by running its policies.
    pub(crate) fn again(
        &self,
        sandbox: &Sandbox,
        archive: &dyn Archive,
        responses: Option<&Blobs<'_>>,
        witness: Option<&mut dyn Witness>,
    ) -> Result<Run> {
        let plan = self.plan()?;
        let recorded = |place: Place, _: &[u8]| {
            let found = self.run.call(place).zip(responses);
            found
                .map(|(call, blobs)| blobs(call.response, limits::response_bytes(usize::MAX)))
                .transpose()
        };
        let job = Job::new(
            &plan,
            sandbox,
            archive,
            if responses.is_some() { Answers::Recorded(&recorded) } else { Answers::Reexecute },
        );
        let (run, _) = match witness {
            Some(witness) => job.seen_by(witness).compute()?,
            None => job.compute()?,
        };
        Ok(run)
    }

    /// Rebuilds every request, and reads each response. It is an error if the lines do not follow.
    /// The run that it returns has its blockers as this release words and sizes them.
    pub fn walk(
        &self,
        sandbox: &Sandbox,
        archive: &dyn Archive,
        responses: &Blobs<'_>,
        witness: Option<&mut dyn Witness>,
    ) -> Result<Run> {
        let walked = self.again(sandbox, archive, Some(responses), witness)?;
        if walked.digest() == self.run.digest() {
            return Ok(walked);
        }
        Err(Error::Corrupt(format!(
            "the lines of {} do not follow from its facts and recorded responses",
            self.run.period()
        )))
    }
}

//! From admitted modules to policies that are ready to run.

mod cache;
pub mod compiler;
mod open_runs;
mod recent;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use chargebook_base::error::Result;
use chargebook_book::{Book, standard};
use chargebook_engine::program::{Compiler, Program};
use chargebook_format::blob::Hash;
use chargebook_sandbox::{Admitted, Policy, Refusal, Sandbox};
use rayon::prelude::*;

use self::cache::CodeCache;
use self::open_runs::OpenRuns;
use self::recent::RecentResults;

pub struct Runtime {
    pub sandbox: Sandbox,
    pub(crate) recent: RecentResults,
    pub(crate) open_runs: OpenRuns,
    cache: CodeCache,
    ready: Mutex<BTreeMap<Hash, Policy>>,
}

impl Runtime {
    /// `headroom` multiplies the limits on fuel and stack.
    pub fn new(threads: usize, headroom: usize) -> Result<Self> {
        Ok(Self {
            sandbox: Sandbox::new(threads, headroom)?,
            recent: RecentResults::default(),
            open_runs: OpenRuns::default(),
            cache: CodeCache::open(),
            ready: Mutex::default(),
        })
    }

    /// How many modules are loaded.
    pub fn modules(&self) -> usize {
        self.ready.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    /// Checks a book's rules. A standard policy is the module that `pinned` has for it, if any.
    pub fn program(&self, book: &Book, pinned: &BTreeMap<String, Vec<u8>>) -> Result<Program> {
        let (rules, modules) = book.resolve(pinned, self)?;
        let program = Program::new(rules, &self.compile(&modules)?, &self.sandbox)
            .map_err(|error| book.locate(error))?;
        book.check_policy_labels(&program).map(|()| program)
    }

    #[expect(unsafe_code, reason = "this is the one place where machine code is loaded")]
    pub fn policy(&self, module: &Admitted) -> Result<Policy> {
        let ready = || self.ready.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(policy) = ready().get(&module.hash()) {
            return Ok(policy.clone());
        }
        let key = self.sandbox.code_key(module);
        let layout = self.sandbox.layout();
        let code = match self.cache.get(key) {
            Some(code) => code,
            None => {
                // A fuzzer that started itself again would fuzz, and not compile.
                let code = if cfg!(fuzzing) || standard::released().contains_key(&module.hash()) {
                    chargebook_sandbox::compile(module, layout)?
                } else {
                    compiler::in_child(module, layout)?
                };
                self.cache.put(key, &code);
                code
            }
        };
        // SAFETY: the code was compiled from this module by this program, just now or into a cache
        // that only this user can write to.
        let policy = unsafe { self.sandbox.load(module.clone(), &code) }?;
        ready().insert(module.hash(), policy.clone());
        Ok(policy)
    }
}

impl Compiler for Runtime {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn admit(&self, bytes: &[u8]) -> Result<Admitted, Refusal> {
        let known = |hash| Some(self.ready.lock().ok()?.get(&hash)?.module().clone());
        let admit = if standard::includes(bytes) { Admitted::standard } else { Admitted::new };
        match known(Hash::of(bytes)) {
            Some(module) => Ok(module),
            None => admit(bytes),
        }
    }

    fn compile(
        &self,
        modules: &BTreeMap<Hash, Admitted>,
    ) -> chargebook_format::Result<BTreeMap<Hash, Policy>> {
        let compile = |(hash, module): (&Hash, &Admitted)| Ok((*hash, self.policy(module)?));
        self.sandbox.work(|| modules.par_iter().map(compile).collect())
    }
}

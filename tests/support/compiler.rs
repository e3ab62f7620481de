//! Compiling a module takes seconds in a debug build, so the tests in this process share the result.
//! The product's `Runtime` cannot serve: it compiles a non-standard module by restarting its binary.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use chargebook_engine::program::Compiler;
use chargebook_format::blob::Hash;
use chargebook_sandbox::{Admitted, Policy, Sandbox};

pub static COMPILER: LazyLock<CachingCompiler> = LazyLock::new(|| CachingCompiler {
    sandbox: Sandbox::new(2, 1).unwrap(),
    ready: Mutex::default(),
});

pub struct CachingCompiler {
    sandbox: Sandbox,
    ready: Mutex<BTreeMap<Hash, Policy>>,
}

impl Compiler for CachingCompiler {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn compile(
        &self,
        modules: &BTreeMap<Hash, Admitted>,
    ) -> chargebook_format::Result<BTreeMap<Hash, Policy>> {
        let mut ready = self.ready.lock().unwrap();
        let mut missing = modules.clone();
        missing.retain(|hash, _| !ready.contains_key(hash));
        ready.extend(self.sandbox.compile(&missing)?);
        Ok(ready.clone())
    }
}

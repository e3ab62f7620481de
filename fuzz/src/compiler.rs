//! Compiles the fixtures' modules in this process. The host would start itself again for each, and here
//! that is the fuzzer.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use chargebook_engine::Result;
use chargebook_engine::blob::Hash;
use chargebook_engine::run::Compiler;
use chargebook_engine::sandbox::{self, Admitted, Policy, Sandbox};

use crate::{BENCH, in_repository};

pub struct Kept(Mutex<BTreeMap<Hash, Policy>>);

pub static COMPILER: LazyLock<Kept> = LazyLock::new(|| Kept(Mutex::default()));

/// Cranelift is not optimised in this build, so its work is kept from run to run.
fn policy(sandbox: &Sandbox, module: &Admitted) -> Policy {
    let path = in_repository("fuzz/corpus").join(format!("{}.code", sandbox.code_key(module)));
    if !path.exists() {
        let file = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap();
        std::fs::write(&file, sandbox::compile(module, sandbox.layout()).unwrap()).unwrap();
        file.persist(&path).unwrap();
    }
    // SAFETY: the code was compiled from this module, into the checkout that this program came from.
    unsafe { sandbox.load(module.clone(), &std::fs::read(path).unwrap()) }.unwrap()
}

impl Compiler for Kept {
    fn sandbox(&self) -> &Sandbox {
        BENCH.compiler().sandbox()
    }

    fn known(&self, module: Hash) -> Option<Admitted> {
        Some(self.0.lock().unwrap().get(&module)?.module().clone())
    }

    fn compile(&self, modules: &BTreeMap<Hash, Admitted>) -> Result<BTreeMap<Hash, Policy>> {
        let mut ready = self.0.lock().unwrap();
        let get = |(hash, module): (&Hash, &Admitted)| {
            (*hash, ready.entry(*hash).or_insert_with(|| policy(self.sandbox(), module)).clone())
        };
        Ok(modules.iter().map(get).collect())
    }
}

//! The wasmtime engine, its settings, and the threads on which policies run.

use std::hash::{Hash as _, Hasher};

use chargebook_format::blob::Hash;
use chargebook_format::{Error, Result};
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, Linker, Module, OptLevel,
    PoolingAllocationConfig, WasmBacktraceDetails,
};

use crate::admit::{self, Admitted};
use crate::call::{self, Fault, Policy, host_error};
use crate::{limits, memory};

/// How a guest's memory is laid out. Code is compiled for one layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryLayout {
    /// 4 GiB of address space for each thread, so that no access needs a bounds check.
    Roomy,
    /// For when address space is limited, as under `ulimit -v`.
    Frugal,
}

pub struct Sandbox {
    engine: Engine,
    layout: MemoryLayout,
    headroom: usize,
    threads: rayon::ThreadPool,
}

/// Every option that can affect a result is spelled out.
fn config(layout: MemoryLayout, headroom: usize) -> Config {
    let mut config = Config::new();
    config
        .wasm_features(wasmparser::WasmFeatures::all(), false)
        .wasm_features(admit::FEATURES, true)
        .cranelift_nan_canonicalization(true)
        .cranelift_opt_level(OptLevel::Speed)
        .consume_fuel(true)
        .max_wasm_stack(limits::STACK_BYTES * headroom)
        .async_stack_size(limits::STACK_BYTES * (headroom + 1))
        .wasm_backtrace_max_frames(None)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .generate_address_map(false)
        // A mapped image would be mapped and faulted in again whenever a thread changes modules.
        .memory_init_cow(false)
        .memory_reservation_for_growth(16 << 20);
    match layout {
        MemoryLayout::Roomy => {
            config.memory_reservation(1 << 32).memory_guard_size(32 << 20).memory_may_move(false)
        }
        MemoryLayout::Frugal => {
            config.memory_reservation(0).memory_guard_size(1 << 16).memory_may_move(true)
        }
    };
    config
}

impl Sandbox {
    /// `headroom` multiplies the limits on fuel and stack.
    pub fn new(threads: usize, headroom: usize) -> Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        // A thread holds one instance at a time, and only these threads run policies.
        pool.total_core_instances(threads as u32)
            .total_memories(threads as u32)
            .total_tables(threads as u32)
            .max_memory_size(limits::MEMORY_BYTES)
            .table_elements(limits::TABLE_ELEMENTS)
            .max_core_instance_size(8 << 20)
            .linear_memory_keep_resident(16 << 20)
            .table_keep_resident(1 << 16)
            // Where the kernel can list the pages that were written to, only those are cleared.
            .pagemap_scan(Enabled::Auto);
        let mut roomy = config(MemoryLayout::Roomy, headroom);
        roomy.allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
        let (engine, layout) = match Engine::new(&roomy) {
            Ok(engine) => (engine, MemoryLayout::Roomy),
            Err(_) => (
                Engine::new(&config(MemoryLayout::Frugal, headroom)).map_err(host_error)?,
                MemoryLayout::Frugal,
            ),
        };
        let count_memory = memory::inherited();
        let threads = rayon::ThreadPoolBuilder::new()
            .start_handler(move |_| count_memory())
            .num_threads(threads)
            .stack_size(limits::STACK_BYTES * (headroom + 4))
            .build()
            .map_err(|error| Error::Host(error.into()))?;
        Ok(Self { engine, layout, headroom, threads })
    }

    /// Runs `work` on the sandbox's threads, whose stacks have room for a policy.
    pub fn work<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }

    pub fn threads(&self) -> usize {
        self.threads.current_num_threads()
    }

    pub fn layout(&self) -> MemoryLayout {
        self.layout
    }

    /// Names the machine code that this sandbox would run for a module.
    pub fn code_key(&self, module: &Admitted) -> Hash {
        let mut hasher = std::hash::DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut hasher);
        Hash::of(&[&module.hash().0[..], &hasher.finish().to_le_bytes()].concat())
    }

    /// Makes a policy from what [`compile`] returned for its module.
    ///
    /// # Safety
    /// `code` is run as it is. It must be this module's own, from a place that only this user can
    /// write to.
    #[expect(unsafe_code, reason = "compiling on every run would take longer than most runs")]
    pub unsafe fn load(&self, module: Admitted, code: &[u8]) -> Result<Policy> {
        // SAFETY: the caller vouches for `code`.
        self.policy(
            module,
            &unsafe { Module::deserialize(&self.engine, code) }.map_err(host_error)?,
        )
    }

    pub fn compile_here(&self, module: &Admitted) -> Result<Policy> {
        self.policy(module.clone(), &Module::new(&self.engine, module.bytes()).map_err(host_error)?)
    }

    fn policy(&self, module: Admitted, compiled: &Module) -> Result<Policy> {
        let ready = Linker::new(&self.engine).instantiate_pre(compiled).map_err(host_error)?;
        Ok(Policy::new(module, ready, self.headroom as u64))
    }

    /// Asks a module that was built to describe itself for its manifest.
    pub fn describe(&self, bytes: &[u8]) -> Result<Result<Vec<u8>, Fault>> {
        if let Err(refusal) = admit::inspect(bytes) {
            return Ok(Err(Fault(format!("is refused: {refusal}"))));
        }
        self.work(|| {
            let compiled = Module::new(&self.engine, bytes).map_err(host_error)?;
            call::describe(
                &Linker::new(&self.engine).instantiate_pre(&compiled).map_err(host_error)?,
            )
        })
    }
}

/// Compiles a module. Time and memory are unbounded here, so run it in a process with limits.
pub fn compile(module: &Admitted, layout: MemoryLayout) -> Result<Vec<u8>> {
    Engine::new(&config(layout, 1))
        .map_err(host_error)?
        .precompile_module(module.bytes())
        .map_err(host_error)
}

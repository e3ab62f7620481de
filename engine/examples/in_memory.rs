//! For the benchmark: times a bundle's close on one thread, from usage that is already in memory.
//!
//! It does all that a draft does but read and write the store. It cuts the slices, calls the sandbox
//! with fuel on, checks each response, hashes and compresses it, and rounds the lines.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Mutex;
use std::time::Instant;

use chargebook_engine::Result;
use chargebook_engine::blob::Hash;
use chargebook_engine::bundle::{Bundle, BundleDays};
use chargebook_engine::calendar::Day;
use chargebook_engine::facts::DayUsage;
use chargebook_engine::run::{Answers, Archive, Compiler, Job, Trail};
use chargebook_engine::sandbox::{self, Admitted, Policy, Sandbox};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct InProcess(Sandbox);

impl Compiler for InProcess {
    fn sandbox(&self) -> &Sandbox {
        &self.0
    }

    #[expect(unsafe_code, reason = "it loads what it has just compiled")]
    fn compile(&self, modules: &BTreeMap<Hash, Admitted>) -> Result<BTreeMap<Hash, Policy>> {
        let policy = |(hash, module): (&Hash, &Admitted)| {
            let code = sandbox::compile(module, self.0.layout())?;
            // SAFETY: this sandbox's compiler made the code from this module.
            Ok((*hash, unsafe { self.0.load(module.clone(), &code) }?))
        };
        modules.iter().map(policy).collect()
    }
}

/// By the day of the month.
struct Days(Mutex<BTreeMap<u32, DayUsage>>);

impl Archive for Days {
    fn usage(&self, day: &Day) -> Result<DayUsage> {
        Ok(self.0.lock().ok().and_then(|mut days| days.remove(&day.number())).unwrap_or_default())
    }
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("name a bundle")?;
    let (bundle, compiler) =
        (Bundle::open(std::fs::File::open(path)?)?, InProcess(Sandbox::new(1, 1)?));
    let (_, close) = bundle.own().next().ok_or("it has no close")?;
    let trail = Trail::open(close.run, &|hash, limit| bundle.blob(hash, limit), &compiler)?;
    let (plan, stored) = (trail.plan()?, BundleDays::new(&bundle, &trail.run, &|| {}));
    let days = plan.calendar.days().into_iter().map(|day| Ok((day.number(), stored.usage(&day)?)));
    let days = Days(Mutex::new(days.collect::<Result<_>>()?));
    let started = Instant::now();
    let (run, _) = Job::new(&plan, &compiler.0, &days, Answers::Execute).compute()?;
    let seconds = started.elapsed().as_secs_f64();
    println!("{}", serde_json::json!({ "seconds": seconds, "digest": run.digest() }));
    Ok(())
}

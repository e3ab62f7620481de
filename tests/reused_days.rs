//! A computation whose days were all computed elsewhere, as workers do.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use chargebook_engine::call::Answers;
use chargebook_engine::program::Compiler;
use chargebook_engine::replay::BundleDays;
use chargebook_engine::run::{Computation, DayStore, DayTotals, RecordedRun};
use chargebook_format::blob::Blob;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::Day;
use chargebook_format::facts::DayUsage;
use chargebook_format::{Error, Result};

use crate::support::TestBook;
use crate::support::compiler::COMPILER;

struct KeptDays<'a> {
    bundle: BundleDays<'a>,
    totals: Mutex<BTreeMap<u32, DayTotals>>,
    reused: AtomicUsize,
    /// It stops the work once it has handed out this many days.
    most_reused: usize,
}

impl DayStore for KeptDays<'_> {
    fn usage(&self, day: &Day) -> Result<DayUsage> {
        self.bundle.usage(day)
    }

    fn finished(&self, day: &Day) -> Result<Option<DayTotals>> {
        let totals = self.totals.lock().unwrap().get(&day.number()).cloned();
        self.reused.fetch_add(usize::from(totals.is_some()), Ordering::SeqCst);
        Ok(totals)
    }

    fn keep(&self, day: &Day, totals: &DayTotals, _: Vec<Blob>) -> Result<()> {
        self.totals.lock().unwrap().insert(day.number(), totals.clone());
        Ok(())
    }

    fn proceed(&self) -> Result<()> {
        if self.reused.load(Ordering::SeqCst) >= self.most_reused {
            return Err(Error::refused("time is up", "allow more"));
        }
        Ok(())
    }
}

#[test]
fn gathering_days_that_are_stored_ends_when_the_store_says_so() {
    let book = TestBook::empty();
    book.demo();
    book.run("close 2026-01").exits(0);
    book.run("bundle 2026-01 -o b.zip").exits(0);
    let bundle = Bundle::open(std::fs::File::open(book.path("b.zip")).unwrap()).unwrap();
    let (place, closing) = bundle.own().next().unwrap();
    let fetch = |hash, limit| bundle.blob(hash, limit);
    let recorded = RecordedRun::open(closing.run, &fetch, &*COMPILER).unwrap();
    let plan = recorded.plan().unwrap();
    let sandbox = COMPILER.sandbox();
    let days = KeptDays {
        bundle: BundleDays::new(&bundle, place, &recorded.run, &|| {}),
        totals: Mutex::default(),
        reused: AtomicUsize::new(0),
        most_reused: 3,
    };
    let compute = || Computation::new(&plan, sandbox, &days, Answers::Reexecute).compute();

    assert_eq!(compute().unwrap().run.digest(), recorded.run.digest());
    assert!(compute().is_err_and(|error| error.to_string().contains("time is up")));
    assert!(days.reused.load(Ordering::SeqCst) < days.most_reused + sandbox.threads());
}

//! The standard policies: each page's example is true, and native code answers as the module does.

use std::collections::BTreeSet;
use std::sync::Mutex;

use chargebook_engine::bundle::{Bundle, BundleDays};
use chargebook_engine::run::{Answers, Job, Place, Trail};
use chargebook_engine::sandbox::Sandbox;
use chargebook_sdk::guest::respond;

use crate::support::{TestBook, items, repository};

type Native = fn(&[u8]) -> Vec<u8>;

const NATIVE: [(&str, Native); 13] = [
    ("activity-based", respond::<chargebook_policy_activity_based::ActivityBased>),
    ("burst", respond::<chargebook_policy_burst::Burst>),
    ("commit-discount", respond::<chargebook_policy_commit_discount::CommitDiscount>),
    ("energy", respond::<chargebook_policy_energy::Energy>),
    ("fixed-split", respond::<chargebook_policy_fixed_split::FixedSplit>),
    ("formula", respond::<chargebook_policy_formula::Formula>),
    ("headcount-split", respond::<chargebook_policy_headcount_split::HeadcountSplit>),
    ("rate-card", respond::<chargebook_policy_rate_card::RateCard>),
    ("reciprocal", respond::<chargebook_policy_reciprocal::Reciprocal>),
    ("spot-discount", respond::<chargebook_policy_spot_discount::SpotDiscount>),
    ("subscription", respond::<chargebook_policy_subscription::Subscription>),
    ("tiers", respond::<chargebook_policy_tiers::Tiers>),
    ("time-of-use", respond::<chargebook_policy_time_of_use::TimeOfUse>),
];

/// Computes the closed period natively, which must give its digest. Returns the policies called.
fn natively(book: &TestBook, period: &str, sandbox: &Sandbox) -> BTreeSet<String> {
    book.run(&format!("bundle {period} -o b.zip")).exits(0);
    let bundle = Bundle::open(std::fs::File::open(book.path("b.zip")).unwrap()).unwrap();
    let run = bundle.own().next().unwrap().1.run;
    let trail = Trail::open(run, &|hash, limit| bundle.blob(hash, limit), sandbox).unwrap();
    let called = Mutex::new(BTreeSet::new());
    let answer = |place: Place, request: &[u8]| {
        let policy = &trail.program.rules.steps[place.step].policy;
        called.lock().unwrap().insert(policy.clone());
        Ok(Some(NATIVE.iter().find(|(name, _)| name == policy).unwrap().1(request)))
    };
    let (plan, days) = (trail.plan().unwrap(), BundleDays::new(&bundle, &trail.run, &|| {}));
    let (run, _) = Job::new(&plan, sandbox, &days, Answers::Recorded(&answer)).compute().unwrap();
    assert_eq!((run.digest(), &run.calls), (trail.run.digest(), &trail.run.calls));
    called.into_inner().unwrap()
}

#[test]
fn each_worked_example_is_true_in_the_sandbox_and_natively() {
    let (sandbox, listed) = (Sandbox::new(1, 1).unwrap(), TestBook::empty().json("policy list"));
    let listed: BTreeSet<_> =
        items(&listed).iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(listed, NATIVE.iter().map(|(name, _)| *name).collect());
    for name in listed {
        println!("{name}");
        let page = repository().join(format!("docs/policies/{name}.md"));
        let (page, mut book, mut called) =
            (std::fs::read_to_string(page).unwrap(), TestBook::empty(), BTreeSet::new());
        for block in page.split("```").skip(1).step_by(2) {
            let (head, text) = block.split_once('\n').unwrap();
            if let Some((_, file)) = head.split_once(" file=") {
                book.write(file, text);
            } else if let Some((_, period)) = head.split_once(" lines=") {
                let (close, mut rows) = (book.json(&format!("close {period}")), text.lines());
                let columns: Vec<&str> = rows.next().unwrap().split(',').collect();
                let row = |line: &serde_json::Value| {
                    let cells = columns.iter().map(|key| line[key].as_str().unwrap_or_default());
                    cells.collect::<Vec<_>>().join(",")
                };
                assert_eq!(
                    items(&close["lines"]).iter().map(row).collect::<BTreeSet<_>>(),
                    rows.map(str::to_owned).collect()
                );
                called.extend(natively(&book, period, &sandbox));
                book = TestBook::empty();
            }
        }
        assert!(called.contains(name), "no example calls it");
    }
}

#[test]
fn the_demos_month_is_the_same_natively() {
    let book = TestBook::empty();
    book.run("demo .").exits(0);
    book.run("close 2026-01").exits(0);
    assert_eq!(natively(&book, "2026-01", &Sandbox::new(1, 1).unwrap()).len(), 5);
}

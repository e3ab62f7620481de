//! The first byte chooses among the kinds in `TEXTS`, and the rest is a short text of that kind.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use chargebook_app::master_key::MasterKeys;
use chargebook_format::calendar::{MAX_RANGE_MONTHS, PeriodOrRange, PeriodRange};
use chargebook_format::log::{Checkpoint, Signer, Verifier};
use chargebook_format::rules::Glob;
use chargebook_fuzz::provider::{read_key_set, read_token};
use chargebook_fuzz::{TEXTS, in_repository};
use chargebook_import::collect::prometheus::Server;
use chargebook_report::Figure;
use chargebook_report::costs::{CostFilter, CostKey};
use chargebook_sdk::abi::fold;
use chargebook_store::Bucket;

static KEY_FILE: LazyLock<PathBuf> =
    LazyLock::new(|| tempfile::tempdir().unwrap().keep().join("master.key"));

/// A checkpoint of the golden store, and the key that signed it.
static SIGNED: LazyLock<(Checkpoint, Verifier)> = LazyLock::new(|| {
    let read = |name| std::fs::read_to_string(in_repository("tests/golden/2").join(name)).unwrap();
    let checkpoint: Checkpoint = read("sqlite.checkpoint").parse().unwrap();
    let keys = read("sqlite.keys");
    let signer =
        keys.lines().map(|line| line.parse().unwrap()).find(|key| checkpoint.is_signed_by(key));
    (checkpoint, signer.unwrap())
});

fn read_range(text: &str) {
    let Ok(asked) = text.parse::<PeriodOrRange>() else { return };
    assert_eq!(asked.to_string().parse(), Ok(asked));
    for fiscal_offset in 0..12 {
        let months = asked.months(fiscal_offset);
        assert!((1..=MAX_RANGE_MONTHS).contains(&months.len()));
        assert!(months.is_sorted_by(|month, next| month.plus(1) == Some(*next)));
        assert_eq!(text.parse::<PeriodRange>().unwrap().months(fiscal_offset), months);
    }
}

fn read_query_key(text: &str) {
    if let Ok(key) = text.parse::<CostKey>() {
        assert_eq!(key.to_string().parse(), Ok(key));
    }
}

/// Any short text is also a value, and the filter that the console makes of it must match it.
fn read_filter(text: &str) {
    if let Ok(filter) = text.parse::<CostFilter>() {
        assert_eq!(filter.is_negated, text.split('=').next().unwrap().ends_with('!'));
    }
    if text.len() <= 256 {
        let exact = CostFilter::exactly(&CostKey::Workload, Some(text));
        assert_eq!(exact.parse::<CostFilter>().unwrap().key, CostKey::Workload);
        let glob = Glob::new(&fold(exact.strip_prefix("workload=").unwrap())).unwrap();
        assert!(glob.matches(&fold(text)) && !glob.matches(&fold(&format!("{text}x"))));
    }
}

/// No refusal repeats what may be a key.
fn read_master_keys(text: &str) {
    std::fs::write(&*KEY_FILE, text).unwrap();
    let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    match MasterKeys::read(&KEY_FILE) {
        Ok(_) => assert!(text.len() <= 4096 && text.trim().len() >= 44),
        Err(error) => assert!(words.all(|it| it.len() < 20 || !error.to_string().contains(it))),
    }
}

fn read_log_key(text: &str) {
    if let Ok(key) = text.parse::<Verifier>() {
        assert_eq!(SIGNED.0.is_signed_by(&key), key == SIGNED.1);
    }
    if let Some(signer) = Signer::from_secret(text) {
        let key = signer.verifier();
        assert_eq!(Signer::from_secret(&signer.secret()).unwrap().verifier(), key);
        assert_eq!(key.to_string().parse(), Ok(key));
    }
}

fn read_checkpoint(text: &str) {
    let (signed, key) = &*SIGNED;
    if let Some(read) = text.parse::<Checkpoint>().ok().filter(|it| it.is_signed_by(key)) {
        assert_eq!(
            (&read.origin, read.size, read.root),
            (&signed.origin, signed.size, signed.root)
        );
    }
}

/// Nothing is sent to the address, and no refusal repeats it.
fn read_bucket(text: &str) {
    let url = text.replace('\0', "");
    for (name, value) in [("", &*url), ("_KEY_ID", "made-up"), ("_SECRET", "made-up")] {
        // SAFETY: no other thread is running.
        unsafe { std::env::set_var(format!("CHARGEBOOK_BUCKET{name}"), value) };
    }
    if let Err(error) = Bucket::from_environment() {
        assert!(!url.contains('@') || url.len() < 20 || !error.to_string().contains(&url));
    }
}

fn read_figure(text: &str) {
    if let Ok(figure) = text.parse::<Figure>() {
        assert_eq!(figure.to_string().parse(), Ok(figure));
    }
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&SIGNED), |input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let text = &String::from_utf8_lossy(bytes);
    match TEXTS[usize::from(*choice) % TEXTS.len()] {
        "range" => read_range(text),
        "query key" => read_query_key(text),
        "filter" => read_filter(text),
        "figure" => read_figure(text),
        "master keys" => read_master_keys(text),
        "log key" => read_log_key(text),
        "checkpoint" => read_checkpoint(text),
        "key set" => read_key_set(bytes),
        "token" => read_token(text),
        "bucket" => read_bucket(text),
        "server" => _ = Server::new(text, None),
        kind => unreachable!("nothing reads a {kind}"),
    }
});

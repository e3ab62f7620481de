//! The first byte chooses a call of the golden month, or from 253 the setup of a stage. The rest is
//! what the policy answers, and whatever that is, the books must balance.

#![no_main]

use std::collections::BTreeMap;
use std::sync::LazyLock;

use chargebook_engine::blob::Hash;
use chargebook_engine::program::Program;
use chargebook_engine::report::{Statement, Status};
use chargebook_engine::run::{Answers, Job, Place};
use chargebook_engine::sandbox::{Admitted, Policy};
use chargebook_fuzz::month::MONTH;
use chargebook_fuzz::{BENCH, assert_balanced};

/// A module for each stage, which answers with the bytes that its parameters spell.
static ECHOES: LazyLock<BTreeMap<Hash, Policy>> = LazyLock::new(|| {
    let stages = [r#"\"price\""#, r#"\"adjust\",\"grain\":\"hour\""#, r#"\"allocate\""#];
    let module = |stage| {
        let bytes = wat::parse_str(include_str!("echo.wat").replace("STAGE", stage)).unwrap();
        (Hash::of(&bytes), Admitted::new(&bytes).unwrap())
    };
    BENCH.compiler().compile(&stages.map(module).into()).unwrap()
});

fn set_up(stage: usize, bytes: &[u8]) {
    let mut rules = MONTH.trail.program.rules.clone();
    rules.steps.truncate(1);
    rules.steps[0].module = *ECHOES.keys().nth(stage).unwrap();
    let letters = bytes.iter().flat_map(|byte| [b'a' + (byte >> 4), b'a' + (byte & 15)]);
    rules.steps[0].params = letters.chain(*b".").map(char::from).collect();
    let _ = Program::new(rules, &ECHOES, BENCH.compiler().sandbox());
}

fn evaluate(call: usize, bytes: &[u8]) {
    let (trail, calls) = (&MONTH.trail, &MONTH.trail.run.calls);
    let recorded = |place: Place, _: &[u8]| {
        let own = (place == calls[call % calls.len()].place).then(|| bytes.to_vec());
        Ok(own.or_else(|| Some(MONTH.blobs[&trail.run.call(place)?.response].clone())))
    };
    let plan = trail.plan().unwrap();
    let job = Job::new(&plan, BENCH.compiler().sandbox(), &*MONTH, Answers::Recorded(&recorded));
    if let Ok((run, ..)) = job.compute_with_timeline() {
        assert_balanced(
            &Statement::new(&trail.program.rules, &run, Status::Draft, &[], None).unwrap(),
        );
    }
}

libfuzzer_sys::fuzz_target!(init: (LazyLock::force(&MONTH), LazyLock::force(&ECHOES)), |input: &[u8]| {
    match input {
        [stage @ 253..=255, bytes @ ..] => set_up(usize::from(stage - 253), bytes),
        [call, bytes @ ..] => evaluate(usize::from(*call), bytes),
        [] => {}
    }
});

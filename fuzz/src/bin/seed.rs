//! Writes each fuzzer's first inputs to `fuzz/corpus`, from the tests' cases and the golden bundle.

#![no_main]

use std::path::Path;

use chargebook_format::blob::Hash;
use chargebook_fuzz::month::MONTH;
use chargebook_fuzz::{FILES, in_repository, sample};

fn write(target: &str, choice: &[u8], bytes: &[u8]) {
    let folder = in_repository("fuzz/corpus").join(target);
    let input = [choice, bytes].concat();
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(Hash::of(&input).short()), input).unwrap();
}

fn from_case(path: &Path) {
    let text = std::fs::read_to_string(path).unwrap();
    let case = toml_edit::Document::parse(text).unwrap();
    for (name, text) in case["files"].as_table_like().unwrap().iter() {
        let bytes = text.as_str().unwrap().as_bytes();
        match FILES.iter().position(|file| *file == name) {
            None if name == "book.toml" => write("book", &[], bytes),
            place => write("facts", &[place.unwrap_or(0) as u8], bytes),
        }
    }
}

// The code that it calls is built for the fuzzer, and links with nothing else.
libfuzzer_sys::fuzz_target!(init: seed(), |_input: &[u8]| {});

fn seed() {
    for group in in_repository("tests/cases").read_dir().unwrap() {
        group.unwrap().path().read_dir().unwrap().for_each(|case| from_case(&case.unwrap().path()));
    }
    write("book", &[], &sample("book.toml"));
    (0..).zip(FILES).for_each(|(place, name)| write("facts", &[place], &sample(name)));
    write("facts", &[0], &sample("usage.jsonl"));
    for formula in sample("formulas.txt").split(|byte| *byte == b'\n') {
        write("formula", &[], formula);
    }
    let run = &MONTH.recorded.run;
    (0..)
        .zip(&run.calls)
        .for_each(|(at, call)| write("response", &[at], &MONTH.blobs[&call.response]));
    for (stage, setup) in (253..=255).flat_map(|stage| run.setups.iter().map(move |it| (stage, it)))
    {
        write("response", &[stage], &MONTH.blobs[setup]);
    }
    (0..).zip(&MONTH.parts).for_each(|(at, part)| write("bundle", &[at], part));
    // The zip's directory, which comes last, and as much before it as is not all modules.
    write("bundle", &[255], &MONTH.zip[MONTH.zip.len() - 16_000..]);
    write("bundle", &[254], &MONTH.zip[..6_000]);
}

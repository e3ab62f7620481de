//! The first byte chooses a leaf or document of the golden bundle of format 1, and the rest replaces it
//! under right hashes and a true signature. With 254 or 255 it replaces the start or the end of the zip file.

#![no_main]

use std::sync::LazyLock;

use chargebook_fuzz::golden::PLAIN;

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&PLAIN), |input: &[u8]| PLAIN.replay_changed(input));

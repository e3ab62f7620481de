//! The first byte chooses a leaf or document of the golden bundle, and the rest replaces it under
//! right hashes and a true signature. With 254 or 255 it replaces the start or the end of the zip file.

#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use chargebook_engine::replay::Trust;
use chargebook_format::bundle::Bundle;
use chargebook_fuzz::BENCH;
use chargebook_fuzz::month::MONTH;
use chargebook_report::replay;

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&MONTH), |input: &[u8]| {
    let zip = &MONTH.zip;
    let forged = match input {
        [254, start @ ..] => Some([start, &zip[6_000..]].concat()),
        [255, end @ ..] => Some([&zip[..zip.len() - 16_000], end].concat()),
        [part, bytes @ ..] => MONTH.forged(usize::from(*part) % MONTH.parts.len(), bytes),
        [] => None,
    };
    if let Some(Ok(bundle)) = forged.map(|zip| Bundle::open(Cursor::new(zip))) {
        let _ = replay(&bundle, &Trust::default(), BENCH.compiler(), &|| {});
    }
});

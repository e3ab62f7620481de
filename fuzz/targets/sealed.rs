//! Like `bundle`, for format 2, which has headers, parts and more kinds of documents. With 253 the
//! rest is only decoded, as a document that a store keeps and no bundle has.

#![no_main]

use std::io::Cursor;

use chargebook_format::bundle::Bundle;
use chargebook_format::codec::Document;
use chargebook_format::log::Part;
use chargebook_fuzz::documents::{STORED_DOCUMENT, is_document};
use chargebook_fuzz::golden::SEALED;

/// A changed part must get past the hashes and the signatures, and yet not pass for the true log.
fn check_the_forger() {
    for (place, bytes) in SEALED.parts.iter().enumerate() {
        let Ok(part) = Part::decode(bytes) else { continue };
        let changed = Part { reason: "forged".to_owned(), ..part };
        let forged = Bundle::open(Cursor::new(SEALED.forged(place, &changed.encode()))).unwrap();
        assert!(forged.history.check_checkpoint(&SEALED.bundle.checkpoint).is_some());
    }
}

libfuzzer_sys::fuzz_target!(init: check_the_forger(), |input: &[u8]| {
    match input {
        [STORED_DOCUMENT, bytes @ ..] => _ = is_document(bytes),
        _ => SEALED.replay_changed(input),
    }
});

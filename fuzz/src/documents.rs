//! What must hold of any document's encoding.

use chargebook_engine::run::{CostIndex, DayCosts, DayTotals, Overview};
use chargebook_format::codec::Document;
use chargebook_format::facts::{Carry, Facts, SourceFacts, TextColumn, Usage};
use chargebook_format::ledger::{AccountCodes, Movements};
use chargebook_format::log::{Header, Leaf, Part, SaltedCarry};
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use chargebook_report::costs::MonthSummary;
use chargebook_store::{Listing, QueuedPost};

/// As the first byte of an input of `sealed`, this has the rest only decoded.
pub const STORED_DOCUMENT: u8 = 253;

/// What was written can be read, and is then written in the same way.
pub fn assert_storable<T: Document>(document: &T) {
    let bytes = document.encode();
    assert!(T::decode(&bytes).unwrap().encode() == bytes, "a {} changed", T::NAME);
}

fn is<T: Document>(bytes: &[u8]) -> bool {
    T::decode(bytes).map(|document| assert_storable(&document)).is_ok()
}

/// For a document that is hashed again after it is read, and so must have no second encoding.
pub fn decoded<T: Document>(bytes: &[u8]) -> Option<T> {
    let document = T::decode(bytes).ok()?;
    assert!(document.encode() == bytes, "a {} has two encodings", T::NAME);
    Some(document)
}

/// Whether the bytes are a document of a bundle or a store. If so, it is checked too.
pub fn is_document(bytes: &[u8]) -> bool {
    decoded::<Header>(bytes).is_some()
        || decoded::<Leaf>(bytes).is_some()
        || decoded::<Part>(bytes).is_some()
        || decoded::<SaltedCarry>(bytes).is_some()
        || is::<AccountCodes>(bytes)
        || is::<Carry>(bytes)
        || is::<CostIndex>(bytes)
        || is::<DayCosts>(bytes)
        || is::<DayTotals>(bytes)
        || is::<Facts>(bytes)
        || is::<Listing>(bytes)
        || is::<MonthSummary>(bytes)
        || is::<Movements>(bytes)
        || is::<Overview>(bytes)
        || is::<QueuedPost>(bytes)
        || is::<Rules>(bytes)
        || is::<Run>(bytes)
        || is::<SourceFacts>(bytes)
        || is::<TextColumn>(bytes)
        || is::<Usage>(bytes)
}

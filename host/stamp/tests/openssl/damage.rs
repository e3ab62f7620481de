//! Damaged input never panics, and never changes what an accepted stamp states.

use chargebook_stamp::{Authorities, MAX_STAMP_BYTES, Stamp};

use crate::authority::{Authority, DATA, P256, RSA};

/// A copy for each position, in which that byte is changed in a seeded way.
fn with_each_byte_changed(bytes: &[u8], seed: u64) -> impl Iterator<Item = (usize, Vec<u8>)> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes.len()).map(move |position| {
        let mut changed = bytes.to_vec();
        changed[position] ^= random.u8(1..);
        (position, changed)
    })
}

#[test]
fn a_changed_byte_is_refused_or_changes_nothing_that_the_stamp_states() {
    for (seed, key) in [(1, RSA), (2, P256), (3, P256)] {
        let authority = Authority::with_key(key);
        let trusted = authority.trusting("root");
        let response = authority.reply("");
        let original = Stamp::read(&response).unwrap();
        let states =
            |stamp: &Stamp| (stamp.time(), stamp.authority(), stamp.nonce(), stamp.is_of(DATA));
        let mut accepted = 0;
        for (position, changed) in with_each_byte_changed(&response, seed) {
            let Ok(stamp) = Stamp::read(&changed) else { continue };
            assert_eq!(states(&stamp), states(&original), "seed {seed}, byte {position}");
            stamp.check_issued_by(&trusted).unwrap();
            accepted += 1;
        }
        // CMS leaves a few fields unsigned: versions, the list of hashes and the signer's id.
        assert!(accepted < 50, "{accepted} of {} changes were accepted", response.len());
    }
}

#[test]
fn a_stamp_that_is_cut_short_or_has_more_after_it_is_refused() {
    let authority = Authority::with_key(P256);
    for whole in [authority.reply(""), authority.reply("-token_out")] {
        for length in 0..whole.len() {
            Stamp::read(&whole[..length]).unwrap_err();
        }
        Stamp::read(&[&whole[..], b"\n"].concat()).unwrap_err();
    }
}

#[test]
fn a_changed_certificate_file_never_trusts_another_authority() {
    let stamp = Authority::with_key(P256).stamp("");
    let other = Authority::with_key(P256);
    for file in
        [other.openssl("x509 -in root.pem -outform DER"), other.text("root.pem").into_bytes()]
    {
        for (_, changed) in with_each_byte_changed(&file, 4) {
            Authorities::from_pem(&changed)
                .and_then(|trusted| stamp.check_issued_by(&trusted))
                .unwrap_err();
        }
    }
}

#[test]
fn the_size_and_the_number_of_certificates_are_limited() {
    assert!(Stamp::read(&vec![0; MAX_STAMP_BYTES]).unwrap_err().cause.starts_with("is damaged"));
    assert_eq!(
        Stamp::read(&vec![0; MAX_STAMP_BYTES + 1]).unwrap_err().cause,
        "is larger than 64 KiB"
    );
    let authority = Authority::with_key(P256);
    authority.write("chain", authority.text("root.pem").repeat(15));
    authority.stamp("-chain chain").check_issued_by(&authority.trusting("root")).unwrap();
    authority.write("chain", authority.text("root.pem").repeat(16));
    assert_eq!(
        Stamp::read(&authority.reply("-chain chain")).unwrap_err().cause,
        "has more than 16 certificates"
    );
}

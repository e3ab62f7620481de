//! The first byte says what the rest is: 0 a response or a token, 1 a file of trusted certificates,
//! 2 a token's content, and 3 its signer's certificate. The last two get a true signature.

#![no_main]

use std::sync::LazyLock;

use chargebook_fuzz::sample;
use chargebook_fuzz::stamps::{TRUE_STAMPS, token};
use chargebook_stamp::{Authorities, Stamp};

struct Samples {
    root: Authorities,
    data: Vec<u8>,
    stamps: [Stamp; 3],
    /// By another key under the same names. It is no seed, so no input has its certificate.
    impostor: Stamp,
    content: Vec<u8>,
    certificate: Vec<u8>,
}

static SAMPLES: LazyLock<Samples> = LazyLock::new(|| {
    let read = |name| Stamp::read(&sample(name)).unwrap();
    let samples = Samples {
        root: Authorities::from_pem(&sample("stamps/root.pem")).unwrap(),
        data: sample("stamps/data.txt"),
        stamps: TRUE_STAMPS.map(read),
        impostor: read("stamps/impostor.tsr"),
        content: sample("stamps/content.der"),
        certificate: sample("stamps/signer.der"),
    };
    let own = Stamp::read(&token(&samples.content, &samples.certificate)).unwrap();
    for stamp in samples.stamps.iter().chain([&own]) {
        stamp.check_issued_by(&samples.root).unwrap();
        assert!(stamp.is_of(&samples.data));
    }
    samples
});

/// The stamp, if the sample's root vouches for it.
fn trusted(bytes: &[u8]) -> Option<Stamp> {
    let stamp = Stamp::read(bytes).ok()?;
    // A store keeps the bare token, and a replay reads that.
    let kept = Stamp::read(stamp.token()).unwrap();
    assert_eq!((kept.time(), kept.authority()), (stamp.time(), stamp.authority()));
    stamp.check_issued_by(&SAMPLES.root).ok().map(|()| stamp)
}

fn read_response(bytes: &[u8]) {
    let Some(stamp) = trusted(bytes) else { return };
    let claims = |stamp: &Stamp| (stamp.time(), stamp.nonce(), stamp.authority());
    assert!(stamp.is_of(&SAMPLES.data));
    assert!(SAMPLES.stamps.iter().any(|known| claims(known) == claims(&stamp)));
}

fn read_authorities(bytes: &[u8]) {
    let Ok(authorities) = Authorities::from_pem(bytes) else { return };
    for stamp in &SAMPLES.stamps {
        let _ = stamp.check_issued_by(&authorities);
    }
    assert!(SAMPLES.impostor.check_issued_by(&authorities).is_err());
}

fn read_certificate(bytes: &[u8]) {
    if let Some(stamp) = trusted(&token(&SAMPLES.content, bytes)) {
        assert_eq!(stamp.authority(), SAMPLES.stamps[0].authority());
    }
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&SAMPLES), |input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    match choice % 4 {
        0 => read_response(bytes),
        1 => read_authorities(bytes),
        2 => _ = trusted(&token(bytes, &SAMPLES.certificate)),
        _ => read_certificate(bytes),
    }
});

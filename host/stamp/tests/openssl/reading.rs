//! Requests, and what is read from the responses.

use chargebook_stamp::{Stamp, request};
use jiff::Timestamp;

use crate::authority::{ALWAYS, Authority, DATA, P256, P384, RSA};

fn cause(bytes: &[u8]) -> String {
    Stamp::read(bytes).unwrap_err().cause
}

#[test]
fn openssl_answers_our_request_and_verifies_the_token_that_we_keep() {
    let authority = Authority::with_key(P256);
    for nonce in [0, 127, 128, 1 << 63, u64::MAX] {
        authority.write("query", request(DATA, nonce));
        let before = Timestamp::now().as_second();
        let stamp = authority.stamp("");
        assert!((before - 1..=Timestamp::now().as_second()).contains(&stamp.time().as_second()));
        assert_eq!(stamp.nonce(), Some(nonce));
        assert_eq!(stamp.authority(), "CN=tsa");
        assert_eq!(Stamp::read(stamp.token()).unwrap().token(), stamp.token());
        authority.write("token", stamp.token());
        authority.openssl("ts -verify -token_in -in token -queryfile query -CAfile root.pem");
        authority.openssl("ts -verify -token_in -in token -data data -CAfile root.pem");
    }
}

#[test]
fn each_kind_of_key_verifies_with_each_hash_and_not_once_its_signature_is_changed() {
    let all = ["sha256", "sha384", "sha512"].as_slice();
    for (key, hashes) in [(RSA, all), (P256, &all[..2]), (P384, all)] {
        let authority = Authority::with_key(key);
        for hash in hashes {
            let mut response = authority.reply(&format!("-{hash}"));
            Stamp::read(&response).unwrap().check_issued_by(&authority.trusting("root")).unwrap();
            *response.last_mut().unwrap() ^= 1;
            assert_eq!(cause(&response), "has a signature that does not verify", "{key} {hash}");
        }
    }
}

#[test]
fn rsa_pss_verifies() {
    let options = "-cades -keyopt rsa_padding_mode:pss -keyopt rsa_pss_saltlen:digest";
    Stamp::read(&Authority::with_key(RSA).token_dated(2020, "tsa", options)).unwrap();
}

#[test]
fn an_unsupported_signature_is_refused() {
    let authority = Authority::with_key("ec -pkeyopt ec_paramgen_curve:P-521");
    assert!(cause(&authority.reply("")).ends_with("that is not supported"));
    assert!(cause(&authority.reply("-sha1")).starts_with("uses the hash SHA-1"));
}

#[test]
fn a_stamp_is_of_its_data_alone_whichever_hash_was_asked_for() {
    let authority = Authority::with_key(P256);
    for hash in ["sha256", "sha384", "sha512"] {
        authority.openssl(&format!("ts -query -data data -{hash} -cert -no_nonce -out query"));
        let stamp = authority.stamp("-token_out");
        assert!(stamp.is_of(DATA) && !stamp.is_of(b"other data") && !stamp.is_of(b""));
        assert_eq!(stamp.nonce(), None);
    }
    authority.openssl("ts -query -data data -sha1 -cert -out query");
    assert!(cause(&authority.reply("")).starts_with("uses the hash SHA-1"));
}

#[test]
fn the_optional_parts_of_a_token_are_read() {
    let authority = Authority::with_key(P256);
    for setting in [
        "ess_cert_id_alg = sha1",
        "ess_cert_id_chain = yes",
        "ess_cert_id_alg = sha256",
        "ess_cert_id_alg = sha512",
        "clock_precision_digits = 6",
        "accuracy = secs:1,millisecs:500",
        "ordering = yes",
        "tsa_name = yes",
    ] {
        authority.set(setting);
        assert_eq!(authority.stamp("-chain root.pem").nonce(), Some(7), "{setting}");
    }
}

#[test]
fn a_refusal_gives_the_authoritys_words() {
    let authority = Authority::with_key(P256);
    authority.set("digests = sha512");
    assert_eq!(
        cause(&authority.reply("")),
        "was refused by the authority: Message digest algorithm is not supported; it does not accept the hash"
    );
}

#[test]
fn a_token_must_name_and_carry_a_certificate_for_time_stamping() {
    let authority = Authority::with_key(P256);
    authority.issue("web", P256, "web_server", "root", ALWAYS);
    assert!(
        cause(&authority.token_dated(2020, "web", "-cades")).ends_with("not for time stamping")
    );
    assert!(
        cause(&authority.token_dated(2020, "root", "-cades")).ends_with("not for time stamping")
    );
    assert_eq!(
        cause(&authority.token_dated(2020, "tsa", "")),
        "does not name its signer's certificate"
    );
    authority.openssl("ts -query -data data -sha256 -out query");
    assert!(cause(&authority.reply("")).starts_with("lacks its signer's certificate"));
}

#[test]
fn another_signed_message_is_no_stamp() {
    let command =
        "cms -sign -cades -binary -nodetach -in data -outform DER -signer tsa.pem -inkey tsa.key";
    assert_eq!(
        cause(&Authority::with_key(P256).openssl(command)),
        "is a signed message of another kind"
    );
}

//! Which signers are trusted, and at which times.

use chargebook_stamp::Stamp;

use crate::authority::{ALWAYS, Authority, LONG_AGO, P256, P384, RSA};

const UNTRUSTED: &str = "is signed by CN=tsa, which none of the trusted certificates vouches for";
const NOT_VALID: &str = "is dated when a certificate of its authority was not valid";

fn with_intermediate(role: &str) -> Authority {
    let authority = Authority::empty();
    authority.issue("root", RSA, "issuer", "root", ALWAYS);
    authority.issue("middle", P384, role, "root", ALWAYS);
    authority.issue("tsa", P256, "stamper", "middle", ALWAYS);
    authority
}

#[test]
fn any_certificate_of_the_chain_may_be_the_trusted_one() {
    let authority = with_intermediate("issuer");
    for names in [["root.pem", "middle.pem"], ["middle.pem", "root.pem"]] {
        authority.write("chain", names.map(|name| authority.text(name)).concat());
        let stamp = authority.stamp("-chain chain");
        for name in ["root", "middle", "tsa"] {
            stamp.check_issued_by(&authority.trusting(name)).unwrap();
        }
    }
    assert_eq!(
        authority.stamp("").check_issued_by(&authority.trusting("root")).unwrap_err().cause,
        UNTRUSTED
    );
}

#[test]
fn a_self_signed_authority_may_be_trusted() {
    let authority = Authority::empty();
    authority.issue("tsa", P256, "stamper", "tsa", ALWAYS);
    authority.stamp("").check_issued_by(&authority.trusting("tsa")).unwrap();
}

#[test]
fn neither_the_same_names_nor_a_root_in_the_token_give_trust() {
    let stamp = Authority::with_key(P256).stamp("-chain root.pem");
    let other = Authority::with_key(P256);
    other.issue("stranger", P256, "issuer", "stranger", ALWAYS);
    for name in ["root", "tsa", "stranger"] {
        assert_eq!(stamp.check_issued_by(&other.trusting(name)).unwrap_err().cause, UNTRUSTED);
    }
}

#[test]
fn an_issuer_must_be_entitled_to_certify_time_stamping() {
    let cause = |authority: &Authority, trusted| {
        authority
            .stamp("-chain middle.pem")
            .check_issued_by(&authority.trusting(trusted))
            .unwrap_err()
            .cause
    };
    assert!(
        cause(&with_intermediate("web_issuer"), "root").ends_with("may not certify time stamping")
    );
    let under_a_leaf = with_intermediate("stamper");
    assert!(cause(&under_a_leaf, "root").ends_with("may not issue certificates"));
    assert!(cause(&under_a_leaf, "middle").ends_with("may not issue certificates"));
}

#[test]
fn each_certificate_must_be_valid_at_the_stamps_time_and_may_have_expired_since() {
    for expired in ["root", "middle", "tsa"] {
        let years = |name| if name == expired { LONG_AGO } else { ALWAYS };
        let authority = Authority::empty();
        authority.issue("root", P256, "issuer", "root", years("root"));
        authority.issue("middle", P256, "issuer", "root", years("middle"));
        authority.issue("tsa", P256, "stamper", "middle", years("tsa"));
        for (year, expected) in
            [(1960, Err(NOT_VALID)), (1999, Err(NOT_VALID)), (2005, Ok(())), (2010, Err(NOT_VALID))]
        {
            let stamp =
                Stamp::read(&authority.token_dated(year, "tsa", "-cades -certfile middle.pem"))
                    .unwrap();
            assert_eq!(stamp.time().to_string(), format!("{year}-06-01T00:00:00Z"));
            for trusted in ["root", expired] {
                let outcome = stamp
                    .check_issued_by(&authority.trusting(trusted))
                    .map_err(|fault| fault.cause);
                assert_eq!(
                    outcome,
                    expected.map_err(str::to_owned),
                    "{expired} in {year}, trusting {trusted}"
                );
            }
        }
    }
}

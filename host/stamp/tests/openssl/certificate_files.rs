//! Files of trusted certificates, as people save them.

use chargebook_stamp::{Authorities, MAX_AUTHORITIES_BYTES};

use crate::authority::{ALWAYS, Authority, P256};

#[test]
fn the_root_is_found_however_the_file_was_saved() {
    let authority = Authority::with_key(P256);
    authority.issue("other", P256, "issuer", "other", ALWAYS);
    let stamp = authority.stamp("");
    let [root, other, key] =
        ["root.pem", "other.pem", "other.key"].map(|name| authority.text(name));
    let texts = [
        format!("Our roots:\n{other}\nand\n\n{root}Regards"),
        format!("{root}{other}").replace('\n', "\r\n"),
        format!("\u{feff}{root}"),
        format!("{}{}", other.trim_end(), root.trim_end()),
        format!("  {}", root.replace('\n', " \n  ")),
        format!("{key}{root}"),
    ];
    let converted = ["x509 -in root.pem -outform DER", "x509 -in root.pem -text"]
        .map(|line| authority.openssl(line));
    for file in texts.map(String::into_bytes).iter().chain(&converted) {
        stamp.check_issued_by(&Authorities::from_pem(file).unwrap()).unwrap();
    }
}

#[test]
fn a_file_that_cannot_be_used_says_why() {
    let authority = Authority::with_key(P256);
    let root = authority.text("root.pem");
    let cause = |text: &str| Authorities::from_pem(text.as_bytes()).unwrap_err().cause;
    assert!(cause("").starts_with("has no certificate"));
    assert!(cause(&authority.text("root.key")).starts_with("has no certificate"));
    assert_eq!(
        cause(&format!("{root}{}", &root[..200])),
        "has a certificate that cannot be read (number 2)"
    );
    assert_eq!(
        cause(&root.replacen("MI", "AA", 1)),
        "has a certificate that cannot be read (number 1)"
    );

    let full = root.clone() + &" ".repeat(MAX_AUTHORITIES_BYTES - root.len());
    Authorities::from_pem(full.as_bytes()).unwrap();
    assert_eq!(cause(&format!("{full} ")), "is larger than 1024 KiB");
}

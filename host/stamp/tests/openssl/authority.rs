//! Certificates and stamps that the `openssl` command makes in a temporary folder.

use std::fs;
use std::process::Command;

use chargebook_stamp::{Authorities, Stamp, request};
use tempfile::TempDir;

pub const DATA: &[u8] = b"a signed checkpoint\n";
pub const RSA: &str = "rsa:2048";
pub const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
pub const P384: &str = "ec -pkeyopt ec_paramgen_curve:P-384";
pub const ALWAYS: Years = Years { from: 2000, until: 2200 };
pub const LONG_AGO: Years = Years { from: 2000, until: 2010 };

const CONFIG: &str = "
[req]
distinguished_name = anything
[anything]
commonName = supplied
[ca]
default_ca = issuing
[issuing]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = anything
unique_subject = no
[issuer]
basicConstraints = critical,CA:true
[web_issuer]
basicConstraints = critical,CA:true
extendedKeyUsage = serverAuth
[stamper]
basicConstraints = critical,CA:false
extendedKeyUsage = critical,timeStamping
[web_server]
extendedKeyUsage = serverAuth
[tsa]
default_tsa = stamping
[stamping]
serial = stamp_serial
default_policy = 1.2.3
signer_digest = sha256
digests = sha1,sha256,sha384,sha512
";

pub struct Years {
    pub from: u16,
    pub until: u16,
}

/// The certificate `NAME` is in `NAME.pem`, and its key in `NAME.key`. The signer's name is `tsa`.
pub struct Authority {
    folder: TempDir,
}

impl Authority {
    pub fn empty() -> Self {
        let authority = Self { folder: TempDir::new().unwrap() };
        authority.write("config", CONFIG);
        authority.write("index", "");
        authority.write("serial", "01\n");
        authority.write("data", DATA);
        authority.write("query", request(DATA, 7));
        authority
    }

    /// A root, and a signer under it with this kind of key.
    pub fn with_key(key: &str) -> Self {
        let authority = Self::empty();
        authority.issue("root", P256, "issuer", "root", ALWAYS);
        authority.issue("tsa", key, "stamper", "root", ALWAYS);
        authority
    }

    /// `role` is a section of the configuration.
    pub fn issue(&self, name: &str, key: &str, role: &str, issuer: &str, years: Years) {
        self.openssl(&format!("req -config config -new -newkey {key} -nodes -keyout {name}.key -subj /CN={name} -out csr"));
        let signer =
            if issuer == name { "-selfsign".to_owned() } else { format!("-cert {issuer}.pem") };
        let dates =
            format!("-startdate {}0101000000Z -enddate {}0101000000Z", years.from, years.until);
        self.openssl(&format!(
            "ca -config config -batch -notext -in csr -extensions {role} {signer} -keyfile {issuer}.key {dates} -out {name}.pem"
        ));
    }

    /// Adds a setting of the time-stamping service.
    pub fn set(&self, setting: &str) {
        self.write("config", format!("{}{setting}\n", self.text("config")));
    }

    /// The response to the file `query`.
    pub fn reply(&self, options: &str) -> Vec<u8> {
        self.openssl(&format!(
            "ts -reply -config config -queryfile query -signer tsa.pem -inkey tsa.key {options}"
        ))
    }

    pub fn stamp(&self, options: &str) -> Stamp {
        Stamp::read(&self.reply(options)).unwrap()
    }

    /// A token that `openssl ts` would not make: `openssl cms` signs it, and it states any year.
    pub fn token_dated(&self, year: u16, signer: &str, options: &str) -> Vec<u8> {
        self.write("token", self.reply("-token_out"));
        let mut content = self.openssl("cms -verify -noverify -binary -inform DER -in token");
        // A GeneralizedTime of 15 characters, in this century.
        let is_time = |field: &[u8]| field == b"\x18\x0f20";
        let start = content.windows(4).position(is_time).unwrap() + 2;
        content[start..start + 14].copy_from_slice(format!("{year}0601000000").as_bytes());
        self.write("content", content);
        self.openssl(&format!(
            "cms -sign -binary -nodetach -in content -econtent_type id-smime-ct-TSTInfo -outform DER \
             -signer {signer}.pem -inkey {signer}.key {options}"
        ))
    }

    pub fn trusting(&self, name: &str) -> Authorities {
        Authorities::from_pem(self.text(&format!("{name}.pem")).as_bytes()).unwrap()
    }

    pub fn openssl(&self, arguments: &str) -> Vec<u8> {
        let mut command = Command::new("openssl");
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        let output = command.output().expect("these tests need the openssl command");
        assert!(
            output.status.success(),
            "openssl {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), bytes).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

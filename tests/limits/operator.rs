//! The limits on what whoever runs the service gives it: keys, settings and exported tenants.

use std::sync::LazyLock;

use super::api::assert_within;
use super::imports::answering;
use super::packed::zip_with;
use super::{KIB, Limit, MIB, When, each, limit, padded, rules, try_all};
use crate::support::forge::{Members, members, zipped};
use crate::support::server::Server;
use crate::support::{COLUMNS, FLAT, TestBook, row};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

/// A server on loopback, for each setting that names one. Nothing here has anything to send to it.
static RECEIVER: LazyLock<String> = LazyLock::new(|| answering(0, |_| String::new()));

static EXPORT: LazyLock<Members> = LazyLock::new(|| {
    let book = TestBook::on_sqlite();
    rules(&book, FLAT).write("usage/usage.csv", [COLUMNS, &row("u1", 1, "a")].concat());
    book.run("close 2026-01").exits(0);
    book.run("tenant export acme -o acme.zip").exits(0);
    members(&std::fs::read(book.path("acme.zip")).unwrap())
});

fn import(book: &TestBook, zip: Vec<u8>) -> String {
    book.write("acme.zip", zip);
    "tenant import acme.zip".to_owned()
}

/// An export in which the first member whose name starts so is nothing but spaces.
fn swollen(name: &str, start: &'static str) -> Limit {
    let make = move |book: &TestBook, size| {
        let member = EXPORT.keys().find(|member| member.starts_with(start)).unwrap();
        import(book, zip_with(EXPORT.clone(), member, size))
    };
    limit(name, 1040 * MIB, "1,040 MiB", make).dear().edge(When::Never).mib(3072)
}

/// The sizes of what a tenant's notices need.
#[derive(Clone, Copy)]
struct Notices {
    entries: usize,
    password_bytes: usize,
    slack_url_bytes: usize,
}

const LARGEST: Notices =
    Notices { entries: 1000, password_bytes: 4 * KIB, slack_url_bytes: 4 * KIB };

impl Notices {
    /// Writes `service.toml` and the secrets that it names.
    fn write(self, book: &TestBook) {
        let (_, port) = RECEIVER.rsplit_once(':').unwrap();
        let smtp = format!(
            "[smtp]\nhost = \"127.0.0.1\"\nport = {port}\nfrom = \"billing@acme.test\"\n\
             user = \"billing\"\npassword_file = \"password\"\n"
        );
        let entry =
            |channel: &str| format!("[[tenants.acme.notify]]\n{channel}\ncost_center = \"a\"\n");
        let emails = each(self.entries - 1, |n| entry(&format!("email = \"p{n}@acme.test\"")));
        book.write("service.toml", [smtp, entry("slack_url_file = \"slack\""), emails].concat())
            .write("password", "x".repeat(self.password_bytes))
            .write("slack", padded(&format!("{}/", *RECEIVER), "x", self.slack_url_bytes));
    }
}

/// A worker never starts on SQLite, whatever becomes of its settings. So a server tries the edge.
fn notices(name: &str, edge: usize, refusal: &str, sized: fn(usize) -> Notices) -> Limit {
    let make = move |book: &TestBook, size| {
        sized(size).write(book);
        "worker --config service.toml".to_owned()
    };
    limit(name, edge, refusal, make).edge(When::Never)
}

#[test]
fn a_server_starts_with_the_most_entries_and_the_longest_secrets() {
    let home = TestBook::on_sqlite();
    LARGEST.write(&home);
    assert_within(&Server::start(&home, "--threads 2 --config service.toml"));
}

pub fn all() -> Vec<Limit> {
    vec![
        limit("master keys", 4 * KIB, "over the limit of 4 KiB", |book, size| {
            book.run("close 2026-01").exits(0);
            book.write("master.key", padded(&format!("{}=", "A".repeat(43)), "\n", size));
            "keys import".to_owned()
        })
        .variables(|_| vec![("CHARGEBOOK_MASTER_KEY_FILE", "master.key".to_owned())]),
        limit("a bucket's URL", 512, "512 bytes", |_, _| "run 2026-01".to_owned()).variables(
            |size| {
                vec![
                    ("CHARGEBOOK_BUCKET", padded(&format!("{}/bucket/", *RECEIVER), "x", size)),
                    ("CHARGEBOOK_BUCKET_KEY_ID", "made-up".to_owned()),
                    ("CHARGEBOOK_BUCKET_SECRET", "made-up".to_owned()),
                ]
            },
        ),
        limit("tenant.json", MIB, "1 MiB", |book, size| {
            let mut parts = EXPORT.clone();
            parts.get_mut("tenant.json").unwrap().resize(size, b' ');
            import(book, zipped(&parts))
        }),
        swollen("an exported row", "tables/tenants"),
        swollen("an exported blob", "blobs/"),
        notices("notify entries", 1000, "over 1,000 entries", |entries| Notices {
            entries,
            ..LARGEST
        }),
        notices("a mail password", 4 * KIB, "over the limit of 4 KiB", |password_bytes| Notices {
            password_bytes,
            ..LARGEST
        }),
        notices("a Slack URL", 4 * KIB, "over the limit of 4 KiB", |slack_url_bytes| Notices {
            slack_url_bytes,
            ..LARGEST
        }),
    ]
}

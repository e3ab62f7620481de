//! The limits on what a book says of its seller and its customers, and on a supplier's invoice.

use super::{Limit, MIB, When, each, limit, rules, sparse, try_all};
use crate::support::{CUSTOMERS, FLAT, TestBook};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

/// Closes a book of `CUSTOMERS` that has `new` in place of `old`, so that an invoice is issued.
fn close_with(book: &TestBook, old: &str, new: &str) -> String {
    rules(book, &[FLAT, CUSTOMERS].concat()).edit("book.toml", old, new);
    "close 2026-01".to_owned()
}

/// Each letter takes two bytes, since the limit is on characters.
fn text(name: &str, old: &'static str) -> Limit {
    limit(name, 200, "1 to 200 characters", move |book, length| {
        close_with(book, old, &"é".repeat(length))
    })
}

/// The smallest step of a markup or a tax rate is a millionth, which is 0.0001%.
fn percent(millionths: usize) -> String {
    format!("{}.{:04}%", millionths / 10_000, millionths % 10_000)
}

fn customers(book: &TestBook, count: usize) -> String {
    let centers = each(count - 2, |n| format!("c{n} = {{}}\n"));
    let address = r#"{ street = "Ring 2", city = "Berlin", country = "DE" }"#;
    let more = each(count - 2, |n| {
        format!("[customers.k{n}]\nname = \"K\"\naddress = {address}\ncost_centers = [\"c{n}\"]\n")
    });
    let flat = FLAT.replace("[[step]]", &format!("{centers}[[step]]"));
    rules(book, &[&flat, CUSTOMERS, &more].concat());
    "close 2026-01".to_owned()
}

pub fn all() -> Vec<Limit> {
    vec![
        limit("customers", 10_000, "more than 10,000 customers", customers).edge(When::Dear),
        text("a customer's name", "Acme GmbH"),
        text("an address line", "1 Main St").edge(When::Dear),
        limit("an invoice's prefix", 20, "at most 20 of", |book, length| {
            close_with(book, "GPU-", &"P".repeat(length))
        }),
        limit("the highest markup", 10_000_000, "from -100% to 1000%", |book, millionths| {
            close_with(book, "0.05", &percent(millionths))
        }),
        limit("the lowest markup", 1_000_000, "from -100% to 1000%", |book, millionths| {
            close_with(book, "0.05", &format!("-{}", percent(millionths)))
        }),
        limit("the highest tax rate", 1_000_000, "from 0% to 100%", |book, millionths| {
            close_with(book, "0.19", &percent(millionths))
        }),
        limit("the lowest tax rate", 0, "from 0% to 100%", |book, millionths| {
            close_with(book, "0.19", &format!("-{}", percent(millionths)))
        })
        .edge(When::Dear),
        limit("terms", 365, "from 0 to 365", |book, days| {
            close_with(book, "markup =", &format!("terms_days = {days}\nmarkup ="))
        }),
        limit("a signed invoice", 64 * MIB, "over the limit of 64 MiB", |book, size| {
            sparse(book, "invoice.proof", "", size);
            "import invoice invoice.proof".to_owned()
        })
        .edge(When::Never),
    ]
}

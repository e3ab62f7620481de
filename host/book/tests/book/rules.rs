//! The rules of a book, and its mistakes by line.

use chargebook_book::document::Document;
use chargebook_book::{Book, params};
use serde_json::json;

use crate::outcome::assert_says;
use crate::support::book_with;

#[test]
fn order_and_spelling_that_mean_nothing_do_not_change_the_rules() {
    let one = book_with(
        r#"dimensions = ["team", "env"]
        skus = { H100 = { memory = "80Gi" }, A100 = {} }
        cost_centers = { a = {}, b = {} }
        owner = [{ cost_center = "a", match = { "label.team" = "x", sku = "H100" } }]"#,
    );
    let other = book_with(
        r#"dimensions = ["label.Env", "team"]
        skus = { A100 = {}, H100 = { memory = "81920Mi" } }
        cost_centers = { b = {}, a = {} }
        owner = [{ match = { sku = ["H100"], label.Team = "x" }, cost_center = "a" }]"#,
    );
    let rules = one.unwrap().rules;
    assert_eq!(rules, other.unwrap().rules);
    assert_eq!(rules.dimensions, ["env", "team"]);
    assert_eq!(rules.skus[1].memory_bytes, Some(80 << 30));
}

#[test]
fn every_mistake_is_reported_at_once_with_its_line() {
    let text = "tenant = \"acme\"\ncurrency = \"Dollars\"\ntimezone = \"Europe/Berlim\"\n\
        [[step]]\nname = \"gpu\"\npolcy = \"rate-card\"\n";
    let phrases = [
        "book.toml:2: currency: `DOLLARS` is no ISO 4217 currency",
        "book.toml:3: timezone",
        "did you mean `Europe/Berlin`",
        "book.toml:6: step[0].polcy",
        "did you mean `policy`",
    ];
    assert_says(Book::of_text(text), &phrases);
}

#[test]
fn a_book_that_cannot_mean_one_thing_is_refused() {
    let mistakes = [
        ("showback = ", "not valid TOML"),
        ("showback = \"yes\"", "true or false"),
        ("skus = { H100 = {}, h100 = {} }", "declared twice"),
        ("skus = { H100 = { memory = 80 } }", "a bare number is bytes"),
        ("owner = [{ cost_center = \"a\", match = { sku = [] } }]", "matches nothing"),
        ("owner = [{ match = { sku = \"H100\" } }]", "`cost_center` is missing"),
    ];
    for (keys, cause) in mistakes {
        assert_says(book_with(keys), &["book.toml:4", cause]);
    }
}

#[test]
fn parameters_take_the_shape_of_their_schema_and_pass_through_no_float() {
    let schema = json!({
        "type": "object",
        "properties": { "price": { "type": "string" }, "hours": { "type": "integer" } },
    });
    let shaped = |text: &str| {
        let document = Document::parse("params", text).unwrap();
        params::to_json(Some(&document.root), &schema)
            .map_err(|mistake| document.problem(mistake).into())
    };
    assert_eq!(shaped("price = 2\nhours = \"8\"").unwrap(), r#"{"hours":8,"price":"2"}"#);
    assert_eq!(
        shaped("price = 1_000.100000000000000001").unwrap(),
        r#"{"price":"1000.100000000000000001"}"#
    );
    assert_says(shaped("prise = 2"), &["no key `prise`", "did you mean `price`"]);
}

//! `[controls]`: what needs a second person.

use std::collections::BTreeSet;

use chargebook_format::rules::{Controls, name_fault};
use chargebook_format::words::excerpt;
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

use crate::document::{Checked, Node};

pub(crate) fn read(root: &Node) -> Checked<Controls> {
    let Some(node) = root.get("controls") else { return Ok(Controls::default()) };
    node.with_keys(&["second_person_above", "feeds"])?;
    let tables = root.get("inputs").and_then(|inputs| inputs.get("tables"));
    let tables = tables.map_or(&[][..], Node::children);
    let feeds = node.items_of("feeds").iter().map(|item| feed(item, tables));
    Ok(Controls {
        second_person_above: node.optional("second_person_above", limit)?,
        feeds: feeds.collect::<Checked<BTreeSet<_>>>()?.into_iter().collect(),
    })
}

fn limit(node: &Node) -> Checked<Decimal> {
    let amount: Decimal = node.parsed()?;
    if amount < Decimal::ZERO {
        return Err(
            node.mistake("it is negative", "give an amount, or 0 to have everything approved")
        );
    }
    Ok(amount)
}

/// A feed need not be among the book's `tables`, since another system may send it.
fn feed(node: &Node, tables: &[Node]) -> Checked<String> {
    let name = node.text()?;
    if let Some(cause) = name_fault(&name) {
        return Err(node.mistake(format!("the table's name {cause}"), "correct it"));
    }
    let key = fold(&name).into_owned();
    let is_its_file = |table: &&Node| table.text().is_ok_and(|path| fold(&path) == key);
    let is_known = tables.iter().any(|table| fold(&table.key) == key);
    match tables.iter().find(is_its_file).filter(|_| !is_known) {
        Some(table) => Err(node.mistake(
            format!("`{}` is a file, and a feed goes by its table's name", excerpt(&name, 60)),
            format!("write `{}`", table.key),
        )),
        None => Ok(key),
    }
}

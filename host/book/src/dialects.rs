//! How the book's files are written: `date_order`, `decimal_mark` and `[[files]]`.

use std::sync::Arc;

use chargebook_format::calendar::time_zone;
use chargebook_format::rules::Rules;
use chargebook_format::words::excerpt;
use chargebook_import::files::Dialects;
use chargebook_import::files::dialect::{DateOrder, DecimalMark, Dialect};
use encoding_rs::Encoding;
use glob::Pattern;

use crate::document::{Checked, Mistake, Node};
use crate::{mapping, rules};

/// The settings that the top of the book may have too.
const NOTATION_KEYS: [&str; 2] = ["date_order", "decimal_mark"];
/// The settings that only an entry has. Their order is part of a file's fingerprint.
const ENTRY_KEYS: [&str; 6] = ["encoding", "sheet", "timezone", "columns", "skip", "ignore"];

pub fn read(root: &Node, rules: &Rules) -> Checked<Dialects> {
    let mut general = Dialect::new(&rules.timezone, &rules.currency.code);
    notation(root, &mut general)?;
    let keys = [&["path"][..], &NOTATION_KEYS, &ENTRY_KEYS].concat();
    let mut files = Vec::new();
    for entry in root.items_of("files") {
        let dialect = Arc::new(dialect(entry.with_keys(&keys)?, general.clone())?);
        for path in entry.required("path", "\"usage/*.csv\"")?.items() {
            files.push((pattern(path)?, Arc::clone(&dialect)));
        }
    }
    Ok(Dialects::new(general, files))
}

fn pattern(node: &Node) -> Checked<Pattern> {
    let text = node.text()?;
    Pattern::new(text.trim_start_matches("./")).map_err(|error| {
        node.mistake(
            format!("`{text}` is not a glob: {}", error.msg),
            "use `*`, `?`, `[a-z]` and `**/`",
        )
    })
}

/// Adds a setting to the text that a file's fingerprint covers.
fn add_to_signature(node: &Node, signature: &mut String) {
    *signature += &format!(" {:?}={:?}(", node.key, node.text().unwrap_or_default());
    for child in node.children() {
        add_to_signature(child, signature);
    }
    signature.push(')');
}

fn notation(node: &Node, dialect: &mut Dialect) -> Checked<()> {
    dialect.date_order = node.optional("date_order", date_order)?.or(dialect.date_order);
    dialect.decimal_mark = node.optional("decimal_mark", decimal_mark)?.or(dialect.decimal_mark);
    for setting in NOTATION_KEYS.iter().filter_map(|key| node.get(key)) {
        add_to_signature(setting, &mut dialect.signature);
    }
    Ok(())
}

fn dialect(entry: &Node, mut dialect: Dialect) -> Checked<Dialect> {
    notation(entry, &mut dialect)?;
    dialect.encoding = entry.optional("encoding", encoding)?;
    dialect.sheets = entry.optional("sheet", Node::texts)?.unwrap_or_default();
    if let Some(zone) = entry.optional("timezone", rules::zone)?.and_then(|name| time_zone(&name)) {
        dialect.zone = zone;
    }
    dialect.mapping = mapping::read(entry, &dialect.zone)?;
    for setting in ENTRY_KEYS.iter().filter_map(|key| entry.get(key)) {
        add_to_signature(setting, &mut dialect.signature);
    }
    Ok(dialect)
}

fn unknown(node: &Node, text: &str, remedy: &str) -> Mistake {
    node.mistake(format!("`{}` is not known", excerpt(text, 40)), remedy)
}

fn date_order(node: &Node) -> Checked<DateOrder> {
    let text = node.text()?;
    // `DD/MM/YYYY` is `dmy` too.
    let mut letters: Vec<char> =
        text.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect();
    letters.dedup();
    match String::from_iter(letters).as_str() {
        "dmy" | "dayfirst" => Ok(DateOrder::Dmy),
        "mdy" | "monthfirst" => Ok(DateOrder::Mdy),
        "ymd" | "yearfirst" => Ok(DateOrder::Ymd),
        _ => Err(unknown(
            node,
            &text,
            "use \"dmy\" for 31/01/2026, \"mdy\" for 01/31/2026, or \"ymd\"",
        )),
    }
}

fn decimal_mark(node: &Node) -> Checked<DecimalMark> {
    match node.text()?.trim().to_lowercase().as_str() {
        "." | "point" | "dot" | "period" => Ok(DecimalMark::Point),
        "," | "comma" => Ok(DecimalMark::Comma),
        other => Err(unknown(node, other, "use \".\" for 1,234.5 or \",\" for 1.234,5")),
    }
}

fn encoding(node: &Node) -> Checked<&'static Encoding> {
    let text = node.text()?;
    let known = [text.clone(), text.replace(['-', '_', ' '], "")]
        .into_iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    known.ok_or_else(|| {
        unknown(node, &text, "use a name such as utf-8, windows-1251, shift_jis or gbk")
    })
}

//! How the book's files are written: `date_order`, `decimal_mark` and `[[files]]`.

use std::sync::Arc;

use chargebook_engine::calendar::time_zone;
use chargebook_engine::rules::Rules;
use chargebook_engine::words::excerpt;
use encoding_rs::Encoding;
use glob::{MatchOptions, Pattern};

use super::document::{Checked, Node};
use super::{mapping, rules};
use crate::import::dialect::{DateOrder, Dialect, Mark};
use crate::import::text::tidy;

const KEYS: [&str; 9] = [
    "path",
    "date_order",
    "decimal_mark",
    "encoding",
    "sheet",
    "timezone",
    "columns",
    "skip",
    "ignore",
];

#[derive(Clone)]
pub struct Reading {
    general: Arc<Dialect>,
    files: Vec<(Pattern, Arc<Dialect>)>,
}

impl Reading {
    pub fn plain(rules: &Rules) -> Self {
        Self {
            general: Arc::new(Dialect::new(&rules.timezone, &rules.currency.code)),
            files: Vec::new(),
        }
    }

    pub fn read(root: &Node, rules: &Rules) -> Checked<Self> {
        let mut general = Dialect::new(&rules.timezone, &rules.currency.code);
        notation(root, &mut general)?;
        let mut files = Vec::new();
        for entry in root.get("files").map_or(&[][..], Node::items) {
            let dialect = Arc::new(dialect(entry.with_keys(&KEYS)?, general.clone())?);
            for path in entry.required("path", "\"usage/*.csv\"")?.items() {
                files.push((pattern(path)?, Arc::clone(&dialect)));
            }
        }
        Ok(Self { general: Arc::new(general), files })
    }

    /// A glob with no `/` is for files of that name in any folder.
    fn entry(&self, file: &str) -> Option<usize> {
        let file = tidy(file);
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let names = [&file, file.rsplit(['/', '\\']).next().unwrap_or_default()];
        self.files.iter().position(|(pattern, _)| {
            names
                .iter()
                .any(|name| pattern.as_str() == *name || pattern.matches_with(name, options))
        })
    }

    /// By the first entry that matches a source's name.
    pub fn of(&self, file: &str) -> &Arc<Dialect> {
        self.entry(file).map_or(&self.general, |entry| &self.files[entry].1)
    }

    /// The paths whose entries apply to none of those files.
    pub fn unused(&self, files: &[&str]) -> impl Iterator<Item = &str> {
        let used: std::collections::BTreeSet<usize> =
            files.iter().filter_map(|file| self.entry(file)).collect();
        (0..self.files.len())
            .filter(move |entry| !used.contains(entry))
            .map(|entry| self.files[entry].0.as_str())
    }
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
fn sign(node: &Node, signature: &mut String) {
    *signature += &format!(" {:?}={:?}(", node.key, node.text().unwrap_or_default());
    node.children().iter().for_each(|child| sign(child, signature));
    signature.push(')');
}

fn notation(node: &Node, dialect: &mut Dialect) -> Checked<()> {
    dialect.date_order = node.optional("date_order", date_order)?.or(dialect.date_order);
    dialect.decimal_mark = node.optional("decimal_mark", decimal_mark)?.or(dialect.decimal_mark);
    let settings = ["date_order", "decimal_mark"].into_iter().filter_map(|key| node.get(key));
    settings.for_each(|setting| sign(setting, &mut dialect.signature));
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
    KEYS[3..]
        .iter()
        .filter_map(|key| entry.get(key))
        .for_each(|setting| sign(setting, &mut dialect.signature));
    Ok(dialect)
}

fn unknown(node: &Node, text: &str, remedy: &str) -> super::document::Mistake {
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

fn decimal_mark(node: &Node) -> Checked<Mark> {
    match node.text()?.trim().to_lowercase().as_str() {
        "." | "point" | "dot" | "period" => Ok(Mark::Point),
        "," | "comma" => Ok(Mark::Comma),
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

//! A TOML file as a tree that remembers every number as typed, and where each value stands.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::files::read_at_most;
use chargebook_format::RuleFault;
use chargebook_format::words::{excerpt, list, nearest};
use chargebook_import::files::text;
use chargebook_sdk::abi::fold;
use toml_edit::{Item, TableLike};

const MAX_BYTES: usize = 16 << 20;
/// How many characters of a node's path a message shows.
const MAX_PATH: usize = 120;

/// The keys of a book that come before its first heading, and are easily added at the file's end.
const TOP_SETTINGS: [&str; 6] =
    ["tenant", "timezone", "dimensions", "date_order", "decimal_mark", "fiscal_year_start"];

#[derive(Clone, Debug)]
pub enum Value {
    /// A string, a date, or a number with a point or an exponent.
    Text(String),
    Integer(i64),
    Flag(bool),
    List(Vec<Node>),
    Table(Vec<Node>),
}

#[derive(Clone, Debug)]
pub struct Node {
    /// Its key, or its index in a list.
    pub key: String,
    /// The way to it from the root, as in `step[0].params.rates`.
    pub path: String,
    offset: usize,
    pub value: Value,
}

/// A mistake at some node. [`Document::problem`] gives it a file and a line.
#[derive(Clone, Debug)]
pub struct Mistake {
    /// Where the node starts in the text.
    offset: usize,
    problem: Box<Problem>,
}

pub type Checked<T> = std::result::Result<T, Mistake>;

pub struct Document {
    name: String,
    pub text: String,
    pub root: Node,
}

impl Document {
    pub fn read(path: &Path, name: &str) -> Result<Self> {
        let bytes = read_at_most(path, MAX_BYTES).map_err(Error::io("read", path))?;
        let text = text::decode(&bytes).map_err(|problem| problem.in_file(name))?;
        // A web page leaves no-break spaces, and a chat its code fence.
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace('\u{a0}', " ");
        let fenced = text.strip_prefix("```").and_then(|text| text.trim_end().strip_suffix("```"));
        Self::parse(name, fenced.map_or(&text, |text| text.trim_start_matches(char::is_alphabetic)))
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let root = Node {
            key: String::new(),
            path: String::new(),
            offset: 0,
            value: Value::Table(Vec::new()),
        };
        let mut document = Self { name: name.to_owned(), text: text.to_owned(), root };
        match toml_edit::Document::parse(text) {
            Ok(parsed) => document.root.value = document.root.table(text, parsed.as_table()),
            Err(error) => {
                let problem = Problem::new(
                    format!("it is not valid TOML: {}", error.message().trim()),
                    "mend the syntax here",
                );
                let offset = error.span().map_or(0, |span| span.start);
                let mistake = Mistake { offset, problem: Box::new(problem) };
                return Err(document.problem(mistake).into());
            }
        }
        Ok(document)
    }

    pub fn problem(&self, mistake: Mistake) -> Problem {
        let Mistake { offset, problem } = mistake;
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(offset));
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = &self.text[start..before.len() + after.find('\n').unwrap_or(after.len())];
        let quote =
            Some(excerpt(line.trim(), 160).into_boxed_str()).filter(|quote| !quote.is_empty());
        Problem { quote, ..*problem }
            .in_file(&self.name)
            .on_line(before.matches('\n').count() as u64 + 1)
    }

    pub fn line(&self, node: &Node) -> u64 {
        self.problem(node.mistake("", "")).line.unwrap_or(1)
    }

    /// Points at the deepest part of the fault's path that the file has.
    pub fn locate(&self, fault: RuleFault) -> Problem {
        let mut node = &self.root;
        for key in &fault.path {
            let child = node.children().iter().find(|child| fold(&child.key) == fold(key));
            match child.or_else(|| node.mention(key)) {
                Some(child) => node = child,
                None => break,
            }
        }
        self.problem(node.mistake(fault.cause, fault.remedy))
    }

    /// The error, with each fault of the rules at its line.
    pub fn locate_all(&self, error: chargebook_format::Error) -> Error {
        match error {
            chargebook_format::Error::Rules(faults) => {
                let located = faults.into_iter().take(100).map(|fault| self.locate(fault));
                located.collect::<Vec<_>>().into()
            }
            other => other.into(),
        }
    }
}

impl Node {
    fn child(&self, key: String, path: String, span: Option<Range<usize>>) -> Self {
        Self {
            key,
            // Every node below repeats the path, so a long one would take memory out of all
            // proportion.
            path: if path.len() > MAX_PATH { excerpt(&path, MAX_PATH) } else { path },
            offset: span.map_or(self.offset, |span| span.start),
            value: Value::Flag(false),
        }
    }

    fn table(&self, text: &str, table: &dyn TableLike) -> Value {
        let entry = |(key, item): (&str, &Item)| {
            let path =
                if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
            let node = self.child(
                text::tidy(key).into_owned(),
                path,
                table.key(key).and_then(|key| key.span()).or_else(|| item.span()),
            );
            let value = match item {
                Item::Value(value) => node.value(text, value),
                Item::ArrayOfTables(tables) => node.list(
                    tables.iter(),
                    |table| table.span(),
                    |node, table| node.table(text, table),
                ),
                other => other
                    .as_table_like()
                    .map_or(Value::Table(Vec::new()), |table| node.table(text, table)),
            };
            Self { value, ..node }
        };
        Value::Table(table.iter().map(entry).collect())
    }

    fn list<T: Copy>(
        &self,
        items: impl Iterator<Item = T>,
        span: fn(T) -> Option<Range<usize>>,
        value: impl Fn(&Self, T) -> Value,
    ) -> Value {
        let nodes = items.enumerate().map(|(index, item)| {
            let node = self.child(index.to_string(), format!("{}[{index}]", self.path), span(item));
            Self { value: value(&node, item), ..node }
        });
        Value::List(nodes.collect())
    }

    fn value(&self, text: &str, value: &toml_edit::Value) -> Value {
        use toml_edit::Value as Toml;
        let typed = value.span().and_then(|span| text.get(span)).unwrap_or_default();
        match value {
            // Names are tidied as they are in files of facts, and a path must stay as it is.
            Toml::String(path) if self.path.starts_with("inputs.") || self.key == "policy" => {
                Value::Text(path.value().clone())
            }
            Toml::String(string) => Value::Text(text::tidy(string.value()).into_owned()),
            Toml::Integer(integer) => Value::Integer(*integer.value()),
            Toml::Float(_) | Toml::Datetime(_) => Value::Text(typed.replace('_', "")),
            Toml::Boolean(flag) => Value::Flag(*flag.value()),
            Toml::Array(items) => {
                self.list(items.iter(), |item| item.span(), |node, item| node.value(text, item))
            }
            Toml::InlineTable(table) => self.table(text, table),
        }
    }

    pub fn children(&self) -> &[Self] {
        match &self.value {
            Value::List(nodes) | Value::Table(nodes) => nodes,
            _ => &[],
        }
    }

    /// The first node below this one whose key or text is that name.
    fn mention(&self, name: &str) -> Option<&Self> {
        self.children().iter().find_map(|child| {
            let named = fold(&child.key) == name
                || child.text().is_ok_and(|text| fold(text.trim()) == name);
            if named { Some(child) } else { child.mention(name) }
        })
    }

    pub fn mistake(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Mistake {
        let field = Some(self.path.clone()).filter(|path| !path.is_empty());
        let problem = Box::new(Problem { field, ..Problem::new(cause, remedy) });
        Mistake { offset: self.offset, problem }
    }

    pub fn text(&self) -> Checked<String> {
        match &self.value {
            Value::Text(text) => Ok(text.clone()),
            Value::Integer(integer) => Ok(integer.to_string()),
            _ => Err(self.mistake("it must be text or a number", "write it in quotes")),
        }
    }

    /// Its text as a `T`, whose errors are worded to follow the text.
    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Checked<T> {
        let text = self.text()?;
        text.trim().parse().map_err(|cause| {
            self.mistake(format!("`{}` {cause}", excerpt(&text, 60)), "correct it")
        })
    }

    pub fn flag(&self) -> Checked<bool> {
        match self.value {
            Value::Flag(flag) => Ok(flag),
            _ => {
                Err(self.mistake("it must be true or false", "write one of those, without quotes"))
            }
        }
    }

    /// A list's items. A single value stands for a list of one.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    pub fn texts(&self) -> Checked<Vec<String>> {
        self.items().iter().map(Self::text).collect()
    }

    pub fn entries(&self) -> Checked<&[Self]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.mistake(
                "it must be a table",
                "write it as { key = value }, or as {} for an empty one",
            )),
        }
    }

    /// Checks that this is a table with no keys but `known`.
    pub fn with_keys(&self, known: &[&str]) -> Checked<&Self> {
        let Some(unknown) =
            self.entries()?.iter().find(|entry| !known.contains(&entry.key.as_str()))
        else {
            return Ok(self);
        };
        let remedy = match nearest(&unknown.key, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if TOP_SETTINGS.contains(&unknown.key.as_str()) => {
                "move it to the top of the file, since a key belongs to the [heading] above it"
                    .to_owned()
            }
            None if known.is_empty() => "remove it: nothing can be set here".to_owned(),
            None => format!("the keys here are {}", list(known)),
        };
        Err(unknown
            .mistake(format!("there is no key `{}` here", excerpt(&unknown.key, 60)), remedy))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.children().iter().find(|child| child.key == key)
    }

    /// The items of the list under a key, or none if the key is missing.
    pub fn items_of(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    /// The entries of the table under a key, or none if the key is missing.
    pub fn entries_of(&self, key: &str) -> Checked<&[Self]> {
        self.get(key).map_or(Ok(&[]), Self::entries)
    }

    /// `example` is a value to show in the remedy.
    pub fn required(&self, key: &str, example: &str) -> Checked<&Self> {
        self.get(key).ok_or_else(|| {
            self.mistake(format!("`{key}` is missing"), format!("add it, as in {key} = {example}"))
        })
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self) -> Checked<T>,
    ) -> Checked<Option<T>> {
        self.get(key).map(read).transpose()
    }
}

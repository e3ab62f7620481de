//! Text for people, in which users' text cannot steer a terminal.

use std::io::{self, Write};

use super::grid::Grid;
use super::plain;

#[derive(Default)]
pub struct Page {
    /// Each table, after the text before it. A table is laid out only as it is written.
    tables: Vec<(String, Grid)>,
    /// The text after the last table.
    text: String,
}

impl Page {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for (text, table) in &self.tables {
            out.write_all(text.as_bytes())?;
            table.write_table(out)?;
        }
        out.write_all(self.text.as_bytes())
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += plain(line.as_ref()).trim_end();
        self.text.push('\n');
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        for line in lines {
            self.line(line);
        }
    }

    /// A line after a blank one.
    pub fn section(&mut self, title: impl AsRef<str>) {
        if !(self.text.is_empty() && self.tables.is_empty()) {
            self.text.push('\n');
        }
        self.line(title);
    }

    /// Names and their values, aligned. An empty value is left out.
    pub fn facts<S: AsRef<str>>(&mut self, facts: impl IntoIterator<Item = (S, String)>) {
        let facts: Vec<_> = facts.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        let width = facts.iter().map(|(name, _)| name.as_ref().chars().count()).max().unwrap_or(0);
        for (name, value) in &facts {
            self.line(format!("  {:width$}  {value}", name.as_ref()));
        }
    }

    /// A column with nothing in it is left out.
    pub fn grid(&mut self, grid: &Grid) {
        self.tables.push((std::mem::take(&mut self.text), grid.clone()));
    }
}

//! Rows under headings, as a table for people or as CSV. Users' text stays text in both.

use std::io::{self, Write};
use std::iter::repeat_n;
use std::rc::Rc;

use chargebook_format::words::grouped;

use super::plain;
use crate::export::text::{csv_error, looks_like_formula};

type Rows<'a> = Box<dyn Iterator<Item = Vec<String>> + 'a>;

/// Gives a grid's rows, as often as it is asked.
trait RowSource {
    fn rows(&self) -> Rows<'_>;
}

impl RowSource for Vec<Vec<String>> {
    fn rows(&self) -> Rows<'_> {
        Box::new(self.iter().cloned())
    }
}

/// Rows that are made as they are written.
struct MadeRows<F> {
    count: usize,
    make: F,
}

impl<const N: usize, F: Fn(usize) -> Option<[String; N]>> RowSource for MadeRows<F> {
    fn rows(&self) -> Rows<'_> {
        Box::new((0..self.count).map_while(&self.make).map(Vec::from))
    }
}

/// A heading that starts with `#` marks a column of numbers. A copy shares the rows.
#[derive(Clone)]
pub struct Grid {
    headings: Vec<String>,
    source: Rc<dyn RowSource>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CsvHeader {
    Written,
    /// For rows that follow others.
    LeftOut,
}

/// A column of a table that has something in it.
struct Column {
    place: usize,
    is_number: bool,
    width: usize,
}

/// What stands before each cell of a table.
const GAP: &str = "  ";

impl Grid {
    pub fn new<const N: usize>(
        headings: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(Vec::from).collect();
        Self::of_any_width(headings.map(str::to_owned).into(), rows)
    }

    /// For rows that are too many to hold. `make` gives the row at each place below `count`.
    pub(crate) fn of_many<const N: usize>(
        headings: [&'static str; N],
        count: usize,
        make: impl Fn(usize) -> Option<[String; N]> + 'static,
    ) -> Self {
        let headings = headings.map(str::to_owned).into();
        Self { headings, source: Rc::new(MadeRows { count, make }) }
    }

    /// Each row must have a cell for each heading.
    pub(crate) fn of_any_width(headings: Vec<String>, rows: Vec<Vec<String>>) -> Self {
        Self { headings, source: Rc::new(rows) }
    }

    fn titles(&self) -> impl Iterator<Item = &str> {
        self.headings.iter().map(|heading| heading.trim_start_matches('#'))
    }

    pub fn write_csv(&self, out: impl Write, header: CsvHeader) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(out);
        if header == CsvHeader::Written {
            writer.write_record(self.titles()).map_err(csv_error)?;
        }
        for row in self.source.rows() {
            for (cell, heading) in row.iter().zip(&self.headings) {
                let risky = !heading.starts_with('#') && looks_like_formula(cell);
                let text = if risky { format!("'{}", plain(cell)).into() } else { plain(cell) };
                writer.write_field(text.as_bytes()).map_err(csv_error)?;
            }
            writer.write_record(None::<&[u8]>).map_err(csv_error)?;
        }
        writer.flush()
    }

    /// A column with nothing in it is left out. The rows are read twice: to measure, and to write.
    pub(super) fn write_table(&self, out: &mut impl Write) -> io::Result<()> {
        if self.source.rows().next().is_none() {
            return writeln!(out, "{GAP}none");
        }
        let columns = self.columns();
        let titles = Vec::from_iter(self.titles());
        write_row(out, &columns, |column| plain(titles[column.place]).into_owned())?;
        let width = columns.iter().map(|column| GAP.len() + column.width).sum();
        writeln!(out, " {}", "-".repeat(width))?;
        for mut row in self.source.rows() {
            write_row(out, &columns, |column| {
                column.shown(std::mem::take(&mut row[column.place]))
            })?;
        }
        Ok(())
    }

    fn columns(&self) -> Vec<Column> {
        let column = |(place, (heading, title)): (usize, (&String, &str))| Column {
            place,
            is_number: heading.starts_with('#'),
            width: width_of(&plain(title)),
        };
        let mut columns =
            Vec::from_iter(self.headings.iter().zip(self.titles()).enumerate().map(column));
        let mut is_used = vec![false; columns.len()];
        for row in self.source.rows() {
            for (column, cell) in columns.iter_mut().zip(row).filter(|(_, cell)| !cell.is_empty()) {
                is_used[column.place] = true;
                column.width = column.width.max(width_of(&column.shown(cell)));
            }
        }
        columns.retain(|column| is_used[column.place]);
        columns
    }
}

impl Column {
    fn shown(&self, cell: String) -> String {
        let text = if self.is_number { grouped(&cell) } else { cell };
        let safe = plain(&text);
        if safe == text { text } else { safe.into_owned() }
    }
}

fn write_row(
    out: &mut impl Write,
    columns: &[Column],
    mut text_of: impl FnMut(&Column) -> String,
) -> io::Result<()> {
    let mut line = String::with_capacity(256);
    for column in columns {
        let text = text_of(column);
        let spaces = column.width.saturating_sub(width_of(&text));
        let (before, after) = if column.is_number { (spaces, 0) } else { (0, spaces) };
        line.push_str(GAP);
        line.extend(repeat_n(' ', before));
        line.push_str(&text);
        line.extend(repeat_n(' ', after));
    }
    writeln!(out, "{}", line.trim_end())
}

/// How many columns of a terminal the text takes.
fn width_of(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    let mut ruler = comfy_table::Table::new();
    ruler.add_row([text]);
    ruler.column_max_content_widths().into_iter().map(usize::from).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_wide_and_escaped_text_and_leaves_empty_columns_out() {
        let rows = [["研究所", "", "1234.50"], ["a\tb", "", "-1.00"], ["é", "", ""]];
        let grid = Grid::of_many(["Team", "Note", "#Amount"], rows.len(), move |place| {
            rows.get(place).map(|row| row.map(str::to_owned))
        });
        let mut out = Vec::new();
        grid.write_table(&mut out).unwrap();
        let expected = [
            "  Team      Amount",
            " ------------------",
            "  研究所  1,234.50",
            "  a\\tb       -1.00",
            "  é",
        ];
        assert_eq!(Vec::from_iter(String::from_utf8(out).unwrap().lines()), expected);
    }
}

//! The rows of sacct's parsable output. It escapes nothing, so a job's name or comment may hold the
//! delimiter or a line break. A row is taken only if it can be read in just one way.

use std::io::{BufRead, Read};
use std::ops::Range;

use chargebook_base::error::{Problem, Result};
use chargebook_format::words::excerpt;

use super::time_cells;
use crate::files::{Report, unreadable};

const MAX_ROW_BYTES: usize = 1 << 20;
const MAX_ROW_LINES: usize = 1000;
/// Bounds the search among the readings of one row.
const MAX_TRIES: usize = 100_000;
const COMMAND: &str = "export it with: sacct -a -X -D -P -S DATE -o JobID,Cluster,Account,User,Partition,QOS,State,Start,End,Elapsed,AllocTRES,NodeList";

const FREE_TEXT: [&str; 12] = [
    "jobname",
    "comment",
    "admincomment",
    "systemcomment",
    "submitline",
    "workdir",
    "constraints",
    "extra",
    "container",
    "stdin",
    "stdout",
    "stderr",
];
const READ_COLUMNS: [&str; 15] = [
    "jobid",
    "jobidraw",
    "start",
    "end",
    "alloctres",
    "elapsed",
    "elapsedraw",
    "suspended",
    "state",
    "cluster",
    "account",
    "user",
    "partition",
    "qos",
    "nodelist",
];

/// Whether a cell could be that column's.
fn fits(column: &str, cell: &str) -> bool {
    let starts_with_digit = cell.starts_with(|first: char| first.is_ascii_digit());
    match column {
        "jobid" | "jobidraw" => starts_with_digit && !cell.contains(char::is_whitespace),
        "start" | "end" => time_cells::is_time(cell),
        "alloctres" => cell.is_empty() || cell.split(',').all(|entry| entry.contains('=')),
        "elapsed" | "elapsedraw" | "suspended" => {
            ["", "INVALID"].contains(&cell) || time_cells::duration(cell).is_some()
        }
        "state" => cell.is_empty() || cell.starts_with(|first: char| first.is_ascii_uppercase()),
        _ => !cell.contains('\n'),
    }
}

struct Heading {
    typed: String,
    lower_case: String,
}

struct SacctHeader {
    header: String,
    delimiter: String,
    columns: Vec<Heading>,
    /// The places of the columns that are read, in order.
    read: Vec<usize>,
    /// The places of the columns of free text.
    free: Vec<usize>,
}

/// The cells of the columns that are read.
pub struct SacctRow<'a> {
    table: &'a SacctHeader,
    cells: Vec<&'a str>,
}

impl<'a> SacctRow<'a> {
    /// Empty if there is no such column.
    pub fn get(&self, column: &str) -> &'a str {
        let place =
            self.table.read.iter().position(|at| self.table.columns[*at].lower_case == column);
        place.map_or("", |place| self.cells[place])
    }

    /// The first cell of these columns that is not empty.
    pub fn either(&self, columns: [&str; 2]) -> &'a str {
        columns
            .map(|column| self.get(column))
            .into_iter()
            .find(|cell| !cell.is_empty())
            .unwrap_or("")
    }
}

impl SacctHeader {
    fn new(header: &str) -> Result<Self, Problem> {
        let is_name = |character: char| character.is_ascii_alphanumeric();
        let after_first = header.trim_start_matches(is_name);
        let delimiter = &after_first[..after_first.find(is_name).unwrap_or(after_first.len())];
        if delimiter.trim_matches(' ').is_empty() || after_first.len() == header.len() {
            return Err(Problem::new("this is not the header of sacct's parsable output", COMMAND));
        }
        let columns: Vec<_> = header
            .split(delimiter)
            .map(|name| Heading { typed: name.to_owned(), lower_case: name.to_lowercase() })
            .collect();
        let place = |name: &&str| columns.iter().position(|column| column.lower_case == *name);
        let needed =
            [("JobID", "jobidraw"), ("Start", "start"), ("End", "end"), ("AllocTRES", "alloctres")];
        for (name, other) in needed {
            if place(&&*name.to_lowercase()).or(place(&other)).is_none() {
                return Err(Problem::new(format!("the header has no column {name}"), COMMAND));
            }
        }
        let mut read: Vec<usize> = READ_COLUMNS.iter().filter_map(place).collect();
        read.sort_unstable();
        let free = (0..columns.len())
            .filter(|at| FREE_TEXT.contains(&&*columns[*at].lower_case))
            .collect();
        Ok(Self { header: header.to_owned(), delimiter: delimiter.to_owned(), columns, read, free })
    }

    fn has_free_text(&self, places: Range<usize>) -> bool {
        self.free.iter().any(|at| places.contains(at))
    }

    fn cells<'a>(&'a self, text: &'a str) -> Result<SacctRow<'a>, Problem> {
        let all: Vec<&str> = text.split(&self.delimiter).collect();
        let width = self.columns.len();
        let mut search = Search { table: self, all: &all, tries: 0, found: Vec::new() };
        if all.len() >= width {
            search.extend(&mut Vec::new(), 0, 0);
        }
        if search.found.len() > 1 || search.tries > MAX_TRIES {
            return Err(Problem::new(
                "free text holds the delimiter, so the row can be read in several ways",
                "leave out columns such as JobName and Comment, or give sacct a rare --delimiter",
            ));
        }
        if let Some(cells) = search.found.pop() {
            return Ok(SacctRow { table: self, cells });
        }
        let misfit =
            |at: &&usize| all.len() == width && !fits(&self.columns[**at].lower_case, all[**at]);
        Err(match self.read.iter().find(misfit) {
            Some(at) => Problem::new(
                format!("`{}` is not what sacct writes here", excerpt(all[*at], 60)),
                "export it again, with SLURM_TIME_FORMAT unset or set to %s",
            )
            .of_field(&self.columns[*at].typed),
            None => Problem::new(
                format!("the row has {} cells, and the header has {width}", all.len()),
                "export it again: the file may have been cut short or edited",
            ),
        })
    }

    /// Whether a line has a job's id in its place. `None` if free text can move that place.
    fn starts_row(&self, line: &str) -> Option<bool> {
        let id = *self.read.iter().find(|at| self.columns[**at].lower_case.starts_with("jobid"))?;
        let mut cells = line.split(&self.delimiter).skip(id);
        let has_id = cells.next().is_some_and(|cell| fits("jobid", cell));
        Some(has_id).filter(|_| !self.has_free_text(0..id))
    }

    /// Whether a line is more of the free text that ended the row before it.
    fn is_overflow(&self, line: &str) -> bool {
        let width = self.columns.len() - usize::from(self.header.ends_with(&self.delimiter));
        self.free.contains(&(width - 1))
            && line.split(&self.delimiter).count() < width
            && self.starts_row(line) == Some(false)
    }
}

/// Looks for the ways to put a row's surplus cells down to its columns of free text.
struct Search<'a, 's> {
    table: &'a SacctHeader,
    all: &'s [&'a str],
    tries: usize,
    found: Vec<Vec<&'a str>>,
}

impl<'a> Search<'a, '_> {
    /// `cells` are those before the column `from`, which free text has moved on by `shift`.
    fn extend(&mut self, cells: &mut Vec<&'a str>, from: usize, shift: usize) {
        let table = self.table;
        let width = self.table.columns.len();
        let surplus = self.all.len() - width;
        let Some(at) = table.read.get(cells.len()).copied() else {
            if (shift == surplus || table.has_free_text(from..width)) && !self.found.contains(cells)
            {
                self.found.push(cells.clone());
            }
            return;
        };
        let most = if table.has_free_text(from..at) { surplus } else { shift };
        for shift in shift..=most {
            self.tries += 1;
            if self.tries > MAX_TRIES || self.found.len() > 1 {
                return;
            }
            let cell = self.all[at + shift];
            if fits(&table.columns[at].lower_case, cell.trim_matches(' ')) {
                cells.push(cell.trim_matches(' '));
                self.extend(cells, at + 1, shift);
                cells.pop();
            }
        }
    }
}

fn next_line(input: &mut impl BufRead) -> Result<Option<String>, Problem> {
    let mut bytes = Vec::new();
    input.take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_ROW_BYTES {
        return Err(Problem::new("the line is longer than 1 MiB", COMMAND));
    }
    let line = String::from_utf8_lossy(&bytes);
    Ok((!line.is_empty()).then(|| line.trim_end_matches(['\n', '\r']).to_owned()))
}

/// A row that does not read yet, and may once its later lines are added.
struct UnfinishedRow {
    line: u64,
    text: String,
    /// What is wrong with its first line.
    problem: Problem,
}

/// Hands `take` each row, and reports every row that cannot be read or that `take` refuses.
pub fn each_row(
    name: &str,
    mut input: impl BufRead,
    report: &mut Report,
    mut take: impl FnMut(&SacctRow<'_>) -> Result<(), Problem>,
) -> Result<()> {
    let place = |problem: Problem, line| problem.in_file(name).on_line(line);
    let mut table: Option<SacctHeader> = None;
    let mut unfinished: Option<UnfinishedRow> = None;
    let mut number = 0;
    while let Some(line) = next_line(&mut input).map_err(|problem| place(problem, number + 1))? {
        number += 1;
        if report.is_full() {
            break;
        }
        if line.trim().is_empty() {
            continue;
        }
        let table = match &mut table {
            Some(table) if table.header != line => &*table,
            Some(_) => continue,
            None => {
                table = Some(SacctHeader::new(&line).map_err(|problem| place(problem, number))?);
                continue;
            }
        };
        let alone = table.cells(&line);
        if let Some(mut row) = unfinished.take() {
            // Another row is never taken for free text, or a damaged one could swallow it.
            let is_row = alone.is_ok() || table.starts_row(&line) == Some(true);
            let has_room =
                row.text.len() < MAX_ROW_BYTES && number - row.line < MAX_ROW_LINES as u64;
            if !is_row && has_room && !table.free.is_empty() {
                row.text.extend(["\n", &line]);
                let taken = table.cells(&row.text).map(|cells| take(&cells));
                match taken {
                    Ok(Ok(())) => {}
                    Ok(Err(problem)) => report.refuse(place(problem, row.line)),
                    Err(_) => unfinished = Some(row),
                }
                continue;
            }
            report.refuse(place(row.problem, row.line));
        }
        match alone {
            Ok(cells) => {
                if let Err(problem) = take(&cells) {
                    report.refuse(place(problem, number));
                }
            }
            Err(_) if table.is_overflow(&line) => {}
            Err(problem) => {
                unfinished = Some(UnfinishedRow { line: number, text: line.clone(), problem })
            }
        }
    }
    if let Some(row) = unfinished {
        report.refuse(place(row.problem, row.line));
    }
    if table.is_none() {
        report.refuse(Problem::new("it is empty, without even a header", COMMAND).in_file(name));
    }
    Ok(())
}

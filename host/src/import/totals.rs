//! Reads a file that is held whole, and tells its facts from the rows that only add them up.
//!
//! A row that calls itself a total is passed over if it is the sum of other rows, and refused if it
//! is not. Where there are no other rows for it to add up, it is itself the fact.

use std::collections::{BTreeMap, HashMap, HashSet};

use chargebook_engine::words::{excerpt, grouped};
use chargebook_sdk::Decimal;
use xxhash_rust::xxh3::xxh3_64;

use super::Report;
use super::blocks::{Block, Blocks};
use super::doubts::read_file;
use super::labels::{Label, Rank};
use super::notation::Notation;
use super::origin::Origin;
use super::row::{Checker, Row};
use crate::error::{Problem, Result};

/// Half a cent, since a total is often shown with fewer decimals than its rows.
const TOLERANCE: i128 = Decimal::ONE.scaled() / 200;

/// What could be read of one row. A total seldom has all that a fact needs.
pub struct Reading<T> {
    pub fact: Option<T>,
    pub amount: Option<Decimal>,
    /// The values by which rows may be totalled. The first two say which rows a total belongs with,
    /// as a cost's period and pool do.
    pub scope: [Option<String>; 3],
}

/// The hashes of a row's scope. `None` stands for any value.
type Scope = [Option<u64>; 3];

struct Line<T> {
    number: u64,
    fact: Option<T>,
    amount: Option<Decimal>,
    scope: Scope,
    /// The hash of each cell, by which a total may name the rows that it adds up.
    cells: Vec<u64>,
    role: Role,
}

enum Role {
    Fact,
    Undecided(Box<Candidate>),
    Total,
}

struct Candidate {
    label: Label,
    /// What is wrong with the row, if it turns out to be a fact.
    faults: Report,
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.to_lowercase().as_bytes())
}

/// The facts of a file with their lines, in order.
///
/// `reader_for` gives the reader of a block's rows. `is_name` tells whether a field's text is one of
/// the book's own names, which is no label even if it is `total`.
pub fn read<T, R>(
    origin: Origin,
    bytes: &[u8],
    report: &mut Report,
    is_name: impl Fn(usize, &str) -> bool,
    reader_for: impl Fn(&Block, &mut Report) -> R,
) -> Result<Vec<(u64, T)>>
where
    R: Fn(&mut Checker<'_, '_>, &Notation<'_>) -> Reading<T>,
{
    let file = origin.file.clone();
    let Some(schema) = origin.schema else { return Ok(Vec::new()) };
    let read_block = |block: &Block, notation: &Notation<'_>, report: &mut Report| {
        let read_row = reader_for(block, report);
        let mut lines = Vec::new();
        block.each_unchecked_row(notation, report, |row, report| {
            let mut faults = Report::default();
            let mut reading =
                read_row(&mut Checker::new(row, schema, &file, &mut faults), notation);
            reading.fact = reading.fact.filter(|_| faults.is_clean());
            let label = label(row, |field, text| faults.is_clean() && is_name(field, text));
            let role = match label {
                Some(label) => Role::Undecided(Box::new(Candidate { label, faults })),
                None => {
                    report.merge(faults);
                    Role::Fact
                }
            };
            lines.push(Line::new(row, reading, role));
        });
        lines
    };
    let mut lines = Vec::new();
    let mut own = Report::default();
    read_file(Blocks::new(origin, Box::new(bytes)), &mut own, read_block, |more| {
        lines.extend(more);
        Ok(())
    })?;
    lines.sort_by_key(|line| line.number);
    // With a bad row among them, the others would not add up.
    if own.is_clean() {
        settle(&mut lines, &file, &mut own);
    }
    report.merge(own);
    let facts = lines.into_iter().filter(|line| matches!(line.role, Role::Fact));
    Ok(facts.filter_map(|line| Some((line.number, line.fact?))).collect())
}

fn label(row: &Row<'_>, is_name: impl Fn(usize, &str) -> bool) -> Option<Label> {
    let is_named = |text: &str| {
        row.cells.iter().enumerate().any(|(field, cell)| *cell == text && is_name(field, text))
    };
    let labels = row.written.iter().filter_map(|cell| Label::of(cell.text));
    labels.filter(|label| !is_named(&label.text)).max_by_key(|label| label.rank)
}

impl<T> Line<T> {
    fn new(row: &Row<'_>, reading: Reading<T>, role: Role) -> Self {
        // A pool such as `Total` or `All` names no pool.
        let names_any = |value: &String| match &role {
            Role::Undecided(candidate) => {
                value == "all" || hash(value) == hash(&candidate.label.text)
            }
            _ => false,
        };
        let scope =
            reading.scope.map(|value| value.filter(|it| !names_any(it)).map(|it| hash(&it)));
        let cells = row.written.iter().map(|cell| hash(cell.text)).collect();
        Self { number: row.line, fact: reading.fact, amount: reading.amount, scope, cells, role }
    }

    fn rank(&self) -> Option<Rank> {
        match &self.role {
            Role::Undecided(candidate) => Some(candidate.label.rank),
            _ => None,
        }
    }

    /// What it adds to a total.
    fn addend(&self) -> Option<i128> {
        self.amount.filter(|_| matches!(self.role, Role::Fact)).map(Decimal::scaled)
    }
}

/// Decides each labelled row, the lowest ranks first.
fn settle<T>(lines: &mut [Line<T>], file: &str, report: &mut Report) {
    promote_named_subtotals(lines);
    for rank in [Rank::Perhaps, Rank::Subtotal, Rank::Total, Rank::Grand] {
        if lines.iter().all(|line| line.rank() != Some(rank)) {
            continue;
        }
        for (place, evidence) in evidence(lines, rank) {
            let line = &mut lines[place];
            let Role::Undecided(candidate) = std::mem::replace(&mut line.role, Role::Total) else {
                continue;
            };
            match verdict(line, &candidate.label, &evidence) {
                Ok(Role::Fact) => {
                    line.role = Role::Fact;
                    report.merge(candidate.faults);
                }
                Ok(_) => {}
                Err(problem) => report.refuse(problem.in_file(file).on_line(line.number)),
            }
        }
    }
}

/// `Power Total` is surely a total in a file that has rows for `Power`.
fn promote_named_subtotals<T>(lines: &mut [Line<T>]) {
    if lines.iter().all(|line| line.rank() != Some(Rank::Perhaps)) {
        return;
    }
    let facts = lines.iter().filter(|line| matches!(line.role, Role::Fact));
    let cells: HashSet<u64> = facts.flat_map(|line| line.cells.iter().copied()).collect();
    for line in lines {
        if let Role::Undecided(candidate) = &mut line.role
            && candidate.label.rank == Rank::Perhaps
            && cells.contains(&hash(&candidate.label.subject))
        {
            candidate.label.rank = Rank::Subtotal;
        }
    }
}

/// A sum of amounts, scaled. A file of 64 MiB has too few rows to overflow it.
#[derive(Clone, Copy, Default)]
struct Sum {
    scaled: i128,
    rows: usize,
}

impl Sum {
    fn add(&mut self, scaled: i128) {
        self.scaled += scaled;
        self.rows += 1;
    }

    fn since(self, earlier: Self) -> Self {
        Self { scaled: self.scaled - earlier.scaled, rows: self.rows - earlier.rows }
    }
}

/// How a labelled row compares with the facts of its file.
struct Evidence {
    /// The facts that it belongs with.
    own_scope: Sum,
    /// The most rows of any group whose sum it is. 0 if there is no such group.
    rows_matched: usize,
}

/// A scope with each choice of its values left open.
fn widenings(scope: Scope) -> impl Iterator<Item = Scope> {
    let keeps = |mask: usize, place: usize| mask & (1 << place) != 0;
    (0..8)
        .filter(move |mask| (0..3).all(|place| !keeps(*mask, place) || scope[place].is_some()))
        .map(move |mask| std::array::from_fn(|place| scope[place].filter(|_| keeps(mask, place))))
}

/// For each row of that rank. It may add up the rows of its scope or of a wider one, the rows that
/// its label names, those since any earlier label, or those down to the next.
fn evidence<T>(lines: &[Line<T>], rank: Rank) -> Vec<(usize, Evidence)> {
    let subject = |line: &Line<T>| match &line.role {
        Role::Undecided(candidate) if !candidate.label.subject.is_empty() => {
            Some(hash(&candidate.label.subject))
        }
        _ => None,
    };
    let mut by_subject: HashMap<u64, Sum> =
        lines.iter().filter_map(subject).map(|subject| (subject, Sum::default())).collect();
    let mut by_scope: HashMap<Scope, Sum> = HashMap::new();
    // Each row that is no fact, with the sum of the facts above it.
    let mut breaks: Vec<(usize, Sum)> = Vec::new();
    let mut running = Sum::default();
    for (place, line) in lines.iter().enumerate() {
        let Some(addend) = line.addend() else {
            breaks.push((place, running));
            continue;
        };
        running.add(addend);
        for scope in widenings(line.scope) {
            by_scope.entry(scope).or_default().add(addend);
        }
        for cell in &line.cells {
            by_subject.entry(*cell).and_modify(|sum| sum.add(addend));
        }
    }
    let mut earlier_breaks = BTreeMap::from([(0, Sum::default())]);
    let mut found = Vec::new();
    for (index, &(place, above)) in breaks.iter().enumerate() {
        let line = &lines[place];
        if line.rank() == Some(rank) {
            let amount = line.amount.unwrap_or_default().scaled();
            let start = above.scaled - amount;
            let run_above = earlier_breaks.range(start - TOLERANCE..=start + TOLERANCE).next();
            let next_break = breaks.get(index + 1).map_or(running, |(_, sum)| *sum);
            let sums = widenings(line.scope)
                .filter_map(|scope| by_scope.get(&scope).copied())
                .chain(subject(line).and_then(|subject| by_subject.get(&subject).copied()))
                .chain(run_above.map(|(_, earlier)| above.since(*earlier)))
                .chain([next_break.since(above)]);
            let matching = sums.filter(|sum| (sum.scaled - amount).abs() <= TOLERANCE);
            let rows_matched = matching.map(|sum| sum.rows).max().unwrap_or(0);
            let own_scope = by_scope.get(&[line.scope[0], line.scope[1], None]).copied();
            found
                .push((place, Evidence { own_scope: own_scope.unwrap_or_default(), rows_matched }));
        }
        earlier_breaks.entry(above.scaled).or_insert(above);
    }
    found
}

fn verdict<T>(line: &Line<T>, label: &Label, evidence: &Evidence) -> Result<Role, Problem> {
    let text = excerpt(&label.text, 60);
    let remedy = |first: &str| {
        format!(
            "{first} delete the row or leave it out with `skip` under [[files]] in book.toml; if it is no total, reword it"
        )
    };
    let ambiguous = || {
        let cause =
            format!("`{text}` equals the sum of other rows, and may or may not be their total");
        Err(Problem::new(cause, remedy("if it is,")))
    };
    let is_whole = line.fact.is_some();
    let is_sure = label.rank > Rank::Perhaps;
    let has_parts = evidence.own_scope.rows > 0;
    let amount = line.amount.unwrap_or_default();
    if amount.is_zero() {
        // A zero adds nothing, but on its own it says that there was none.
        let is_total = is_sure && (has_parts || (!is_whole && line.amount.is_some()));
        return Ok(if is_total { Role::Total } else { Role::Fact });
    }
    match (evidence.rows_matched, has_parts) {
        (1.., _) if !is_whole || label.rank == Rank::Grand => Ok(Role::Total),
        (1.., true) if is_sure => Ok(Role::Total),
        (1.., true) => ambiguous(),
        (2.., false) if is_sure => ambiguous(),
        (0, true) if is_sure => {
            let sum = Decimal::from_scaled(evidence.own_scope.scaled);
            let sum = sum.map_or("over 10^15".to_owned(), |sum| grouped(&sum.to_string()));
            let cause = format!(
                "`{text}` is {}, and the rows that it belongs with add up to {sum}",
                grouped(&amount.to_string())
            );
            Err(Problem::new(cause, remedy("look for a missing or wrong row, or")))
        }
        _ => Ok(Role::Fact),
    }
}

//! Reads a file that is held whole, and tells its facts from the rows that only add them up.
//!
//! A row that calls itself a total is passed over if it is the sum of other rows, and refused if it
//! is not. Where there are no other rows for it to add up, it is itself the fact.

use std::collections::{BTreeMap, HashMap, HashSet};

use chargebook_base::error::{Problem, Result};
use chargebook_format::words::{excerpt, grouped};
use chargebook_sdk::Decimal;
use xxhash_rust::xxh3::xxh3_64;

use crate::files::cells::notation::Notation;
use crate::files::cells::total_labels::{Rank, TotalLabel};
use crate::files::report::Report;
use crate::files::rows::ambiguity::read_file;
use crate::files::rows::block::Block;
use crate::files::rows::block_reader::BlockReader;
use crate::files::rows::origin::Origin;
use crate::files::rows::row::{Row, RowChecker};
use crate::files::rows::visit::each_row;

/// Half a cent, since a total is often shown with fewer decimals than its rows.
const TOLERANCE: i128 = Decimal::ONE.scaled() / 200;

/// What could be read of one row. A total seldom has all that a fact needs.
pub struct RowReading<T> {
    pub fact: Option<T>,
    pub amount: Option<Decimal>,
    pub scope: Scope,
}

/// The values by which rows may be totalled. A total belongs with the rows of its subject and time.
pub struct Scope {
    /// A pool, a driver or a SKU.
    pub subject: Option<String>,
    pub time: Option<String>,
    /// A currency or a cluster.
    pub detail: Option<String>,
}

/// The hashes of a scope's subject, time and detail. `None` stands for any value.
type ScopeHashes = [Option<u64>; 3];

struct FileRow<T> {
    number: u64,
    fact: Option<T>,
    amount: Option<Decimal>,
    scope: ScopeHashes,
    /// The hash of each cell, by which a total may name the rows that it adds up.
    cells: Vec<u64>,
    role: RowRole,
}

enum RowRole {
    Fact,
    Undecided(Box<LabelledRow>),
    Total,
}

struct LabelledRow {
    label: TotalLabel,
    /// What is wrong with the row, if it turns out to be a fact.
    faults: Report,
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.to_lowercase().as_bytes())
}

/// The facts of a file with their lines, in order.
///
/// `reader_for` gives the reader of a block's rows. `is_name` tells whether a field's text is one
/// of the book's own names, which is no label even if it is `total`.
pub fn read<T, R>(
    origin: Origin,
    bytes: &[u8],
    report: &mut Report,
    is_name: impl Fn(usize, &str) -> bool,
    reader_for: impl Fn(&Block, &mut Report) -> R,
) -> Result<Vec<(u64, T)>>
where
    R: Fn(&mut RowChecker<'_, '_>, &Notation<'_>) -> RowReading<T>,
{
    let file = origin.file.clone();
    let Some(schema) = origin.schema else { return Ok(Vec::new()) };
    let read_block = |block: &Block, notation: &Notation<'_>, report: &mut Report| {
        let read_row = reader_for(block, report);
        let mut lines = Vec::new();
        each_row(block, notation, report, |row, report| {
            let mut faults = Report::default();
            let mut reading =
                read_row(&mut RowChecker::new(row, schema, &file, &mut faults), notation);
            reading.fact = reading.fact.filter(|_| faults.is_clean());
            let label = label(row, |field, text| faults.is_clean() && is_name(field, text));
            let role = match label {
                Some(label) => RowRole::Undecided(Box::new(LabelledRow { label, faults })),
                None => {
                    report.merge(faults);
                    RowRole::Fact
                }
            };
            lines.push(FileRow::new(row, reading, role));
        });
        lines
    };
    let mut lines = Vec::new();
    let mut own_report = Report::default();
    read_file(BlockReader::new(origin, Box::new(bytes)), &mut own_report, read_block, |more| {
        lines.extend(more);
        Ok(())
    })?;
    lines.sort_by_key(|line| line.number);
    // With a bad row among them, the others would not add up.
    if own_report.is_clean() {
        settle(&mut lines, &file, &mut own_report);
    }
    report.merge(own_report);
    let facts = lines.into_iter().filter(|line| matches!(line.role, RowRole::Fact));
    Ok(facts.filter_map(|line| Some((line.number, line.fact?))).collect())
}

fn label(row: &Row<'_>, is_name: impl Fn(usize, &str) -> bool) -> Option<TotalLabel> {
    let is_named = |text: &str| {
        row.cells.iter().enumerate().any(|(field, cell)| *cell == text && is_name(field, text))
    };
    let labels = row.written.iter().filter_map(|cell| TotalLabel::of(cell.text));
    labels.filter(|label| !is_named(&label.text)).max_by_key(|label| label.rank)
}

impl<T> FileRow<T> {
    fn new(row: &Row<'_>, reading: RowReading<T>, role: RowRole) -> Self {
        // A pool such as `Total` or `All` names no pool.
        let names_any = |value: &String| match &role {
            RowRole::Undecided(candidate) => {
                value == "all" || hash(value) == hash(&candidate.label.text)
            }
            _ => false,
        };
        let Scope { subject, time, detail } = reading.scope;
        let scope = [subject, time, detail]
            .map(|value| value.filter(|value| !names_any(value)).map(|value| hash(&value)));
        let cells = row.written.iter().map(|cell| hash(cell.text)).collect();
        Self { number: row.line, fact: reading.fact, amount: reading.amount, scope, cells, role }
    }

    fn rank(&self) -> Option<Rank> {
        match &self.role {
            RowRole::Undecided(candidate) => Some(candidate.label.rank),
            _ => None,
        }
    }

    /// What the row adds to a total.
    fn addend(&self) -> Option<i128> {
        self.amount.filter(|_| matches!(self.role, RowRole::Fact)).map(Decimal::scaled)
    }
}

/// Decides each labelled row, the lowest ranks first.
fn settle<T>(lines: &mut [FileRow<T>], file: &str, report: &mut Report) {
    promote_named_subtotals(lines);
    for rank in [Rank::Perhaps, Rank::Subtotal, Rank::Total, Rank::Grand] {
        if lines.iter().all(|line| line.rank() != Some(rank)) {
            continue;
        }
        for (place, evidence) in evidence(lines, rank) {
            let line = &mut lines[place];
            let RowRole::Undecided(candidate) = std::mem::replace(&mut line.role, RowRole::Total)
            else {
                continue;
            };
            match verdict(line, &candidate.label, &evidence) {
                Ok(RowRole::Fact) => {
                    line.role = RowRole::Fact;
                    report.merge(candidate.faults);
                }
                Ok(_) => {}
                Err(problem) => report.refuse(problem.in_file(file).on_line(line.number)),
            }
        }
    }
}

/// `Power Total` is surely a total in a file that has rows for `Power`.
fn promote_named_subtotals<T>(lines: &mut [FileRow<T>]) {
    if lines.iter().all(|line| line.rank() != Some(Rank::Perhaps)) {
        return;
    }
    let facts = lines.iter().filter(|line| matches!(line.role, RowRole::Fact));
    let cells: HashSet<u64> = facts.flat_map(|line| line.cells.iter().copied()).collect();
    for line in lines {
        if let RowRole::Undecided(candidate) = &mut line.role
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
    /// The facts that the row belongs with.
    own_scope: Sum,
    /// The most rows of any group whose sum the row is. 0 if there is no such group.
    rows_matched: usize,
}

/// A scope with each choice of its values left open.
fn widenings(scope: ScopeHashes) -> impl Iterator<Item = ScopeHashes> {
    let keeps = |mask: usize, place: usize| mask & (1 << place) != 0;
    (0..8)
        .filter(move |mask| (0..3).all(|place| !keeps(*mask, place) || scope[place].is_some()))
        .map(move |mask| std::array::from_fn(|place| scope[place].filter(|_| keeps(mask, place))))
}

/// The place and evidence of each row of a rank. A total may add up the rows of its scope or of a
/// wider scope, the rows that its label names, the rows since any earlier label, or the rows down
/// to the next label.
fn evidence<T>(lines: &[FileRow<T>], rank: Rank) -> Vec<(usize, Evidence)> {
    let subject = |line: &FileRow<T>| match &line.role {
        RowRole::Undecided(candidate) if !candidate.label.subject.is_empty() => {
            Some(hash(&candidate.label.subject))
        }
        _ => None,
    };
    let mut by_subject: HashMap<u64, Sum> =
        lines.iter().filter_map(subject).map(|subject| (subject, Sum::default())).collect();
    let mut by_scope: HashMap<ScopeHashes, Sum> = HashMap::new();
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
            let [own_subject, own_time, _] = line.scope;
            let own_scope = by_scope.get(&[own_subject, own_time, None]).copied();
            found
                .push((place, Evidence { own_scope: own_scope.unwrap_or_default(), rows_matched }));
        }
        earlier_breaks.entry(above.scaled).or_insert(above);
    }
    found
}

fn verdict<T>(
    line: &FileRow<T>,
    label: &TotalLabel,
    evidence: &Evidence,
) -> Result<RowRole, Problem> {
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
        return Ok(if is_total { RowRole::Total } else { RowRole::Fact });
    }
    match evidence.rows_matched {
        1.. if !is_whole || label.rank == Rank::Grand => Ok(RowRole::Total),
        1.. if has_parts && is_sure => Ok(RowRole::Total),
        1.. if has_parts => ambiguous(),
        2.. if is_sure => ambiguous(),
        0 if has_parts && is_sure => {
            let sum = Decimal::from_scaled(evidence.own_scope.scaled);
            let sum = sum.map_or("over 10^15".to_owned(), |sum| grouped(&sum.to_string()));
            let cause = format!(
                "`{text}` is {}, and the rows that it belongs with add up to {sum}",
                grouped(&amount.to_string())
            );
            Err(Problem::new(cause, remedy("look for a missing or wrong row, or")))
        }
        _ => Ok(RowRole::Fact),
    }
}

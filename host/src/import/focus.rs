//! Reads a cloud bill in the FOCUS format, and sums its rows by account, month and service.

use std::collections::BTreeMap;
use std::io::Read;
use std::str::FromStr;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::money::Tally;
use chargebook_engine::words::{excerpt, suggest};
use jiff::SignedDuration;
use jiff::civil::Time;
use serde_json::Value;

use super::blocks::{Block, Blocks, Rows};
use super::cells::{self, Cell, Fault, fault};
use super::columns::{Column, Schema, squeezed};
use super::doubts::read_file;
use super::header::Header;
use super::mapping::Glob;
use super::notation::Notation;
use super::numbers::Kind;
use super::origin::Origin;
use super::row::{Checker, Row};
use super::{Report, Settings};
use crate::error::{Error, Problem, Result};

const MAX_GROUPS: usize = 100_000;

const SCHEMA: Schema = Schema {
    kind: "a FOCUS bill",
    fields: &[
        "BillingCurrency",
        "BillingPeriodStart",
        "ChargePeriodStart",
        "BillingAccountId",
        "ProviderName",
        "ServiceProviderName",
        "ServiceName",
        "BilledCost",
        "EffectiveCost",
        "ListCost",
        "ContractedCost",
    ],
    required: 1,
    open: false,
    is_foreign: true,
};
const CURRENCY: usize = 0;
const BILLING_START: usize = 1;
const CHARGE_START: usize = 2;
/// The first of these that a row has.
const ACCOUNT: [usize; 3] = [3, 4, 5];
const SERVICE: usize = 6;
const COSTS: std::ops::Range<usize> = 7..11;

#[derive(Clone, Copy, Debug)]
pub struct CostColumn(usize);

impl CostColumn {
    pub fn name(self) -> &'static str {
        SCHEMA.fields[self.0]
    }
}

/// `billed` or `BilledCost`.
impl FromStr for CostColumn {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let field = SCHEMA.field(text).or_else(|| SCHEMA.field(&format!("{text}cost")));
        field
            .filter(|field| COSTS.contains(field))
            .map(Self)
            .ok_or("use billed, effective, list or contracted")
    }
}

/// `COLUMN=GLOB` or `COLUMN!=GLOB`, where a column may be `Tags.KEY`.
#[derive(Clone, Debug)]
pub struct Filter {
    pub typed: String,
    column: String,
    tag: Option<String>,
    excludes: bool,
    glob: Glob,
}

impl FromStr for Filter {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, glob) = text.split_once('=').ok_or("write it as COLUMN=GLOB or COLUMN!=GLOB")?;
        let (name, excludes) = name.strip_suffix('!').map_or((name, false), |name| (name, true));
        let (column, tag) = match name.split_once('.') {
            Some((column, tag)) if ["tags", "tag"].contains(&squeezed(column).as_str()) => {
                ("Tags", Some(tag.trim().to_lowercase()))
            }
            _ => (name.trim(), None),
        };
        Ok(Self {
            typed: text.to_owned(),
            column: column.to_owned(),
            tag,
            excludes,
            glob: Glob::new(not_null(glob.trim())),
        })
    }
}

fn not_null(text: &str) -> &str {
    if text.eq_ignore_ascii_case("null") { "" } else { text }
}

impl Filter {
    fn matches(&self, cell: &str) -> Cell<bool> {
        let cell = not_null(cell);
        let Some(tag) = self.tag.as_ref().filter(|_| !cell.is_empty()) else {
            return Ok(self.has(cell));
        };
        let tags: BTreeMap<String, Value> = serde_json::from_str(cell)
            .map_err(|_| fault(cell, "is not a JSON object", "export the bill again as FOCUS"))?;
        Ok(match tags.iter().find(|(key, _)| key.to_lowercase() == *tag).map(|(_, value)| value) {
            None | Some(Value::Null) => self.has(""),
            Some(Value::String(value)) => self.has(value),
            Some(value) => self.has(&value.to_string()),
        })
    }

    /// As in a book, `*` asks for a value, and so does not match where there is none.
    fn has(&self, value: &str) -> bool {
        if value.is_empty() { self.glob.is_empty() } else { self.glob.matches(value) }
    }
}

/// What to take from a bill.
#[derive(Clone, Debug)]
pub struct Selection {
    pub cost: CostColumn,
    pub filters: Vec<Filter>,
}

impl Selection {
    /// A row must match some filter for each column that has any, and no excluding one.
    fn takes<'c>(&self, places: &[usize], cell: impl Fn(usize) -> &'c str) -> Cell<bool> {
        let mut columns: BTreeMap<_, bool> = BTreeMap::new();
        for (filter, place) in self.filters.iter().zip(places) {
            match filter.matches(cell(*place))? {
                true if filter.excludes => return Ok(false),
                _ if filter.excludes => {}
                matches => *columns.entry((place, &filter.tag)).or_default() |= matches,
            }
        }
        Ok(columns.into_values().all(|matches| matches))
    }

    /// The place of each filter's column, and the field that gives a row's month.
    fn columns(&self, header: &Header) -> Result<(Vec<usize>, usize), Problem> {
        let lacks = |name: &str, otherwise| {
            let remedy = suggest(name, header.headings.iter().map(String::as_str), otherwise);
            Problem::new(format!("the header lacks `{}`", excerpt(name, 60)), remedy)
                .on_line(header.line)
        };
        let has = |field: &usize| {
            header.columns.iter().any(|(column, _)| *column == Column::Field(*field))
        };
        let start = [BILLING_START, CHARGE_START].into_iter().find(has);
        let start =
            start.ok_or_else(|| lacks(SCHEMA.fields[BILLING_START], "export the bill as FOCUS"))?;
        if !has(&self.cost.0) {
            return Err(lacks(self.cost.name(), "choose another cost with --cost"));
        }
        let place = |filter: &Filter| {
            let place = header
                .headings
                .iter()
                .position(|heading| squeezed(heading) == squeezed(&filter.column));
            place.ok_or_else(|| lacks(&filter.column, "filter on one of the bill's columns"))
        };
        Ok((self.filters.iter().map(place).collect::<Result<_, _>>()?, start))
    }
}

/// What one or more files hold.
#[derive(Default)]
pub struct Bill {
    pub rows: u64,
    /// By account and month, then by service. One whose rows were all filtered out has no service.
    pub sums: BTreeMap<(String, Period), BTreeMap<String, Tally>>,
    groups: usize,
}

impl Bill {
    /// Adds a file's rows, and returns the hash of its bytes.
    pub fn read(
        &mut self,
        file: &str,
        reader: Box<dyn Read + Send + '_>,
        selection: &Selection,
        settings: &Settings,
        report: &mut Report,
    ) -> Result<Hash> {
        let blocks = Blocks::new(
            Origin::new(file, Some(&SCHEMA), settings.reading.of(file).clone()),
            reader,
        );
        let meter = blocks.meter();
        let read = |block: &Block, notation: &Notation<'_>, report: &mut Report| {
            read_block(block, selection, notation, report)
        };
        read_file(blocks, report, read, |part| {
            self.merge(part.map_err(|problem| problem.in_file(file))?)
        })?;
        Ok(meter.hash())
    }

    fn merge(&mut self, part: Self) -> Result<()> {
        self.rows += part.rows;
        for (key, services) in part.sums {
            let own = self.sums.entry(key).or_default();
            let before = own.len();
            services
                .into_iter()
                .for_each(|(service, tally)| own.entry(service).or_default().merge(tally));
            self.groups += own.len() - before;
        }
        if self.groups.max(self.sums.len()) > MAX_GROUPS {
            return Err(Error::new(
                "one import may hold 100,000 combinations of account, month and service, and this has more",
                "import fewer files at a time",
            ));
        }
        Ok(())
    }
}

/// The month as the invoice has it, whatever the book's zone. A month that starts at midnight east
/// of Greenwich starts on the evening before in UTC.
fn month(text: &str, notation: &Notation<'_>, is_billing: bool) -> Cell<Period> {
    let Some(moment) = notation.moment(text)? else { return notation.period(text) };
    let ahead = if is_billing && moment.clock.time() != Time::midnight() { 14 } else { 0 };
    let clock = moment.clock.saturating_add(SignedDuration::from_hours(ahead));
    Period::new(clock.year().into(), clock.month() as u8)
        .ok_or_else(|| fault(text, "is outside the years 1970 to 2999", "correct it"))
}

fn read_block(
    block: &Block,
    selection: &Selection,
    notation: &Notation<'_>,
    report: &mut Report,
) -> Result<Bill, Problem> {
    let (Rows::Csv(header), file) = (&block.rows, &block.origin.file) else {
        return Ok(Bill::default());
    };
    let ((places, start), mut bill) = (selection.columns(header)?, Bill::default());
    if start == CHARGE_START {
        report.warn(format!("{file}: it has no BillingPeriodStart, so a row's month is that of its ChargePeriodStart"));
    }
    let (currency, mut foreign) = (&notation.dialect.currency, None);
    header.each_line(block, notation, report, |line, cells, mapped, report| {
        let mut row = Row { line, ..Row::default() };
        header.fill(&mut row, cells, mapped);
        row.cells.iter_mut().for_each(|cell| *cell = not_null(cell));
        let mut checker = Checker::new(&row, &SCHEMA, file, report);
        let is_taken = selection.takes(&places, |place| cells.get(place));
        let is_taken = is_taken.map_err(|fault| checker.refuse_named("Tags", fault)) == Ok(true);
        if is_taken && checker.has(CURRENCY) && !row.cells[CURRENCY].eq_ignore_ascii_case(currency)
        {
            foreign.get_or_insert_with(|| (line, excerpt(row.cells[CURRENCY], 20)));
        }
        bill.rows += 1;
        add(&mut bill, &mut checker, notation, start, is_taken.then_some(selection.cost));
        notation.end_row(line, |text| row.field_with(text, &SCHEMA));
    });
    match foreign {
        Some((line, foreign)) => Err(Problem::new(
            format!("the bill is in {foreign}, and the book's currency is {currency}"),
            format!("convert it and give it in a costs file, or take only the other rows with --filter BillingCurrency={currency}"),
        )
        .on_line(line)
        .of_field(SCHEMA.fields[CURRENCY])),
        None => Ok(bill),
    }
}

/// With no `cost`, the row only shows that the bill covers its account and month.
fn add(
    bill: &mut Bill,
    row: &mut Checker<'_, '_>,
    notation: &Notation<'_>,
    start: usize,
    cost: Option<CostColumn>,
) -> Option<()> {
    for field in cost.map(|cost| cost.0).into_iter().chain([start]) {
        if !row.has(field) {
            let remedy = "correct the row, or leave it out with --filter".to_owned();
            row.refuse(field, Fault { cause: "it is empty or NULL".to_owned(), remedy });
        }
    }
    // Months all start on the first, so only a charge's date can show which number is the day.
    row.cell(CHARGE_START, |text| Ok(notation.moment(text).is_ok()));
    let period = row.cell(start, |text| month(text, notation, start == BILLING_START));
    let account =
        ACCOUNT.into_iter().find_map(|field| row.cell(field, cells::name)).unwrap_or_default();
    let services = bill.sums.entry((account, period?)).or_default();
    let amount = row.cell(cost?.0, |text| notation.number(text, Kind::Money, cells::decimal))?;
    let service = row.cell(SERVICE, cells::text).unwrap_or_default();
    services.entry(service.to_owned()).or_default().merge(Tally::of(amount));
    Some(())
}

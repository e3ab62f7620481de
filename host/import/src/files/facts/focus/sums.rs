//! Sums the rows of one block of a bill by account, month, service and currency.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_base::error::{Problem, Result};
use chargebook_format::calendar::{DAY, Period, SECOND};
use chargebook_format::facts::RowSample;
use chargebook_format::money::Tally;
use chargebook_format::words::{excerpt, suggest};
use jiff::SignedDuration;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::schema::*;
use super::selection::{CostColumn, Selection};
use crate::files::bytes::text::squeezed;
use crate::files::cells::notation::Notation;
use crate::files::cells::{self, CellFault, CellResult, fault, total_labels};
use crate::files::report::Report;
use crate::files::rows::block::{Block, BlockRows};
use crate::files::rows::csv::header::Header;
use crate::files::rows::csv::reader::CsvCells;
use crate::files::rows::csv_rows::{each_line, fill};
use crate::files::rows::row::{Row, RowChecker};
use crate::files::rows::schema::Totals;

/// What a file has for one account and billing month.
#[derive(Default)]
pub struct BilledMonth {
    pub row_count: u64,
    /// The sums of the rows that are taken, by service and currency.
    pub sums: BTreeMap<(String, String), Tally>,
    /// From the first charge's start to the last one's end, if any row says.
    pub charges: Option<(i64, i64)>,
    /// Whether some row was not charged in another month than this.
    pub has_own_charge: bool,
    /// A sample of all rows, and one of the rows that are taken.
    pub rows: RowSample,
    pub taken: RowSample,
}

impl BilledMonth {
    pub fn merge(&mut self, other: Self) {
        self.row_count += other.row_count;
        for (key, tally) in other.sums {
            self.sums.entry(key).or_default().merge(tally);
        }
        self.extend(other.charges);
        self.has_own_charge |= other.has_own_charge;
        self.rows.merge(&other.rows);
        self.taken.merge(&other.taken);
    }

    fn extend(&mut self, charges: Option<(i64, i64)>) {
        let both = self.charges.into_iter().chain(charges);
        self.charges = both.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
    }
}

/// By account and billing month.
pub type BilledMonths = BTreeMap<(String, Period), BilledMonth>;

/// The month as the invoice has it, whatever the book's zone. A month that starts at midnight east
/// of Greenwich starts on the evening before in UTC.
fn month(text: &str, notation: &Notation<'_>, field: usize) -> CellResult<Period> {
    let Some(moment) = notation.moment(text)? else { return notation.period(text) };
    let ahead =
        if field == BILLING_START && moment.clock.time() != Time::midnight() { 14 } else { 0 };
    let clock = moment.clock.saturating_add(SignedDuration::from_hours(ahead));
    Period::new(clock.year().into(), clock.month() as u8)
        .ok_or_else(|| fault(text, "is outside the years 1970 to 2999", "correct it"))
}

/// Microseconds since 1970. FOCUS times are in UTC, whether or not they say so.
fn instant(text: &str, notation: &Notation<'_>) -> CellResult<Option<i64>> {
    let Some(moment) = notation.moment(text)? else { return Ok(None) };
    cells::instant_at(text, moment.clock, moment.offset, &TimeZone::UTC).map(Some)
}

/// Where one file has the columns that are not read as fields.
struct ColumnPlaces {
    /// The column of each filter.
    filters: Vec<usize>,
    /// The field that gives a row's month.
    month_field: usize,
    identity: [Option<usize>; IDENTITY_COLUMNS.len()],
    tags: Option<usize>,
}

impl ColumnPlaces {
    fn of(header: &Header, selection: &Selection) -> Result<Self, Problem> {
        let lacks = |name: &str, otherwise| {
            let remedy = suggest(name, header.headings.iter().map(String::as_str), otherwise);
            Problem::new(format!("the header lacks `{}`", excerpt(name, 60)), remedy)
                .on_line(header.line)
        };
        let month_field = [BILLING_START, CHARGE_START]
            .into_iter()
            .find(|field| header.has(*field))
            .ok_or_else(|| lacks(SCHEMA.fields[BILLING_START], "export the bill as FOCUS"))?;
        if !header.has(selection.cost.field) {
            return Err(lacks(selection.cost.name(), "choose another cost with --cost"));
        }
        let headings: Vec<String> =
            header.headings.iter().map(|heading| squeezed(heading)).collect();
        let place = |name: &str| {
            let name = squeezed(name);
            headings.iter().position(|heading| *heading == name)
        };
        let mut filters = Vec::new();
        for filter in &selection.filters {
            let missing = || lacks(&filter.column, "filter on one of the bill's columns");
            filters.push(place(&filter.column).ok_or_else(missing)?);
        }
        Ok(Self {
            filters,
            month_field,
            identity: IDENTITY_COLUMNS.map(place),
            tags: place("Tags"),
        })
    }
}

pub fn read_block(
    block: &Block,
    selection: &Selection,
    notation: &Notation<'_>,
    report: &mut Report,
) -> Result<BilledMonths, Problem> {
    let mut months = BilledMonths::new();
    let BlockRows::Csv(header) = &block.rows else { return Ok(months) };
    let file = &block.origin.file;
    let places = ColumnPlaces::of(header, selection)?;
    if places.month_field == CHARGE_START {
        report.warn(format!("{file}: it has no BillingPeriodStart, so a row's month is that of its ChargePeriodStart"));
    }
    each_line(block, header, notation, report, |line, cells, mapped, report| {
        let mut row = Row { line, ..Row::default() };
        fill(&mut row, header, cells, mapped);
        for cell in &mut row.cells {
            *cell = not_null(cell);
        }
        let mut checker = RowChecker::new(&row, &SCHEMA, file, report);
        let cost = match selection.takes(&places.filters, |place| cells.get(place)) {
            Ok(is_taken) => is_taken.then_some(selection.cost),
            Err(fault) => {
                checker.refuse_named("Tags", fault);
                None
            }
        };
        add_row(&mut months, &mut checker, cells, &places, notation, cost);
        notation.end_row(line, |text| row.field_with(text, &SCHEMA));
    });
    Ok(months)
}

fn hash<'t>(seed: u64, texts: impl IntoIterator<Item = &'t str>) -> u64 {
    texts.into_iter().fold(seed, |hash, text| xxh3_64_with_seed(text.as_bytes(), hash))
}

/// With no `cost`, the row only shows what the bill covers.
fn add_row(
    months: &mut BilledMonths,
    row: &mut RowChecker<'_, '_>,
    cells: &CsvCells<'_>,
    places: &ColumnPlaces,
    notation: &Notation<'_>,
    cost: Option<CostColumn>,
) -> Option<()> {
    for field in cost.map(|cost| cost.field).into_iter().chain([places.month_field]) {
        if !row.has(field) {
            let remedy = "correct the row, or leave it out with --filter".to_owned();
            row.refuse(field, CellFault { cause: "it is empty or NULL".to_owned(), remedy });
        }
    }
    let [start, end] = [CHARGE_START, CHARGE_END]
        .map(|field| row.cell(field, |text| Ok(instant(text, notation).ok().flatten())).flatten());

    let period = row.cell(places.month_field, |text| month(text, notation, places.month_field))?;
    let account =
        ACCOUNT.into_iter().find_map(|field| row.cell(field, cells::name)).unwrap_or_default();
    let service = row.cell(SERVICE, cells::text).unwrap_or_default();
    let fields = &row.row.cells;
    let cell = |place: Option<usize>| place.map_or("", |place| not_null(cells.get(place)));
    let names = [&account, service, fields[RESOURCE]].into_iter().chain(places.identity.map(cell));
    let identity = hash(start.unwrap_or_default().cast_unsigned(), names);
    let day = start.unwrap_or_default().div_euclid(DAY);

    let billed = months.entry((account, period)).or_default();
    billed.row_count += 1;
    billed.extend(start.map(|start| (start, end.unwrap_or(start).max(start + SECOND))));
    billed.has_own_charge |= start.is_none() || days(period).contains(&day);
    billed.rows.add(day, identity);

    let cost = cost?;
    check_not_total(row);
    let currency = row.cell(CURRENCY, |text| notation.currency(text))?;
    let amount = row.cell(cost.field, |text| notation.money(text, Some(&currency)))?.net();
    let key = (service.to_owned(), notation.stored_currency(Some(currency)));
    billed.sums.entry(key).or_default().merge(Tally::of(amount));
    if !amount.is_zero() {
        // Where no resource and start tell two rows apart, only their amounts can.
        let is_known = row.has(RESOURCE) && start.is_some();
        let amount = if is_known { String::new() } else { amount.to_string() };
        billed.taken.add(day, hash(identity, [fields[DESCRIPTION], cell(places.tags), &amount]));
    }
    Some(())
}

/// A month's days, counted from 1970.
fn days(period: Period) -> Range<i64> {
    period.first_day().days().into()..period.next().first_day().days().into()
}

/// FOCUS has no totals, but a bill that went through a spreadsheet may.
fn check_not_total(row: &mut RowChecker<'_, '_>) {
    let Totals::Streamed(fields) = SCHEMA.totals else { return };
    let cells = &row.row.cells;
    let is_total = |field: &&usize| {
        total_labels::names_total(cells[**field]) && total_labels::is_total(cells[**field])
    };
    if let Some(&field) = fields.iter().find(is_total) {
        let cause = "marks a total, which would count as well as the rows that it adds up";
        let remedy = format!(
            "delete the row, or leave it out with --filter '{}!=*total*'",
            SCHEMA.fields[field]
        );
        row.refuse_cell(field, cause, remedy);
    }
}

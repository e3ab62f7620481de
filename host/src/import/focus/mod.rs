//! Reads one file of a cloud bill in the FOCUS format, and sums its rows by account, month, service
//! and currency.

mod selection;

use std::collections::BTreeMap;
use std::io::Read;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::{DAY, Period, SECOND};
use chargebook_engine::facts::RowSample;
use chargebook_engine::money::Tally;
use jiff::SignedDuration;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::selection::not_null;
pub use self::selection::{CostColumn, Filter, Selection};
use super::blocks::{Block, Blocks, Rows};
use super::cells::{self, Cell, Fault, fault};
use super::columns::{Schema, Totals, squeezed};
use super::csv_rows::Cells;
use super::doubts::read_file;
use super::header::Header;
use super::notation::Notation;
use super::origin::Origin;
use super::row::{Checker, Row};
use super::{Report, Settings, labels};
use crate::error::{Error, Problem, Result};

const MAX_GROUPS: usize = 100_000;
const MAX_DAYS: usize = 250_000;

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
        "ChargePeriodEnd",
        "ChargeDescription",
        "ResourceId",
    ],
    required: 1,
    is_foreign: true,
    totals: Totals::Streamed(&[ACCOUNT[0], SERVICE, DESCRIPTION, RESOURCE]),
    ..Schema::PLAIN
};
const CURRENCY: usize = 0;
const BILLING_START: usize = 1;
const CHARGE_START: usize = 2;
/// The first of these that a row has.
const ACCOUNT: [usize; 3] = [3, 4, 5];
const SERVICE: usize = 6;
const COSTS: std::ops::Range<usize> = 7..11;
const CHARGE_END: usize = 11;
const DESCRIPTION: usize = 12;
const RESOURCE: usize = 13;

/// With its account, service, resource and start, these say which charge a row is. A later export
/// may revise its amounts, and leaves these as they were.
const IDENTITY_COLUMNS: [&str; 8] = [
    "SubAccountId",
    "RegionId",
    "SkuId",
    "SkuPriceId",
    "ChargeCategory",
    "ChargeClass",
    "PricingCategory",
    "CommitmentDiscountId",
];

/// What a file has for one account and billing month.
#[derive(Default)]
pub struct BilledMonth {
    pub row_count: u64,
    /// Of the rows that are taken, by service and currency.
    pub sums: BTreeMap<(String, String), Tally>,
    /// From the first charge's start to the last one's end, if any row says.
    pub charges: Option<(i64, i64)>,
    /// Whether some row was not charged in another month than this.
    pub has_own_charge: bool,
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

/// How much the files of one import hold so far.
#[derive(Default)]
pub struct ImportSize {
    groups: usize,
    days: usize,
}

impl ImportSize {
    fn check(&self) -> Result<()> {
        let limit = if self.groups > MAX_GROUPS {
            "100,000 combinations of file, account, month and service"
        } else if self.days > MAX_DAYS {
            "250,000 combinations of file, account, month and day"
        } else {
            return Ok(());
        };
        let cause = format!("one import may hold {limit}, and this has more");
        Err(Error::new(cause, "import fewer files at a time"))
    }
}

pub struct SummedFile {
    pub name: String,
    /// The hash of its bytes.
    pub content: Hash,
    pub months: BilledMonths,
}

impl SummedFile {
    pub fn read(
        name: String,
        reader: Box<dyn Read + Send + '_>,
        selection: &Selection,
        settings: &Settings,
        size: &mut ImportSize,
        report: &mut Report,
    ) -> Result<Self> {
        let origin = Origin::new(&name, Some(&SCHEMA), settings.reading.of(&name).clone());
        let blocks = Blocks::new(origin, reader);
        let meter = blocks.meter();
        let read = |block: &Block, notation: &Notation<'_>, report: &mut Report| {
            read_block(block, selection, notation, report)
        };
        let mut months = BilledMonths::new();
        read_file(blocks, report, read, |part| {
            for (key, more) in part.map_err(|problem| problem.in_file(&name))? {
                let month = months.entry(key).or_default();
                size.groups -= month.sums.len();
                size.days -= month.rows.day_count();
                month.merge(more);
                size.groups += month.sums.len();
                size.days += month.rows.day_count();
            }
            size.check()
        })?;
        Ok(Self { name, content: meter.hash(), months })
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

/// Microseconds since 1970. FOCUS times are in UTC, whether or not they say so.
fn instant(text: &str, notation: &Notation<'_>) -> Cell<Option<i64>> {
    let Some(moment) = notation.moment(text)? else { return Ok(None) };
    cells::place(text, moment.clock, moment.offset, &TimeZone::UTC).map(Some)
}

/// Where one file has the columns that are not read as fields.
struct Places {
    filters: Vec<usize>,
    /// The field that gives a row's month.
    month_field: usize,
    identity: [Option<usize>; IDENTITY_COLUMNS.len()],
    tags: Option<usize>,
}

impl Places {
    fn of(header: &Header, selection: &Selection) -> Result<Self, Problem> {
        let (filters, month_field) = selection.columns(header)?;
        let headings: Vec<String> = header.headings.iter().map(|it| squeezed(it)).collect();
        let place = |name: &str| {
            let name = squeezed(name);
            headings.iter().position(|heading| *heading == name)
        };
        Ok(Self {
            filters,
            month_field,
            identity: IDENTITY_COLUMNS.map(place),
            tags: place("Tags"),
        })
    }
}

fn read_block(
    block: &Block,
    selection: &Selection,
    notation: &Notation<'_>,
    report: &mut Report,
) -> Result<BilledMonths, Problem> {
    let mut months = BilledMonths::new();
    let Rows::Csv(header) = &block.rows else { return Ok(months) };
    let file = &block.origin.file;
    let places = Places::of(header, selection)?;
    if places.month_field == CHARGE_START {
        report.warn(format!("{file}: it has no BillingPeriodStart, so a row's month is that of its ChargePeriodStart"));
    }
    header.each_line(block, notation, report, |line, cells, mapped, report| {
        let mut row = Row { line, ..Row::default() };
        header.fill(&mut row, cells, mapped);
        row.cells.iter_mut().for_each(|cell| *cell = not_null(cell));
        let mut checker = Checker::new(&row, &SCHEMA, file, report);
        let is_taken = selection.takes(&places.filters, |place| cells.get(place));
        let is_taken = is_taken.map_err(|fault| checker.refuse_named("Tags", fault)) == Ok(true);
        add(
            &mut months,
            &mut checker,
            cells,
            &places,
            notation,
            is_taken.then_some(selection.cost),
        );
        notation.end_row(line, |text| row.field_with(text, &SCHEMA));
    });
    Ok(months)
}

fn hash<'t>(seed: u64, texts: impl IntoIterator<Item = &'t str>) -> u64 {
    texts.into_iter().fold(seed, |hash, text| xxh3_64_with_seed(text.as_bytes(), hash))
}

/// With no `cost`, the row only shows what the bill covers.
fn add(
    months: &mut BilledMonths,
    row: &mut Checker<'_, '_>,
    cells: &Cells<'_>,
    places: &Places,
    notation: &Notation<'_>,
    cost: Option<CostColumn>,
) -> Option<()> {
    for field in cost.map(|cost| cost.0).into_iter().chain([places.month_field]) {
        if !row.has(field) {
            let remedy = "correct the row, or leave it out with --filter".to_owned();
            row.refuse(field, Fault { cause: "it is empty or NULL".to_owned(), remedy });
        }
    }
    let [start, end] = [CHARGE_START, CHARGE_END]
        .map(|field| row.cell(field, |text| Ok(instant(text, notation).ok().flatten())).flatten());
    let is_billing = places.month_field == BILLING_START;
    let period = row.cell(places.month_field, |text| month(text, notation, is_billing))?;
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
    let amount = row.cell(cost.0, |text| notation.money(text, Some(&currency)))?.net();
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
fn days(period: Period) -> std::ops::Range<i64> {
    period.first_day().days().into()..period.next().first_day().days().into()
}

/// FOCUS has no totals, but a bill that went through a spreadsheet may.
fn check_not_total(row: &mut Checker<'_, '_>) {
    let Totals::Streamed(fields) = SCHEMA.totals else { return };
    let cells = &row.row.cells;
    let is_total =
        |field: &&usize| labels::names_total(cells[**field]) && labels::is_total(cells[**field]);
    if let Some(&field) = fields.iter().find(is_total) {
        let cause = "marks a total, which would count as well as the rows that it adds up";
        let remedy = format!(
            "delete the row, or leave it out with --filter '{}!=*total*'",
            SCHEMA.fields[field]
        );
        row.refuse(field, fault(cells[field], cause, remedy));
    }
}

//! Reads exchange rates: a list of the tenant's own, or a file of the European Central Bank.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use chargebook_base::error::{Problem, Result};
use chargebook_format::facts::{CurrencyCode, ExchangeRate, MAX_RATE};
use chargebook_sdk::{Date, Decimal};
use zip::ZipArchive;

use super::book_cells::Place;
use super::tables::{self, NumberedTable};
use super::totals::{self, RowReading, Scope};
use crate::files::bytes::unpack::unreadable;
use crate::files::cells::notation::Notation;
use crate::files::cells::numbers::{NumberKind, is_missing};
use crate::files::cells::{self, CellResult, fault};
use crate::files::report::Report;
use crate::files::rows::origin::Origin;
use crate::files::rows::row::RowChecker;
use crate::files::rows::schema::{Schema, TellingColumn};

const MAX_RATES: usize = 2_000_000;

const DATE: usize = 0;
const FROM: usize = 1;
const TO: usize = 2;
const RATE: usize = 3;
const UNTIL: usize = 4;

pub const SCHEMA: Schema = Schema {
    kind: "an exchange rates file",
    fields: &["date", "from", "to", "rate", "until"],
    required: 4,
    aliases: &[
        (FROM, &["fromcurrency", "base", "basecurrency"]),
        (TO, &["tocurrency", "quote", "quotecurrency"]),
        (RATE, &["exchangerate", "fxrate"]),
    ],
    telling_columns: &[
        TellingColumn {
            headings: &["end", "enddate", "validto", "validuntil"],
            unless: &[UNTIL],
            cause: "is no column, so the rate would count for its own day alone",
            remedy: "rename it to `until`, which is exclusive, or ignore it under [[files]] in book.toml",
        },
        TellingColumn {
            headings: &["unit", "units", "per", "factor", "ratio", "multiplier", "nominal"],
            unless: &[],
            cause: "is no column, and `rate` is taken as what one `from` buys",
            remedy: "give each rate for one unit, and remove the column or ignore it under [[files]] in book.toml",
        },
    ],
    ..Schema::PLAIN
};

/// The rates of all of a source's files. Files may repeat a rate, as the bank's daily file and its history do.
#[derive(Default)]
pub struct RateFiles {
    files: Vec<String>,
    /// By the rate with its number set to zero: that number, its file's place, and its line.
    rates: BTreeMap<ExchangeRate, (Decimal, usize, u64)>,
}

impl RateFiles {
    pub fn read(&mut self, origin: Origin, bytes: &[u8], report: &mut Report) -> Result<()> {
        let file = origin.file.clone();
        let unzipped = unzip_csv(bytes, origin.limit_bytes).map_err(|it| it.in_file(&file))?;
        let bytes = unzipped.as_deref().unwrap_or(bytes);
        let as_table = Origin {
            limit_bytes: origin.limit_bytes,
            ..Origin::new(&file, None, origin.dialect.clone())
        };
        let mut table_report = Report::default();
        let rates = match tables::read_numbered(as_table, bytes, &mut table_report) {
            Ok(table) if has_a_column_for_each_currency(&table) => {
                report.merge(table_report);
                reference_rates(&table, &file, report)
            }
            _ => totals::read(origin, bytes, report, |_, _| false, |_, _| read_row)?,
        };
        self.files.push(file);
        for (line, rate) in rates {
            self.add(rate, line, report)?;
        }
        Ok(())
    }

    fn add(&mut self, rate: ExchangeRate, line: u64, report: &mut Report) -> Result<()> {
        let place = |file: usize, line| Place { file: self.files[file].clone(), line };
        let file = self.files.len() - 1;
        let key = ExchangeRate { rate: Decimal::ZERO, ..rate };
        if let Some((other, other_file, other_line)) =
            self.rates.insert(key, (rate.rate, file, line))
            && other != rate.rate
        {
            let ExchangeRate { from, to, date, .. } = rate;
            let cause = format!(
                "{} has {other} as the rate of {from} in {to} on {date}",
                place(other_file, other_line)
            );
            report.refuse(place(file, line).problem("rate", cause, "keep the right one"));
        }
        if self.rates.len() > MAX_RATES {
            let cause = "there are more than 2,000,000 exchange rates".to_owned();
            return Err(place(file, line)
                .problem("rate", cause, "remove those from before the first closed month")
                .into());
        }
        Ok(())
    }

    pub fn into_list(self) -> Vec<ExchangeRate> {
        self.rates.into_iter().map(|(key, (rate, ..))| ExchangeRate { rate, ..key }).collect()
    }
}

/// The CSV file in a zip file that holds nothing else, as the bank publishes its history.
fn unzip_csv(bytes: &[u8], limit_bytes: u64) -> Result<Option<Vec<u8>>, Problem> {
    let Some(mut zip) = ZipArchive::new(Cursor::new(bytes)).ok().filter(|zip| zip.len() == 1)
    else {
        return Ok(None);
    };
    let member = zip.by_index(0).map_err(|error| unreadable(error.into()))?;
    let mut text = Vec::new();
    // One byte more is left for the reader, which refuses a file that is past the limit.
    member.take(limit_bytes.saturating_add(1)).read_to_end(&mut text).map_err(unreadable)?;
    Ok(Some(text))
}

fn code_of_heading(heading: &str) -> Option<CurrencyCode> {
    CurrencyCode::new(&heading.to_ascii_uppercase())
}

fn has_a_column_for_each_currency(table: &NumberedTable) -> bool {
    matches!(&table.header[..], [date, codes @ ..] if date == "date" && !codes.is_empty() && codes.iter().all(|it| code_of_heading(it).is_some()))
}

/// What one euro buys of each currency, on each row's date.
fn reference_rates(
    table: &NumberedTable,
    file: &str,
    report: &mut Report,
) -> Vec<(u64, ExchangeRate)> {
    let codes: Vec<CurrencyCode> =
        table.header[1..].iter().filter_map(|it| code_of_heading(it)).collect();
    if codes.contains(&CurrencyCode::EURO) {
        let cause = "it has a column for EUR, so it is not the European Central Bank's, and its base currency is unknown";
        report.refuse(Problem::new(cause, "give the rates as `date,from,to,rate`").in_file(file));
        return Vec::new();
    }
    let mut rates = Vec::new();
    for (line, row) in &table.rows {
        let mut refuse = |field: &str, fault| {
            report.refuse(Problem::from(fault).in_file(file).on_line(*line).of_field(field))
        };
        let Ok(date) = cells::date(&row[0]).map_err(|fault| refuse("date", fault)) else {
            continue;
        };
        for (to, text) in
            codes.iter().zip(&row[1..]).filter(|(_, text)| !text.is_empty() && !is_missing(text))
        {
            match rate(text) {
                Ok(rate) => rates.push((
                    *line,
                    ExchangeRate {
                        from: CurrencyCode::EURO,
                        to: *to,
                        date,
                        until: None,
                        is_reference: true,
                        rate,
                    },
                )),
                Err(fault) => refuse(&to.to_string(), fault),
            }
        }
    }
    rates
}

/// A spreadsheet's inverse of a rate has more decimals than are kept.
fn rate(text: &str) -> CellResult<Decimal> {
    let rate = Decimal::parse_rounded(text).or_else(|_| cells::decimal(text))?;
    if rate.is_positive() && rate <= MAX_RATE.into() {
        return Ok(rate);
    }
    Err(fault(
        text,
        "is not above 0 and at most 1,000,000,000",
        "give what one unit of the first currency buys of the second",
    ))
}

fn read_row(row: &mut RowChecker<'_, '_>, notation: &Notation<'_>) -> RowReading<ExchangeRate> {
    let [date, until]: [Option<Date>; 2] =
        [DATE, UNTIL].map(|field| row.cell(field, |text| notation.date(text)));
    let [from, to] = [FROM, TO]
        .map(|field| CurrencyCode::new(&row.cell(field, |text| notation.currency(text))?));
    let rate = row.cell(RATE, |text| notation.number(text, NumberKind::Count, rate));
    if from.is_some() && from == to && rate != Some(Decimal::ONE) {
        row.refuse_cell(TO, "is the same currency as `from`", "correct one of them");
    }
    if date.zip(until).is_some_and(|(date, until)| until <= date) {
        row.refuse_cell(UNTIL, "is not after `date`", "`until` is exclusive: make it later");
    }
    let fact = || {
        Some(ExchangeRate {
            from: from?,
            to: to?,
            date: date?,
            until,
            is_reference: false,
            rate: rate?,
        })
    };
    RowReading {
        fact: fact(),
        amount: None,
        scope: Scope { subject: None, time: None, detail: None },
    }
}

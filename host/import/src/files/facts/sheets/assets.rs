//! Reads lists of assets: what each cost, how it is depreciated, and when it was disposed of.

use std::collections::BTreeMap;

use chargebook_base::error::{Problem, Result};
use chargebook_format::facts::{
    AssetList, AssetTerms, DepreciationMethod, Disposal, MAX_LIFE_MONTHS,
};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

use super::book_cells::{self, CURRENCY_HEADINGS, Place};
use super::totals::{self, RowReading, Scope};
use crate::files::cells::notation::Notation;
use crate::files::cells::numbers::NumberKind;
use crate::files::cells::{self, CellResult, fault};
use crate::files::report::Report;
use crate::files::rows::origin::Origin;
use crate::files::rows::row::RowChecker;
use crate::files::rows::schema::{Schema, TellingColumn};

const MAX_ROWS: usize = 200_000;

const ASSET: usize = 0;
const POOL: usize = 1;
const COST: usize = 2;
const IN_SERVICE: usize = 3;
const LIFE_MONTHS: usize = 4;
const RESIDUAL: usize = 5;
const METHOD: usize = 6;
const FROM: usize = 7;
const DISPOSED: usize = 8;
const PROCEEDS: usize = 9;
const CURRENCY: usize = 10;

pub const SCHEMA: Schema = Schema {
    kind: "an assets file",
    fields: &[
        "asset",
        "pool",
        "cost",
        "in_service",
        "life_months",
        "residual",
        "method",
        "from",
        "disposed",
        "proceeds",
        "currency",
    ],
    required: 5,
    aliases: &[
        (IN_SERVICE, &["inservicedate", "dateinservice", "placedinservice"]),
        (LIFE_MONTHS, &["usefullifemonths", "lifeinmonths"]),
        (RESIDUAL, &["residualvalue", "salvage", "salvagevalue", "scrapvalue"]),
        (METHOD, &["depreciationmethod"]),
        (DISPOSED, &["disposaldate", "disposedon", "datedisposed", "retirementdate"]),
        (PROCEEDS, &["disposalproceeds", "saleproceeds", "saleprice"]),
        (CURRENCY, CURRENCY_HEADINGS),
    ],
    telling_columns: &[TellingColumn {
        headings: &["quantity", "qty", "units", "count"],
        unless: &[],
        cause: "is no column, and `cost` is taken as the cost of the whole row",
        remedy: "if it is, ignore the column under [[files]] in book.toml; otherwise multiply the cost",
    }],
    ..Schema::PLAIN
};

struct AssetRow {
    terms: AssetTerms,
    disposal: Option<Disposal>,
    /// Whether the row states these, or leaves them as they were.
    has_residual: bool,
    has_method: bool,
}

/// The assets of all of a source's files, by their keys.
#[derive(Default)]
pub struct AssetFiles {
    rows: BTreeMap<String, Vec<(Place, AssetRow)>>,
    row_count: usize,
}

impl AssetFiles {
    pub fn read(&mut self, origin: Origin, bytes: &[u8], report: &mut Report) -> Result<()> {
        let file = origin.file.clone();
        let rows = totals::read(
            origin,
            bytes,
            report,
            |_, _| false,
            |block, report| {
                book_cells::check_titles(block, report);
                read_row
            },
        )?;
        self.row_count += rows.len();
        if self.row_count > MAX_ROWS {
            let remedy = "join the assets that were bought together into one row";
            return Err(Problem::new("there are more than 200,000 rows of assets", remedy)
                .in_file(file)
                .into());
        }
        for (line, row) in rows {
            let place = Place { file: file.clone(), line };
            self.rows.entry(fold(&row.terms.asset).into_owned()).or_default().push((place, row));
        }
        Ok(())
    }

    pub fn into_list(self, report: &mut Report) -> AssetList {
        let mut list = AssetList::default();
        for mut rows in self.rows.into_values() {
            rows.sort_by_key(|(_, row)| row.terms.from);
            if let Err(problem) = add_asset(&mut list, rows) {
                report.refuse(problem);
            }
        }
        list
    }
}

/// `rows` are those of one asset, in the order of their `from`.
fn add_asset(list: &mut AssetList, rows: Vec<(Place, AssetRow)>) -> Result<(), Problem> {
    let mut before: Option<(Place, AssetTerms)> = None;
    let mut disposal: Option<Disposal> = None;
    for (place, row) in rows {
        let mut terms = row.terms;
        match &before {
            None if terms.from.is_some() => {
                let cause =
                    format!("`{}` has no row without a `from`, to say how it started", terms.asset);
                return Err(place.problem(
                    "from",
                    cause,
                    "keep the asset's first row, or leave `from` empty",
                ));
            }
            None => {}
            Some((earlier_place, earlier)) => {
                check_change(&place, &terms, earlier_place, earlier)?;
                terms.asset.clone_from(&earlier.asset);
                if !row.has_residual {
                    terms.residual = earlier.residual;
                }
                if !row.has_method {
                    terms.method = earlier.method;
                }
            }
        }
        if let Some(stated) = row.disposal.map(|it| Disposal { asset: terms.asset.clone(), ..it }) {
            if disposal.as_ref().is_some_and(|other| *other != stated) {
                let cause = format!("another row of `{}` has another disposal", terms.asset);
                return Err(place.problem("disposed", cause, "give its date and proceeds once"));
            }
            disposal = Some(stated);
        }
        list.terms.push(terms.clone());
        before = Some((place, terms));
    }
    list.disposals.extend(disposal);
    Ok(())
}

fn check_change(
    place: &Place,
    terms: &AssetTerms,
    earlier_place: &Place,
    earlier: &AssetTerms,
) -> Result<(), Problem> {
    let asset = &terms.asset;
    if terms.from == earlier.from {
        let remedy = "give each asset its own name, and a later change its own `from`";
        return Err(place.problem(
            "asset",
            format!("{earlier_place} already has `{asset}`"),
            remedy,
        ));
    }
    let fixed = [
        ("cost", terms.cost != earlier.cost),
        ("in_service", terms.in_service != earlier.in_service),
    ];
    match fixed.into_iter().find(|(_, differs)| *differs) {
        Some((field, _)) => Err(place.problem(
            field,
            format!("it is not as {earlier_place} has it for `{asset}`"),
            "a later row changes only the life, residual, method or pool; list an addition as an asset of its own",
        )),
        None => Ok(()),
    }
}

fn method(text: &str) -> CellResult<DepreciationMethod> {
    let name = text.to_lowercase().replace([' ', '_'], "-");
    DepreciationMethod::named(&name).ok_or_else(|| {
        fault(text, "is no method of depreciation", "use `straight-line` or `declining-balance`")
    })
}

fn life(text: &str) -> CellResult<u32> {
    match cells::whole(text, MAX_LIFE_MONTHS.into())? {
        0 => Err(fault(text, "is no life", "give 1 month or more, or list it as a cost")),
        months => Ok(months as u32),
    }
}

fn read_row(row: &mut RowChecker<'_, '_>, notation: &Notation<'_>) -> RowReading<AssetRow> {
    let asset = row.cell(ASSET, book_cells::spelt_name);
    let pool = row.cell(POOL, cells::name);
    row.cell(CURRENCY, |text| book_cells::own_currency(text, notation));
    let [cost, residual, proceeds] = [COST, RESIDUAL, PROCEEDS]
        .map(|field| row.cell(field, |text| book_cells::amount(text, notation)));
    let in_service = row.cell(IN_SERVICE, |text| notation.date(text));
    let life_months = row.cell(LIFE_MONTHS, |text| notation.number(text, NumberKind::Count, life));
    let method = row.cell(METHOD, method);
    let from = row.cell(FROM, |text| book_cells::first_of_month(text, notation));
    let disposed = row.cell(DISPOSED, |text| notation.date(text));
    if residual.zip(cost).is_some_and(|(residual, cost)| residual > cost) {
        row.refuse_cell(
            RESIDUAL,
            "is more than the cost",
            "give what the asset will be worth at the end of its life",
        );
    }
    if from.zip(in_service).is_some_and(|(from, start)| from.next().first_day() <= start) {
        row.refuse_cell(
            FROM,
            "is before the asset is in service",
            "change the asset's first row instead",
        );
    }
    if disposed.zip(in_service).is_some_and(|(end, start)| end < start) {
        row.refuse_cell(DISPOSED, "is before `in_service`", "give the first day out of service");
    }
    if !row.has(DISPOSED) && proceeds.is_some_and(Decimal::is_positive) {
        row.refuse_cell(
            PROCEEDS,
            "is given, and `disposed` is not",
            "give the first day out of service",
        );
    }
    let scope = Scope { subject: pool.clone(), time: None, detail: None };
    let fact = || {
        let terms = AssetTerms {
            asset: asset?,
            from,
            pool: pool?,
            cost: cost?,
            in_service: in_service?,
            life_months: life_months?,
            residual: residual.unwrap_or_default(),
            method: method.unwrap_or_default(),
        };
        let disposal = disposed.map(|date| Disposal {
            asset: terms.asset.clone(),
            date,
            proceeds: proceeds.unwrap_or_default(),
        });
        Some(AssetRow {
            terms,
            disposal,
            has_residual: residual.is_some(),
            has_method: method.is_some(),
        })
    };
    RowReading { fact: fact(), amount: cost, scope }
}

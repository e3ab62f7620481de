//! A period's statement as an xlsx workbook. It has values only, so nothing in it is ever run.

use chargebook_engine::words::{count, excerpt};
use chargebook_sdk::Decimal;
use rust_xlsxwriter::{
    DocProperties, ExcelDateTime, Format, FormatAlign, FormatBorder, Workbook, XlsxError,
};

use super::text::{labels, looks_like_formula, tidy};
use super::{DRAFT_NOTICE, Statements};
use crate::error::{Error, Result};

/// A sheet has 1,048,576 rows.
const MAX_LINES: usize = 1_000_000;
/// A cell holds 32,767 UTF-16 units.
const MAX_CHARACTERS: usize = 16_000;
/// A spreadsheet's numbers keep no more.
const MAX_DIGITS: usize = 15;
const HEADER_ROW: u32 = 3;

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Quantity,
    Amount,
}

/// A heading, what is under it, and its width.
type Column = (&'static str, Kind, u8);

struct Sheets<'a> {
    statements: &'a Statements,
    workbook: Workbook,
}

impl Sheets<'_> {
    fn format(&self, kind: Kind) -> Format {
        let zeros = "0".repeat(self.statements.currency.digits as usize);
        let number = Format::new().set_align(FormatAlign::Right);
        match kind {
            Kind::Text => Format::new(),
            Kind::Quantity => number.set_num_format("#,##0.00####"),
            Kind::Amount => number.set_num_format(format!("#,##0.{zeros}").trim_end_matches('.')),
        }
    }

    /// `total` stands a row apart, so that sorting and filtering leave it alone.
    fn add<const N: usize>(
        &mut self,
        name: &str,
        columns: [Column; N],
        rows: impl Iterator<Item = [String; N]>,
        total: [&str; N],
    ) -> Result<(), XlsxError> {
        let (statement, formats) =
            (&self.statements.statement, columns.map(|column| self.format(column.1)));
        let sheet = self.workbook.add_worksheet().set_name(name)?;
        let title = format!(
            "{name} of {}, {}, in {}",
            statement.tenant, statement.period, statement.currency
        );
        sheet.write_string_with_format(
            0,
            0,
            tidy(&title),
            &Format::new().set_bold().set_font_size(14),
        )?;
        if self.statements.is_draft() {
            let alarm = Format::new().set_bold().set_font_color("#B42318");
            sheet.write_string_with_format(1, 0, format!("DRAFT. {DRAFT_NOTICE}"), &alarm)?;
        } else {
            sheet.write_string(1, 0, format!("Closed. Digest {}", statement.digest))?;
        }
        for (((heading, _, width), format), column) in columns.iter().zip(&formats).zip(0..) {
            let format = format.clone().set_bold().set_background_color("#E8EDF3");
            sheet
                .set_column_width(column, *width)?
                .write_string_with_format(HEADER_ROW, column, *heading, &format)?;
        }
        let mut write = |row: u32, cells: [&str; N], formats: &[Format; N]| {
            for (((text, format), (_, kind, _)), column) in
                cells.into_iter().zip(formats).zip(columns).zip(0..)
            {
                match number(text, kind) {
                    Some(number) => sheet.write_number_with_format(row, column, number, format)?,
                    None if text.is_empty() => continue,
                    None => {
                        // The mark keeps it text even when someone edits the cell.
                        let marked =
                            looks_like_formula(text).then(|| format.clone().set_quote_prefix());
                        let text = tidy(&excerpt(text, MAX_CHARACTERS));
                        sheet.write_string_with_format(
                            row,
                            column,
                            text,
                            marked.as_ref().unwrap_or(format),
                        )?
                    }
                };
            }
            Ok::<_, XlsxError>(())
        };
        let mut last = HEADER_ROW;
        for cells in rows {
            last += 1;
            write(last, cells.each_ref().map(String::as_str), &formats)?;
        }
        write(
            last + 2,
            total,
            &formats.map(|format| format.set_bold().set_border_top(FormatBorder::Thin)),
        )?;
        sheet.autofilter(HEADER_ROW, 0, last, N as u16 - 1)?.set_freeze_panes(HEADER_ROW + 1, 0)?;
        sheet.set_repeat_rows(0, HEADER_ROW)?.set_landscape().set_print_fit_to_pages(1, 0);
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<u8>, XlsxError> {
        use Kind::{Amount, Quantity, Text};
        let Statements { statement, entries, .. } = self.statements;
        let or_blank = |text: &Option<String>| text.clone().unwrap_or_default();
        self.add(
            "Summary",
            [
                ("Cost center", Text, 28),
                ("Parent", Text, 28),
                ("Amount", Amount, 18),
                ("With all below", Amount, 18),
            ],
            statement.cost_centers.iter().map(|center| {
                [
                    center.name.clone(),
                    or_blank(&center.parent),
                    center.amount.clone(),
                    center.rolled_up.clone(),
                ]
            }),
            ["Total", "", &statement.total, ""],
        )?;
        self.add(
            "Lines",
            [
                ("Cost center", Text, 22),
                ("Pool", Text, 14),
                ("Step", Text, 22),
                ("Rule", Text, 14),
                ("SKU", Text, 14),
                ("Dimensions", Text, 24),
                ("Quantity", Quantity, 18),
                ("Unit", Text, 12),
                ("Amount", Amount, 18),
                ("Corrects", Text, 11),
                ("Reason", Text, 30),
                ("Line", Text, 18),
            ],
            statement.lines.iter().map(|line| {
                [
                    line.cost_center.clone(),
                    or_blank(&line.pool),
                    line.step.clone(),
                    line.rule.clone(),
                    or_blank(&line.sku),
                    labels(&line.dimensions),
                    line.quantity.clone(),
                    or_blank(&line.unit),
                    line.amount.clone(),
                    line.corrects.map(|period| period.to_string()).unwrap_or_default(),
                    line.reason(entries).unwrap_or_default().to_owned(),
                    line.id.clone(),
                ]
            }),
            ["Total", "", "", "", "", "", "", "", &statement.total, "", "", ""],
        )?;
        if !statement.pools.is_empty() {
            let all = &statement.all_pools;
            self.add(
                "Pools",
                [
                    ("Pool", Text, 28),
                    ("Cost", Amount, 18),
                    ("Transferred", Amount, 18),
                    ("Charged", Amount, 18),
                    ("Residual", Amount, 18),
                ],
                statement.pools.iter().cloned().map(|pool| {
                    [pool.name, pool.cost, pool.transferred, pool.charged, pool.residual]
                }),
                ["Total", &all.cost, &all.transferred, &all.charged, &all.residual],
            )?;
        }
        // With no clock in it, the same statement is always the same file.
        let (year, month, day) = statement.period.first_day().parts();
        let made = ExcelDateTime::from_ymd(year as u16, month, day)?;
        self.workbook.set_properties(&DocProperties::new().set_creation_datetime(&made));
        self.workbook.save_to_buffer()
    }
}

/// The format has only floats. An amount that one would change stays text.
fn number(text: &str, kind: Kind) -> Option<f64> {
    let digits = |number: Decimal| number.to_string().bytes().filter(u8::is_ascii_digit).count();
    match kind {
        Kind::Text => None,
        Kind::Amount if digits(text.parse().ok()?) > MAX_DIGITS => None,
        _ => text.parse().ok(),
    }
}

impl Statements {
    pub fn workbook(&self) -> Result<Vec<u8>> {
        let remedy = "narrow it with --cost-center, or use `chargebook --format csv statement`";
        if self.statement.lines.len() > MAX_LINES {
            let lines = count(self.statement.lines.len(), "line");
            return Err(Error::new(
                format!("there are {lines}, and a workbook takes 1,000,000"),
                remedy,
            ));
        }
        let sheets = Sheets { statements: self, workbook: Workbook::new() };
        sheets
            .finish()
            .map_err(|error| Error::new(format!("cannot make the workbook: {error}"), remedy))
    }
}

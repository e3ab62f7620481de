//! A period's files, as the API and the console both give them. The door checks the roles.

use chargebook_engine::calendar::Period;
use zip::ZipWriter;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;

use super::answer::Download;
use super::route::Call;
use crate::app::{Filters, View};
use crate::error::Result;
use crate::export::{JournalForm, StatementForm};
use crate::print::{EvaluationStream, Format};

const ZIP: &str = "application/zip";

pub fn focus(call: &Call<'_>, period: Period, cost_center: Option<&str>) -> Result<Download> {
    let (focus, name) = (call.app.focus(period, cost_center)?, format!("focus-{period}.csv"));
    Download::of(call, name, Format::Csv.media_type(), |out| focus.write(out))
}

pub fn statements(
    call: &Call<'_>,
    period: Period,
    cost_center: Option<&str>,
    form: StatementForm,
) -> Result<Download> {
    let statements = call.app.statements(period, cost_center)?;
    let name = |extension| format!("statements-{period}.{extension}");
    match form {
        StatementForm::Xlsx => {
            let workbook = statements.workbook()?;
            Download::of(call, name("xlsx"), Download::XLSX, |out| out.write_all(&workbook))
        }
        StatementForm::Html => {
            Download::of(call, name("html"), "text/html; charset=utf-8", |out| {
                statements.write_html(&statements.bills(), out)
            })
        }
    }
}

/// The files that `export statements` puts in a folder, as a zip file.
pub fn statement_folder(
    call: &Call<'_>,
    period: Period,
    cost_center: Option<&str>,
    form: Option<StatementForm>,
) -> Result<Download> {
    let statements = call.app.statements(period, cost_center)?;
    let mut zip = ZipWriter::new(Download::new(call, format!("statements-{period}.zip"), ZIP)?);
    let failed = |error| match error {
        ZipError::Io(error) => Download::failed(error),
        other => Download::failed(other.into()),
    };
    statements.each_file(form, |name, write| {
        zip.start_file(name, SimpleFileOptions::default()).map_err(failed)?;
        write(&mut zip).map_err(Download::failed)
    })?;
    zip.finish().map_err(failed)
}

pub fn journal(call: &Call<'_>, period: Period, form: JournalForm) -> Result<Download> {
    let book = call.app.active_book()?;
    let journal = call.app.erp_journal(period, &book.accounts)?;
    let (name, format) = match form {
        JournalForm::Csv => (format!("journal-{period}.csv"), Format::Csv),
        JournalForm::Hledger => (format!("{period}.journal"), Format::Table),
    };
    Download::of(call, name, format.media_type(), |out| journal.write(form, out))
}

/// In the call's format. `sample` is a size and a seed.
pub fn evaluations(
    call: &Call<'_>,
    (period, view): (Period, View),
    filters: Filters,
    sample: Option<(usize, u64)>,
) -> Result<Download> {
    let name = format!("evaluations-{period}.{}", call.format.extension());
    let mut file = Download::new(call, name, call.format.media_type())?;
    let mut stream = EvaluationStream::new(call.format, &mut file);
    call.app.audit(period, view)?.evaluations(filters, sample, &mut |row| stream.push(row))?;
    stream.finish().map_err(Download::failed).map(|()| file)
}

pub fn bundle(call: &Call<'_>, period: Period) -> Result<Download> {
    let mut file = Download::new(call, format!("bundle-{period}.zip"), ZIP)?;
    call.app.bundle(period, &mut file, Download::failed).map(|_| file)
}

//! A month's files: the same as the API's, under the same roles and limit.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::Selection;

use super::frame::Shown;
use super::visit::Visit;
use crate::app::View;
use crate::auth::Access;
use crate::error::{Kind, Result};
use crate::http::answer::{Answer, Download};
use crate::print::{EvaluationStream, Format};

pub fn file(v: &Visit<'_>) -> Result<Shown> {
    let (period, app, call): (Period, _, _) = (v.sent.required("period")?, v.app, v.call);
    let (file, team) = (v.sent.text("file").unwrap_or_default(), v.sent.text("name"));
    // It is used only once it has matched one of the names below.
    let (name, csv) = (file.replace('.', &format!("-{period}.")), Format::Csv.media_type());
    let of_the_ledger = || call.caller.admit(app.tenant, Access::LEDGER);
    let download = match file {
        "statements.xlsx" => {
            let workbook = app.statements(period, team)?.workbook()?;
            Download::of(call, name, Download::XLSX, |out| out.write_all(&workbook))?
        }
        "statements.html" => {
            let all = app.statements(period, team)?;
            Download::of(call, name, "text/html; charset=utf-8", |out| {
                all.write_html(&all.bills(), out)
            })?
        }
        "focus.csv" => {
            let focus = app.focus(period, team)?;
            Download::of(call, name, csv, |out| focus.write(out))?
        }
        "evaluations.csv" => {
            let selection =
                Selection { line: Some(v.sent.required("line")?), ..Selection::default() };
            let view = View::of(v.sent.optional("corrected")?.unwrap_or(false));
            let mut file = Download::new(call, name, csv)?;
            let mut stream = EvaluationStream::new(Format::Csv, &mut file);
            app.audit(period, view)?.evaluations(selection, &mut |row| stream.push(row))?;
            stream.finish().map_err(Download::failed).map(|()| file)?
        }
        "journal.csv" => {
            let book = of_the_ledger().and_then(|_| app.active_book())?;
            let journal = app.erp_journal(period, &book.accounts)?;
            Download::of(call, name, csv, |out| journal.write_csv(out))?
        }
        "bundle.zip" => {
            let mut file =
                of_the_ledger().and_then(|_| Download::new(call, name, "application/zip"))?;
            app.bundle(period, &mut file, Download::failed).map(|_| file)?
        }
        _ => return Err(Kind::Missing.because("there is no such file", "check its address")),
    };
    download.reply(call).map(Shown::File)
}

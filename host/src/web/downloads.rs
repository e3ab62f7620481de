//! A month's files: the same as the API's, under the same roles and limit.

use chargebook_engine::calendar::Period;

use super::frame::Shown;
use super::visit::Visit;
use crate::app::{Filters, View};
use crate::auth::Access;
use crate::error::{Kind, Result};
use crate::export::{JournalForm, StatementForm};
use crate::http::answer::Answer;
use crate::http::downloads;

pub fn file(v: &Visit<'_>) -> Result<Shown> {
    let (period, team, call): (Period, _, _) =
        (v.sent.required("period")?, v.sent.text("name"), v.call);
    let of_the_ledger = || call.caller.admit(v.app.tenant, Access::LEDGER);
    let download = match v.sent.text("file").unwrap_or_default() {
        "statements.xlsx" => downloads::statements(call, period, team, StatementForm::Xlsx),
        "statements.html" => downloads::statements(call, period, team, StatementForm::Html),
        "focus.csv" => downloads::focus(call, period, team),
        "evaluations.csv" => {
            let filters = Filters { line: Some(v.sent.required("line")?), ..Filters::default() };
            let view = View::of(v.sent.optional("corrected")?.unwrap_or(false));
            downloads::evaluations(call, (period, view), filters, None)
        }
        "journal.csv" => {
            of_the_ledger().and_then(|_| downloads::journal(call, period, JournalForm::Csv))
        }
        "bundle.zip" => of_the_ledger().and_then(|_| downloads::bundle(call, period)),
        _ => Err(Kind::Missing.because("there is no such file", "check its address")),
    };
    download?.reply(call).map(Shown::File)
}

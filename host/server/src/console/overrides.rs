//! A month's entries and overrides, with their approval, and its samples.

use askama::Template;
use chargebook_app::audit::overrides::{GetOverrides, UnapprovedRow};
use chargebook_app::billing::second_person::ApproveOverrides;
use chargebook_app::operation::Operation;
use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_report::OverrideRow;

use super::pager::{self, Pager};
use super::show;
use super::shown::Shown;
use super::visit::Visit;

struct OverrideList<'a> {
    /// The list's id in the page, and the field that holds its page number.
    id: &'static str,
    title: &'static str,
    rows: &'a [OverrideRow],
    pager: Pager,
}

#[derive(Template)]
#[template(path = "console/overrides.html")]
struct OverridesPage<'a> {
    visit: &'a Visit<'a>,
    period: Period,
    lists: [OverrideList<'a>; 2],
    unapproved: Vec<UnapprovedRow>,
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let period = visit.sent.required("period")?;
    let found = visit.app.perform(GetOverrides { period })?;
    let (entries, others): (Vec<_>, Vec<_>) =
        found.overrides.into_iter().partition(|row| row.leaf.kind == "entry");
    let list = |id, title, all| {
        pager::slice(visit, id, all).map(|(rows, pager)| OverrideList { id, title, rows, pager })
    };
    let lists = [
        list("entries", "Manual entries and dispute credits", &entries)?,
        list("others", "Voids, amendments, tables, reprices and changes after the close", &others)?,
    ];
    let page = OverridesPage { visit, period, lists, unapproved: found.unapproved };
    Shown::page("Audit", format!("Overrides of {}", show::month(period)), &page)
}

pub fn approve(visit: &Visit<'_>) -> Result<Shown> {
    let period = visit.sent.required("period")?;
    visit.app.perform(ApproveOverrides {
        period,
        of: visit.sent.required("of")?,
        through: visit.sent.required("through")?,
        reason: visit.sent.optional_reason()?,
    })?;
    Ok(visit.go(format_args!("/months/{period}/overrides")))
}

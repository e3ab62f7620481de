//! A month's roll-forward of assets.

use askama::Template;
use chargebook_app::insight::assets::GetAssets;
use chargebook_base::error::Result;
use chargebook_report::{AssetRow, RollForward};

use super::pager::{self, Pager};
use super::show;
use super::shown::Shown;
use super::visit::Visit;

#[derive(Template)]
#[template(path = "console/assets.html")]
struct AssetsPage<'a> {
    visit: &'a Visit<'a>,
    report: &'a RollForward,
    rows: &'a [AssetRow],
    pager: Pager,
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let report = &visit.app.perform(GetAssets { period: visit.sent.required("period")? })?;
    let (rows, pager) = pager::slice(visit, "assets", &report.assets)?;
    let title = format!("Assets of {}", show::month(report.period));
    Shown::page("Month", title, &AssetsPage { visit, report, rows, pager })
}

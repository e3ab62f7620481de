//! Uploads of one file: usage, other facts, or a supplier's signed invoice.

use askama::Template;
use chargebook_app::facts::ingest::Ingest;
use chargebook_app::facts::sent_files::SheetKind;
use chargebook_app::facts::supplier_invoice::ImportInvoice;
use chargebook_app::facts::upload::sources::{GivingSource, supplier_invoices, uploads};
use chargebook_app::facts::upload::{FOLDER, SheetUpload};
use chargebook_base::error::{Kind, Problem, Result};
use chargebook_format::rules::MAX_NAME_BYTES;
use chargebook_format::words::count;
use chargebook_report::ChangeRow;

use super::{FormMenu, TAB, menu, typed};
use crate::console::multipart::UploadedFile;
use crate::console::pager::{self, Pager};
use crate::console::refused::{Refused, in_form_words};
use crate::console::show;
use crate::console::shown::Shown;
use crate::console::visit::Visit;

#[derive(Clone, Copy)]
enum Content {
    Usage,
    Sheet(SheetKind),
    Invoice,
}

pub struct UploadForm {
    pub path: &'static str,
    pub title: &'static str,
    content: Content,
    /// The columns that a file needs.
    columns: &'static str,
}

const fn sheet(
    path: &'static str,
    title: &'static str,
    kind: SheetKind,
    columns: &'static str,
) -> UploadForm {
    UploadForm { path, title, content: Content::Sheet(kind), columns }
}

pub const FORMS: &[UploadForm] = &[
    UploadForm {
        path: "usage",
        title: "Usage",
        content: Content::Usage,
        columns: "id, start, end, sku",
    },
    sheet("costs", "Costs", SheetKind::Costs, "period, pool, amount"),
    sheet("drivers", "Drivers", SheetKind::Drivers, "driver, cost_center, value, period"),
    sheet("capacity", "Capacity", SheetKind::Capacity, "sku, gpus, from"),
    sheet("assets", "Assets", SheetKind::Assets, "asset, pool, cost, in_service, life_months"),
    sheet("exchange-rates", "Exchange rates", SheetKind::ExchangeRates, "date, from, to, rate"),
    sheet("credits", "Credits", SheetKind::Credits, "credit, cost_center, amount, from"),
    UploadForm {
        path: "invoice",
        title: "Supplier's invoice",
        content: Content::Invoice,
        columns: "",
    },
];

/// What an accepted file did.
struct Stored {
    summary: String,
    changes: Vec<ChangeRow>,
}

#[derive(Template)]
#[template(path = "console/upload.html")]
struct UploadPage<'a> {
    visit: &'a Visit<'a>,
    menu: FormMenu,
    form: &'a UploadForm,
    refused: &'a Refused,
    stored: Option<Stored>,
    warnings: Vec<String>,
    earlier: &'a [GivingSource],
    pager: Pager,
}

impl UploadPage<'_> {
    /// A box stays ticked only for a form that was refused.
    fn is_ticked(&self, field: &str) -> bool {
        self.stored.is_none() && self.visit.sent.is_ticked(field)
    }

    fn reason(&self) -> &str {
        if self.stored.is_none() { typed(self.visit, "reason") } else { "" }
    }

    fn may_add_up(&self) -> bool {
        matches!(self.form.content, Content::Sheet(SheetKind::Costs | SheetKind::Capacity))
    }
}

fn asked_form(visit: &Visit<'_>) -> Result<&'static UploadForm> {
    let found = FORMS.iter().find(|form| form.path == typed(visit, "kind"));
    found.ok_or_else(|| Kind::Missing.because("there is no such page", "check its address"))
}

fn draw(visit: &Visit<'_>, refused: &Refused, stored: Option<Stored>) -> Result<Shown> {
    let form = asked_form(visit)?;
    let all = match form.content {
        Content::Usage => Vec::new(),
        Content::Sheet(kind) => uploads(visit.app, kind)?,
        Content::Invoice => supplier_invoices(visit.app)?,
    };
    let (earlier, pager) = pager::slice(visit, "earlier", &all)?;
    let warnings = visit.call.deadline.warnings().iter().map(|it| in_form_words(it)).collect();
    let menu = menu(visit, form.title);
    let page = UploadPage { visit, menu, form, refused, stored, warnings, earlier, pager };
    Ok(refused.answer(Shown::page(TAB, form.title, &page)?))
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    draw(visit, &Refused::default(), None)
}

/// A file that comes twice is taken in once, so the answer is a page, and needs no redirect.
pub fn send(visit: &Visit<'_>) -> Result<Shown> {
    match store(visit) {
        Ok(stored) => draw(visit, &Refused::default(), Some(stored)),
        Err(error) => draw(visit, &Refused::of(error)?, None),
    }
}

fn store(visit: &Visit<'_>) -> Result<Stored> {
    let content = asked_form(visit)?.content;
    let file = visit.sent.file.as_ref().filter(|file| !file.name.is_empty());
    let file = file.ok_or_else(|| Problem::new("no file was chosen", "choose one"))?;
    // The name becomes that of a source.
    let max_name_bytes = MAX_NAME_BYTES - FOLDER.len();
    if file.name.len() > max_name_bytes {
        let cause = format!("the file's name is longer than {max_name_bytes} bytes");
        return Err(Problem::new(cause, "give the file a shorter name").into());
    }
    match content {
        Content::Usage => store_usage(visit, file),
        Content::Sheet(kind) => store_sheet(visit, kind, file),
        Content::Invoice => store_invoice(visit, file),
    }
}

/// The records only add, so a later file of the same name withdraws nothing.
fn store_usage(visit: &Visit<'_>, file: &UploadedFile) -> Result<Stored> {
    let source = format!("{FOLDER}{}", file.name);
    let ingested = visit.app.perform(Ingest {
        source: Some(source.clone()),
        amend: visit.sent.is_ticked("amend"),
        restore: visit.sent.is_ticked("restore"),
        file: Some(false),
        reason: visit.sent.optional_reason()?,
        upload: file.path.to_path_buf(),
        ..Ingest::default()
    })?;
    let summary = match ingested.loaded.first() {
        None => format!("`{source}` is stored already, and nothing was changed"),
        Some(intake) => {
            visit.call.service.metrics.records.inc_by(intake.added);
            format!(
                "stored `{source}`: {} added, {} amended, {} stored already and {} left void",
                count(intake.added, "record"),
                show::number(intake.amended),
                show::number(intake.repeated),
                show::number(intake.still_void)
            )
        }
    };
    Ok(Stored { summary, changes: Vec::new() })
}

fn store_sheet(visit: &Visit<'_>, kind: SheetKind, file: &UploadedFile) -> Result<Stored> {
    let upload = SheetUpload {
        kind,
        name: &file.name,
        path: &file.path,
        replaces: visit.sent.is_ticked("replaces"),
        adds: visit.sent.is_ticked("adds"),
        reason: visit.sent.optional_reason()?,
    };
    let changes = upload.store(visit.app)?;
    let summary = if changes.is_empty() {
        format!("`{}` has no row that is new", file.name)
    } else {
        format!("stored `{}`", file.name)
    };
    Ok(Stored { summary, changes })
}

fn store_invoice(visit: &Visit<'_>, file: &UploadedFile) -> Result<Stored> {
    let request =
        ImportInvoice { dry_run: false, file: (file.name.clone(), file.path.to_path_buf()) };
    let imported = visit.app.perform(request)?;
    let invoice = &imported.invoice;
    let summary = format!(
        "{} from `{}` {} as a cost of pool `{}` in {}: {} {} net",
        show::or_blank(&invoice.number),
        imported.supplier,
        if imported.repeated { "was booked already" } else { "is booked" },
        imported.pool,
        show::month(invoice.period),
        show::amount(invoice.net),
        invoice.currency
    );
    Ok(Stored { summary: format!("invoice {summary}"), changes: Vec::new() })
}

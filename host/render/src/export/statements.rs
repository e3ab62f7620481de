//! A period's statements as files: a workbook, and a printable page for each cost center.

use std::io::{self, Write};

use chargebook_app::audit::export::{StatementForm, Statements};
use chargebook_base::error::Result;

use super::text::slug;
use super::{html, workbook};

/// Writes a file's content.
pub type Writing<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

pub struct StatementFiles(pub Statements);

impl StatementFiles {
    pub fn workbook(&self) -> Result<Vec<u8>> {
        workbook::workbook(&self.0)
    }

    /// One document, in which each cost center's statement starts a page.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        html::write_bills(&self.0, &self.0.statement.bills(&self.0.currency), out)
    }

    /// Gives `save` each file of a folder, with its name: the workbook and each cost center's
    /// statement, or only those of one form. Returns how many.
    pub fn each_file(
        &self,
        form: Option<StatementForm>,
        mut save: impl FnMut(&str, Writing<'_>) -> Result<()>,
    ) -> Result<usize> {
        let period = self.0.statement.period;
        let mut file_count = 0;
        if form != Some(StatementForm::Html) {
            let workbook = self.workbook()?;
            save(&format!("{period}.xlsx"), &|out| out.write_all(&workbook))?;
            file_count += 1;
        }
        if form != Some(StatementForm::Xlsx) {
            for bill in &self.0.statement.bills(&self.0.currency) {
                let name = format!("{period}-{}.html", slug(&bill.center.name));
                save(&name, &|out| html::write_bills(&self.0, std::slice::from_ref(bill), out))?;
                file_count += 1;
            }
        }
        Ok(file_count)
    }
}

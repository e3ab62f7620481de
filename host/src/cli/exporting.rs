//! `export`: to standard output, or to a file that appears whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use chargebook_engine::words::count;
use clap::{Args, Subcommand};

use super::args::{Month, Only};
use super::session::{Missing, Session};
use crate::book::Book;
use crate::error::{Error, Problem, Result};
use crate::export::{JournalForm, StatementForm, Writing};
use crate::print::delivered;

#[derive(Subcommand)]
pub enum Export {
    /// Charges as FOCUS 1.2 CSV, for FinOps tools
    Focus {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        only: Only,
    },
    /// Balanced entries for a general ledger
    Journal {
        #[command(flatten)]
        target: Target,
        /// The format [default: hledger for a .journal or .hledger file, else csv]
        #[arg(long = "as", value_enum, value_name = "FORMAT")]
        form: Option<JournalForm>,
    },
    /// A workbook, or a printable statement for each cost center; with -o FOLDER, both
    Statements {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        only: Only,
        /// The format [default: html for a .html file, both for a folder, else xlsx]
        #[arg(long = "as", value_enum, value_name = "FORMAT")]
        form: Option<StatementForm>,
    },
}

#[derive(Args)]
pub struct Target {
    #[command(flatten)]
    pub month: Month,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
}

fn buffered(out: impl Write, write: Writing<'_>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out).and_then(|()| out.flush())
}

/// The file appears whole or not at all. One that is replaced keeps its permissions, and a link
/// keeps pointing at it.
pub fn replace<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let failed = Error::io("write", path);
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let before = real.metadata().ok();
    if before.as_ref().is_some_and(|before| !before.is_file()) {
        let problem = Problem::new("it is a folder, a pipe or a device", "name a file");
        return Err(problem.in_file(path.display().to_string()).into());
    }
    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.tempfile_in(folder.unwrap_or(Path::new("."))).map_err(&failed)?;
    if let Some(before) = before {
        file.as_file().set_permissions(before.permissions()).map_err(&failed)?;
    }
    let filled = fill(file.as_file())?;
    file.as_file().sync_all().map_err(&failed)?;
    file.persist(real).map(|_| filled).map_err(|refused| failed(refused.error))
}

pub fn save(path: &Path, write: Writing<'_>) -> Result<()> {
    replace(path, |file| buffered(file, write).map_err(Error::io("write", path)))
}

impl Target {
    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn ends_in(&self, extensions: &[&str]) -> bool {
        let extension = self.path().and_then(Path::extension);
        extension.is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
    }

    pub fn journal_form(&self, asked: Option<JournalForm>) -> JournalForm {
        let implied = self.ends_in(&["journal", "hledger"]).then_some(JournalForm::Hledger);
        asked.or(implied).unwrap_or_default()
    }

    pub fn statement_form(&self, asked: Option<StatementForm>) -> StatementForm {
        let implied = self.ends_in(&["html", "htm"]).then_some(StatementForm::Html);
        asked.or(implied).unwrap_or_default()
    }

    pub fn folder(&self) -> Option<&Path> {
        let is_new = |path: &Path| {
            !path.exists()
                && (path.extension().is_none()
                    || path.to_string_lossy().ends_with(std::path::is_separator))
        };
        self.path().filter(|path| path.is_dir() || is_new(path))
    }

    pub fn send(&self, session: &Session<'_>, is_binary: bool, write: Writing<'_>) -> Result<()> {
        session.terminal.clear();
        let fits = |out: &dyn IsTerminal| match is_binary && out.is_terminal() {
            true => Err(Error::new(
                "a workbook cannot be shown on a terminal",
                "give -o FILE.xlsx, or -o FOLDER for the printable statements too",
            )),
            false => Ok(()),
        };
        let Some(path) = self.path() else {
            fits(&io::stdout())?;
            return delivered(buffered(io::stdout().lock(), write));
        };
        // A pipe or a device is written to, and not replaced.
        if path.exists() && !path.is_file() {
            let failed = Error::io("write", path);
            let file = File::options().write(true).open(path).map_err(&failed)?;
            return fits(&file).and_then(|()| buffered(&file, write).map_err(failed));
        }
        save(path, write)?;
        session.terminal.say(&format!("Wrote {}", path.display()));
        Ok(())
    }
}

/// `each_file` saves the files by their names, and returns how many they are.
pub fn fill_folder(
    session: &Session<'_>,
    folder: &Path,
    each_file: impl FnOnce(&dyn Fn(&str, Writing<'_>) -> Result<()>) -> Result<usize>,
) -> Result<()> {
    let create = || std::fs::create_dir_all(folder).map_err(Error::io("create", folder));
    let files = each_file(&|name, write| create().and_then(|()| save(&folder.join(name), write)))?;
    create()?;
    session.terminal.say(&format!("Wrote {} in {}", count(files, "file"), folder.display()));
    Ok(())
}

pub fn export(session: &Session<'_>, export: Export) -> Result<()> {
    match export {
        Export::Focus { target, only } => {
            let focus = session.app(Missing::Refuse, |app| {
                app.focus(target.month.period, only.cost_center.as_deref())
            })?;
            target.send(session, false, &|out| focus.write(out))
        }
        Export::Journal { target, form } => {
            let book = Book::open(&session.options.book)?;
            let journal = session
                .app(Missing::Refuse, |app| app.erp_journal(target.month.period, &book.accounts))?;
            target.send(session, false, &|out| journal.write(target.journal_form(form), out))
        }
        Export::Statements { target, only, form } => {
            let statements = session.app(Missing::Refuse, |app| {
                app.statements(target.month.period, only.cost_center.as_deref())
            })?;
            if let Some(folder) = target.folder() {
                return fill_folder(session, folder, |save| statements.each_file(form, save));
            }
            if target.statement_form(form) == StatementForm::Html {
                return target
                    .send(session, false, &|out| statements.write_html(&statements.bills(), out));
            }
            let workbook = statements.workbook()?;
            target.send(session, true, &|out| out.write_all(&workbook))
        }
    }
}

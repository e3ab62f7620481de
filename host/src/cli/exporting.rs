//! `export`: to standard output, or to a file that appears whole or not at all.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use chargebook_engine::words::count;
use clap::{Args, Subcommand, ValueEnum};

use super::args::Month;
use super::print::delivered;
use super::session::{Missing, Session};
use crate::book::Book;
use crate::error::{Error, Result};
use crate::export::Statements;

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

#[derive(Args)]
pub struct Only {
    /// Only this cost center and all below it
    #[arg(long, value_name = "NAME")]
    pub cost_center: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum JournalForm {
    Csv,
    Hledger,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum StatementForm {
    Xlsx,
    Html,
}

type Writing<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

fn buffered(out: impl Write, write: Writing<'_>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out).and_then(|()| out.flush())
}

/// A file that is replaced keeps its permissions, and a link keeps pointing at it.
pub fn replace(path: &Path, write: Writing<'_>) -> io::Result<()> {
    if path.exists() && !path.is_file() {
        return buffered(std::fs::File::options().write(true).open(path)?, write);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.tempfile_in(folder.unwrap_or(Path::new(".")))?;
    if let Ok(before) = path.metadata() {
        file.as_file().set_permissions(before.permissions())?;
    }
    buffered(file.as_file(), write)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

impl Target {
    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub fn ends_in(&self, extensions: &[&str]) -> bool {
        let extension = self.path().and_then(Path::extension);
        extension.is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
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
        let failed = Error::io("write", path);
        // A pipe or a device is written to, and not replaced.
        if path.exists() && !path.is_file() {
            let file = std::fs::File::options().write(true).open(path).map_err(&failed)?;
            return fits(&file).and_then(|()| buffered(&file, write).map_err(failed));
        }
        replace(path, write).map_err(failed)?;
        session.terminal.say(&format!("Wrote {}", path.display()));
        Ok(())
    }
}

fn fill_folder(
    session: &Session<'_>,
    folder: &Path,
    statements: &Statements,
    form: Option<StatementForm>,
) -> Result<()> {
    let workbook =
        (form != Some(StatementForm::Html)).then(|| statements.workbook()).transpose()?;
    let bills = if form == Some(StatementForm::Xlsx) { Vec::new() } else { statements.bills() };
    std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    let save = |bill, write: Writing<'_>| {
        let path = folder.join(statements.file_name(bill));
        replace(&path, write).map_err(Error::io("write", &path))
    };
    workbook.iter().try_for_each(|bytes| save(None, &|out| out.write_all(bytes)))?;
    for bill in bills.chunks(1) {
        save(bill.first(), &|out| statements.write_html(bill, out))?;
    }
    let files = count(bills.len() + workbook.iter().len(), "file");
    session.terminal.say(&format!("Wrote {files} in {}", folder.display()));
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
            match form.or(target.ends_in(&["journal", "hledger"]).then_some(JournalForm::Hledger)) {
                Some(JournalForm::Hledger) => {
                    target.send(session, false, &|out| journal.write_hledger(out))
                }
                _ => target.send(session, false, &|out| journal.write_csv(out)),
            }
        }
        Export::Statements { target, only, form } => {
            let statements = session.app(Missing::Refuse, |app| {
                app.statements(target.month.period, only.cost_center.as_deref())
            })?;
            if let Some(folder) = target.folder() {
                return fill_folder(session, folder, &statements, form);
            }
            if form.map_or(target.ends_in(&["html", "htm"]), |form| form == StatementForm::Html) {
                return target
                    .send(session, false, &|out| statements.write_html(&statements.bills(), out));
            }
            let workbook = statements.workbook()?;
            target.send(session, true, &|out| out.write_all(&workbook))
        }
    }
}

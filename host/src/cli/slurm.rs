//! `import sacct`.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::collecting::{Storing, print_rows};
use super::session::{Missing, Session};
use crate::app::slurm::preview;
use crate::book::Book;
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Sacct {
    /// What `sacct -a -X -D -P` wrote, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub storing: Storing,
}

pub fn import(session: &Session<'_>, Sacct { file, storing }: Sacct) -> Result<()> {
    let book = Book::open(&session.options.book)?;
    let (name, input): (_, Box<dyn Read>) = if file == Path::new("-") {
        ("stdin".to_owned(), Box::new(std::io::stdin()))
    } else {
        let opened = std::fs::File::open(session.input_path(&file));
        (file.display().to_string(), Box::new(opened.map_err(Error::io("read", &file))?))
    };
    if storing.dry_run {
        return print_rows(session, preview(&book, &name, input, session.terminal)?);
    }
    let manner = storing.amend.manner();
    session
        .print(&session.app(Missing::Create, |app| app.import_sacct(&book, &name, input, manner))?)
}

//! The paths that a user types, and the command line that they can paste.

use std::path::{Path, PathBuf};

use chargebook_import::files::InputFile;
use chargebook_render::print::shell_word;

use super::Session;

impl Session<'_> {
    /// A file that the user named: from where they are, or else from the book.
    pub fn input_path(&self, path: &Path) -> PathBuf {
        let in_book = self.options.book.join(path);
        if !path.exists() && in_book.exists() { in_book } else { path.to_owned() }
    }

    /// Like `input_path`, with the name that the file has as a source of facts.
    pub fn input_file(&self, path: &Path) -> InputFile {
        InputFile::new(&self.options.book, &self.input_path(path))
    }

    /// How to call Chargebook on this book, for a command that the reader may paste.
    pub fn command(&self) -> String {
        let on_path = std::env::var_os("PATH").is_some_and(|path| {
            std::env::split_paths(&path).any(|folder| folder.join("chargebook").is_file())
        });
        let program = std::env::args_os()
            .next()
            .filter(|_| !on_path)
            .map_or("chargebook".into(), |program| program.to_string_lossy().into_owned());
        let book = self.options.book.to_string_lossy();
        let program = shell_word(&program);
        if book == "." { program } else { format!("{program} -C {}", shell_word(&book)) }
    }
}

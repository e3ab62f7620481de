//! A book in a temporary folder, whose files are read in this process.

use chargebook_base::error::Result;
use chargebook_book::{Book, FILE_NAME};
use tempfile::TempDir;

use crate::outcome::Outcome;

/// The keys that every book needs, on three lines.
pub const HEAD: &str = "tenant = \"acme\"\ncurrency = \"USD\"\ntimezone = \"UTC\"\n";

const INPUTS: &str =
    "[inputs]\nusage = \"usage/*\"\ncosts = \"costs*\"\n[cost_centers]\na = {}\nb = {}\n";

/// A book that has no folder, with `keys` after `HEAD`.
pub fn book_with(keys: &str) -> Result<Book> {
    Book::of_text(&format!("{HEAD}{keys}"))
}

pub struct Folder(TempDir);

impl Folder {
    /// A book with the cost centers `a` and `b`, which reads `usage/*` and `costs*`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(folder.0.path().join("usage")).unwrap();
        folder.write(FILE_NAME, format!("{HEAD}{INPUTS}"));
        folder
    }

    pub fn with_usage(bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write("usage/usage.csv", bytes);
        folder
    }

    pub fn with_costs(bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write("costs", bytes);
        folder
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
        self
    }

    /// The text of `book.toml`.
    pub fn text(&self) -> String {
        std::fs::read_to_string(self.0.path().join(FILE_NAME)).unwrap()
    }

    pub fn add_at_top(&self, keys: &str) -> &Self {
        self.write(FILE_NAME, format!("{keys}\n{}", self.text()))
    }

    pub fn add_at_end(&self, keys: &str) -> &Self {
        self.write(FILE_NAME, format!("{}\n{keys}\n", self.text()))
    }

    /// Adds an entry under `[[files]]`.
    pub fn add_entry(&self, path: &str, settings: &str) -> &Self {
        self.add_at_end(&format!("[[files]]\npath = \"{path}\"\n{settings}"))
    }

    pub fn open(&self) -> Result<Book> {
        Book::open(self.0.path())
    }

    /// Reads the files of the book, which must itself be sound.
    pub fn read(&self) -> Outcome {
        let book = self.open().unwrap();
        Outcome::of(&book.inputs().unwrap(), &book.rules, &book.file_settings())
    }
}

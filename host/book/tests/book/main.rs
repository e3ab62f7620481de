//! What `book.toml` is read as, and what its settings do to the files that it names. All the data
//! here is made up.

#![cfg(test)]

mod costs;
mod dialects;
#[expect(dead_code, reason = "some of it serves only the tests of the importer")]
#[path = "../../../import/tests/saved_files/support/forms.rs"]
mod forms;
mod mapping;
#[path = "../../../import/tests/saved_files/support/outcome.rs"]
mod outcome;
mod rules;
mod settings;
mod support;

//! Looks at a module without running it.

use std::path::Path;

use chargebook_app::rules::modules::Module;
use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::files::read_at_most;
use chargebook_book::standard;
use chargebook_format::words::suggest;
use chargebook_sandbox::{Admitted, limits};

use super::source::Source;

/// `name` is a standard policy, or a file here or in `book`.
pub fn admit(name: &str, book: &Path) -> Result<Admitted> {
    let path = if Path::new(name).exists() { name.into() } else { book.join(name) };
    let admitted = match standard::module(name) {
        Some(bytes) => Admitted::new(bytes),
        None if path.is_file() || name.ends_with(".wasm") => Admitted::new(
            &read_at_most(&path, limits::MODULE_BYTES).map_err(Error::io("read", &path))?,
        ),
        None => {
            return Err(Error::new(
                format!("there is no standard policy `{name}`"),
                suggest(name, standard::names(), "name a .wasm file"),
            ));
        }
    };
    Ok(admitted.map_err(|refusal| {
        Problem::new(format!("it is refused: {refusal}"), refusal.remedy).in_file(name)
    })?)
}

pub fn check_source(module: &Module, folder: &Path) -> Result<()> {
    let digest = Source::read(folder)?.digest.to_string();
    if module.source.as_ref() == Some(&digest) {
        return Ok(());
    }
    let cause = format!(
        "it was not built from the source in {}, whose digest is {digest}",
        folder.display()
    );
    Err(Problem::new(cause, "build it again, or look for the revision that it was built from")
        .in_file(&module.path)
        .into())
}

//! Modules that are sent to the service, and books whose steps name them.

use std::collections::BTreeMap;

use chargebook_engine::blob::Blob;
use chargebook_engine::rules::{Rules, name_fault};
use chargebook_engine::sandbox::{Admitted, Refusal};

use super::App;
use crate::authoring::inspect::Module;
use crate::book::Book;
use crate::error::{Problem, Result};
use crate::store::Keep;

impl App<'_> {
    /// The name is only a label, which a step's `policy` can give.
    pub fn upload_module(&self, name: &str, bytes: &[u8]) -> Result<Module> {
        if name_fault(name).is_some() || !name.ends_with(".wasm") {
            let remedy = "name it as a step's `policy` does, such as policies/mine.wasm";
            return Err(Problem::new("it is not a name that ends in .wasm", remedy)
                .of_field("name")
                .into());
        }
        let refused = |refusal: Refusal| {
            Problem::new(format!("it is refused: {refusal}"), refusal.remedy).in_file(name)
        };
        let module = Admitted::new(bytes).map_err(refused)?;
        self.runtime.policy(&module)?;
        let blob = Blob::pack(bytes)?;
        self.write(|db| {
            db.enrol()?;
            db.put_blob(&blob, Keep::Input)?;
            db.set_upload(self.actor, name, blob.hash)
        })?;
        Ok(Module::of(&module, name))
    }

    /// Each of its modules is the one in force, unless it `takes` what this person sent under that name.
    pub(super) fn sent_book(&self, text: &str, takes: impl Fn(&str) -> bool) -> Result<Book> {
        let book = Book::of_text(text)?;
        if book.rules.tenant != self.tenant {
            return Err(book.mistake(
                "tenant",
                format!("it is not `{}`", self.tenant),
                "send it to its own tenant",
            ));
        }
        let modules = self.read(|db| {
            let active = db.latest_rules()?.map(|rules| db.document::<Rules>(rules)).transpose()?;
            let mut known: BTreeMap<_, _> = active
                .into_iter()
                .flat_map(|rules| rules.steps)
                .map(|step| (step.policy, step.module))
                .collect();
            known.extend(db.uploads(self.actor)?.into_iter().filter(|(name, _)| takes(name)));
            let named = book.own_modules().into_iter().filter_map(|name| known.get_key_value(name));
            named.map(|(name, hash)| Ok((name.clone(), db.blob(*hash)?.unpack()?))).collect()
        })?;
        Ok(book.with_modules(modules))
    }
}

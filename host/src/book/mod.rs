//! A book: the folder with `book.toml`, and the modules and files that it names.

pub mod accounts;
mod budgets;
pub mod collectors;
pub mod document;
mod inputs;
mod mapping;
pub mod params;
pub mod reading;
pub mod rules;
pub mod unit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use chargebook_engine::blob::Hash;
use chargebook_engine::rules::{Rules, Step};
use chargebook_engine::run::Compiler;
use chargebook_engine::sandbox::{Admitted, limits};
use chargebook_engine::words::suggest;
use chargebook_sdk::abi::Stage;

use self::document::{Checked, Document, Mistake, Node, Value};
pub use self::inputs::{InputFile, Inputs};
use crate::error::{Error, Problem, Result};
use crate::files::read_at_most;
use crate::modules::standard;

pub const FILE_NAME: &str = "book.toml";

pub struct Book {
    folder: PathBuf,
    /// For a book that has no folder: its modules, by the names that its steps give them.
    sent: Option<BTreeMap<String, Vec<u8>>>,
    document: Document,
    /// Its steps have no module or parameters yet: see [`Book::resolve`].
    pub rules: Rules,
    // These decide no amount, so they are outside the rules and their hash.
    pub accounts: accounts::Accounts,
    pub budgets: budgets::Budgets,
    pub collectors: collectors::Collectors,
    pub reading: reading::Reading,
}

fn document(folder: &Path) -> Result<Document> {
    let path = folder.join(FILE_NAME);
    if !path.exists() {
        let remedy = "name the book's folder with -C, start one with `chargebook init DIR`, or try `chargebook demo`";
        return Err(Problem::new("there is no such file", remedy)
            .in_file(path.display().to_string())
            .into());
    }
    Document::read(&path, FILE_NAME)
}

/// The book's tenant alone, so that what is stored can be read while the rest is being edited.
pub fn tenant(folder: &Path) -> Result<String> {
    let document = document(folder)?;
    Ok(rules::tenant(&document.root).map_err(|mistake| document.problem(mistake))?)
}

fn refusal(document: &Document, mistakes: Vec<Mistake>) -> Error {
    let mut problems: Vec<Problem> =
        mistakes.into_iter().take(100).map(|mistake| document.problem(mistake)).collect();
    problems.sort();
    problems.into()
}

/// `replaces` may be written among an adjust policy's parameters too. Returns the others.
fn lift_replaces(
    params: Option<&Node>,
    module: &Admitted,
    step: &mut Step,
) -> Checked<Option<Node>> {
    let manifest = module.manifest();
    let is_the_engines = manifest.stage == Stage::Adjust
        && manifest.params["properties"]["replaces"].is_null()
        && (standard::module(&step.policy).is_some()
            || manifest.reads.iter().any(|read| read == "bucket.list_price"));
    let Some(replaces) =
        params.and_then(|params| params.get("replaces")).filter(|_| is_the_engines)
    else {
        return Ok(params.cloned());
    };
    if !step.replaces.is_empty() {
        return Err(replaces.mistake("the step has `replaces` twice", "remove this one"));
    }
    step.replaces = rules::replaces(replaces)?;
    let mut others = params.cloned();
    if let Some(Node { value: Value::Table(entries), .. }) = &mut others {
        entries.retain(|entry| entry.key != "replaces");
    }
    Ok(others)
}

impl Book {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::of(folder, document(folder)?)
    }

    fn of(folder: &Path, document: Document) -> Result<Self> {
        let rules = rules::read(&document.root).map_err(|mistakes| refusal(&document, mistakes))?;
        let (root, refuse) = (&document.root, |mistake| refusal(&document, vec![mistake]));
        let accounts = accounts::Accounts::read(root, &rules).map_err(refuse)?;
        let budgets = budgets::Budgets::read(root, &rules).map_err(refuse)?;
        let collectors = collectors::Collectors::read(root, &rules).map_err(refuse)?;
        let reading = reading::Reading::read(root, &rules).map_err(refuse)?;
        Ok(Self {
            folder: folder.to_owned(),
            sent: None,
            document,
            rules,
            accounts,
            budgets,
            collectors,
            reading,
        })
    }

    /// A book that was sent or stored. Nothing in it is ever taken for a path.
    pub fn of_text(text: &str) -> Result<Self> {
        let document = Document::parse(FILE_NAME, text.trim_start_matches('\u{feff}'))?;
        Ok(Self { sent: Some(BTreeMap::new()), ..Self::of(Path::new(""), document)? })
    }

    #[must_use]
    pub fn with_modules(self, modules: BTreeMap<String, Vec<u8>>) -> Self {
        Self { sent: Some(modules), ..self }
    }

    pub fn text(&self) -> &str {
        &self.document.text
    }

    /// The names that its steps give to modules other than standard ones.
    pub fn own_modules(&self) -> BTreeSet<&str> {
        let policies = self.rules.steps.iter().map(|step| step.policy.as_str());
        policies.filter(|policy| policy.ends_with(".wasm")).collect()
    }

    /// Other rules for the tenant of `book`, from a file of any name.
    pub fn open_file(path: &Path, book: &Self) -> Result<Self> {
        let other = Self::of(
            path.parent().unwrap_or(path),
            Document::read(path, &path.display().to_string())?,
        )?;
        if other.rules.tenant != book.rules.tenant {
            return Err(other.mistake(
                "tenant",
                format!("it is not this book's tenant, `{}`", book.rules.tenant),
                "name rules of the same tenant",
            ));
        }
        Ok(other)
    }

    /// A refusal that points at one of the file's first keys.
    pub fn mistake(&self, key: &str, cause: String, remedy: &str) -> Error {
        let root = &self.document.root;
        self.document.problem(root.get(key).unwrap_or(root).mistake(cause, remedy)).into()
    }

    pub fn inputs(&self) -> Result<Inputs> {
        Inputs::find(&self.folder, self.document.root.get("inputs").filter(|_| self.sent.is_none()))
            .map_err(|mistake| self.document.problem(mistake).into())
    }

    /// The rules with each step's module and parameters, and those modules. A standard policy is
    /// the module that `pinned` gives for it, or else this release's.
    pub fn resolve(
        &self,
        pinned: &BTreeMap<String, Vec<u8>>,
        compiler: &dyn Compiler,
    ) -> Result<(Rules, BTreeMap<Hash, Admitted>)> {
        let (mut rules, mut mistakes) = (self.rules.clone(), Vec::new());
        let mut modules: BTreeMap<String, Admitted> = BTreeMap::new();
        for (step, node) in
            rules.steps.iter_mut().zip(self.document.root.get("step").map_or(&[][..], Node::items))
        {
            let mut fill_in = || {
                if !modules.contains_key(&step.policy) {
                    modules.insert(
                        step.policy.clone(),
                        self.module(node.required("policy", "")?, pinned, compiler)?,
                    );
                }
                let module = &modules[&step.policy];
                step.module = module.hash();
                let params = lift_replaces(node.get("params"), module, step)?;
                step.params = params::to_json(params.as_ref(), &module.manifest().params)?;
                Ok(())
            };
            mistakes.extend(fill_in().err());
        }
        if !mistakes.is_empty() {
            return Err(refusal(&self.document, mistakes));
        }
        Ok((rules, modules.into_values().map(|module| (module.hash(), module)).collect()))
    }

    fn module(
        &self,
        node: &Node,
        pinned: &BTreeMap<String, Vec<u8>>,
        compiler: &dyn Compiler,
    ) -> Checked<Admitted> {
        let name = node.text()?;
        let admitted = match pinned
            .get(&name)
            .map(Vec::as_slice)
            .or_else(|| standard::module(&name))
            .or_else(|| Some(self.sent.as_ref()?.get(&name)?))
        {
            Some(bytes) => compiler.admit(bytes),
            None if name.ends_with(".wasm") && self.sent.is_some() => {
                return Err(node.mistake(
                    format!("no module has been sent as `{name}`"),
                    "send it first, as `chargebook push` does",
                ));
            }
            None if name.ends_with(".wasm") => compiler.admit(
                &read_at_most(&self.folder.join(&name), limits::MODULE_BYTES).map_err(|error| {
                    node.mistake(
                        format!("cannot read `{name}`: {error}"),
                        "give its path from the book's folder; `chargebook policy build` makes one",
                    )
                })?,
            ),
            None => {
                let remedy = suggest(
                    &name,
                    standard::names(),
                    "name one that `chargebook policy list` shows, or the path of a .wasm file",
                );
                return Err(node.mistake(format!("there is no standard policy `{name}`"), remedy));
            }
        };
        admitted.map_err(|refusal| {
            node.mistake(format!("`{name}` is refused: {refusal}"), refusal.remedy)
        })
    }

    /// Gives the engine's complaints about these rules their lines.
    pub fn locate(&self, error: chargebook_engine::Error) -> Error {
        self.document.locate_all(error)
    }
}

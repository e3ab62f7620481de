//! A book as it was read: its rules, and the settings that decide no amount.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use chargebook_base::error::{Error, Problem, Result};
use chargebook_engine::program::{Compiler, Program};
use chargebook_format::RuleFault;
use chargebook_format::blob::Hash;
use chargebook_format::rules::{Controls, Rules};
use chargebook_import::collect::settings::Site;
use chargebook_import::files::labels::PersonalLabels;
use chargebook_import::files::{Dialects, InputFile, Inputs, Settings};
use chargebook_sandbox::Admitted;

use crate::accounts::Accounts;
use crate::budgets::Budgets;
use crate::collectors::Collectors;
use crate::document::{Document, Mistake};
use crate::steps::{self, ModuleSources};
use crate::suppliers::{self, Supplier};
use crate::{controls, dialects, inputs, labels, rules};

pub const FILE_NAME: &str = "book.toml";

pub struct Book {
    folder: PathBuf,
    /// For a book that has no folder: its modules, by the names that its steps give them.
    sent: Option<BTreeMap<String, Vec<u8>>>,
    document: Document,
    /// Its steps have no module or parameters yet: see [`Book::resolve`].
    pub rules: Rules,
    // The fields below decide no amount, so they are outside the rules and their hash.
    pub accounts: Accounts,
    pub budgets: Budgets,
    pub collectors: Collectors,
    pub controls: Controls,
    pub labels: PersonalLabels,
    pub reading: Dialects,
    pub suppliers: Vec<Supplier>,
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

impl Book {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::of(folder, document(folder)?)
    }

    fn of(folder: &Path, document: Document) -> Result<Self> {
        let rules = rules::read(&document.root).map_err(|mistakes| refusal(&document, mistakes))?;
        let root = &document.root;
        let refuse = |mistake| refusal(&document, vec![mistake]);
        let accounts = Accounts::read(root, &rules).map_err(refuse)?;
        let budgets = Budgets::read(root, &rules).map_err(refuse)?;
        let collectors = Collectors::read(root, &rules).map_err(refuse)?;
        let controls = controls::read(root).map_err(refuse)?;
        let reading = dialects::read(root, &rules).map_err(refuse)?;
        let labels = labels::read(root).map_err(refuse)?;
        let suppliers = suppliers::read(root, &rules).map_err(refuse)?;
        let book = Self {
            folder: folder.to_owned(),
            sent: None,
            document,
            rules,
            accounts,
            budgets,
            collectors,
            controls,
            labels,
            reading,
            suppliers,
        };
        book.refuse_any(labels::rule_faults(&book.rules, &book.labels))?;
        Ok(book)
    }

    fn refuse_any(&self, faults: Vec<RuleFault>) -> Result<()> {
        if faults.is_empty() {
            return Ok(());
        }
        Err(self.locate(chargebook_format::Error::Rules(faults)))
    }

    /// Refuses the book if a policy of its program reads a label that it drops or hashes.
    pub fn check_policy_labels(&self, program: &Program) -> Result<()> {
        self.refuse_any(labels::policy_faults(program, &self.labels))
    }

    /// Refuses a collection that would copy a dropped or hashed label into another field. `table` is
    /// the collector's key in the book, and `in_ids` are the labels that it makes ids of.
    pub fn check_collected_labels(&self, table: &str, site: &Site, in_ids: &[&str]) -> Result<()> {
        let mut faults = Vec::new();
        for (label, treatment) in &self.labels.0 {
            let path = ["labels", treatment.key(), label];
            if *label == site.cost_center {
                faults.push(RuleFault::new(
                    &path,
                    format!("the label `{label}` names the cost center of what [{table}] takes in, so its value would be stored"),
                    format!("set `cost_center` under [{table}] to another label, or to \"\""),
                ));
            } else if in_ids.contains(&label.as_str()) {
                faults.push(RuleFault::new(
                    &path,
                    format!("the label `{label}` is part of each id that [{table}] makes, so its value would be stored"),
                    "take it out of [labels]",
                ));
            }
        }
        self.refuse_any(faults)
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

    /// How its files are read.
    pub fn file_settings(&self) -> Settings {
        let nodes = self.document.root.items_of("step").iter();
        let skus = nodes.map(|node| node.get("params")?.get("sku")?.text().ok());
        Settings::of(&self.rules)
            .with_auctions(self.rules.steps.iter().zip(skus.map(Option::unwrap_or_default)))
            .with_dialects(self.reading.clone())
            .with_labels(self.labels.clone())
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

    /// The book in the same folder, with other text.
    pub fn with_text(&self, text: &str) -> Result<Self> {
        Self::of(&self.folder, Document::parse(FILE_NAME, text)?)
    }

    /// Replaces the folder's `book.toml` with this text, whole or not at all. Windows line ends stay.
    pub fn save(&self) -> Result<()> {
        let named = self.folder.join(FILE_NAME);
        let replace = || {
            let path = named.canonicalize()?;
            let line_end = if std::fs::read(&path)?.contains(&b'\r') { "\r\n" } else { "\n" };
            let new = path.with_extension("toml.new");
            std::fs::write(&new, self.text().replace('\n', line_end))?;
            std::fs::set_permissions(&new, path.metadata()?.permissions())?;
            std::fs::rename(new, path)
        };
        replace().map_err(Error::io("write", &named))
    }

    /// A refusal that points at one of the file's top-level keys.
    pub fn mistake(&self, key: &str, cause: String, remedy: &str) -> Error {
        let root = &self.document.root;
        self.document.problem(root.get(key).unwrap_or(root).mistake(cause, remedy)).into()
    }

    pub fn inputs(&self) -> Result<Inputs> {
        inputs::find(&self.folder, self.document.root.get("inputs").filter(|_| self.sent.is_none()))
            .map_err(|mistake| self.document.problem(mistake).into())
    }

    /// The tables alone, for a proposal, whose author may have none of the other files.
    pub fn tables(&self) -> Result<BTreeMap<String, InputFile>> {
        let node = self.document.root.get("inputs").filter(|_| self.sent.is_none());
        let tables = node.map(|node| inputs::tables(&self.folder, node)).transpose();
        Ok(tables.map_err(|mistake| self.document.problem(mistake))?.unwrap_or_default())
    }

    /// The rules with each step's module and parameters, and those modules. A standard policy is
    /// the module that `pinned` gives for it, or else this release's.
    pub fn resolve(
        &self,
        pinned: &BTreeMap<String, Vec<u8>>,
        compiler: &dyn Compiler,
    ) -> Result<(Rules, BTreeMap<Hash, Admitted>)> {
        let sources = ModuleSources { pinned, sent: self.sent.as_ref(), folder: &self.folder };
        let mut rules = self.rules.clone();
        let nodes = self.document.root.items_of("step");
        let modules = steps::resolve(&mut rules.steps, nodes, &sources, compiler)
            .map_err(|mistakes| refusal(&self.document, mistakes))?;
        Ok((rules, modules))
    }

    /// Gives the engine's complaints about these rules their lines.
    pub fn locate(&self, error: chargebook_format::Error) -> Error {
        self.document.locate_all(error)
    }
}

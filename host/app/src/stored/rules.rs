//! The rules that are stored: their versions, and the modules that they pin.

use std::collections::BTreeMap;

use chargebook_base::error::{Code, Error, Result};
use chargebook_book::{Book, standard};
use chargebook_engine::program::Program;
use chargebook_format::Result as EngineResult;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::Period;
use chargebook_format::log::{ApprovedProposal, Event, RulesChange};
use chargebook_format::rules::{Rules, Tree};
use chargebook_store::{Db, Keep, NOW, StoredRules};

use crate::context::WholeTenant;

/// Refuses a book that changes the currency or the time zone after the first close, or that moves
/// the fiscal year through a window.
pub(crate) fn check_fixed(db: &mut Db<'_>, book: &Book) -> Result<()> {
    let Some(latest) = db.latest_rules()? else { return Ok(()) };
    let fixed: Rules = db.document(latest)?;
    let Some(first_open) = db.closings(NOW)?.first_open() else { return Ok(()) };
    check_windows(&fixed, book, first_open)?;
    let (key, value) = if fixed.currency != book.rules.currency {
        ("currency", &fixed.currency.code)
    } else if fixed.timezone != book.rules.timezone {
        ("timezone", &fixed.timezone)
    } else {
        return Ok(());
    };
    Err(book.mistake(
        key,
        format!("it was fixed as {value} at the first close"),
        "change it back, or start a new tenant",
    ))
}

/// A window whose closed months changed would settle some of them twice, or never.
fn check_windows(before: &Rules, book: &Book, first_open: Period) -> Result<()> {
    for step in &before.steps {
        let Some(window) = step.window else { continue };
        let start = |rules: &Rules| first_open.window(window.months(), rules.fiscal_offset).start;
        let (old, new) = (start(before), start(&book.rules));
        let has_ended = step.term.until.is_some_and(|until| until <= old.min(new).hours().start);
        if old != new && !has_ended {
            let cause = format!(
                "the {} of step `{}` would start in {new} and not in {old}, and the months before {first_open} are closed",
                window.name(),
                step.name
            );
            let remedy = format!(
                "end the step with `until`, and change the year once no {} of it is partly closed",
                window.name()
            );
            return Err(book.mistake("fiscal_year_start", cause, &remedy));
        }
    }
    Ok(())
}

pub(crate) fn in_force(db: &mut Db<'_>) -> Result<StoredRules> {
    db.latest_version()?.ok_or_else(|| {
        Code::NoRules
            .because("this tenant has no rules yet", "propose some, and have them approved")
    })
}

/// Reads the tenant's blobs, for the engine.
pub(crate) fn blob_reader(
    tenant: &WholeTenant<'_>,
) -> impl Fn(Hash, usize) -> EngineResult<Vec<u8>> + Sync {
    |hash, limit| tenant.read(|db| db.blob(hash))?.unpack_within(limit)
}

pub(crate) fn tree_of(rules: &Rules) -> Result<Tree> {
    Ok(Tree::new(&rules.cost_centers).map_err(chargebook_format::Error::Rules)?)
}

pub(crate) fn book_text(db: &mut Db<'_>, book: Hash) -> Result<String> {
    String::from_utf8(db.blob(book)?.unpack()?).map_err(Error::corrupt)
}

/// The modules that the tenant has pinned, for the standard policies that the book names.
pub fn pinned_modules(tenant: &WholeTenant<'_>, book: &Book) -> Result<BTreeMap<String, Vec<u8>>> {
    tenant.read(|db| {
        check_fixed(db, book)?;
        let used = db
            .pins()?
            .into_iter()
            .filter(|(name, _)| book.rules.steps.iter().any(|step| step.policy == *name));
        used.map(|(name, module)| Ok((name, db.blob(module)?.unpack()?))).collect()
    })
}

pub(crate) fn program_of_book(tenant: &WholeTenant<'_>, book: &Book) -> Result<Program> {
    tenant.runtime().program(book, &pinned_modules(tenant, book)?)
}

/// The rules in force, and the size of the log at that moment.
pub(crate) fn active_program(tenant: &WholeTenant<'_>) -> Result<(Program, u64)> {
    let (version, log_size) = tenant.read_latest(|db| Ok((in_force(db)?, db.log_size()?)))?;
    Ok((stored_program(tenant, version.rules)?, log_size))
}

pub(crate) fn program_in_force(tenant: &WholeTenant<'_>) -> Result<Program> {
    stored_program(tenant, tenant.read(in_force)?.rules)
}

pub(crate) fn stored_program(tenant: &WholeTenant<'_>, rules: Hash) -> Result<Program> {
    Ok(Program::load(rules, &blob_reader(tenant), tenant.runtime())?)
}

/// The book in force, for its settings. It has no modules or files.
pub fn active_book(tenant: &WholeTenant<'_>) -> Result<Book> {
    Book::of_text(&tenant.read(|db| in_force(db).and_then(|version| book_text(db, version.book)))?)
}

/// Stores the rules and their modules, so that a run under them can be explained and replayed.
pub(crate) fn keep_rules(db: &mut Db<'_>, program: &Program) -> Result<()> {
    let modules: BTreeMap<_, _> =
        program.steps.iter().map(|step| (step.spec.module, step.policy.module())).collect();
    for module in modules.values() {
        if !db.has_input(module.hash())? {
            db.put_blob(&Blob::pack(module.bytes())?, Keep::Input)?;
        }
    }
    db.put_document(&program.rules, Keep::Input).map(drop)
}

/// Puts the book's rules in force, unless they are already. `program` has the book's rules.
pub(crate) fn store_rules(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    program: &Program,
    book: &Book,
    proposal: Option<ApprovedProposal>,
    reason: &str,
) -> Result<()> {
    let pinned = db.pins()?;
    let steps = program.rules.steps.iter();
    let unpinned = steps.filter(|step| {
        standard::module(&step.policy).is_some() && !pinned.contains_key(&step.policy)
    });
    let pins: BTreeMap<_, _> = unpinned.map(|step| (&step.policy, step.module)).collect();
    for (policy, module) in pins {
        db.pin(policy, module)?;
    }
    let rules = program.hash;
    let text = Hash::of(book.text().as_bytes());
    if db.latest_version()?.is_some_and(|latest| latest.rules == rules && latest.book == text) {
        return Ok(());
    }
    keep_rules(db, program)?;
    db.put_blob(&Blob::pack(book.text().as_bytes())?, Keep::Input)?;
    let change = RulesChange {
        rules,
        book: text,
        proposal,
        controls: book.controls.clone(),
        chart: book.accounts.chart().cloned(),
    };
    let seq = db.append(tenant.because(reason), Event::Rules(change))?;
    db.add_version(StoredRules { seq, rules, book: text })
}

/// The local book's rules, if there is one, and else those in force.
pub(crate) fn current_program(tenant: &WholeTenant<'_>) -> Result<Program> {
    match tenant.local_book() {
        Some(local) => program_of_book(tenant, local.book),
        None => program_in_force(tenant),
    }
}

/// Lends the local book, if there is one, and else the book in force.
pub(crate) fn with_current_book<T>(
    tenant: &WholeTenant<'_>,
    work: impl FnOnce(&Book) -> Result<T>,
) -> Result<T> {
    match tenant.local_book() {
        Some(local) => work(local.book),
        None => {
            // Reading a large book takes longer than all the rest of a small post.
            let text = tenant.read(in_force)?.book;
            let read = || Book::of_text(&tenant.read(|db| book_text(db, text))?);
            let key = format!("book {} {text}", tenant.name());
            work(&*tenant.runtime().recent.get_or_compute(key, read)?)
        }
    }
}

/// Whether a book that was sent gets the modules that its sender has uploaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Uploads {
    Use,
    Ignore,
}

/// A book that was sent as text. Each of its modules is the caller's upload of that name, if there
/// is one to use, or else the module in force.
pub(crate) fn sent_book(tenant: &WholeTenant<'_>, text: &str, uploads: Uploads) -> Result<Book> {
    let book = Book::of_text(text)?;
    if book.rules.tenant != tenant.name() {
        return Err(book.mistake(
            "tenant",
            format!("it is not `{}`", tenant.name()),
            "send it to its own tenant",
        ));
    }
    let modules = tenant.read(|db| {
        let active = db.latest_rules()?.map(|rules| db.document::<Rules>(rules)).transpose()?;
        let mut known: BTreeMap<_, _> = active
            .into_iter()
            .flat_map(|rules| rules.steps)
            .map(|step| (step.policy, step.module))
            .collect();
        if uploads == Uploads::Use {
            known.extend(db.uploads(tenant.actor())?);
        }
        let named = book.own_modules().into_iter().filter_map(|name| known.get_key_value(name));
        named.map(|(name, hash)| Ok((name.clone(), db.blob(*hash)?.unpack()?))).collect()
    })?;
    Ok(book.with_modules(modules))
}

//! `import sacct`, `import litellm` and `import focus`.

use std::path::{Path, PathBuf};

use chargebook_app::facts::cloud_bill::ImportFocus;
use chargebook_app::facts::ingest::open_input;
use chargebook_app::facts::litellm::{self, ImportLitellm};
use chargebook_app::facts::slurm::{self, ImportSacct};
use chargebook_base::error::Result;
use chargebook_import::files::focus::{CostColumn, Filter};
use chargebook_import::files::usage::UsageFile;

use super::collecting::{Storing, print_rows};
use super::facts::personal_labels;
use super::session::{Ending, IfMissing, Needs, Session, local_only};

#[derive(clap::Args)]
pub struct SacctArgs {
    /// What `sacct -a -X -D -P` wrote, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    storing: Storing,
}

#[derive(clap::Args)]
pub struct LitellmArgs {
    /// Spend logs as CSV, JSON or JSON Lines, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    storing: Storing,
}

#[derive(clap::Args)]
pub struct FocusArgs {
    /// The bill, or all of its parts, as CSV, gzip or xlsx; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The pool that its costs go to
    #[arg(long, value_name = "NAME")]
    pool: String,
    /// Take only rows that match, as in 'ServiceCategory=Compute', 'ChargeCategory!=Tax' or 'Tags.team=ml*'
    #[arg(long = "filter", value_name = "COLUMN=GLOB")]
    filters: Vec<Filter>,
    /// Which cost to take: billed, effective, list or contracted
    #[arg(long, value_name = "COLUMN", default_value = "billed")]
    cost: CostColumn,
    /// The name under which a later import replaces this one [default: each billing account]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Add it to what is stored for its months, even where their charges overlap
    #[arg(long, conflicts_with = "replace")]
    append: bool,
    /// Put it in the place of what is stored for its months, even if it covers less
    #[arg(long)]
    replace: bool,
    /// Print the costs, and store nothing
    #[arg(long)]
    dry_run: bool,
}

/// `None` unless the path is `-`.
fn standard_input(path: &Path) -> Option<UsageFile> {
    (path == Path::new("-")).then(|| UsageFile { name: "stdin".to_owned(), path: None })
}

/// An export of usage, named in messages as it was typed.
fn export_at(session: &Session<'_>, path: &Path) -> UsageFile {
    standard_input(path).unwrap_or_else(|| UsageFile {
        name: path.display().to_string(),
        path: Some(session.input_path(path)),
    })
}

pub fn sacct(
    session: &Session<'_>,
    SacctArgs { file: path, storing }: SacctArgs,
) -> Result<Ending> {
    let file = export_at(session, &path);
    if storing.dry_run {
        let rows = slurm::preview(
            &session.open_book()?,
            &file.name,
            open_input(&file)?,
            session.terminal,
        )?;
        return print_rows(session, rows);
    }
    let request = ImportSacct {
        amend: storing.amend.amend,
        reason: storing.amend.reason,
        personal: personal_labels(session),
        file: Some(file),
    };
    match session.client()? {
        Some(client) => session.show_upload(client, &request, &path),
        None => session.print(&session.perform(request, Needs::Book(IfMissing::Create))?),
    }
}

pub fn litellm(
    session: &Session<'_>,
    LitellmArgs { file: path, storing }: LitellmArgs,
) -> Result<Ending> {
    let file = export_at(session, &path);
    if storing.dry_run {
        let rows = litellm::preview(&session.open_book()?, &file, session.terminal)?;
        return print_rows(session, rows);
    }
    let request = ImportLitellm {
        amend: storing.amend.amend,
        reason: storing.amend.reason,
        personal: personal_labels(session),
        file: Some(file),
    };
    match session.client()? {
        Some(client) => session.show_upload(client, &request, &path),
        None => session.print(&session.perform(request, Needs::Book(IfMissing::Create))?),
    }
}

pub fn focus(session: &Session<'_>, args: FocusArgs) -> Result<Ending> {
    let file = |path: &PathBuf| {
        standard_input(path).unwrap_or_else(|| UsageFile::from(&session.input_file(path)))
    };
    let request = ImportFocus {
        pool: args.pool,
        filter: Some(args.filters.iter().map(|filter| format!("{}\n", filter.typed)).collect()),
        cost: Some(args.cost.name().to_owned()),
        source: args.source,
        append: args.append,
        replace: args.replace,
        dry_run: args.dry_run,
        files: args.files.iter().map(file).collect(),
    };
    match (session.client()?, &args.files[..]) {
        (Some(client), [path]) => session.show_upload(client, &request, path),
        (Some(_), _) => Err(local_only(
            "more than one file",
            "import the parts one by one, the first as usual and the others with --append",
        )),
        (None, _) if args.dry_run => {
            session.print(&request.preview(&session.open_book()?, session.terminal)?)
        }
        (None, _) => session.print(&session.perform(request, Needs::Book(IfMissing::Create))?),
    }
}

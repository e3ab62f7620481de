//! `tenant` and its commands, for whoever has the store itself.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use chargebook_app::admin::tenant_file::{TenantFile, export};
use chargebook_app::admin::tenant_keys::copy_keys;
use chargebook_app::admin::tenants;
use chargebook_app::context::WholeTenant;
use chargebook_app::reason::Reason;
use chargebook_base::error::{Error, Result};
use chargebook_format::rules::name_fault;
use chargebook_render::print::{Printable, TenantMove};

use super::output::create_private;
use super::session::{Ending, IfMissing, Session};

#[derive(clap::Subcommand)]
pub enum TenantCommand {
    /// Make a tenant, with no tokens and no rules yet
    Create(NameArg),
    /// List the tenants, with their sizes
    List,
    /// Have the service refuse a tenant's requests, and cancel its jobs
    Suspend {
        #[command(flatten)]
        target: NameArg,
        /// Why. The tenant's callers are told, and its log records it
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// Serve a suspended tenant again
    Resume(NameArg),
    /// Write all that the store has of a tenant, but for its private keys
    Export(ExportArgs),
    /// Take in an exported tenant, from either kind of database
    Import {
        /// What `tenant export` wrote
        file: PathBuf,
    },
    /// Delete a suspended tenant for good, with its log and its ledger
    Remove(RemoveArgs),
}

#[derive(clap::Args)]
pub struct NameArg {
    /// The tenant's name
    #[arg(value_parser = tenant_name)]
    name: String,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    target: NameArg,
    /// The zip file to write, which must be new
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Also copy its private keys, unwrapped, into this new folder
    #[arg(long, value_name = "FOLDER")]
    keys_to: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("copy").required(true))]
pub struct RemoveArgs {
    #[command(flatten)]
    target: NameArg,
    /// An export of the tenant as it is now, which is read through first
    #[arg(long, value_name = "FILE", group = "copy")]
    exported: Option<PathBuf>,
    /// Keep no copy. Give the tenant's name again
    #[arg(long, value_name = "NAME", group = "copy")]
    without_export: Option<String>,
}

fn tenant_name(name: &str) -> Result<String, String> {
    name_fault(name).map_or_else(|| Ok(name.to_owned()), |cause| Err(format!("it {cause}")))
}

fn show<T: Printable>(
    session: &Session<'_>,
    name: &str,
    if_missing: IfMissing,
    work: impl FnOnce(&WholeTenant<'_>) -> Result<T>,
) -> Result<Ending> {
    if let Some(other) = session.options.tenant.as_ref().filter(|other| *other != name) {
        return Err(Error::new(
            format!("this is about `{name}`, and --tenant or CHARGEBOOK_TENANT names `{other}`"),
            "leave that out; a tenant cannot be renamed",
        ));
    }
    session.print(&session.with_app_of(name, if_missing, |app| work(&app.whole_tenant()?))?)
}

fn open(path: &Path) -> Result<TenantFile<BufReader<File>>> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    TenantFile::open(BufReader::new(file), &path.display().to_string())
}

fn write_export(tenant: &WholeTenant<'_>, args: &ExportArgs) -> Result<TenantMove> {
    tenants::require_known(tenant)?;
    if let Some(folder) = args.keys_to.as_ref().filter(|folder| folder.exists()) {
        let cause = format!("--keys-to names {}, which exists", folder.display());
        return Err(Error::new(cause, "name a new folder"));
    }
    create_private(&args.output, |file| {
        let contents = export(tenant, BufWriter::new(file))?;
        let keys = args.keys_to.as_ref().map_or(Ok(0), |folder| copy_keys(tenant, folder))?;
        Ok(TenantMove { is_import: false, contents, file: args.output.display().to_string(), keys })
    })
}

fn import(session: &Session<'_>, path: &Path) -> Result<Ending> {
    let export = open(path)?;
    let name = export.tenant().to_owned();
    show(session, &name, IfMissing::Create, |tenant| {
        let contents = export.import(tenant)?;
        Ok(TenantMove { is_import: true, contents, file: path.display().to_string(), keys: 0 })
    })
}

fn remove(session: &Session<'_>, args: &RemoveArgs) -> Result<Ending> {
    let name = &args.target.name;
    if let Some(again) = args.without_export.as_ref().filter(|again| *again != name) {
        let cause = format!("--without-export names `{again}`, and not `{name}`");
        return Err(Error::new(cause, "check which tenant is to go"));
    }
    let exported = args.exported.as_deref().map(|path| open(path)?.check()).transpose()?;
    show(session, name, IfMissing::Refuse, |tenant| tenants::remove(tenant, exported.as_ref()))
}

pub fn dispatch(session: &Session<'_>, command: TenantCommand) -> Result<Ending> {
    session.require_store("`tenant`")?;
    match command {
        TenantCommand::Create(it) => show(session, &it.name, IfMissing::Create, tenants::create),
        TenantCommand::List => {
            session.print(&tenants::list(&session.store(IfMissing::Refuse, 2)?)?)
        }
        TenantCommand::Suspend { target, reason } => {
            show(session, &target.name, IfMissing::Refuse, |it| tenants::suspend(it, &reason))
        }
        TenantCommand::Resume(it) => show(session, &it.name, IfMissing::Refuse, tenants::resume),
        TenantCommand::Export(args) => {
            show(session, &args.target.name, IfMissing::Refuse, |it| write_export(it, &args))
        }
        TenantCommand::Import { file } => import(session, &file),
        TenantCommand::Remove(args) => remove(session, &args),
    }
}

//! `key`, `checkpoint` and `proof`, and the files in which an auditor keeps keys and checkpoints.

use std::path::{Path, PathBuf};

use chargebook_app::audit::keys::{GetKeys, RotateKey, make_first_key};
use chargebook_app::audit::proof::{GetCheckpoint, GetProof};
use chargebook_app::reason::Reason;
use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::files::read_at_most;
use chargebook_format::log::Checkpoint;
use clap::Args;

use super::session::{Ending, IfMissing, Needs, Session};
use super::stamps::stamp_if_set;

#[derive(Args)]
pub struct KeyArgs {
    /// First make a new key, which the old one signs for
    #[arg(long)]
    rotate: bool,
    /// The old key is lost for good. Every later replay reports this as a break of trust
    #[arg(long, requires_all = ["rotate", "reason"])]
    lost: bool,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", requires = "rotate")]
    reason: Option<Reason>,
    /// Every key that the log has had, the oldest first
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct ProofArgs {
    /// Prove that this leaf is in the log
    #[arg(long, value_name = "INDEX", required_unless_present = "since", conflicts_with = "since")]
    leaf: Option<u64>,
    /// Prove that the log extends the checkpoint in this file
    #[arg(long, value_name = "CHECKPOINT")]
    since: Option<PathBuf>,
}

pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_at_most(path, 64 << 10).map_err(Error::io("read", path))?;
    let decoded = chargebook_import::files::text::decode(&bytes);
    Ok(decoded.map_err(|problem| problem.in_file(path.display().to_string()))?.into_owned())
}

pub fn filed_checkpoint(session: &Session<'_>, path: &Path) -> Result<Checkpoint> {
    let problem = |cause| {
        Problem::new(format!("it {cause}"), "give the file that holds that command's whole output")
            .in_file(path.display().to_string())
    };
    Ok(read_text(&session.input_path(path))?.parse().map_err(problem)?)
}

pub fn key(session: &Session<'_>, args: KeyArgs) -> Result<Ending> {
    let rotation = RotateKey { reason: args.reason, lost: args.lost };
    let mut keys = match session.client()? {
        Some(client) if args.rotate => client.perform(&rotation),
        Some(client) => client.perform(&GetKeys {}),
        None if args.rotate => session.with_app(IfMissing::Create, |app| app.perform(rotation)),
        None => session.with_app(IfMissing::Create, |app| {
            make_first_key(&app.whole_tenant()?)?;
            app.perform(GetKeys {})
        }),
    }?;
    if args.rotate {
        stamp_if_set(session);
    }
    keys.keys.retain(|key| args.all || *key == keys.key);
    session.print(&keys)
}

pub fn checkpoint(session: &Session<'_>) -> Result<Ending> {
    session.show(GetCheckpoint {}, Needs::Store).inspect(|_| stamp_if_set(session))
}

pub fn proof(session: &Session<'_>, args: ProofArgs) -> Result<Ending> {
    let since = args.since.map(|path| filed_checkpoint(session, &path)).transpose()?;
    session.show(
        GetProof { leaf: args.leaf, since: since.map(|since| since.to_string()) },
        Needs::Store,
    )
}

//! `bundle` and `replay`. A replay needs no book and no store.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use chargebook_app::audit::bundle::{GetBundle, write_bundle_file};
use chargebook_app::audit::bundled::begin_replay;
use chargebook_app::audit::stamps::check_stamps;
use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::files::read_at_most;
use chargebook_base::progress::Progress;
use chargebook_book::standard;
use chargebook_engine::replay::Trust;
use chargebook_format::bundle::Bundle;
use chargebook_format::log::Verifier;
use chargebook_format::words::excerpt;
use chargebook_render::print::{Bundled, shell_word};
use chargebook_stamp::{Authorities, MAX_AUTHORITIES_BYTES};
use clap::Args;

use super::args::MonthArg;
use super::evidence::{filed_checkpoint, read_text};
use super::output::replace;
use super::session::{Ending, IfMissing, Needs, Session};
use super::stamps::stamp_if_set;
use crate::client::Client;
use chargebook_app::audit::proof::GetCheckpoint;

#[derive(clap::Args)]
pub struct BundleArgs {
    #[command(flatten)]
    month: MonthArg,
    /// The zip file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// A bundle
    file: PathBuf,
    /// The tenant's public key, or a file of them. Without it the signer is not checked
    #[arg(long, value_name = "KEY")]
    key: Vec<String>,
    /// A file with a checkpoint that was filed earlier, to prove that the log only grew since
    #[arg(long, value_name = "CHECKPOINT")]
    since: Option<PathBuf>,
    /// A file with the certificate of a time-stamp authority, which must have stamped the close
    #[arg(long, value_name = "CERTIFICATE")]
    authority: Option<PathBuf>,
}

/// Opens a bundle for `work`, and blames the bundle rather than the store for whatever is unsound.
pub fn with_bundle<T>(
    session: &Session<'_>,
    path: &Path,
    work: impl FnOnce(&Bundle) -> Result<T>,
) -> Result<T> {
    if session.input_path(path).is_dir() {
        let cause = format!("{} is a folder", path.display());
        return Err(Error::new(cause, "name the bundle's zip file, without unpacking it"));
    }
    let file = File::open(session.input_path(path)).map_err(Error::io("read", path))?;
    let bundle = Bundle::open(BufReader::new(file)).map_err(Error::from);
    bundle
        .and_then(|bundle| work(&bundle))
        .map_err(|error| error.blaming_bundle(&path.display().to_string()))
}

/// `given` is a public key, or the path of a file with one key on each line.
fn read_keys(given: &str) -> Result<Vec<Verifier>> {
    let path = Path::new(given);
    let text = if path.is_file() { read_text(path)? } else { given.to_owned() };
    let refusal = |cause| {
        Error::new(
            format!("--key `{}` {cause}", excerpt(given, 40)),
            "give the key's whole line, or a file that holds it",
        )
    };
    let lines = text.trim_start_matches('\u{feff}').trim().split('\n');
    lines.map(|key| key.trim().parse().map_err(refusal)).collect()
}

pub fn trusted_keys(given: &[String]) -> Result<Vec<Verifier>> {
    Ok(given.iter().map(|given| read_keys(given)).collect::<Result<Vec<_>>>()?.concat())
}

fn read_authorities(session: &Session<'_>, path: &Path) -> Result<Authorities> {
    let bytes = read_at_most(&session.input_path(path), MAX_AUTHORITIES_BYTES)
        .map_err(Error::io("read", path))?;
    let problem = |fault| {
        Problem::new(
            format!("it {fault}"),
            "give the authority's certificate, or its root's, as PEM",
        )
        .in_file(path.display().to_string())
    };
    Ok(Authorities::from_pem(&bytes).map_err(problem)?)
}

pub fn replay(session: &Session<'_>, args: &ReplayArgs) -> Result<Ending> {
    let since = args.since.as_ref().map(|path| filed_checkpoint(session, path)).transpose()?;
    let trust = Trust { keys: trusted_keys(&args.key)?, since, released: standard::released() };
    let authorities =
        args.authority.as_ref().map(|path| read_authorities(session, path)).transpose()?;
    let report = with_bundle(session, &args.file, |bundle| {
        begin_replay(bundle, session.terminal);
        let runtime = session.replay_runtime()?;
        let mut report =
            chargebook_report::replay(bundle, &trust, &runtime, &|| session.terminal.advance(1))?;
        check_stamps(bundle, authorities.as_ref(), &mut report).map(|()| report)
    })?;
    session.print(&report)
}

/// Returns the log's public key, as the bundle has it, since the service's key may have been
/// rotated meanwhile.
fn download(client: &Client<'_>, args: &BundleArgs, mut file: &File) -> Result<String> {
    let mut sent = client.download(&GetBundle { period: args.month.period })?;
    io::copy(&mut sent, &mut file).map_err(Error::io("write", &args.output))?;
    let bundle = Bundle::open(BufReader::new(sent))
        .map_err(|error| Error::from(error).blaming_bundle(&args.output.display().to_string()))?;
    Ok(bundle.history.keys.latest())
}

pub fn write(session: &Session<'_>, args: &BundleArgs) -> Result<Ending> {
    let period = args.month.period;
    let client = session.client()?;
    if client.is_none() {
        // So that the bundle has the stamp of its own checkpoint. Writing it meets any error again.
        let _ = session.perform(GetCheckpoint {}, Needs::Store).map(|_| stamp_if_set(session));
    }
    let failed = Error::io("write", &args.output);
    let (key, bytes) = replace(&args.output, |file| {
        let key = match client {
            Some(client) => download(client, args, file),
            None => session.with_app(IfMissing::Refuse, |app| {
                write_bundle_file(&app.whole_tenant()?, period, file, &failed)
            }),
        }?;
        Ok((key, file.metadata().map_err(&failed)?.len()))
    })?;
    let path = args.output.display().to_string();
    let command = format!("chargebook replay {} --key {}", shell_word(&path), shell_word(&key));
    session.print(&Bundled { command, path, period, bytes, key })
}

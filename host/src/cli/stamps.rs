//! `stamp`, and the stamping of what other commands sign.

use std::io::Write;
use std::path::PathBuf;

use chargebook_app::audit::proof::GetCheckpoint;
use chargebook_app::audit::stamps::{AddStamp, request_stamp, stamp_latest};
use chargebook_app::operation::Operation;
use chargebook_base::error::{Error, Result};
use chargebook_base::progress::Progress;
use clap::Args;

use super::session::{Ending, IfMissing, Needs, Session};

const URL_VARIABLE: &str = "CHARGEBOOK_TIMESTAMP_URL";

#[derive(Args)]
pub struct StampArgs {
    /// The RFC 3161 authority to ask
    #[arg(long, env = URL_VARIABLE, hide_env_values = true, required_unless_present = "reply")]
    url: Option<String>,
    /// Keep this reply instead, as `openssl ts` got it for the output of `checkpoint`
    #[arg(long, value_name = "FILE")]
    reply: Option<PathBuf>,
}

pub fn stamp(session: &Session<'_>, args: StampArgs) -> Result<Ending> {
    let client = session.client()?;
    let failed = Error::io("write in", &std::env::temp_dir());
    let mut fetched = tempfile::NamedTempFile::new().map_err(&failed)?;
    let path = match args.reply {
        Some(path) => session.input_path(&path),
        None => {
            let signed = match client {
                Some(client) => client.perform(&GetCheckpoint {}),
                None => session.perform(GetCheckpoint {}, Needs::Store),
            }?;
            let token = request_stamp(&args.url.unwrap_or_default(), &signed.checkpoint)?;
            fetched.write_all(&token).map_err(&failed)?;
            fetched.path().to_owned()
        }
    };
    let mut request = AddStamp::default();
    if let Some(client) = client {
        return session.show_upload(client, &request, &path);
    }
    request.attach(&path)?;
    session.print(&session.perform(request, Needs::Store)?)
}

/// Stamps the store's latest checkpoint, if the environment names an authority. What was signed
/// stays signed, so a failure is only a warning. A service has a setting of its own.
pub fn stamp_if_set(session: &Session<'_>) {
    let url = std::env::var(URL_VARIABLE).unwrap_or_default();
    if url.is_empty() || session.options.server.is_some() {
        return;
    }
    if let Err(error) =
        session.with_app(IfMissing::Refuse, |app| stamp_latest(&app.whole_tenant()?, &url))
    {
        session.terminal.warn(&format!(
            "the checkpoint has no time stamp: {error}; `chargebook stamp` tries again"
        ));
    }
}

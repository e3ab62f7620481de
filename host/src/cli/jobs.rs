//! `job` and its commands.

use chargebook_app::admin::jobs::{CancelJob, GetJobResult, Jobs};
use chargebook_base::error::Result;
use chargebook_store::JobId;

use super::session::{Ending, Session};

#[derive(clap::Subcommand)]
pub enum JobCommand {
    /// List the jobs of the last 30 days
    List,
    /// Print what a job came to
    Result { id: JobId },
    /// Stop a job
    Cancel { id: JobId },
}

pub fn dispatch(session: &Session<'_>, command: JobCommand) -> Result<Ending> {
    let client = session.required_client()?;
    match command {
        JobCommand::List => session.show_list::<Jobs>(),
        JobCommand::Result { id } => session.show_remote(client, &GetJobResult { id }),
        JobCommand::Cancel { id } => session.show_remote(client, &CancelJob { id }),
    }
}

use super::session::Session;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Report {}

pub fn report(_: &Session<'_>, _: Report) -> Result<()> {
    Ok(())
}

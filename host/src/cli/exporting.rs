use super::session::Session;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Export {}

pub fn export(_: &Session<'_>, _: Export) -> Result<()> {
    Ok(())
}

use super::session::Session;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Collect {}

pub fn collect(_: &Session<'_>, _: Collect) -> Result<()> {
    Ok(())
}

use super::session::Session;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Sacct {}

pub fn import(_: &Session<'_>, _: Sacct) -> Result<()> {
    Ok(())
}

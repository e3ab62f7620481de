use super::session::Session;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Focus {}

pub fn import(_: &Session<'_>, _: Focus) -> Result<()> {
    Ok(())
}

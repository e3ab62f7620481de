//! What a run rests on, which can be read without its lines.

use crate::blob::Hash;
use crate::calendar::Calendar;
use crate::codec::{Canonical, Document};
use crate::{EngineVersion, Error, Result, canonical};

use super::run::Run;

canonical! {
    /// The first fields of a [`Run`].
    pub struct RunHead {
        pub engine: EngineVersion,
        pub rules: Hash,
        pub calendar: Calendar,
        pub facts: Hash,
    }
}

impl RunHead {
    /// `bytes` are those of a whole run.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let (layout, mut fields) = Run::split_tag(bytes)?;
        let mut version = fields;
        u32::get(&mut version).map(EngineVersion::numbered).transpose()?;
        Self::get_in(layout, &mut fields)
            .ok_or_else(|| Error::Corrupt(format!("the bytes are not a valid `{}`", Run::NAME)))
    }
}

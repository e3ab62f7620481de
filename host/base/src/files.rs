//! Private folders, and reads with a limit.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Read};
use std::path::Path;

/// Makes the folder if it is missing. An error if anyone else could write to it.
pub fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    check_own(&path.metadata()?, 0o022)
}

/// An error unless this user owns the file, and it has none of the `forbidden` permission bits.
#[cfg(unix)]
#[expect(unsafe_code, reason = "the standard library does not give the user's id")]
pub fn check_own(metadata: &Metadata, forbidden: u32) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` takes nothing and cannot fail.
    if metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & forbidden == 0 {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not this user's alone"))
}

/// Other systems keep a user's own folders private with access lists.
#[cfg(not(unix))]
pub fn check_own(_: &Metadata, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn read_at_most(path: &Path, limit_bytes: usize) -> io::Result<Vec<u8>> {
    let too_large = || {
        let limit = match limit_bytes.trailing_zeros() {
            30.. => format!("{} GiB", limit_bytes >> 30),
            20.. => format!("{} MiB", limit_bytes >> 20),
            _ => format!("{} KiB", limit_bytes >> 10),
        };
        io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {limit}"))
    };
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > limit_bytes as u64 {
        return Err(too_large());
    }
    // A pipe does not tell its size.
    file.take(limit_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit_bytes { Err(too_large()) } else { Ok(bytes) }
}

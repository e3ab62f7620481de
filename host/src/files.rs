//! What is asked of the operating system: private folders, bounded reads, random bytes, the time.

use std::fs::{DirBuilder, File};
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

/// An error unless this user owns it, and it has none of the `forbidden` permission bits.
#[cfg(unix)]
#[expect(unsafe_code, reason = "the standard library does not give the user's id")]
pub fn check_own(metadata: &std::fs::Metadata, forbidden: u32) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` takes nothing and cannot fail.
    if metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & forbidden == 0 {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not this user's alone"))
}

/// Other systems keep a user's own folders private with access lists.
#[cfg(not(unix))]
pub fn check_own(_: &std::fs::Metadata, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn random<const N: usize>() -> crate::error::Result<[u8; N]> {
    let mut bytes = [0; N];
    let failed = |error| {
        crate::error::Error::new(format!("the system gave no random bytes: {error}"), "try again")
    };
    getrandom::fill(&mut bytes).map_err(failed).map(|()| bytes)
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
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > limit_bytes as u64 {
        return Err(too_large());
    }
    // A pipe does not tell its size.
    file.take(limit_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit_bytes { Err(too_large()) } else { Ok(bytes) }
}

/// Microseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

/// 256 random bits, in hex.
pub fn secret() -> crate::error::Result<String> {
    Ok(chargebook_engine::blob::Hash(random()?).to_string())
}

/// The time, to the second.
pub fn moment() -> jiff::Timestamp {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default()
}

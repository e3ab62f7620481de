//! Opens a file as UTF-8 text, whatever it was saved as, and stops one that unpacks without end.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chargebook_engine::blob::Hash;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::notation::Form;
use super::origin::Origin;
use super::workbook;
use crate::error::Problem;

pub type Bytes<'a> = Box<dyn Read + Send + 'a>;

/// The most that `packed_bytes` may unpack to. Real files shrink some 5 to 50 times.
pub fn most_unpacked(packed_bytes: u64) -> u64 {
    packed_bytes.saturating_mul(500).max(64 << 20)
}

/// Hashes and counts a file's own bytes, below all that unpacks them.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<blake3::Hasher>>);

impl Meter {
    fn hasher(&self) -> MutexGuard<'_, blake3::Hasher> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hash(&self) -> Hash {
        self.hasher().finalize().into()
    }

    pub fn bytes(&self) -> u64 {
        self.hasher().count()
    }

    pub fn on<'a>(&self, reader: Bytes<'a>) -> Bytes<'a> {
        Box::new(self.clone().watching(reader))
    }

    fn watching(self, reader: impl Read) -> impl Read {
        Watched(reader, move |read: &[u8]| {
            self.hasher().update(read);
            Ok(())
        })
    }
}

/// Shows all that is read to a function, which may stop it.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(&[u8]) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        (self.1)(&buffer[..length]).map(|()| length)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Saved {
    #[default]
    Text,
    /// What could not be decoded has become U+FFFD.
    Transcoded,
    /// A sheet as CSV, with a carriage return after each row and nowhere else.
    Workbook(Form),
}

pub fn unreadable(error: io::Error) -> Problem {
    let remedy = match error.kind() {
        io::ErrorKind::FileTooLarge => "split it into smaller files",
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            "it is damaged or cut short: copy or export it again"
        }
        _ => "check the file and its permissions",
    };
    Problem::new(format!("cannot read it: {error}"), remedy)
}

fn peek(mut reader: Bytes<'_>) -> Result<(Vec<u8>, Bytes<'_>), Problem> {
    let mut head = Vec::new();
    (&mut reader).take(8).read_to_end(&mut head).map_err(unreadable)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(reader))))
}

/// For a file that no meter is on.
pub fn gunzip_whole(reader: impl Read) -> impl Read {
    let meter = Meter::default();
    gunzip(meter.clone().watching(reader), meter)
}

fn gunzip(reader: impl Read, meter: Meter) -> impl Read {
    let mut unpacked_bytes = 0;
    Watched(MultiGzDecoder::new(reader), move |read: &[u8]| {
        unpacked_bytes += read.len() as u64;
        if unpacked_bytes > most_unpacked(meter.bytes()) {
            let cause = "it unpacks to over 500 times its size, which is the limit";
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        Ok(())
    })
}

/// `meter` is on `reader` already.
pub fn open<'a>(
    reader: Bytes<'a>,
    meter: &Meter,
    origin: &Origin,
) -> Result<(Bytes<'a>, Saved), Problem> {
    let (mut head, mut reader) = peek(reader)?;
    if head.starts_with(&[0x1f, 0x8b]) {
        (head, reader) = peek(Box::new(gunzip(reader, meter.clone())))?;
    }
    let foreign = match head.as_slice() {
        [b'P', b'K', 3, 4, ..] => {
            return workbook::open(reader, meter, origin);
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32 text"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Some("an xls workbook, or one with a password"),
        [b'P', b'A', b'R', b'1', 0..0x20, ..] => Some("a Parquet file"),
        [b'%', b'P', b'D', b'F', ..] => Some("a PDF file"),
        [0x1f, 0x8b, ..] => Some("compressed twice"),
        [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', ..] => Some("compressed, and not with gzip"),
        _ => None,
    };
    if let Some(kind) = foreign {
        return Err(Problem::new(format!("it is {kind}"), "save it as CSV in UTF-8, or as xlsx"));
    }
    let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
    let encoding = marked.or(origin.dialect.encoding).unwrap_or(UTF_8);
    if encoding == UTF_8 {
        return Ok((reader, Saved::Text));
    }
    let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(reader);
    Ok((Box::new(decoder), Saved::Transcoded))
}

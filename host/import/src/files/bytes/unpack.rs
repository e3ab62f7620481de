//! Opens a file as UTF-8 text, whatever it was saved as, and stops one that unpacks without end.

use std::io::{self, Cursor, Read};

use chargebook_base::error::Problem;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::meter::{Bytes, FileMeter, Watched};

/// The most that `packed_bytes` may unpack to. Real files shrink some 5 to 50 times.
pub fn most_unpacked(packed_bytes: u64) -> u64 {
    packed_bytes.saturating_mul(500).max(64 << 20)
}

/// What a file holds, once any gzip is undone.
pub enum Content<'a> {
    /// Text that is taken for UTF-8, and has not been checked.
    Utf8(Bytes<'a>),
    /// Text from another encoding, in which what could not be decoded has become U+FFFD.
    Transcoded(Bytes<'a>),
    /// A zip file, which may be a workbook.
    Zip(Bytes<'a>),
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

/// The first bytes of a stream, and the whole stream.
fn peek(mut reader: Bytes<'_>) -> Result<(Vec<u8>, Bytes<'_>), Problem> {
    let mut head = Vec::new();
    (&mut reader).take(8).read_to_end(&mut head).map_err(unreadable)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(reader))))
}

/// Unpacks a file that no meter watches yet.
pub fn gunzip_whole(reader: impl Read) -> impl Read {
    let meter = FileMeter::default();
    gunzip(meter.clone().watching(reader), meter)
}

fn gunzip(reader: impl Read, meter: FileMeter) -> impl Read {
    let mut unpacked_bytes = 0;
    let watch = move |read: &[u8]| {
        unpacked_bytes += read.len() as u64;
        if unpacked_bytes > most_unpacked(meter.bytes()) {
            let cause = "it unpacks to over 500 times its size, which is the limit";
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        Ok(())
    };
    Watched { reader: MultiGzDecoder::new(reader), watch }
}

/// `meter` already watches `reader`. A byte-order mark overrides the `stated_encoding`.
pub fn open<'a>(
    reader: Bytes<'a>,
    meter: &FileMeter,
    stated_encoding: Option<&'static Encoding>,
) -> Result<Content<'a>, Problem> {
    let (mut head, mut reader) = peek(reader)?;
    if head.starts_with(&[0x1f, 0x8b]) {
        (head, reader) = peek(Box::new(gunzip(reader, meter.clone())))?;
    }
    let foreign = match head.as_slice() {
        [b'P', b'K', 3, 4, ..] => return Ok(Content::Zip(reader)),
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
    let encoding = marked.or(stated_encoding).unwrap_or(UTF_8);
    if encoding == UTF_8 {
        return Ok(Content::Utf8(reader));
    }
    let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(reader);
    Ok(Content::Transcoded(Box::new(decoder)))
}

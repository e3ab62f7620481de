//! Opens another program's export as text.

use std::io::{BufRead, BufReader, Read};

use chargebook_base::error::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::files::gunzip_whole;

/// Undoes gzip, and any encoding that a byte-order mark names. `name` is the input's, for messages.
pub fn open_text<'a>(name: &str, input: impl Read + 'a) -> Result<Box<dyn BufRead + 'a>> {
    let mut input = BufReader::new(input);
    let is_gzip =
        input.fill_buf().map_err(Error::io("read", name.as_ref()))?.starts_with(&[0x1f, 0x8b]);
    let plain: Box<dyn Read + 'a> =
        if is_gzip { Box::new(gunzip_whole(input)) } else { Box::new(input) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
    Ok(Box::new(BufReader::new(text)))
}

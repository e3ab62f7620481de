//! From bytes to text, in one form for all that looks the same.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::error::Problem;

pub const SET_ENCODING: &str =
    "save the file as UTF-8, or give its `encoding` under [[files]] in book.toml";

/// UTF-16, by its byte-order mark or by the zeros in the first characters.
pub fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Bytes that are not UTF-8, as Windows-1252. Any bytes can be read as that, so it is refused for
/// those that look like another script, or like UTF-8 that was damaged.
pub fn western(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let is_foreign = bytes.split(u8::is_ascii).any(|run| run.len() > 3);
    let is_damaged = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    let text = WINDOWS_1252.decode_without_bom_handling(bytes).0;
    if is_foreign || is_damaged || text.contains(|letter| ('\u{80}'..'\u{a0}').contains(&letter)) {
        return Err(Problem::new("the text is neither UTF-8 nor Windows-1252", SET_ENCODING));
    }
    Ok(text)
}

pub fn read_as_western(file: &str) -> String {
    format!(
        "{file}: it is not UTF-8, and is read as Windows-1252; if that is wrong, give its `encoding` under [[files]]"
    )
}

/// With accents composed, and with one kind of space and of line end.
pub fn tidy(text: &str) -> Cow<'_, str> {
    const SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
    const UNSEEN: [char; 2] = ['\u{feff}', '\u{200b}'];
    let is_tidy =
        text.is_ascii() || (!text.contains(SPACES) && !text.contains(UNSEEN) && is_nfc(text));
    if is_tidy && !text.contains('\r') {
        return text.into();
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.replace(SPACES, " ").replace(UNSEEN, "").nfc().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_western_text_is_taken_for_windows_1252() {
        assert_eq!(western(b"Caf\xe9 cria\xe7\xe3o \x80").unwrap(), "Café criação €");
        let (cyrillic, cut_short) = (b"\xcf\xf0\xe8\xe2\xe5\xf2", b"\xc3\xa9t\xc3");
        assert!(western(cyrillic).is_err() && western(cut_short).is_err());
    }
}

//! From bytes to text, in one form for all that looks the same.

use std::borrow::Cow;

use chargebook_base::error::Problem;
use encoding_rs::UTF_8;
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub const SET_ENCODING: &str = "save the file as UTF-8, or name its encoding under [[files]] in \
    book.toml, as in `encoding = \"windows-1252\"` (Western Europe) or `\"windows-1250\"` (Central Europe)";

/// Decodes a whole file that has no settings of its own: UTF-8, unless a byte-order mark says
/// otherwise.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let (text, encoding, is_damaged) = UTF_8.decode(bytes);
    if !is_damaged {
        return Ok(text);
    }
    let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let line = before.split('\n').count() as u64;
    let cause = format!("it is not {} text", encoding.name());
    Err(Problem::new(cause, "save it as UTF-8").on_line(line))
}

/// A heading as it is compared: `Cost Centre` and `costCenter` are both `costcenter`.
pub fn squeezed(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(|mark: char| mark.is_whitespace() || "_-()[]:*".contains(mark), "")
        .replace("centre", "center")
        .replace("isation", "ization")
}

/// The text with its accents composed, and with one kind of space and of line end.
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
    fn text_is_utf8_unless_a_byte_order_mark_says_otherwise() {
        assert_eq!(decode("\u{feff}Łódź".as_bytes()).unwrap(), "Łódź");
        assert_eq!(decode(b"\xff\xfe\x41\x01").unwrap(), "Ł");
        assert_eq!(decode(b"city\n\xa3\xf3d\x9f").unwrap_err().line, Some(2));
    }
}

//! Finds the objects of a JSON file, one after another or in an array, without reading them.

use std::ops::Range;

use chargebook_base::error::Problem;

/// Whether a comment or a code fence starts here.
fn is_remark(bytes: &[u8]) -> bool {
    bytes.starts_with(b"//") || bytes.starts_with(b"```")
}

/// Whether a file is JSON, which a title such as `[Draft]` is not.
pub fn is_json(bytes: &[u8]) -> bool {
    let mut rest = bytes.trim_ascii_start();
    while is_remark(rest) {
        rest = rest[memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())..].trim_ascii_start();
    }
    match rest {
        [b'[', rest @ ..] => {
            matches!(rest.trim_ascii_start().first(), None | Some(b'{' | b']' | b'['))
        }
        _ => rest.starts_with(b"{"),
    }
}

/// Remembers from block to block whether an array is open.
#[derive(Default)]
pub struct Splitter {
    in_array: bool,
}

pub struct JsonObject {
    /// The bytes that it takes up.
    pub place: Range<usize>,
    pub line: u64,
}

impl Splitter {
    /// The whole objects at the start of `bytes`, and how far they reach. `line` moves there too.
    pub fn split(
        &mut self,
        bytes: &[u8],
        line: &mut u64,
        is_last: bool,
    ) -> Result<(usize, Vec<JsonObject>), Problem> {
        let mut at = 0;
        let mut objects = Vec::new();
        while let Some(byte) = bytes.get(at) {
            let length = match byte {
                b'[' | b']' if self.in_array == (*byte == b']') => {
                    self.in_array = *byte == b'[';
                    1
                }
                b' ' | b'\t' | b'\r' | b'\n' | b',' => 1,
                _ if is_remark(&bytes[at..]) => match memchr::memchr2(b'\n', b'\r', &bytes[at..]) {
                    Some(length) => length,
                    None => break,
                },
                _ if bytes[at..].starts_with("\u{feff}".as_bytes()) => 3,
                _ => match self.length(&bytes[at..]).or(is_last.then_some(bytes.len() - at)) {
                    Some(length) => {
                        objects.push(JsonObject { place: at..at + length, line: *line });
                        length
                    }
                    None => break,
                },
            };
            *line += bytes[at..at + length].iter().filter(|byte| **byte == b'\n').count() as u64;
            at += length;
        }
        if is_last && self.in_array {
            return Err(Problem::new(
                "the array has no closing `]`, so the file may be cut short",
                "export it again",
            ));
        }
        Ok((at, objects))
    }

    /// The length of the object that `bytes` starts with. A broken object
    /// ends with its line, so that the rows after it are still checked.
    fn length(&self, bytes: &[u8]) -> Option<usize> {
        if bytes[0] != b'{' {
            return memchr::memchr(b'\n', bytes);
        }
        let mut depth = 0usize;
        let mut in_string = false;
        let mut escaped = false;
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                b'\n' if in_string || (!self.in_array && bytes.get(at + 1) == Some(&b'{')) => {
                    return Some(at);
                }
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' => in_string = !in_string,
                b'{' if !in_string => depth += 1,
                b'}' if !in_string && depth == 1 => return Some(at + 1),
                b'}' if !in_string => depth -= 1,
                _ => {}
            }
        }
        None
    }
}

//! Cuts a log's text into pieces of a bounded size, and counts its lines.

use std::io::BufRead;

use chargebook_base::error::Problem;

use crate::files::unreadable;

/// A row may hold a whole prompt and its response, and a page a thousand rows.
const MAX_PIECE_BYTES: usize = 64 << 20;

pub struct Lines<'a> {
    text: Box<dyn BufRead + 'a>,
    /// The line of the next byte.
    line: u64,
}

pub fn line_ends(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

impl<'a> Lines<'a> {
    pub fn new(text: Box<dyn BufRead + 'a>) -> Self {
        Self { text, line: 1 }
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// Moves past white space, and returns the byte after it. `None` at the end.
    pub fn skip_space(&mut self) -> Result<Option<u8>, Problem> {
        loop {
            let buffer = self.text.fill_buf().map_err(unreadable)?;
            let spaces = buffer.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            if spaces == 0 {
                return Ok(buffer.first().copied());
            }
            self.line += line_ends(&buffer[..spaces]);
            self.text.consume(spaces);
        }
    }

    /// Moves past the byte that `skip_space` returned.
    pub fn skip_byte(&mut self) {
        self.text.consume(1);
    }

    /// The text through the first byte for which `is_last` holds, or else to the end.
    pub fn take_through(
        &mut self,
        mut is_last: impl FnMut(u8) -> bool,
    ) -> Result<Vec<u8>, Problem> {
        let mut piece = Vec::new();
        loop {
            let buffer = self.text.fill_buf().map_err(unreadable)?;
            let last = buffer.iter().position(|byte| is_last(*byte));
            let length = last.map_or(buffer.len(), |last| last + 1);
            if piece.len() + length > MAX_PIECE_BYTES {
                let remedy = "look for a quote or bracket that is never closed, or export the log without `messages`, `response` and `proxy_server_request`";
                return Err(
                    Problem::new("the row is longer than 64 MiB", remedy).on_line(self.line)
                );
            }
            piece.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
            if last.is_some() || length == 0 {
                self.line += line_ends(&piece);
                return Ok(piece);
            }
        }
    }
}

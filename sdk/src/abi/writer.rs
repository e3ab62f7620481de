//! Writes a message. The same calls always give the same bytes.

use super::{Cell, HEADER_BYTES, MAGIC, Text, VERSION};

#[derive(Clone, Debug)]
pub struct Writer {
    bytes: Vec<u8>,
    /// Name, type, rows and offset.
    directory: Vec<(String, u32, usize, usize)>,
    text_ends: Vec<i32>,
    text_bytes: Vec<u8>,
}

impl Default for Writer {
    fn default() -> Self {
        Self {
            bytes: vec![0; HEADER_BYTES],
            directory: Vec::new(),
            text_ends: Vec::new(),
            text_bytes: Vec::new(),
        }
    }
}

impl Writer {
    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// Adds a string, for any number of cells to refer to.
    pub fn text(&mut self, text: &str) -> Text {
        self.text_bytes.extend_from_slice(text.as_bytes());
        self.text_ends.push(self.text_bytes.len() as i32);
        Text(self.text_ends.len() as u32 - 1)
    }

    pub fn column<T: Cell>(&mut self, name: &str, cells: impl IntoIterator<Item = T>) {
        let mut cells = cells.into_iter();
        let offset = self.align();
        // Those that are sure to come need no test for room.
        self.bytes.resize(offset + cells.size_hint().0 * T::BYTES, 0);
        for (place, cell) in self.bytes[offset..].chunks_exact_mut(T::BYTES).zip(&mut cells) {
            place.copy_from_slice(cell.bytes().as_ref());
        }
        cells.for_each(|cell| self.bytes.extend_from_slice(cell.bytes().as_ref()));
        self.enter::<T>(name, offset);
    }

    pub fn bytes(&mut self, name: &str, bytes: &[u8]) {
        self.joined(name, [bytes]);
    }

    pub(crate) fn joined<'a>(&mut self, name: &str, parts: impl IntoIterator<Item = &'a [u8]>) {
        let offset = self.align();
        parts.into_iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.enter::<u8>(name, offset);
    }

    /// Columns of longs that are all zero, and their cells to be filled in, one column after another.
    pub(crate) fn longs(&mut self, names: [&str; 3], rows: usize) -> &mut [[u8; 8]] {
        let first = self.align();
        for name in names {
            let offset = self.bytes.len();
            self.bytes.resize(offset + rows * i64::BYTES, 0);
            self.enter::<i64>(name, offset);
        }
        self.bytes[first..].as_chunks_mut().0
    }

    fn enter<T: Cell>(&mut self, name: &str, offset: usize) {
        let rows = (self.bytes.len() - offset) / T::BYTES;
        self.directory.push((name.to_owned(), T::TYPE, rows, offset));
    }

    /// A text column with a string for each cell.
    pub fn texts<S: AsRef<str>>(&mut self, name: &str, cells: impl IntoIterator<Item = S>) {
        let cells: Vec<Text> = cells.into_iter().map(|cell| self.text(cell.as_ref())).collect();
        self.column(name, cells);
    }

    pub fn finish(mut self) -> Vec<u8> {
        if !self.text_ends.is_empty() {
            let ends = std::mem::take(&mut self.text_ends);
            let bytes = std::mem::take(&mut self.text_bytes);
            self.column("text.ends", ends);
            self.bytes("text.bytes", &bytes);
        }
        let mut name_offset = self.bytes.len();
        for (name, ..) in &self.directory {
            self.bytes.extend_from_slice(name.as_bytes());
        }
        let directory_offset = self.align();
        for (name, cell_type, rows, offset) in &self.directory {
            for word in [name_offset, name.len(), *cell_type as usize, *rows, *offset] {
                self.bytes.extend_from_slice(&(word as u32).to_le_bytes());
            }
            name_offset += name.len();
        }
        let words = [VERSION, directory_offset as u32, self.directory.len() as u32];
        self.bytes[..4].copy_from_slice(&MAGIC);
        self.bytes[4..HEADER_BYTES].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        self.bytes
    }

    fn align(&mut self) -> usize {
        let offset = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(offset, 0);
        offset
    }
}
